"""Figures that compare scores with judgements, each with its uncertainty."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import stats

from dulcet.training import metrics
from dulcet.training.arrays import MIN_CORRELATED, Float64s, Indices, mean_by
from dulcet.training.merit import Judgements
from dulcet.training.tables.ids import positions

Interval = tuple[float, float]

# One-sided, to match the lower end of a 95% interval.
SIGNIFICANCE = 0.025
MAX_GROUPS = 8
_RESAMPLES = 500


@dataclass(frozen=True)
class Correlation:
    """Pearson's correlation over voices, with a 95% interval from resampling speakers."""

    voices: int
    cc: float
    cc_interval: Interval

    @classmethod
    def of(cls, labels: Float64s, scores: Float64s, speakers: Indices) -> "Correlation | None":
        """Over the voices that have both; None if they are too few."""
        labels, scores, speakers = _known(labels, scores, speakers)
        if len(np.unique(speakers)) < MIN_CORRELATED:
            return None
        return cls(len(labels), *_with_interval(metrics.cc, labels, scores, speakers))


@dataclass(frozen=True)
class Accuracy(Correlation):
    """Eyben et al.'s figures. UAR and AUC split the voices at the mean label.

    Attributes:
        cc_per_speaker: The correlation once each speaker's voices are averaged.
        p_value: The chance of so high a `cc_per_speaker` by luck.
        concordance: The share of pairs of voices with unequal labels that scores order alike.
    """

    uar: float
    uar_interval: Interval
    uar_p_value: float
    auc: float
    auc_interval: Interval
    speakers: int
    cc_per_speaker: float
    p_value: float
    better_than_chance: bool
    concordance: float

    @classmethod
    def measure(
        cls, labels: Float64s, scores: Float64s, speakers: Indices, *, cross_validated: bool
    ) -> "Accuracy | None":
        """Over the voices that have both, on one scale; None if they are too few."""
        if (correlation := Correlation.of(labels, scores, speakers)) is None:
            return None
        labels, scores, speakers = _known(labels, scores, speakers)
        names, speaker = np.unique(speakers, return_inverse=True)
        per_speaker = metrics.cc(*(mean_by(speaker, each, len(names)) for each in (labels, scores)))
        p_value = chance_of(per_speaker, len(names), cross_validated=cross_validated)
        uar_interval, auc_interval = metrics.uar_and_auc_intervals(labels, scores, speakers)
        return cls(
            correlation.voices,
            correlation.cc,
            correlation.cc_interval,
            metrics.uar(labels, scores),
            uar_interval,
            metrics.uar_p_value(labels, scores),
            metrics.auc(labels, scores),
            auc_interval,
            speakers=len(names),
            cc_per_speaker=per_speaker,
            p_value=p_value,
            better_than_chance=p_value < SIGNIFICANCE and correlation.cc_interval[0] > 0,
            concordance=_concordance(labels, scores),
        )

    def averaged_with(self, others: Sequence["Accuracy"]) -> "Accuracy":
        """The mean of each figure over this and other splits of the same voices."""
        splits = [self, *others]
        means: dict[str, Any] = {}
        for name, value in vars(self).items():
            mean = np.mean([getattr(each, name) for each in splits], axis=0).tolist()
            if not isinstance(value, int):
                means[name] = tuple(mean) if isinstance(value, tuple) else mean
        beyond_chance = means["p_value"] < SIGNIFICANCE and means["cc_interval"][0] > 0
        return replace(self, **means, better_than_chance=beyond_chance)


def chance_of(correlation: float, speakers: int, *, cross_validated: bool) -> float:
    """The one-sided p-value of a correlation, by Fisher's transform.

    In cross-validation each voice both trains the others' models and is scored by them, so a
    lucky likeness of two voices counts twice. That doubles the variance under chance.
    """
    evidence = (speakers - 3) / (2 if cross_validated else 1)
    return float(
        stats.norm.sf(math.atanh(np.clip(correlation, -0.999999, 0.999999)) * evidence**0.5)
    )


