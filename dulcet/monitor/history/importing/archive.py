"""What is to be imported: a folder with a subfolder for each speaker, or a manifest."""

import os
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path

from dulcet.errors import DulcetError, TableError
from dulcet.monitor.history.importing.dates import is_day_first, parse_time
from dulcet.protocols.adapter import MAX_NAME_LENGTH
from dulcet.stream.files import find_audio
from dulcet.training.tables import read_sheet, table_path
from dulcet.training.tables.ids import people
from dulcet.training.tables.numbers import is_missing
from dulcet.training.tables.sheet import Sheet, listing, quote

_MOST_CHANNELS = 1000
# Other headings that call logs use, without their spaces and punctuation.
_HEADINGS = {
    "started": ("started", "startedat", "start", "datetime", "timestamp", "date", "startdate"),
    "time": ("time", "starttime"),
    "call": ("call", "callid"),
    "team": ("team", "teamname"),
    "channel": ("channel",),
}


@dataclass(frozen=True)
class Recording:
    """One call. With no `channel`, all of the file's are heard."""

    file: Path
    speaker: str
    started_ms: int
    call: str
    team: str = ""
    channel: int | None = None


@dataclass(frozen=True)
class Archive:
    """The recordings, and a line for each file or row that cannot be one."""

    recordings: list[Recording]
    faults: list[str]


def read_folder(folder: Path, warn: Callable[[str], None]) -> Archive:
    """Each recording is dated by its file, and its id is the file's name."""
    recordings, faults = [], []
    for file in map(Path, find_audio([folder], on_warning=warn)):
        speaker, *inside = file.relative_to(folder).parts
        if not inside:
            faults.append(f"{file}: is in no speaker's subfolder")
            continue
        try:
            name = _checked("speaker", name_as_text(speaker))
            call = name_as_text(file.stem)[:MAX_NAME_LENGTH]
            recordings.append(Recording(file, name, _modified_ms(file), call))
        except ValueError as error:
            faults.append(f"{file}: {error}")
    if not recordings:
        raise DulcetError(
            f"{folder}: put each speaker's recordings in a subfolder with their name, "
            "or list them in a manifest with the columns file and speaker"
        )
    return Archive(recordings, faults)


def read_manifest(
    path: Path, day_first: bool | None, zone: tzinfo | None, warn: Callable[[str], None]
) -> Archive:
    """Read a table of calls. Files are relative to it. Raises `TableError`."""
    sheet = read_sheet(path, ("file", "speaker"))
    columns = _optional_columns(sheet, warn)
    cells = {name: sheet.text(columns.get(name, name)) for name in _HEADINGS}
    started = [
        "" if is_missing(day) and is_missing(time) else f"{day} {time}".strip()
        for day, time in zip(_days(cells["started"], cells["time"]), cells["time"], strict=True)
    ]
    try:
        day_first = is_day_first(started) if day_first is None else day_first
    except ValueError as error:
        raise TableError(
            f"{path}: {error}: give --dates day-first or month-first, or write dates as 2026-03-31"
        ) from None
    speakers, teams = people(sheet.text("speaker")), people(cells["team"])
    recordings, faults = [], []
    for index, name in enumerate(sheet.text("file")):
        file = path.parent / table_path(name)
        try:
            if not name or not speakers[index]:
                raise ValueError(f"the {'speaker' if name else 'file'} is empty")
            modified_ms = _modified_ms(file)
            recording = Recording(
                file,
                _checked("speaker", speakers[index]),
                parse_time(started[index], day_first, zone) if started[index] else modified_ms,
                _checked("call", cells["call"][index] or file.stem[:MAX_NAME_LENGTH]),
                _checked("team", teams[index]),
                _channel(cells["channel"][index]),
            )
        except ValueError as error:
            faults.append(str(sheet.error(index, str(error))))
        else:
            recordings.append(recording)
    return Archive(recordings, faults)


def name_as_text(name: str) -> str:
    """A file's name as it would be typed. macOS stores accents apart, and Linux any bytes."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="replace"))


def _optional_columns(sheet: Sheet, warn: Callable[[str], None]) -> dict[str, str]:
    """The sheet's own name for each optional column that it has."""
    names = {re.sub(r"[\W_]", "", name): name for name in sheet.names if name}
    columns = {}
    for meaning, headings in _HEADINGS.items():
        if heading := next((each for each in headings if each in names), None):
            columns[meaning] = names[heading]
    unused = [name for name in names.values() if name not in {"file", "speaker", *columns.values()}]
    if unused:
        dated = (
            "" if {"started", "time"} & columns.keys() else ", so calls are dated by their files"
        )
        warn(f"{sheet.path}: the columns {listing(map(sheet.heading, unused))} are not used{dated}")
    return columns


def _days(days: list[str], times: list[str]) -> list[str]:
    """A spreadsheet holds a date as its midnight, which a time in another column replaces."""
    return [d.removesuffix(" 00:00:00") if t else d for d, t in zip(days, times, strict=True)]


def _modified_ms(file: Path) -> int:
    try:
        if file.is_file():
            return max(file.stat().st_mtime_ns // 10**6, 0)
    except OSError as error:
        raise ValueError(f"{quote(str(file))}: {error.strerror}") from None
    raise ValueError(f"there is no file {quote(str(file))}")


def _checked(what: str, name: str) -> str:
    if len(name) > MAX_NAME_LENGTH or "\0" in name:
        raise ValueError(
            f"the {what} {quote(name)} is not a name of {MAX_NAME_LENGTH} characters or fewer"
        )
    return name


def _channel(cell: str) -> int | None:
    if is_missing(cell):
        return None
    with suppress(ValueError):
        number = float(cell.replace(",", "."))
        if number.is_integer() and 0 <= number < _MOST_CHANNELS:
            return int(number)
    if cell.casefold() in (sides := ["left", "right"]):
        return sides.index(cell.casefold())
    raise ValueError(f"the channel is {quote(cell)}: give a number from 0, left or right")
