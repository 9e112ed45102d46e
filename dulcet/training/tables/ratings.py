"""The ratings table, with one row per rating or one column per listener."""

import warnings
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from dulcet.errors import TableError
from dulcet.training.arrays import Float64s, Indices, Mask, mean_by
from dulcet.training.tables.ids import compact, encode, known_voices, people, positions
from dulcet.training.tables.sheet import Sheet, listing, quote, read_sheet

TARGETS = ("likability", "attractiveness")

_LAYOUTS = (*(("voice", "listener", target) for target in TARGETS), ("voice",), ("listener",))

# Columns of numbers that stand beside the listeners' in a grid, and are not listeners.
_NOT_RATINGS = {
    *("voice", "listener", "file", "speaker", "sex", "age", "group", "duration", "timestamp"),
    *("id", "index", "no", "no.", "#", "row", "n", "count", "note", "notes", "comment", "comments"),
    *("mean", "average", "avg", "median", "mos", "ewe", "sum", "total", "sd", "std", "stdev"),
}
_NOT_RATING_WORDS = {
    *("mean", "average", "avg", "median", "mos", "total", "sd", "std", "stdev", "deviation"),
    *("variance", "duration", "progress", "finished", "status", "latitude", "longitude"),
}
_MAX_SCALE_RATIO = 10
_UNNAMED_TARGETS = {"rating", "score", "value", "response", "answer"}


@dataclass(frozen=True, eq=False)
class Ratings:
    """Ratings of one quality. Rating `i` is `value[i]`, given by `listeners[listener[i]]` to
    `voices[voice[i]]`. Both lists of ids are sorted, and every id in them has a rating.
    """

    voices: tuple[str, ...]
    listeners: tuple[str, ...]
    voice: Indices
    listener: Indices
    value: Float64s

    @classmethod
    def of(cls, voices: Sequence[str], listeners: Sequence[str], values: ArrayLike) -> "Ratings":
        """Build from three parallel columns. NaN values are left out."""
        (voice_ids, voice), (listener_ids, listener) = encode(voices), encode(listeners)
        value = np.asarray(values, dtype=np.float64)
        return cls(voice_ids, listener_ids, voice, listener, value).where(~np.isnan(value))

    def __len__(self) -> int:
        return len(self.value)

    def where(self, keep: Mask) -> "Ratings":
        """The ratings that `keep` marks."""
        voices, voice = compact(self.voices, self.voice[keep])
        listeners, listener = compact(self.listeners, self.listener[keep])
        return Ratings(voices, listeners, voice, listener, self.value[keep])

    def only(self, voices: Iterable[str]) -> "Ratings":
        """The ratings of these voices, as for one fold."""
        return self.where(positions(self.voices, list(voices))[self.voice] >= 0)

    def averaged(self) -> "Ratings":
        """One rating per listener and voice, the mean of any repeats, sorted by listener."""
        cells, cell = np.unique(self.listener * len(self.voices) + self.voice, return_inverse=True)
        listener, voice = np.divmod(cells, max(len(self.voices), 1))
        value = mean_by(cell, self.value, len(cells))
        return replace(self, voice=voice, listener=listener, value=value)


def read_ratings(
    path: str | Path, known: Collection[str] | None = None, *, column: str | None = None
) -> dict[str, Ratings]:
    """Read a ratings table: each of `TARGETS` that it holds, by name.

    A grid (one column per listener, or per voice) holds likability.

    Args:
        path: A CSV or xlsx file.
        known: The voices that exist, such as `Voices.ids`. Any other is an error.
        column: Read this column in place of `TARGETS`, from a table with one row per rating.
            The result has this one key.

    Raises:
        TableError: With the row, for an unknown voice or a rating that is not a number.
    """
    sheet = read_sheet(path, *_LAYOUTS)
    targets = [target for target in TARGETS if target in sheet.names]
    if column is not None:
        if (name := column.casefold()) not in sheet.names:
            raise _lacks(sheet, quote(column))
        found = {column: _long(sheet, [name], known)[name]}
    elif targets:
        found = _long(sheet, targets, known)
    elif {"voice", "listener"} <= set(sheet.names) or _UNNAMED_TARGETS & set(sheet.names):
        raise _lacks(sheet, "likability or attractiveness")
    else:
        found = {"likability": _grid(sheet, known)}
    found = {target: ratings for target, ratings in found.items() if len(ratings)}
    if not found:
        raise TableError(f"{sheet.path}: none of its {len(sheet.rows)} rows holds a rating")
    return found


def _lacks(sheet: Sheet, column: str) -> TableError:
    return TableError(f"{sheet.path}: no {column} column; found {listing(sheet.headings)}")


def _long(sheet: Sheet, targets: list[str], known: Collection[str] | None) -> dict[str, Ratings]:
    if "voice" not in sheet.names:
        raise _lacks(sheet, "voice")
    voices = known_voices(sheet, sheet.ids("voice"), range(len(sheet.rows)), known)
    if "listener" in sheet.names:
        listeners = people(sheet.ids("listener"))
    elif len(set(voices)) == len(voices):  # already averaged over listeners
        listeners = ["all"] * len(voices)
    else:
        raise _lacks(sheet, "listener")
    return {target: Ratings.of(voices, listeners, sheet.numbers(target)) for target in targets}


def _rating_columns(sheet: Sheet) -> list[str]:
    columns = sheet.numeric_columns(but=_NOT_RATINGS)
    worded = set(sheet.columns_with_words(_NOT_RATING_WORDS))
    # Where every heading has such a word, it is part of how the voices or listeners are named.
    columns = [name for name in columns if name not in worded] or columns
    if "voice" in sheet.names or not columns:
        return columns
    # Listeners may differ in scale, but a voice's column is on the same scale as the others.
    sizes = np.abs([sheet.numbers(name) for name in columns])
    limit = _MAX_SCALE_RATIO * max(np.median(np.nanmax(sizes, axis=1)), 1)
    return [name for name, size in zip(columns, sizes, strict=True) if np.nanmedian(size) <= limit]


def _grid(sheet: Sheet, known: Collection[str] | None) -> Ratings:
    columns = _rating_columns(sheet)
    ids = sheet.ids("voice") if "voice" in sheet.names else people(sheet.ids("listener"))
    # Few columns and recurring ids: one row per rating, under headings that are not ours.
    if not columns or (len(columns) <= 2 and len(set(ids)) < len(ids)):
        raise _lacks(sheet, "likability or attractiveness")
    if left_out := sheet.numeric_columns(but=[*columns, "voice", "listener", "file", "speaker"]):
        warnings.warn(f"{sheet.path}: not read as ratings: {listing(left_out)}", stacklevel=3)
    values = np.column_stack([sheet.numbers(name) for name in columns])
    row, column = np.nonzero(~np.isnan(values))
    headings = [sheet.heading(name) for name in columns]
    across = [headings[position] for position in column]
    down = [ids[position] for position in row]
    voices, listeners = (down, across) if "voice" in sheet.names else (across, down)
    voices = known_voices(sheet, voices, row.tolist(), known)
    return Ratings.of(voices, listeners, values[row, column])
