"""The voices table: which recordings, speaker and groups each voice has."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from dulcet.errors import TableError
from dulcet.training.tables.ids import people
from dulcet.training.tables.numbers import is_missing
from dulcet.training.tables.sheet import Sheet, listing, quote, read_sheet

_OCCASIONS = ("occasion", "session", "chapter")
_SEXES = {
    **dict.fromkeys(["female", "woman", "women", "w"], "f"),
    **dict.fromkeys(["male", "man", "men"], "m"),
}


@dataclass(frozen=True)
class Recording:
    """One audio file of a voice, and the row of the table that names it.

    Attributes:
        text: The script that is read in it, if the table has a `text` column.
        occasion: When it was made, from a column `occasion`, `session` or `chapter`.
    """

    voice: str
    file: Path
    row: int
    text: str = ""
    occasion: str = ""


@dataclass(frozen=True)
class Voices:
    """What is known of each voice.

    Attributes:
        path: The table.
        speakers: Voice to speaker, for every voice, in the table's order.
        groups: Lower-case column name to voice to lower-case value ("" if not given).
            `sex` holds "f" and "m" however they were spelled.
        recordings: One per file; none if the table names no files.
    """

    path: Path
    speakers: Mapping[str, str]
    groups: Mapping[str, Mapping[str, str]]
    recordings: tuple[Recording, ...]

    @property
    def ids(self) -> tuple[str, ...]:
        """Every voice, once."""
        return tuple(self.speakers)

    def grouping(self, column: str | None = None) -> Mapping[str, str]:
        """Voice to group for a column. By default that is `sex`, if any; "none" is no groups."""
        name = (column or "sex").casefold()
        if column and name != "none" and name not in self.groups:
            raise TableError(
                f"{self.path}: no column {quote(column)} with one value a voice; "
                f"it has {listing(self.groups) or 'none'}"
            )
        return self.groups.get(name, {})

    def require_speakers(self, minimum: int, judged: Collection[str]) -> None:
        """Raise TableError unless the `judged` voices come from `minimum` speakers."""
        count = len({self.speakers[voice] for voice in judged})
        if count < minimum:
            raise TableError(
                f"{self.path}: too few speakers: {count} with judgements, "
                f"and at least {minimum} are needed"
            )


def read_voices(path: str | Path, *, audio: bool = True) -> Voices:
    """Read a voices table. With `audio`, every row must name a file that exists.

    Raises:
        TableError: With the row, for missing audio or a voice with two speakers or sexes.
    """
    sheet = read_sheet(path, ("voice", "file"), *([] if audio else [("voice",)]))
    voices = sheet.ids("voice")
    recordings = _recordings(sheet, voices, sheet.ids("file") if audio else sheet.text("file"))
    if audio:
        _require_audio(sheet, recordings)
    others = [name for name in sheet.names if name not in ("", "voice", "file", "speaker", "text")]
    return Voices(
        sheet.path, speakers_of(sheet, voices), groups_of(sheet, voices, others), recordings
    )


def speakers_of(sheet: Sheet, voices: list[str]) -> dict[str, str]:
    """Each voice's speaker, which is the voice itself unless the table says otherwise."""
    speakers = _per_voice(sheet, "speaker", voices, people(sheet.text("speaker")))
    blank = [voice for voice, speaker in speakers.items() if not speaker]
    named = [speaker for voice, speaker in speakers.items() if speaker not in ("", voice)]
    if blank and named:
        # Merged cells are saved with each name once, on its first row.
        is_merged = len(set(named)) == len(named) > 1 and blank[0] != voices[0]
        if is_merged:
            for above, voice in pairwise(speakers):
                speakers[voice] = speakers[voice] or speakers[above]
        taken = "the speaker above" if is_merged else "a different person"
        problem = f"no speaker for {len(blank)} of the voices, so each counts as {taken}"
        warnings.warn(str(sheet.error(voices.index(blank[0]), problem)), stacklevel=3)
    return {voice: speaker or voice for voice, speaker in speakers.items()}


def groups_of(sheet: Sheet, voices: list[str], columns: list[str]) -> dict[str, dict[str, str]]:
    """Each voice's value in those of `columns` that describe voices."""
    groups = {}
    for name in columns:
        try:
            cells = ["" if is_missing(cell) else cell.casefold() for cell in sheet.text(name)]
            if name == "sex":
                cells = [_SEXES.get(cell, cell) for cell in cells]
            if any(cells):
                groups[name] = _per_voice(sheet, name, voices, cells)
        except TableError:
            # A column that varies within a voice, such as a transcript, is no group.
            if name == "sex":
                raise
    return groups


def table_path(cell: str) -> Path:
    """A path from a table that may have been written on Windows."""
    return Path(cell.replace("\\", "/"))


def _per_voice(sheet: Sheet, name: str, voices: list[str], cells: list[str]) -> dict[str, str]:
    values = dict.fromkeys(voices, "")
    for index, (voice, cell) in enumerate(zip(voices, cells, strict=True)):
        if cell and values[voice] not in ("", cell):
            raise sheet.error(
                index,
                f"voice {quote(voice)} has {name} {quote(cell)} here "
                f"and {quote(values[voice])} above",
            )
        values[voice] = cell or values[voice]
    return values


def _recordings(sheet: Sheet, voices: list[str], files: list[str]) -> tuple[Recording, ...]:
    recordings: dict[Path, Recording] = {}
    occasions = sheet.text(next((name for name in _OCCASIONS if name in sheet.names), "occasion"))
    rows = zip(voices, files, sheet.row_numbers, sheet.text("text"), occasions, strict=True)
    for index, (voice, cell, row, text, occasion) in enumerate(rows):
        if not cell:
            continue
        file = sheet.path.parent / table_path(cell)
        first = recordings.setdefault(file, Recording(voice, file, row, text, occasion))
        if first.voice != voice:  # it could land on both sides of a fold
            raise sheet.error(
                index,
                f"{quote(cell)} already belongs to voice {quote(first.voice)} (row {first.row})",
            )
    return tuple(recordings.values())


def _require_audio(sheet: Sheet, recordings: tuple[Recording, ...]) -> None:
    missing = [recording for recording in recordings if not recording.file.is_file()]
    if missing:
        raise TableError(
            f"{sheet.path}, row {missing[0].row}: missing audio file {str(missing[0].file)!r} "
            f"({len(missing)} of {len(recordings)} missing; paths are relative to the table)"
        )
