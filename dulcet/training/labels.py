"""One label per voice from many listeners' ratings: the mean, or Eyben et al.'s EWE.

Inside a fold, learn the listeners from the training voices alone:

    panel = Panel.fit(ratings.only(training), standardise=True, groups=sex)
    training_labels = panel.labels(ratings.only(training))
    held_out_labels = panel.labels(ratings.only(held_out))
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from dulcet.training.arrays import (
    Float64s,
    Indices,
    Mask,
    correlation_by,
    deviations_by,
    mean_by,
    ratio,
    sum_by,
)
from dulcet.training.tables import Ratings
from dulcet.training.tables.ids import positions

Method = Literal["mean", "ewe"]

# With fewer ratings than this, a mean and a spread say more of the voices than of the listener.
MIN_TO_STANDARDISE = 5


@dataclass(frozen=True, eq=False)
class Scales:
    """How each listener uses the rating scale within each group of voices.

    `centres` and `spreads` are shaped (listeners + 1, groups + 1). The last row serves
    listeners, and the last column groups, that the fit did not see.
    """

    listeners: tuple[str, ...]
    groups: Mapping[str, str]
    group_names: tuple[str, ...]
    centres: Float64s
    spreads: Float64s
    centre: float
    spread: float

    @classmethod
    def fit(cls, ratings: Ratings, groups: Mapping[str, str] | None = None) -> "Scales":
        """Measure the listeners. `groups` maps a voice to its group, such as its sex."""
        groups = groups or {}
        names = tuple(sorted({groups.get(voice, "") for voice in ratings.voices}))
        group = _group_index(ratings, groups, names)
        shape = (len(ratings.listeners) + 1, len(names) + 1)
        value, centre = ratings.value, float(ratings.value.mean())
        # Centre and spread, from the whole table down to one listener in one group.
        scales = np.tile([centre, value.std()], (*shape, 1))
        by_group, enough = _moments(group, value, shape[1])
        scales[:, enough] = by_group[enough]
        offsets = scales[-1, :, 0] - centre
        by_listener, enough = _moments(ratings.listener, value - offsets[group], shape[0])
        scales[enough] = by_listener[enough, None]
        scales[enough, :, 0] += offsets
        by_cell, enough = _moments(ratings.listener * shape[1] + group, value, shape[0] * shape[1])
        scales.reshape(-1, 2)[enough] = by_cell[enough]
        centres, spreads = scales[..., 0], scales[..., 1]
        spread = float(spreads[ratings.listener, group].mean())
        return cls(ratings.listeners, groups, names, centres, spreads, centre, spread)

    def apply(self, ratings: Ratings) -> Ratings:
        """The ratings as if every listener had the table's mean and the typical spread."""
        listener = positions(ratings.listeners, self.listeners)[ratings.listener]
        cell = listener, _group_index(ratings, self.groups, self.group_names)
        scores = ratio(ratings.value - self.centres[cell], self.spreads[cell], otherwise=0)
        return replace(ratings, value=self.centre + self.spread * scores)


@dataclass(frozen=True, eq=False)
class Panel:
    """The listeners as learnt from some ratings: a weight each and, optionally, their scales."""

    listeners: tuple[str, ...]
    weights: Float64s
    scales: Scales | None
    centre: float

    @classmethod
    def fit(
        cls,
        ratings: Ratings,
        method: Method = "ewe",
        *,
        standardise: bool = False,
        groups: Mapping[str, str] | None = None,
    ) -> "Panel":
        """Learn the listeners from at least one rating.

        Args:
            ratings: Any scale, with any gaps. Repeats are averaged.
            method: "mean" weighs listeners alike; "ewe" by their agreement with the mean.
            standardise: Give every listener the same mean and spread first.
            groups: Voice to group. Standardising is then done within each group.
        """
        ratings = ratings.averaged()
        scales = Scales.fit(ratings, groups) if standardise else None
        if scales:
            ratings = scales.apply(ratings)
        weights = _ewe_weights(ratings) if method == "ewe" else np.ones(len(ratings.listeners))
        return cls(ratings.listeners, weights, scales, float(ratings.value.mean()))

    def scaled(self, ratings: Ratings) -> Ratings:
        """The ratings as labels are built from them: repeats averaged, perhaps standardised."""
        ratings = ratings.averaged()
        return self.scales.apply(ratings) if self.scales else ratings

    def labels(self, ratings: Ratings) -> dict[str, float]:
        """Each rated voice's label, in the units of the rating scale.

        A new listener gets the average weight. A voice that only listeners without weight
        have rated gets `centre`, the mean rating.
        """
        ratings = self.scaled(ratings)
        weights = np.append(self.weights, self.weights.mean())
        weight = weights[positions(ratings.listeners, self.listeners)][ratings.listener]
        labels = np.nan_to_num(_weighted_means(ratings, weight), nan=self.centre)
        return dict(zip(ratings.voices, labels.tolist(), strict=True))


