"""Choosing the shrinkage and the number of dimensions by held-out judgements."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from dulcet.training.arrays import Float64s, sum_by
from dulcet.training.merit.fit import Fitter, Shrinkage
from dulcet.training.merit.judgements import Judgements, Pairs
from dulcet.training.merit.links import Link, log_probability
from dulcet.training.merit.space import MeritSpace
from dulcet.training.metrics import PairCounts

MAX_SEARCHED_DIMS = 6
MERIT_SHRINKAGES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
TASTE_SHRINKAGES = (0.002, 0.01, 0.04, 0.15, 0.35, 0.7)

# Another dimension must raise the held-out likelihood and accuracy by so many standard errors.
LIKELIHOOD_WIN = 2.5
ACCURACY_WIN = 1.0

Split = tuple[Judgements, Judgements]
_Setting = TypeVar("_Setting")


@dataclass(frozen=True)
class Choice:
    """The outcome of a search.

    Attributes:
        dims: The number of dimensions to use.
        shrinkages: The best shrinkage for each number of dimensions tried.
        held_out: The held-out pairs for each; no pairs if there are too few to hold out.
    """

    dims: int
    shrinkages: Mapping[int, Shrinkage]
    held_out: Mapping[int, PairCounts]

    @property
    def shrinkage(self) -> Shrinkage:
        """The shrinkage that goes with `dims`."""
        return self.shrinkages[self.dims]


@dataclass(frozen=True, eq=False)
class _Tested:
    """One fold's fit, and what it made of the fold's held-out pairs."""

    space: MeritSpace
    logs: Float64s
    signs: Float64s
    likelihood: float
    counts: PairCounts

    @classmethod
    def of(cls, space: MeritSpace, held_out: Judgements) -> "_Tested":
        margins, pairs = space.margins(held_out), held_out.pairs
        logs, _ = log_probability(space.link, margins)
        likelihood, counts = float(pairs.weight @ logs), PairCounts.of(margins[~pairs.tied])
        return cls(space, logs, np.sign(margins.round(12)), likelihood, counts)


def usable_folds(judgements: Judgements, seed: int = 0) -> list[Split]:
    """The splits that leave a preference on both sides; none unless there are two."""
    splits = [s for s in judgements.folds(seed) if not any(side.pairs.tied.all() for side in s)]
    return splits if len(splits) > 1 else []


def choose_merit(
    judgements: Judgements, dims: int | None = None, link: Link = "bradley-terry", *, seed: int = 0
) -> Choice:
    """Cross-validate over whole ratings and trials.

    Dimensions are added while each clearly wins, and at least two are tried. Giving
    `dims` fixes the number, so that only the shrinkage is chosen.
    """
    splits = usable_folds(judgements, seed)
    if not splits:
        tried = range(1, (dims or 2) + 1)
        return Choice(
            dims or 1, dict.fromkeys(tried, Shrinkage()), dict.fromkeys(tried, PairCounts())
        )
    search = _Search(splits, link)
    best, chosen = search.lines(), 1
    for wider in range(2, max(dims or MAX_SEARCHED_DIMS, 2) + 1):
        tested = search.widened(wider)
        if dims is None and not _clearly_wins(tested, best, splits):
            break
        best, chosen = tested, wider
    return Choice(dims or chosen, search.shrinkages, search.held_out)


class _Search:
    def __init__(self, splits: Sequence[Split], link: Link) -> None:
        self._folds = [(Fitter(training, link), held_out) for training, held_out in splits]
        self._lines: dict[float, list[_Tested]] = {}
        self.shrinkages: dict[int, Shrinkage] = {}
        self.held_out: dict[int, PairCounts] = {}

    def lines(self) -> list[_Tested]:
        """Search one dimension."""
        results = _walk(MERIT_SHRINKAGES, Shrinkage().merit, self._line)
        return self._record(1, {Shrinkage(merit): tested for merit, tested in results.items()})

    def widened(self, dims: int) -> list[_Tested]:
        """Search `dims` dimensions, from the best shrinkage for one fewer."""
        results: dict[Shrinkage, list[_Tested]] = {}

        def test(shrinkage: Shrinkage) -> list[_Tested]:
            if shrinkage not in results:
                lines = self._line(shrinkage.merit)
                results[shrinkage] = [
                    _Tested.of(fitter.widen(line.space, dims, shrinkage), held_out)
                    for (fitter, held_out), line in zip(self._folds, lines, strict=True)
                ]
            return results[shrinkage]

        start = self.shrinkages[dims - 1]
        _walk(TASTE_SHRINKAGES, start.taste, lambda taste: test(replace(start, taste=taste)))
        taste = _best(results).taste
        # Disagreement that looked like noise in fewer dimensions called for more shrinkage.
        weaker = [merit for merit in MERIT_SHRINKAGES if merit <= start.merit]
        _walk(weaker, start.merit, lambda merit: test(Shrinkage(merit, taste)))
        return self._record(dims, results)

    def _line(self, merit: float) -> list[_Tested]:
        if merit not in self._lines:
            self._lines[merit] = [
                _Tested.of(fitter.line(merit), held) for fitter, held in self._folds
            ]
        return self._lines[merit]

    def _record(self, dims: int, results: Mapping[Shrinkage, list[_Tested]]) -> list[_Tested]:
        self.shrinkages[dims] = _best(results)
        # Each fold is scored with the shrinkage that the other folds prefer, not its own.
        tested = [results[_best(results, without=fold)][fold] for fold in range(len(self._folds))]
        self.held_out[dims] = sum((each.counts for each in tested), PairCounts())
        return tested


def _best(results: Mapping[_Setting, list[_Tested]], without: int | None = None) -> _Setting:
    def likelihood(setting: _Setting) -> float:
        return sum(each.likelihood for fold, each in enumerate(results[setting]) if fold != without)

    return max(results, key=likelihood)


def _walk(
    grid: Sequence[float], start: float, test: Callable[[float], list[_Tested]]
) -> dict[float, list[_Tested]]:
    """Test `start`, then its neighbours in `grid` for as long as they do better."""
    results = {start: test(start)}
    for onward in (grid[: grid.index(start)][::-1], grid[grid.index(start) + 1 :]):
        if _best(results) != start:
            break
        for value in onward:
            results[value] = test(value)
            if _best(results) != value:
                break
    return results


def _clearly_wins(wider: list[_Tested], narrower: list[_Tested], splits: Sequence[Split]) -> bool:
    folds = [
        (new, old, held.pairs) for new, old, (_, held) in zip(wider, narrower, splits, strict=True)
    ]
    likelihood = [(pairs, pairs.weight, new.logs - old.logs) for new, old, pairs in folds]
    accuracy = [
        (pairs, np.where(pairs.tied, 0.0, 1.0), new.signs - old.signs) for new, old, pairs in folds
    ]
    return _exceeds(likelihood, LIKELIHOOD_WIN) and _exceeds(accuracy, ACCURACY_WIN)


def _exceeds(folds: Sequence[tuple[Pairs, Float64s, Float64s]], standard_errors: float) -> bool:
    """Whether the (pairs, weights, gains) of the folds add up to so many standard errors."""
    total = variance = 0.0
    for pairs, weights, gains in folds:
        total += float(weights @ gains)
        # Pairs that share a rating or a trial err together, so errors are summed by source.
        errors = weights * (gains - np.average(gains, weights=weights))
        second = pairs.loser_source != pairs.winner_source
        source = np.append(pairs.winner_source, pairs.loser_source[second])
        variance += np.sum(sum_by(source, np.append(errors, errors[second]), 0) ** 2)
    return bool(total > standard_errors * np.sqrt(variance))
