"""How well predictions match judgements. Where a figure is undefined it is chance, never NaN."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from dulcet.training.arrays import Float64s, Indices, correlation_by


def cc(truth: ArrayLike, predicted: ArrayLike) -> float:
    """Pearson's correlation; 0 if either side is constant or has under three values."""
    truth, predicted = _floats(truth), _floats(predicted)
    together = np.zeros(len(truth), dtype=np.intp)
    return float(np.nan_to_num(correlation_by(together, truth, predicted, 1)[0]))


def uar(truth: ArrayLike, predicted: ArrayLike, threshold: float | None = None) -> float:
    """Unweighted average recall (0 to 1) of "above `threshold`", by default the mean truth."""
    table = _confusion(truth, predicted, threshold)
    sizes = table.sum(axis=1)
    return float((table.diagonal() / sizes).mean()) if sizes.all() else 0.5


def auc(truth: ArrayLike, predicted: ArrayLike, threshold: float | None = None) -> float:
    """The chance that a voice truly above `threshold` is predicted higher than one that is not."""
    above = _floats(truth) > _threshold(truth, threshold)
    high, low = int(above.sum()), int((~above).sum())
    if not high or not low:
        return 0.5
    return float((stats.rankdata(predicted)[above].sum() - high * (high + 1) / 2) / (high * low))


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
    table = _confusion(truth, predicted, threshold)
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
    names, cluster = np.unique(rows if clusters is None else clusters, return_inverse=True)
    random = np.random.default_rng(seed)
    values = []
    for _ in range(resamples):
        draws = np.bincount(random.integers(len(names), size=len(names)), minlength=len(names))
        sample = np.repeat(rows, draws[cluster])
        values.append(statistic(*(array[sample] for array in arrays)))
    low, high = np.quantile(values, [(1 - level) / 2, (1 + level) / 2])
    return float(low), float(high)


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


def _floats(values: ArrayLike) -> Float64s:
    return np.asarray(values, dtype=np.float64)


def _threshold(truth: ArrayLike, threshold: float | None) -> float:
    return float(_floats(truth).mean()) if threshold is None else threshold


def _confusion(truth: ArrayLike, predicted: ArrayLike, threshold: float | None) -> Indices:
    threshold = _threshold(truth, threshold)
    cell = 2 * (_floats(truth) > threshold) + (_floats(predicted) > threshold)
    return np.bincount(cell, minlength=4).reshape(2, 2)
