"""The utterances of some voices, and their division into folds that never split a speaker."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dulcet.training.arrays import Float64s, Indices, Mask, sum_by
from dulcet.training.conditions import CLEAN

Features = NDArray[np.float32]
Predict = Callable[[Features], Float64s]


@dataclass(frozen=True, eq=False)
class Rows:
    """Utterances under one condition: each one's voice, features and seconds of speech."""

    voice: Indices
    features: Features
    seconds: Float64s

    def shares(self) -> Float64s:
        """Each utterance's share of its voice's speech."""
        return self.seconds / sum_by(self.voice, self.seconds, 0)[self.voice]

    def means(self, values: Float64s | Features, voices: int) -> Float64s:
        """Each voice's mean by speech time, as a stream takes it; NaN for one with no speech."""
        where = self.voice, np.arange(len(self.voice))
        means: Float64s = csr_array((self.shares(), where), (voices, len(self.voice))) @ values
        means[np.bincount(self.voice, minlength=voices) == 0] = np.nan
        return means


@dataclass(frozen=True, eq=False)
class Corpus:
    """Voices that each have at least one clean utterance. The arrays have one entry a voice.

    Attributes:
        speakers: A number for each voice's speaker.
        groups: The group, such as the sex, that scores should not depend on; "" for none.
        rows: The utterances, by condition.
        target: What a recipe is to learn, once `labelled` has set it.
        first_set: How many of the leading features are of the first set named; None if all are.
    """

    voices: tuple[str, ...]
    speakers: Indices
    groups: NDArray[np.str_]
    rows: Mapping[str, Rows]
    target: Float64s
    first_set: int | None = None

    def __len__(self) -> int:
        return len(self.voices)

    @property
    def clean(self) -> Rows:
        """The utterances as recorded."""
        return self.rows[CLEAN]

    @cached_property
    def speaker_count(self) -> int:
        """The number of different speakers."""
        return len(np.unique(self.speakers))

    def only(self, keep: Mask) -> "Corpus":
        """The voices that `keep` marks."""
        renumbered = np.cumsum(keep) - 1
        rows = {
            condition: Rows(renumbered[each.voice[kept]], each.features[kept], each.seconds[kept])
            for condition, each in self.rows.items()
            for kept in [keep[each.voice]]
        }
        voices = tuple(voice for voice, kept in zip(self.voices, keep, strict=True) if kept)
        speakers, groups, target = self.speakers[keep], self.groups[keep], self.target[keep]
        return Corpus(voices, speakers, groups, rows, target, self.first_set)

    def labelled(self, target: Float64s) -> "Corpus":
        """The voices whose `target` is known, with it."""
        return replace(self, target=target).only(np.isfinite(target))

    def folds(self, count: int, seed: int) -> list[Mask]:
        """The voices that each fold holds out. Every group is spread evenly over the folds."""
        _, first, speaker = np.unique(self.speakers, return_index=True, return_inverse=True)
        order = np.lexsort((np.random.default_rng(seed).random(len(first)), self.groups[first]))
        fold = np.argsort(order) % count
        return [fold[speaker] == each for each in range(min(count, len(first)))]

    def scores(self, predict: Predict, condition: str = CLEAN) -> Float64s:
        """What a stream of each voice would score; NaN where the condition left no speech."""
        rows = self.rows[condition]
        if not len(rows.voice):
            return np.full((len(self), *predict(self.clean.features[:1]).shape[1:]), np.nan)
        return rows.means(predict(rows.features), len(self))
