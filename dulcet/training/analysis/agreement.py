"""How well each listener agrees with the panel and with themselves."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dulcet.training.arrays import (
    Float64s,
    Indices,
    correlation_by,
    mean_by,
    optional,
    ratio,
    sum_by,
)
from dulcet.training.labels import Panel, find_contrarians, mean_of_others
from dulcet.training.tables import Ratings
from dulcet.training.tables.ids import encode


@dataclass(frozen=True)
class ListenerAgreement:
    """One listener's figures. None marks one that their ratings cannot give.

    Attributes:
        label_agreement: The correlation with the mean label (Eyben et al.'s CC_k).
        agreement_with_others: The same, with their own ratings left out of the mean.
        weight: Their weight in the EWE label.
        contrarian: Whether they contradict the rest, which costs them their weight.
        repeat_error: The mean absolute difference between two ratings of one speaker.
        repeat_consistency: 1 − that error / the error between any two of their ratings.
        feature_ranking_agreement: How alike they and the mean label rank the features.
        cue_importance: The median absolute correlation of their ratings with the features.
    """

    listener: str
    ratings: int
    label_agreement: float | None
    agreement_with_others: float | None
    weight: float
    contrarian: bool
    repeat_error: float | None
    repeat_consistency: float | None
    feature_ranking_agreement: float | None = None
    cue_importance: float | None = None


def listener_agreement(
    ratings: Ratings,
    *,
    standardise: bool = True,
    groups: Mapping[str, str] | None = None,
    speakers: Mapping[str, str] | None = None,
) -> list[ListenerAgreement]:
    """The figures that need no audio, for each listener.

    With `speakers` (voice to speaker), ratings of one speaker's voices count as repeats.
    """
    panel = Panel.fit(ratings, standardise=standardise, groups=groups)
    scaled = panel.scaled(ratings)
    size = len(ratings.listeners)
    means = mean_by(scaled.voice, scaled.value, len(scaled.voices))[scaled.voice]
    others = mean_of_others(scaled, np.ones(len(scaled), dtype=np.bool_))
    # A voice that only this listener rated would agree with itself.
    means[np.isnan(others)] = np.nan
    with_mean = correlation_by(scaled.listener, scaled.value, means, size)
    with_others = correlation_by(scaled.listener, scaled.value, others, size)
    error, consistency = _repeats(ratings, speakers or {})
    counts, contrary = np.bincount(ratings.listener), find_contrarians(scaled)
    return [
        ListenerAgreement(
            listener=name,
            ratings=int(counts[index]),
            label_agreement=optional(with_mean[index]),
            agreement_with_others=optional(with_others[index]),
            weight=float(panel.weights[index]),
            contrarian=bool(contrary[index]),
            repeat_error=optional(error[index]),
            repeat_consistency=optional(consistency[index]),
        )
        for index, name in enumerate(ratings.listeners)
    ]


def _repeats(ratings: Ratings, speakers: Mapping[str, str]) -> tuple[Float64s, Float64s]:
    names, speaker = encode([speakers.get(voice, voice) for voice in ratings.voices])
    keys = ratings.listener * len(names) + speaker[ratings.voice]
    cells, cell = np.unique(keys, return_inverse=True)
    errors = _mean_difference(cell, ratings.value, len(cells))
    repeated, size = np.isfinite(errors), len(ratings.listeners)
    error = mean_by(cells[repeated] // len(names), errors[repeated], size)
    return error, 1 - ratio(error, _mean_difference(ratings.listener, ratings.value, size))


def _mean_difference(group: Indices, values: Float64s, size: int) -> Float64s:
    """The mean absolute difference over each group's pairs, without forming the pairs."""
    order = np.lexsort((values, group))
    group, counts = group[order], np.bincount(group, minlength=size)
    below = np.arange(len(group)) - np.searchsorted(group, group)
    # The gap under a value separates the `below` values from all the rest.
    spans = np.diff(values[order], prepend=0) * below * (counts[group] - below)
    return ratio(sum_by(group, spans, size), counts * (counts - 1) / 2)
