"""Ratings and comparisons as one set of weighted pairs, and its split into folds."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from dulcet.errors import TableError
from dulcet.training.arrays import Float64s, Indices, Mask
from dulcet.training.tables import Comparisons, Ratings
from dulcet.training.tables.ids import encode, positions

# Each rating meets at most this many others, so cost grows with the ratings, not their square.
MAX_PARTNERS = 30
MAX_RATINGS = 500_000

# Held-out ratings are paired only with each other, so they need larger folds than trials do.
RATING_FOLDS = 3
TRIAL_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Pairs:
    """Parallel arrays that index the `listeners` and `voices` of their `Judgements`.

    Attributes:
        tied: Two equal ratings. Such a pair appears once each way, at half the weight.
        weight: 1 for a comparison; less for ratings, which are each used in many pairs.
        winner_source, loser_source: The rating or trial that each side came from.
    """

    listener: Indices
    winner: Indices
    loser: Indices
    tied: Mask
    weight: Float64s
    winner_source: Indices
    loser_source: Indices

    def __len__(self) -> int:
        return len(self.weight)

    def decided(self) -> "Pairs":
        """The pairs that have a winner, which are the ones to score a model on."""
        return Pairs(*(getattr(self, field.name)[~self.tied] for field in fields(self)))


@dataclass(frozen=True, eq=False)
class Judgements:
    """Everything that a merit space is fitted to. Build it with `of`."""

    ratings: Ratings
    comparisons: Comparisons
    groups: Mapping[str, str]

    @classmethod
    def of(
        cls,
        ratings: Ratings | None = None,
        comparisons: Comparisons | None = None,
        groups: Mapping[str, str] | None = None,
    ) -> "Judgements":
        """Join either or both. With `groups` (voice to group), ratings pair within a group."""
        # Averaging repeats keeps a rating and its repeat on one side of every split.
        ratings = ratings.averaged() if ratings else Ratings.of([], [], [])
        if len(ratings) > MAX_RATINGS:
            raise TableError(
                f"{len(ratings):,} ratings are past the limit of {MAX_RATINGS:,} for a merit space"
            )
        return cls(ratings, comparisons or Comparisons.of([]), groups or {})

    @cached_property
    def voices(self) -> tuple[str, ...]:
        """Every judged voice, sorted."""
        return tuple(sorted({*self.ratings.voices, *self.comparisons.voices}))

    @cached_property
    def listeners(self) -> tuple[str, ...]:
        """Every listener, sorted."""
        return tuple(sorted({*self.ratings.listeners, *self.comparisons.listeners}))

    @cached_property
    def pairs(self) -> Pairs:
        """The comparisons, and each listener's ratings paired with one another."""
        parts = self._rated_pairs(), self._compared_pairs()
        return Pairs(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(Pairs)))

    def only(self, voices: Iterable[str]) -> "Judgements":
        """The judgements that involve no other voice, as for one fold."""
        voices = list(voices)
        return Judgements(self.ratings.only(voices), self.comparisons.only(voices), self.groups)

    def folds(self, seed: int = 0) -> Iterator[tuple["Judgements", "Judgements"]]:
        """(training, held-out) splits that deal out each listener's whole ratings and trials."""
        count = RATING_FOLDS if len(self.ratings) else TRIAL_FOLDS
        random = np.random.default_rng(seed)
        rating_fold = _deal(self._blocks, count, random)
        _, first, trial = np.unique(self.comparisons.trial, return_index=True, return_inverse=True)
        pair_fold = _deal(self.comparisons.listener[first], count, random)[trial]
        for fold in range(count):
            yield (
                self._where(rating_fold != fold, pair_fold != fold),
                self._where(rating_fold == fold, pair_fold == fold),
            )

    def require_preferences(self, prefix: str = "") -> None:
        """Raise TableError, after `prefix`, unless some pair has a winner."""
        if self.pairs.tied.all():
            raise TableError(
                f"{prefix}no listener prefers any of the {len(self.voices)} voices to another: "
                "a merit space needs comparisons, or two different ratings by one listener"
            )

    def islands(self) -> list[list[str]]:
        """The sets of voices that chains of pairs connect, largest first."""
        pairs, size = self.pairs, len(self.voices)
        graph = coo_array((pairs.weight, (pairs.winner, pairs.loser)), shape=(size, size))
        count, island = connected_components(graph, directed=False)
        members: list[list[str]] = [[] for _ in range(count)]
        for voice, number in zip(self.voices, island, strict=True):
            members[number].append(voice)
        return sorted(members, key=len, reverse=True)

    def disconnection(self) -> str | None:
        """A message for the user if the pairs fall apart into more islands than groups."""
        islands = self.islands()
        groups = {frozenset(self.groups.get(voice, "") for voice in each) for each in islands}
        if len(islands) == len(groups):
            return None
        return (
            f"the comparison graph is disconnected: {len(self.voices)} voices fall into "
            f"{len(islands)} sets that no judgement connects (the largest has {len(islands[0])}; "
            f"the smallest has {len(islands[-1])}, with {islands[-1][0]!r}). "
            "Merits are comparable only within a set"
        )

    def _where(self, ratings: Mask, pairs: Mask) -> "Judgements":
        return Judgements(self.ratings.where(ratings), self.comparisons.where(pairs), self.groups)

    @cached_property
    def _blocks(self) -> Indices:
        """For each rating, the number of its listener and group. Pairs stay inside a block."""
        names, group = encode([self.groups.get(voice, "") for voice in self.ratings.voices])
        return self.ratings.listener * len(names) + group[self.ratings.voice]

    def _rated_pairs(self) -> Pairs:
        ratings = self.ratings
        high, low, weight = _pair_up(self._blocks, ratings.value)
        tied = ratings.value[high] == ratings.value[low]
        high, low = np.append(high, low[tied]), np.append(low, high[tied])
        weight = np.append(np.where(tied, weight / 2, weight), weight[tied] / 2)
        tied = np.append(tied, tied[tied])
        listener = positions(ratings.listeners, self.listeners)[ratings.listener]
        voice = positions(ratings.voices, self.voices)[ratings.voice]
        return Pairs(listener[high], voice[high], voice[low], tied, weight, high, low)

    def _compared_pairs(self) -> Pairs:
        table = self.comparisons
        listener = positions(table.listeners, self.listeners)[table.listener]
        voice = positions(table.voices, self.voices)
        tied, weight = np.zeros(len(table), dtype=np.bool_), np.ones(len(table))
        source = len(self.ratings) + table.trial
        return Pairs(
            listener, voice[table.winner], voice[table.loser], tied, weight, source, source
        )


