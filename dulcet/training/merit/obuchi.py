"""Obuchi's own fit (his Figure 1): bounded gradient ascent from many random starts."""

import numpy as np

from dulcet.errors import DulcetError
from dulcet.training.arrays import Float64s
from dulcet.training.merit.judgements import Judgements
from dulcet.training.merit.likelihood import Likelihood
from dulcet.training.merit.links import Link
from dulcet.training.merit.space import MeritSpace

STEP = 0.05
RESTARTS = 80

# Tables with more pairs than this get fewer restarts by default, to keep the time in hand.
_PAIRS_FOR_ALL_RESTARTS = 2000
_MIN_RESTARTS = 3
_MAX_STEPS = 1000
_TOLERANCE = 1e-6


def fit_obuchi(
    judgements: Judgements,
    dims: int = 2,
    link: Link = "thurstone",
    *,
    restarts: int | None = None,
    seed: int = 0,
) -> MeritSpace:
    """The unregularised fit with merits in [0, 1] and preference angles in [0, π/2].

    The columns of `merits` are his ξ and η, so the space is not canonical. Of the two
    mirror images, it is the one whose canonical axis 1 runs along ξ − η.

    Raises:
        DulcetError: `dims` is not 1 or 2, or no listener prefers any voice to another.
    """
    if dims not in (1, 2):
        raise DulcetError(f"Obuchi's recipe fits 1 or 2 dimensions, not {dims}")
    likelihood = Likelihood(judgements, link)
    if dims == 1:
        restarts = 1  # the likelihood is concave, so every start reaches the same height
    elif restarts is None:
        share = min(1, _PAIRS_FOR_ALL_RESTARTS / len(judgements.pairs))
        restarts = max(_MIN_RESTARTS, round(RESTARTS * share))
    random = np.random.default_rng(seed)
    climbs = (_ascend(likelihood, dims, random) for _ in range(restarts))
    _, merits, directions = max(climbs, key=lambda climb: climb[0])
    space = MeritSpace(judgements.voices, judgements.listeners, merits, directions, link)
    if dims == 2 and space.canonical().directions[:, 1] @ (directions @ [1, -1]) < 0:
        return MeritSpace(space.voices, space.listeners, merits[:, ::-1], directions[:, ::-1], link)
    return space


def _ascend(
    likelihood: Likelihood, dims: int, random: np.random.Generator
) -> tuple[float, Float64s, Float64s]:
    voices, listeners = likelihood.shape
    widest = np.pi / 2 if dims == 2 else 0
    merits, angles = random.random((voices, dims)), random.uniform(0, widest, listeners)
    height, slopes = likelihood.evaluate(merits, _directions(angles, dims))
    # His step suits his table. More pairs would overshoot with it, so it shrinks in proportion.
    exposure = likelihood.exposure()
    merit_steps = 1 / np.maximum(1 / STEP, exposure.sum(axis=1))[:, None]
    angle_steps = 1 / np.maximum(1 / STEP, exposure.sum(axis=0) / 8)
    pace = 1.0
    for _ in range(_MAX_STEPS):
        moves = merit_steps * (slopes @ _directions(angles, dims))
        turns = angle_steps * np.sum(slopes.T @ merits * _directions(angles + np.pi / 2, dims), 1)
        moved = np.clip(merits + pace * moves, 0, 1)
        turned = np.clip(angles + pace * turns, 0, widest)
        reached, new_slopes = likelihood.evaluate(moved, _directions(turned, dims))
        gain = reached - height
        if gain > 0:
            merits, angles, height, slopes = moved, turned, reached, new_slopes
        else:
            pace /= 2
        if abs(gain) <= _TOLERANCE * abs(height):
            break
    return height, merits, _directions(angles, dims)


def _directions(angles: Float64s, dims: int) -> Float64s:
    return np.column_stack([np.cos(angles), np.sin(angles)])[:, :dims]
