"""The ratings table, with one row per rating or as a grid."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from dulcet.errors import TableError
from dulcet.training.arrays import Float64s, Indices, Mask, mean_by
from dulcet.training.tables import survey
from dulcet.training.tables.grid import read_grids, responses
from dulcet.training.tables.ids import compact, encode, known_voices, people, positions
from dulcet.training.tables.scale import on_scale, read_points
from dulcet.training.tables.sheet import Sheet, listing, quote, read_sheet

TARGETS = ("likability", "attractiveness")

_LAYOUTS = (
    *(("voice", "listener", target) for target in TARGETS),
    *((name,) for name in ("voice", "listener", *survey.MARKERS)),
)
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
    path: str | Path, known: Collection[str] | None = None, *, extra: Sequence[str] = ()
) -> dict[str, Ratings]:
    """Read a ratings table: each of `TARGETS` that it holds, and then each of `extra`, by name.

    A grid (one column per listener, or per voice) holds likability, unless it is a survey
    tool's export whose questions ask about attractiveness. A column or a value that is not on
    the others' scale is left out, with a warning.

    Args:
        path: A CSV or xlsx file.
        known: The voices that exist, such as `Voices.ids`. Any other is an error.
        extra: Further qualities that it must hold: columns, or words of an export's questions.

    Raises:
        TableError: With the row, for an unknown voice or a rating that is not a number.
    """
    sheet = read_sheet(path, *_LAYOUTS)
    targets = [target for target in TARGETS if target in sheet.names]
    is_export = survey.is_export(sheet.names)
    if targets:
        found = _long(sheet, list(dict.fromkeys([*targets, *extra])), known)
    elif not is_export and (
        {"voice", "listener"} <= set(sheet.names) or _UNNAMED_TARGETS & set(sheet.names)
    ):
        raise _lacks(sheet, "likability or attractiveness")
    else:
        found = _grids(sheet, known, extra)
    found = {target: ratings for target, ratings in found.items() if len(ratings)}
    if not found:
        raise TableError(f"{sheet.path}: none of its {len(sheet.rows)} rows holds a rating")
    for name in extra:
        if name not in found:
            raise TableError(
                f"{sheet.path}: no {quote(name)} ratings; found {listing(sheet.headings)}"
            )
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
    rows, (_, listener), found = np.arange(len(voices)), encode(listeners), {}
    for target in targets:
        if target.casefold() not in sheet.names:
            continue
        values = read_points(sheet, target.casefold())
        values[~on_scale(sheet, values, rows, listener)] = np.nan
        found[target] = Ratings.of(voices, listeners, values)
    return found


def _grids(sheet: Sheet, known: Collection[str] | None, extra: Sequence[str]) -> dict[str, Ratings]:
    by_listener = "voice" in sheet.names
    if survey.is_export(sheet.names):
        sheet, ids = responses(sheet)
    else:
        ids = sheet.ids("voice") if by_listener else people(sheet.ids("listener"))
    grids, found = read_grids(sheet, known, extra), {}
    width = sum(len(grid.headings) for grid in grids.values())
    # Few columns and recurring ids: one row per rating, under headings that are not ours.
    if not width or (width <= 2 and len(set(ids)) < len(ids)):
        raise _lacks(sheet, "likability or attractiveness")
    for quality, grid in grids.items():
        row, place = np.nonzero(~np.isnan(grid.values))
        kept = on_scale(sheet, grid.values[row, place], row, place if by_listener else row)
        row, place = row[kept], place[kept]
        across, down = [grid.headings[at] for at in place], [ids[at] for at in row]
        voices, listeners = (down, across) if by_listener else (across, down)
        voices = known_voices(sheet, voices, row.tolist(), known)
        found[quality] = Ratings.of(voices, listeners, grid.values[row, place])
    return found
