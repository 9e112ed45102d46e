"""How well predictions match judgements. Where a figure is undefined it is chance, never NaN."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.metrics import balanced_accuracy_score, confusion_matrix, roc_auc_score

from dulcet.training.arrays import Float64s, Indices, Mask, correlation_by, ratio


def cc(truth: ArrayLike, predicted: ArrayLike) -> float:
    """Pearson's correlation; 0 if either side is constant or has under three values."""
    truth, predicted = _floats(truth), _floats(predicted)
    together = np.zeros(len(truth), dtype=np.intp)
    return float(np.nan_to_num(correlation_by(together, truth, predicted, 1)[0]))


def uar(truth: ArrayLike, predicted: ArrayLike, threshold: float | None = None) -> float:
    """Unweighted average recall (0 to 1) of "above `threshold`", by default the mean truth."""
    above, said_above = _sides(truth, predicted, threshold)
    return float(balanced_accuracy_score(above, said_above)) if _has_both(above) else 0.5


def auc(truth: ArrayLike, predicted: ArrayLike, threshold: float | None = None) -> float:
    """The chance that a voice truly above `threshold` is predicted higher than one that is not."""
    above = _floats(truth) > _threshold(truth, threshold)
    return float(roc_auc_score(above, _floats(predicted))) if _has_both(above) else 0.5


def cc_p_value(truth: ArrayLike, predicted: ArrayLike) -> float:
    """The one-sided chance of so high a correlation by luck. Give it one value per speaker."""
    correlation = cc(truth, predicted)
    if correlation == 0:
        return 1.0
    shape = len(_floats(truth)) / 2 - 1
    return float(stats.beta.sf((correlation + 1) / 2, shape, shape))


def uar_p_value(truth: ArrayLike, predicted: ArrayLike, threshold: float | None = None) -> float:
    """The chance that the same predictions, shuffled, reach this UAR (Fisher's exact test).

    Eyben et al. test against one set of random predictions; this counts every such set.
    """
    table = confusion_matrix(*_sides(truth, predicted, threshold), labels=[False, True])
    return float(stats.fisher_exact(table, alternative="greater").pvalue)


def bootstrap_interval(
    statistic: Callable[..., float],
    *columns: ArrayLike,
    clusters: ArrayLike | None = None,
    level: float = 0.95,
    resamples: int = 1000,
    seed: int = 0,
) -> tuple[float, float]:
    """A percentile confidence interval for `statistic(*columns)`, resampling rows.

    Rows that share a value in `clusters` (a speaker, say) are drawn together.

    Example:
        low, high = bootstrap_interval(cc, labels, predictions, clusters=speakers)
    """
    arrays = [np.asarray(column) for column in columns]
    rows = np.arange(len(arrays[0]))
    samples = (
        np.repeat(rows, counts)
        for counts in _resample_counts(rows if clusters is None else clusters, resamples, seed)
    )
    return _interval([statistic(*(array[each] for array in arrays)) for each in samples], level)


def uar_and_auc_intervals(
    truth: ArrayLike, predicted: ArrayLike, clusters: ArrayLike, resamples: int = 500
) -> tuple[tuple[float, float], tuple[float, float]]:
    """The 95% `bootstrap_interval` of `uar` and of `auc`, split at the whole sample's mean.

    All resamples are scored at once, since a call to scikit-learn for each would take seconds.
    """
    threshold, predicted = _threshold(truth, None), _floats(predicted)
    above, order = _floats(truth) > threshold, np.argsort(predicted)
    counts = np.array(list(_resample_counts(clusters, resamples, seed=0)), dtype=np.float64)
    high, low = (ratio(counts * side, (counts @ side)[:, None], np.nan) for side in (above, ~above))
    recalls = (high @ (predicted > threshold) + low @ (predicted <= threshold)) / 2
    lower = np.pad(low[:, order].cumsum(axis=1), [(0, 0), (1, 0)])
    start, end = (predicted[order].searchsorted(predicted, side) for side in ("left", "right"))
    areas = np.vecdot(high, (lower[:, start] + lower[:, end]) / 2)
    return _interval(np.nan_to_num(recalls, nan=0.5)), _interval(np.nan_to_num(areas, nan=0.5))


@dataclass(frozen=True)
class PairCounts:
    """How many judged pairs a model orders rightly, wrongly, or not at all. Counts add up."""

    concordant: int = 0
    discordant: int = 0
    tied: int = 0

    @classmethod
    def of(cls, margins: ArrayLike) -> "PairCounts":
        """Count from each pair's margin: the winner's score minus the loser's."""
        margins = _floats(margins)
        right, wrong = int((margins > 1e-12).sum()), int((margins < -1e-12).sum())
        return cls(right, wrong, len(margins) - right - wrong)

    def __add__(self, other: "PairCounts") -> "PairCounts":
        return PairCounts(
            self.concordant + other.concordant,
            self.discordant + other.discordant,
            self.tied + other.tied,
        )

    @property
    def total(self) -> int:
        """The number of pairs."""
        return self.concordant + self.discordant + self.tied

    @property
    def tau_b(self) -> float:
        """Kendall's τb over the judged pairs: Obuchi's equation 12."""
        decided = self.concordant + self.discordant
        if not decided:
            return 0.0
        return (self.concordant - self.discordant) / math.sqrt(self.total * decided)

    @property
    def accuracy(self) -> float:
        """The share of pairs ordered rightly. A tie counts half, as a coin would."""
        return (self.concordant + self.tied / 2) / self.total if self.total else 0.5


def _resample_counts(clusters: ArrayLike, resamples: int, seed: int) -> Iterator[Indices]:
    """For each resample, how many times each row is drawn."""
    names, cluster = np.unique(clusters, return_inverse=True)
    random, size = np.random.default_rng(seed), len(names)
    for _ in range(resamples):
        yield np.bincount(random.integers(size, size=size), minlength=size)[cluster]


def _interval(values: ArrayLike, level: float = 0.95) -> tuple[float, float]:
    low, high = np.quantile(_floats(values), [(1 - level) / 2, (1 + level) / 2])
    return float(low), float(high)


def _floats(values: ArrayLike) -> Float64s:
    return np.asarray(values, dtype=np.float64)


def _threshold(truth: ArrayLike, threshold: float | None) -> float:
    return float(_floats(truth).mean()) if threshold is None else threshold


def _sides(truth: ArrayLike, predicted: ArrayLike, threshold: float | None) -> tuple[Mask, Mask]:
    threshold = _threshold(truth, threshold)
    return _floats(truth) > threshold, _floats(predicted) > threshold


def _has_both(above: Mask) -> bool:
    return bool(above.any() and not above.all())