def build_labels(
    ratings: Ratings,
    method: Method = "ewe",
    *,
    standardise: bool = False,
    groups: Mapping[str, str] | None = None,
) -> dict[str, float]:
    """Each voice's label from these ratings alone. The arguments are those of `Panel.fit`."""
    return Panel.fit(ratings, method, standardise=standardise, groups=groups).labels(ratings)


def mean_of_others(ratings: Ratings, counted: Mask) -> Float64s:
    """For each rating, the mean of the other `counted` ratings of its voice; NaN if none."""
    size, weight = len(ratings.voices), counted.astype(np.float64)
    total = sum_by(ratings.voice, weight * ratings.value, size)[ratings.voice]
    count = sum_by(ratings.voice, weight, size)[ratings.voice]
    return ratio(total - weight * ratings.value, count - weight)


def find_contrarians(ratings: Ratings) -> Mask:
    """The listeners who correlate with the rest negatively, by more than a standard error.

    The worst go first, because until they do they make sound listeners look bad too.
    `ratings` must hold no repeats.
    """
    ratings = Scales.fit(ratings).apply(ratings)  # so that a wide scale cannot outvote the rest
    size = len(ratings.listeners)
    contrary = np.zeros(size, dtype=np.bool_)
    while True:
        others = mean_of_others(ratings, ~contrary[ratings.listener])
        agreement = correlation_by(ratings.listener, ratings.value, others, size)
        shared = np.bincount(ratings.listener[np.isfinite(others)], minlength=size)
        suspect = ~contrary & (agreement * np.sqrt(np.maximum(shared - 1, 0)) < -1)
        if not suspect.any():
            return contrary
        worst = suspect & (agreement <= 0.8 * agreement[suspect].min())
        if 2 * (contrary | worst).sum() >= size:  # no majority is left to contradict
            return contrary
        contrary |= worst


def _ewe_weights(ratings: Ratings) -> Float64s:
    """Eyben et al.'s equation 2, except that no weight is negative."""
    size = len(ratings.listeners)
    trusted = ~find_contrarians(ratings)
    means = _weighted_means(ratings, trusted[ratings.listener].astype(np.float64))
    agreement = correlation_by(ratings.listener, ratings.value, means[ratings.voice], size)
    weights = np.where(trusted, np.nan_to_num(agreement).clip(0), 0)
    if not weights.any():
        return trusted.astype(np.float64)
    unproven = trusted & np.isnan(agreement)
    unproven &= np.bincount(ratings.listener, minlength=size) < MIN_TO_STANDARDISE
    return np.where(unproven, weights[weights > 0].mean(), weights)


def _weighted_means(ratings: Ratings, weight: Float64s) -> Float64s:
    size = len(ratings.voices)
    total = sum_by(ratings.voice, weight * ratings.value, size)
    return ratio(total, sum_by(ratings.voice, weight, size))


def _group_index(ratings: Ratings, groups: Mapping[str, str], names: Sequence[str]) -> Indices:
    return positions((groups.get(voice, "") for voice in ratings.voices), names)[ratings.voice]


def _moments(index: Indices, values: Float64s, size: int) -> tuple[Float64s, Mask]:
    """Each set's mean and standard deviation, and whether it is large enough to trust them."""
    spread = np.sqrt(mean_by(index, deviations_by(index, values, size) ** 2, size))
    enough = np.bincount(index, minlength=size) >= MIN_TO_STANDARDISE
    return np.column_stack([mean_by(index, values, size), spread]), enough