@dataclass(frozen=True)
class PairAccuracy:
    """How many judged pairs the scores order rightly. Equal ratings are left out."""

    pairs: int
    accuracy: float
    accuracy_interval: Interval
    tau_b: float

    @classmethod
    def of(
        cls, judgements: Judgements, margins: Float64s, voices: Sequence[str], speakers: Indices
    ) -> "PairAccuracy | None":
        """From a margin for each of `judgements.pairs`; None if no pair has a winner."""
        pairs, margins = judgements.pairs.decided(), margins[~judgements.pairs.tied]
        if not len(pairs):
            return None
        _, speaker = np.unique(speakers[positions(judgements.voices, voices)], return_inverse=True)
        size, right = speaker.max() + 1, (np.sign(margins) + 1) / 2
        winner, loser = speaker[pairs.winner], speaker[pairs.loser]
        draws = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), _RESAMPLES)
        weights = (each[winner] * each[loser] for each in draws)
        shares = [right @ each / each.sum() if each.any() else 0.5 for each in weights]
        low, high = np.quantile(shares, [SIGNIFICANCE, 1 - SIGNIFICANCE]).tolist()
        counts = metrics.PairCounts.of(margins)
        return cls(counts.total, counts.accuracy, (low, high), counts.tau_b)


@dataclass(frozen=True)
class GroupFigures:
    """One group's voices. Its mean scores are in SDs of all scores, about their mean."""

    voices: int
    likability: Correlation | None
    mean_likability: float
    mean_attractiveness: float


@dataclass(frozen=True)
class Grouping:
    """The groups of one column. A gap runs from the lowest group's mean to the highest's."""

    groups: Mapping[str, GroupFigures]
    likability_gap: float
    attractiveness_gap: float


def groupings(
    columns: Mapping[str, Mapping[str, str]],
    voices: Sequence[str],
    speakers: Indices,
    labels: Float64s,
    scores: tuple[Float64s, Float64s],
) -> dict[str, Grouping]:
    """Figures for each column that has a few groups. `scores` are likability and attractiveness."""
    standard = [(each - each.mean()) / (each.std() or 1) for each in scores]
    found = {}
    for column, values in columns.items():
        group = np.array([values.get(voice, "") for voice in voices])
        names = sorted(set(group.tolist()) - {""})
        if not 2 <= len(names) <= MAX_GROUPS:
            continue
        groups = {
            name: GroupFigures(
                int(member.sum()),
                Correlation.of(labels[member], scores[0][member], speakers[member]),
                *(float(each[member].mean()) for each in standard),
            )
            for name in names
            for member in [group == name]
        }
        means = [(each.mean_likability, each.mean_attractiveness) for each in groups.values()]
        found[column] = Grouping(groups, *np.ptp(means, axis=0).tolist())
    return found


@dataclass(frozen=True)
class Stability:
    """Scores of degraded copies against those of the originals. The shift is in SDs."""

    cc: float
    shift: float

    @classmethod
    def of(cls, clean: Float64s, degraded: Float64s) -> "Stability":
        """Over the voices that were scored both ways, of which there must be some."""
        shift = np.nanmean(degraded - clean) / (clean.std() or 1)
        return cls(metrics.cc(clean, degraded), float(shift))


def _concordance(labels: Float64s, scores: Float64s) -> float:
    """(1 + Somers' D) / 2, by way of Kendall's τb: scipy's own D takes time n⁴."""
    label_pairs, score_pairs = (
        len(each) ** 2 - np.square(np.unique(each, return_counts=True)[1]).sum()
        for each in (labels, scores)
    )
    if not (label_pairs and score_pairs):
        return 0.5
    tau = stats.kendalltau(labels, scores).statistic
    return float(1 + tau * math.sqrt(score_pairs / label_pairs)) / 2


def _known(
    labels: Float64s, scores: Float64s, speakers: Indices
) -> tuple[Float64s, Float64s, Indices]:
    known = np.isfinite(labels) & np.isfinite(scores)
    return labels[known], scores[known], speakers[known]


def _with_interval(
    statistic: Callable[[Float64s, Float64s], float],
    labels: Float64s,
    scores: Float64s,
    speakers: Indices,
) -> tuple[float, Interval]:
    interval = metrics.bootstrap_interval(
        statistic, labels, scores, clusters=speakers, resamples=_RESAMPLES
    )
    return statistic(labels, scores), interval
