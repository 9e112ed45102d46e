"""Array types and per-group sums shared by the code that handles judgements."""

import numpy as np
from numpy.typing import NDArray

Float64s = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

MIN_CORRELATED = 3


def ratio(
    numerator: Float64s, denominator: Float64s | Indices, otherwise: float = np.nan
) -> Float64s:
    """Divide, giving `otherwise` where the denominator is not positive."""
    result = np.full(np.shape(numerator), otherwise, dtype=np.float64)
    np.divide(numerator, denominator, out=result, where=denominator > 0)
    return result


def sum_by(group: Indices, values: Float64s, size: int) -> Float64s:
    """The sum of the values in each of `size` groups."""
    return np.bincount(group, values, size).astype(np.float64, copy=False)


def mean_by(group: Indices, values: Float64s, size: int) -> Float64s:
    """The mean of each group; NaN for an empty one."""
    return ratio(sum_by(group, values, size), np.bincount(group, minlength=size))


def deviations_by(group: Indices, values: Float64s, size: int) -> Float64s:
    """Each value minus its group's mean. A constant group gives exact zeros."""
    deviations = values - mean_by(group, values, size)[group]
    return np.where(np.abs(deviations) > 1e-12 * np.abs(values), deviations, 0.0)


def correlation_by(group: Indices, first: Float64s, second: Float64s, size: int) -> Float64s:
    """Pearson's correlation in each group, over known values; NaN where it is undefined."""
    known = np.isfinite(first) & np.isfinite(second)
    group = group[known]
    first, second = (deviations_by(group, side[known], size) for side in (first, second))
    spread = np.sqrt(sum_by(group, first**2, size) * sum_by(group, second**2, size))
    spread[np.bincount(group, minlength=size) < MIN_CORRELATED] = 0
    return np.clip(ratio(sum_by(group, first * second, size), spread), -1, 1)


def optional(value: float) -> float | None:
    """A figure as JSON can hold it: None when it is undefined."""
    return float(value) if np.isfinite(value) else None
