"""How much of a mean label is the voice and how much is the luck of who rated it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dulcet.training.arrays import Float64s, sum_by
from dulcet.training.labels import Scales
from dulcet.training.metrics import bootstrap_interval
from dulcet.training.tables import Ratings

MIN_SHARED_VOICES = 5
GOALS = (0.7, 0.8, 0.9)


@dataclass(frozen=True)
class Reliability:
    """The reliability of mean labels.

    Attributes:
        single: The correlation to expect between two listeners.
        mean: The correlation to expect between these labels and a fresh panel's.
        interval: The 95% confidence interval of `mean`.
        ceiling: The correlation that a perfect model would reach with these labels.
        ratings_per_voice: The harmonic mean, which is what counts in an uneven table.
        ratings_needed: For each of `GOALS`, the listeners per voice that would reach it;
            None if the listeners show no agreement to build on.
    """

    single: float
    mean: float
    interval: tuple[float, float]
    ceiling: float
    ratings_per_voice: float
    ratings_needed: Mapping[float, int | None]


def label_reliability(
    ratings: Ratings, *, standardise: bool = True, groups: Mapping[str, str] | None = None
) -> Reliability | None:
    """Estimate reliability from a table with any gaps; None if too few voices have two ratings.

    On a complete, standardised table it is the standardised Cronbach's α. Pass the same
    `standardise` and `groups` as the labels were built with.
    """
    ratings = ratings.averaged()
    if standardise:
        ratings = Scales.fit(ratings, groups).apply(ratings)
    size = len(ratings.voices)
    counts = np.bincount(ratings.voice, minlength=size)
    shared = counts > 1
    if shared.sum() < MIN_SHARED_VOICES:
        return None
    deviations = ratings.value - ratings.value[shared[ratings.voice]].mean()
    squares = sum_by(ratings.voice, deviations**2, size)[shared]
    sums = sum_by(ratings.voice, deviations, size)[shared]
    # Products of different listeners' ratings of one voice hold only what they have in common.
    products = (sums**2 - squares) / (counts[shared] - 1)
    if np.ptp(ratings.value) == 0:
        products[:] = 0
    single, per_voice = _share(products, squares), float(1 / np.mean(1 / counts))
    low, high = (
        spearman_brown(end, per_voice) for end in bootstrap_interval(_share, products, squares)
    )
    mean = spearman_brown(single, per_voice)
    needed = {goal: ratings_needed(single, goal) if low > 0 else None for goal in GOALS}
    return Reliability(single, mean, (low, high), math.sqrt(mean), per_voice, needed)


def spearman_brown(single: float, listeners: float) -> float:
    """The reliability of the mean of `listeners` who each have reliability `single`."""
    return listeners * single / (1 + (listeners - 1) * single)


def ratings_needed(single: float, goal: float) -> int:
    """The listeners per voice whose mean has reliability `goal`. `single` must be positive."""
    return max(1, math.ceil(goal * (1 - single) / (single * (1 - goal)) - 1e-9))


def _share(products: Float64s, squares: Float64s) -> float:
    total = squares.sum()
    return float(np.clip(products.sum() / total, 0, 1)) if total else 0.0
