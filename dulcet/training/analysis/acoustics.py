"""Which features go with the ratings, and whether the ratings merely follow the recording."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from dulcet.features.sets import split_name
from dulcet.training.arrays import Float64s, Indices, optional, ratio
from dulcet.training.metrics import cc, cc_p_value
from dulcet.training.tables import FeatureTable, Ratings
from dulcet.training.tables.ids import encode, positions

QUALITY_CUES = ("level_dbfs", "snr_db")
MIN_VOICES = 5
SIGNIFICANCE = 0.05

_SHUFFLES = 200
_TOP_FEATURES = 20


@dataclass(frozen=True)
class Association:
    """Spearman's ρ between two things, and its two-sided p-value, over `count` cases."""

    rho: float
    p_value: float
    count: int

    @classmethod
    def of(cls, first: Float64s, second: Float64s) -> "Association | None":
        """Over the cases where both are known; None if those are too few or all alike."""
        known = np.isfinite(first) & np.isfinite(second)
        if known.sum() < MIN_VOICES or not (np.ptp(first[known]) and np.ptp(second[known])):
            return None
        first, second = stats.rankdata(first[known]), stats.rankdata(second[known])
        p_value = 2 * min(cc_p_value(first, second), cc_p_value(first, -second), 0.5)
        return cls(cc(first, second), p_value, len(first))


@dataclass(frozen=True)
class Family:
    """The features that share a descriptor or a functional, and their |CC| with the label."""

    name: str
    max_cc: float
    mean_cc: float
    features: int


@dataclass(frozen=True)
class Relevance:
    """The features' correlations with one label, strongest first.

    Attributes:
        features: The strongest features, and the signed correlation of each.
        chance_cc: The |CC| that the strongest feature reaches 1 time in 20 by luck.
    """

    features: Mapping[str, float]
    descriptors: Sequence[Family]
    functionals: Sequence[Family]
    chance_cc: float


class Acoustics:
    """Each rated voice's mean features. With `groups`, they are centred within each group."""

    def __init__(
        self, table: FeatureTable, voices: Sequence[str], groups: Mapping[str, str] | None = None
    ) -> None:
        self.voices = tuple(sorted(set(voices) & set(table.row_voices)))
        voice = positions(table.row_voices, self.voices)
        matrix = _row_means(table.matrix[voice >= 0], voice[voice >= 0])
        rounding = 1e-9 * np.abs(matrix).max(axis=0)
        _, group = encode([(groups or {}).get(voice, "") for voice in self.voices])
        matrix -= _row_means(matrix, group)[group]
        varies = np.ptp(matrix, axis=0) > rounding
        is_cue = np.array([name.casefold() in QUALITY_CUES for name in table.names])
        self._cues = {
            table.names[i].casefold(): matrix[:, i] for i in np.flatnonzero(is_cue & varies)
        }
        self.names = tuple(table.names[i] for i in np.flatnonzero(varies & ~is_cue))
        self._matrix = matrix[:, varies & ~is_cue]
        _, self._speaker = encode([table.voices.speakers[voice] for voice in self.voices])

    def relevance(self, labels: Mapping[str, float]) -> Relevance | None:
        """Eyben et al.'s Table 3, with figures; None if no feature varies."""
        if not self.names:
            return None
        values = self._aligned(labels)
        found = _correlations(self._matrix, values[:, None])[:, 0]
        strongest = np.argsort(-np.abs(found), kind="stable")[:_TOP_FEATURES]
        descriptors, functionals = zip(*map(split_name, self.names), strict=True)
        return Relevance(
            {self.names[index]: float(found[index]) for index in strongest},
            _families(descriptors, np.abs(found)),
            _families(functionals, np.abs(found)),
            self._chance(values),
        )

    def listener_figures(
        self, ratings: Ratings, labels: Mapping[str, float]
    ) -> list[tuple[float | None, float | None]]:
        """Each listener's (feature-ranking agreement, cue importance), from `Panel.scaled`."""
        panel = _correlations(self._matrix, self._aligned(labels)[:, None])[:, 0]
        panel_ranks = stats.rankdata(panel)
        row = positions(ratings.voices, self.voices)[ratings.voice]
        starts = np.flatnonzero(np.diff(ratings.listener)) + 1
        figures: list[tuple[float | None, float | None]] = []
        for rows, values in zip(
            np.split(row, starts), np.split(ratings.value, starts), strict=True
        ):
            rows, values = rows[rows >= 0], values[rows >= 0]
            if len(rows) < MIN_VOICES or not np.ptp(values) or not self.names:
                figures.append((None, None))
                continue
            own = _correlations(self._matrix[rows], values[:, None])[:, 0]
            ranking = cc(stats.rankdata(own), panel_ranks) if len(own) >= 3 else None
            figures.append((ranking, optional(np.median(np.abs(own)))))
        return figures

    def quality(self, labels: Mapping[str, float]) -> dict[str, Association]:
        """How the label goes with each of `QUALITY_CUES` in the table, counting a speaker once."""
        found = {}
        for name, cue in self._cues.items():
            by_speaker = _row_means(np.column_stack([cue, self._aligned(labels)]), self._speaker)
            if association := Association.of(by_speaker[:, 0], by_speaker[:, 1]):
                found[name] = association
        return found

    def _aligned(self, labels: Mapping[str, float]) -> Float64s:
        return np.array([labels[voice] for voice in self.voices])

    def _chance(self, values: Float64s) -> float:
        # One speaker's voices are not separate evidence, so speakers are what is shuffled.
        by_speaker = _row_means(values[:, None], self._speaker)
        shuffled = np.random.default_rng(0).permuted(np.tile(by_speaker, _SHUFFLES), axis=0)
        best = np.abs(_correlations(self._matrix, shuffled[self._speaker])).max(axis=0)
        return float(np.quantile(best, 1 - SIGNIFICANCE))


def _row_means(matrix: Float64s, group: Indices) -> Float64s:
    counts = np.bincount(group)
    sums = np.zeros((len(counts), matrix.shape[1]))
    np.add.at(sums, group, matrix)
    return sums / counts[:, None]


def _correlations(features: Float64s, targets: Float64s) -> Float64s:
    """Pearson's correlation of every pair of columns, shaped (features, targets); 0 if constant."""
    features, targets = features - features.mean(axis=0), targets - targets.mean(axis=0)
    lengths = np.outer(np.linalg.norm(features, axis=0), np.linalg.norm(targets, axis=0))
    return ratio(features.T @ targets, lengths, otherwise=0)


def _families(names: Sequence[str], strengths: Float64s) -> list[Family]:
    members: dict[str, list[float]] = {}
    for name, strength in zip(names, strengths.tolist(), strict=True):
        members.setdefault(name, []).append(strength)
    families = [
        Family(name, max(each), sum(each) / len(each), len(each))
        for name, each in members.items()
        if name
    ]
    return sorted(families, key=lambda family: -family.max_cc)
