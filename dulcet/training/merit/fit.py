"""The default fit: the most probable merit space when voices and tastes are shrunk together."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csc_array

from dulcet.training.arrays import Float64s
from dulcet.training.merit.judgements import Judgements
from dulcet.training.merit.likelihood import Likelihood
from dulcet.training.merit.links import STEEPNESS, Link
from dulcet.training.merit.space import MeritSpace

_MAX_STEPS = 300
_POWER_STEPS = 20
_NEGLIGIBLE = 1e-9
_SURVIVAL = 0.6


@dataclass(frozen=True)
class Shrinkage:
    """How strongly a fit is pulled towards "all voices alike, all listeners alike".

    Attributes:
        merit: The precision of a Gaussian prior on merits, in log-odds.
        taste: The pull on listeners' directions towards the consensus, as a share of the
            pull that would leave no second dimension. Unused in one dimension.
    """

    merit: float = 1.0
    taste: float = 0.35


def fit_merit(
    judgements: Judgements,
    dims: int = 1,
    shrinkage: Shrinkage | None = None,
    link: Link = "bradley-terry",
) -> MeritSpace:
    """Fit a canonical space (axis 0 is the consensus). The result is deterministic.

    Raises:
        TableError: No listener prefers any voice to another.
    """
    shrinkage = shrinkage or Shrinkage()
    fitter = Fitter(judgements, link)
    line = fitter.line(shrinkage.merit)
    return line if dims == 1 else fitter.widen(line, dims, shrinkage)


class Fitter:
    """Fits one set of judgements many times, as a search over shrinkage does."""

    def __init__(self, judgements: Judgements, link: Link) -> None:
        self._likelihood = Likelihood(judgements, link)
        self._stiffness = STEEPNESS[link] ** 2
        # Near the optimum, a pair bends the likelihood by about a fifth of its weight.
        self._curvature = self._likelihood.exposure() * self._stiffness / 5
        voices, listeners = self._likelihood.shape
        self._flat = MeritSpace(
            judgements.voices,
            judgements.listeners,
            np.zeros((voices, 1)),
            np.ones((listeners, 1)),
            link,
        )

    def line(self, shrinkage: float) -> MeritSpace:
        """The one-dimensional space, in which all listeners agree."""
        return self._climb(self._flat, np.array([shrinkage * self._stiffness]), 0, tolerance=1e-10)

    def widen(self, line: MeritSpace, dims: int, shrinkage: Shrinkage) -> MeritSpace:
        """Add dimensions to `line`, starting along the strongest patterns in what it misses."""
        _, slopes = self._likelihood.evaluate(line.merits, line.directions)
        patterns, strength = _strongest_patterns(slopes, dims - 1)
        # A new axis survives only while its precision × (pull + anchor) < strength, where the
        # anchor is what a listener loses by turning from axis 0. Both are held below that.
        precision = np.full(dims, shrinkage.merit * self._stiffness)
        anchor = precision[0] * np.sum(line.merits**2) / len(patterns)
        if strength > _NEGLIGIBLE and anchor > _NEGLIGIBLE:
            precision[1:] = min(precision[0], _SURVIVAL * strength / anchor)
        pull = shrinkage.taste * max(strength / precision[1] - anchor, 0)
        directions = np.hstack([line.directions, patterns * 0.3 * np.sqrt(len(patterns))])
        _, votes = self._likelihood.evaluate(self._flat.merits, self._flat.directions)
        if np.sum(votes.sum(axis=1) ** 2) / len(patterns) < strength:
            # Listeners differ more than they agree, so the line is a poor place to start.
            directions = _strongest_patterns(votes, dims)[0] + _NEGLIGIBLE
            directions *= np.where(directions.sum(axis=0) < 0, -1, 1)
        directions = _unit(directions)
        merits = votes @ directions / (self._curvature @ directions**2 + precision)
        start = replace(line, merits=merits, directions=directions)
        return self._climb(start, precision, pull, tolerance=1e-5).canonical()

    def _climb(
        self, start: MeritSpace, precision: Float64s, pull: float, tolerance: float
    ) -> MeritSpace:
        voices = len(start.voices)
        # Scaling each variable by its curvature saves most of the optimiser's steps.
        turning = self._curvature.T @ np.mean(start.merits**2, axis=1) + pull + 1e-3
        moving = self._curvature @ start.directions**2 + precision
        scale = np.sqrt(np.vstack([moving, np.tile(turning[:, None], start.dims)]))

        def loss(scaled: Float64s) -> tuple[float, Float64s]:
            merits, vectors = np.split(scaled.reshape(scale.shape) / scale, [voices])
            directions = _unit(vectors)
            fit, slopes = self._likelihood.evaluate(merits, directions)
            fit -= np.sum(precision * merits**2) / 2 + pull * np.sum(1 - directions[:, 0])
            turn = slopes.T @ merits
            turn[:, 0] += pull
            turn -= directions * np.sum(turn * directions, axis=1, keepdims=True)
            turn /= np.linalg.norm(vectors, axis=1, keepdims=True)
            gradient = np.vstack([slopes @ directions - precision * merits, turn])
            return -fit, -(gradient / scale).ravel()

        initial = (np.vstack([start.merits, start.directions]) * scale).ravel()
        options = {"maxiter": _MAX_STEPS, "ftol": tolerance}
        best = minimize(loss, initial, jac=True, method="L-BFGS-B", options=options).x
        merits, vectors = np.split(best.reshape(scale.shape) / scale, [voices])
        return replace(start, merits=merits, directions=_unit(vectors))


def _strongest_patterns(matrix: csc_array, count: int) -> tuple[Float64s, float]:
    """The leading right singular vectors (zeros past the last), and the top value squared."""
    patterns = np.random.default_rng(0).normal(size=(matrix.shape[1], count))
    for _ in range(_POWER_STEPS):
        patterns = np.linalg.qr(matrix.T @ (matrix @ patterns)).Q
    strength = float(np.sum((matrix @ patterns[:, 0]) ** 2))
    return np.pad(patterns, [(0, 0), (0, count - patterns.shape[1])]), strength


def _unit(vectors: Float64s) -> Float64s:
    lengths: Float64s = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / lengths