def _deal(owner: Indices, count: int, random: np.random.Generator) -> Indices:
    """A fold for each item, such that every owner's items are spread evenly."""
    fold = np.empty_like(owner)
    fold[np.lexsort((random.random(len(owner)), owner))] = np.arange(len(owner)) % count
    return fold


def _pair_up(block: Indices, value: Float64s) -> tuple[Indices, Indices, Float64s]:
    """The higher rating, the lower one and the weight of each pair within a block.

    The n ratings of a block weigh about n comparisons together: that is what they can tell.
    """
    random = np.random.default_rng(0)
    order = np.lexsort((random.random(len(value)), value, block))
    edges = np.append(np.flatnonzero(np.diff(block[order], prepend=-1)), len(order))
    parts = [(order[:0], order[:0], value[:0])]
    for start, end in pairwise(edges):
        size = end - start
        low, high = _ranks_to_pair(size, random)
        weight = np.full(len(low), (size - 1) / max(len(low), 1))
        parts.append((order[start + high], order[start + low], weight))
    higher, lower, weights = (np.concatenate(part) for part in zip(*parts, strict=True))
    return higher, lower, weights


def _ranks_to_pair(size: int, random: np.random.Generator) -> tuple[Indices, Indices]:
    rank = np.arange(size)
    if size <= MAX_PARTNERS + 1:
        low, high = np.nonzero(rank[:, None] < rank)
        return low, high
    # Partners at evenly spread distances in rank stand for all pairs better than random ones.
    bounds = np.linspace(1, (size + 1) // 2, MAX_PARTNERS // 2 + 1).astype(np.intp)
    partner = (rank + random.integers(bounds[:-1], bounds[1:])[:, None]) % size
    return np.minimum(rank, partner).ravel(), np.maximum(rank, partner).ravel()
