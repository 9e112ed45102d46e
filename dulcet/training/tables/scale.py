"""Which cells are points on a table's rating scale, and which are codes, slips or other data."""

import math
import re
import warnings
from collections import Counter
from collections.abc import Sequence

import numpy as np

from dulcet.training.arrays import Float64s, Indices, Mask
from dulcet.training.tables.numbers import is_missing, looks_numeric
from dulcet.training.tables.sheet import Sheet, listing, quote

# What survey tools and statistics packages put for "no answer".
_CODES = (-9999, -999, -99, -98, -97, -88, -77, -66, -9, 77, 88, 97, 98, 99, 999, 9999)
_SHORT_SCALE_TOP = 10
_SLIDER_TOP = 100
_MIN_TO_FIND_SLIPS = 20
_WELL_USED = 5

_POINT = r"[+\-−]?\d{1,4}(?:[.,]\d)?"
_WORDED = (
    re.compile(rf"\(?(?P<point>{_POINT})[\s\-–—=:.)(]+(?P<label>[^\W\d]\D*)"),
    re.compile(rf"(?P<label>[^\W\d]\D*?)(?: ?[(\[=:\n]| [\-–—] ) ?(?P<point>{_POINT})[)\]]?"),
)
_NO_ANSWER = re.compile(
    r"(i )?(don.?t know|do not know|prefer not to \w+|no (answer|opinion|response)|not applicable"
    r"|(can.?t|cannot|could ?n.?t) (say|tell|hear)|n/a|skipped|refused|missing)\W*",
    re.IGNORECASE,
)


def point_of(cell: str) -> str:
    """The number in a cell such as "5 - Very likable"; "" for no answer; else the cell."""
    if is_missing(cell) or _NO_ANSWER.fullmatch(cell):
        return ""
    if len(cell) < 200 and not looks_numeric(cell):
        for pattern in _WORDED:
            if found := pattern.fullmatch(cell):
                return "" if _NO_ANSWER.fullmatch(found["label"].strip()) else found["point"]
    return cell


def read_points(sheet: Sheet, name: str) -> Float64s:
    """A column of ratings, with NaN where there is none."""
    cells, values = sheet.text(name), {}
    for cell in dict.fromkeys(cells):
        try:
            values[cell] = sheet.number_style.parse(point_of(cell))
        except ValueError as error:
            advice = "" if re.search(r"\d", cell) else "; save the answers as numbers"
            problem = f"{sheet.heading(name)} is {quote(cell)}, {error}{advice}"
            raise sheet.error(cells.index(cell), problem) from None
    return np.array([values[cell] for cell in cells])


def columns_on_scale(columns: Sequence[Float64s]) -> list[bool]:
    """For each column of a grid, whether it shares the scale that most of them have."""
    values = [column[np.isfinite(column) & ~np.isin(column, _CODES)] for column in columns]
    filled = [index for index, each in enumerate(values) if len(each)]
    if len(filled) < 3:  # no majority
        return [True] * len(columns)
    medians = np.array([np.median(values[index]) for index in filled])
    order = [filled[at] for at in np.argsort(np.abs(medians - np.median(medians)), kind="stable")]
    typical = np.concatenate([values[index] for index in order[: len(order) // 2 + 1]])
    low, high = np.quantile(typical, [0.02, 0.98], method="nearest")
    has_steps = len(filled) > 3 and _share_in_steps(typical) > 0.7
    others = np.concatenate([each for each in values if set(each) != {0, 1}] or [typical])
    starts_at_one = others.min() == 1 and others.max() <= 7 and (others == 1).sum() > 2
    on_scale = [True] * len(columns)
    for index in order:  # the likeliest first, so that the scale grows to take in extreme voices
        column = values[index]
        least, most = _limits(low, high)
        within = column[(column >= least) & (column <= most)]
        is_measurement = has_steps and _share_in_steps(column) < 0.2
        is_flag = starts_at_one and len(column) >= _WELL_USED and set(column) == {0, 1}
        strays = len(column) - len(within)
        is_beyond = not len(within) or strays > max(1, len(column) / 4)
        on_scale[index] = not (is_beyond or is_measurement or is_flag)
        if on_scale[index]:
            lower, upper = np.quantile(within, [0.1, 0.9], method="nearest")
            low, high = min(low, lower), max(high, upper)
    return on_scale


def on_scale(sheet: Sheet, values: Float64s, rows: Indices, listeners: Indices) -> Mask:
    """Which `values` are ratings. A warning names the others, with the first of their `rows`."""
    given = np.isfinite(values)
    coded = np.isin(values, _CODES)
    plain = values[given & ~coded]
    if not len(plain):
        return given
    low, high = _main_range(plain)
    least, most = _limits(low, high)
    off = np.where(coded, (values < least) | (values > most), (values < low) | (values > high))
    # A listener with many different values out there has a scale of their own.
    strays = np.unique(np.column_stack([listeners, values])[off & ~coded], axis=0)
    for listener in np.flatnonzero(np.bincount(strays[:, 0].astype(np.intp)) >= 3):
        own = listeners == listener
        if off[own].sum() > given[own].sum() / 2:
            off[own] &= coded[own] & ((values[own] < 0) | (values[own] > _SLIDER_TOP))
    off |= np.isin(values, _near_codes(values[given & ~off]))
    if off.any():
        kept = values[given & ~off]
        counts = Counter(f"{value:g}" for value in values[off])
        problem = (
            f"not read as ratings, being off the others' scale of {kept.min():g} to "
            f"{kept.max():g}: {listing(dict(counts.most_common()))} ({off.sum()} in all)"
        )
        warnings.warn(str(sheet.error(int(rows[off].min()), problem)), stacklevel=2)
    return given & ~off


def _limits(low: float, high: float) -> tuple[float, float]:
    """How far a scale may reach on which ratings from `low` to `high` have been seen."""
    is_short = low >= 0 and high <= _SHORT_SCALE_TOP
    margin = 3 if is_short else max(high - low, 6)
    top = _SLIDER_TOP if max(high, -low, high - low) > 0.3 * _SLIDER_TOP else _SHORT_SCALE_TOP
    bottom = -top if low < -_SHORT_SCALE_TOP else 0
    return min(low - margin, bottom), max(high + margin, top)


def _main_range(values: Float64s) -> tuple[float, float]:
    """The range that the middle half reaches by no wide gap."""
    if len(values) < _MIN_TO_FIND_SLIPS:
        return values.min(), values.max()
    low, high = np.quantile(values, [0.25, 0.75], method="nearest")
    distinct, middle = np.unique(values), np.median(values)
    for value in distinct[np.argsort(np.abs(distinct - middle))].tolist():
        least, most = _limits(low, high)
        if low < 0 or high > _SHORT_SCALE_TOP:  # an open-ended scale can have long tails
            least, most = least - 2 * (high - low), most + 2 * (high - low)
        if least <= value <= most:
            low, high = min(low, value), max(high, value)
    return low, high


def _near_codes(values: Float64s) -> list[int]:
    """-1 and 9, where an unused point parts them from a well-used end of a scale within 1 to 7."""
    points = Counter(values[~np.isin(values, (-1, 9))].tolist())
    top = math.floor(max(points, default=0))
    if not 4 <= top <= 7 or set(points) != set(range(1, top + 1)):
        return []
    return [code for code, end in ((-1, 1), (9, top)) if points[end] >= _WELL_USED]


def _share_in_steps(values: Float64s) -> float:
    """The share of `values` that are whole or half points."""
    return float(np.mean(values % 0.5 == 0))
