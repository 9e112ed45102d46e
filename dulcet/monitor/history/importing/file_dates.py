"""When a call began, by its recording: the file's name, its folders, its tags, or its own time."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, tzinfo
from itertools import pairwise
from pathlib import Path, PurePath

import av

from dulcet.audio.formats import open_container
from dulcet.monitor.calls import now_ms
from dulcet.monitor.history.importing.dates import (
    Order,
    Parts,
    offset,
    on_clock,
    ordered_date,
    parse_time,
    past_ms,
)
from dulcet.monitor.history.periods import day_of

# English whatever the locale, which the names of `calendar` are not.
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
MONTHS = {
    name: number
    for number, month in enumerate(_MONTH_NAMES.split(), 1)
    for name in (month, month[:3])
} | {"sept": 9}
_MONTH = "|".join(sorted(MONTHS, key=len, reverse=True))
_YEAR = r"(?<!\d)(?P<year>20\d\d)"
_WHOLE_DATES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # In 2026/12/1.wav the last number is no day.
        rf"{_YEAR}[-_. /](?P<month>\d\d?|{_MONTH})(?:[-_. ]|/(?=\d\d?/))(?P<day>\d\d?)(?!\d)",
        rf"{_YEAR}(?P<month>[01]\d)/?(?P<day>[0-3]\d)(?=\d{{4}}(?:\d\d(?:\d{{3}})?)?(?!\d)|\D|$)",
        rf"(?<!\d)(?P<day>\d\d?)[-_. ]?(?P<month>{_MONTH})[-_. ,]*{_YEAR}(?!\d)",
        rf"(?<![a-z])(?P<month>{_MONTH})[-_. ]?(?P<day>\d\d?)[-_. ,]+{_YEAR}(?!\d)",
    )
]
_UNORDERED_DATES = [
    re.compile(pattern)
    for pattern in (
        r"(?<!\d)(?P<a>\d\d?)(?P<mark>[-_.])(?P<b>\d\d?)(?P=mark)(?P<c>20\d\d)(?!\d)",
        # These could be any number, unless a time follows.
        r"(?<!\d)(?P<a>\d\d)(?P<mark>[-_.]?)(?P<b>\d\d)(?P=mark)(?P<c>(?:20)?\d\d)"
        r"(?=[-_ T](?:[01]\d|2[0-3])[-_.:]?[0-5]\d(?:[-_.:]?[0-5]\d)?(?!\d))",
    )
]
_TIME = re.compile(
    r"""(?P<gap>[-_. T/(,@]{0,3}|[ _]at[ _])
    (?:(?P<hour>\d\d?)[-_.:h](?P<minute>\d\d)(?:[-_.:m](?P<second>\d\d))?
      |(?P<hh>\d\d)(?P<mm>\d\d)(?:(?P<ss>\d\d)(?:\d{3})?)?)(?!\d)
    (?:\.\d{3})?(?:[\s_]?(?P<half>[ap])m(?![a-z]))?
    (?:(?P<utc>Z|[ _]?UTC)(?![a-z])
      |(?P<east>[+-](?:0\d|1[0-4]))[:_]?(?P<east_minutes>00|30|45)(?!\d))?
    """,
    re.IGNORECASE | re.VERBOSE,
)
_UNIX_TIME = re.compile(r"(?<![\d+a-zA-Z])(1[5-9]\d{8}|2\d{9})(?:\d{3})?(?![\da-zA-Z])")
_MONTH_FOLDER = re.compile(rf"(?:^|/)(20\d\d)(?:[-_/](\d\d?|{_MONTH}))?/", re.IGNORECASE)
# FFmpeg's names. A broadcast WAV has the day in the first and the time in the second.
_DATE_TAGS = ("date", "creation_time")
# Playlists are left out, since they would make FFmpeg open other files.
_TAGGED_FORMATS = "aiff,asf,caf,flac,matroska,mov,mp3,ogg,w64,wav"
_TELEPHONE_BYTES_PER_SECOND = 8000
# Files that were written this close together were written by one command.
_ONE_COMMAND_SECONDS = 2.0


@dataclass(frozen=True)
class FileFacts:
    """What a file says of itself, apart from its name."""

    path: Path
    modified: float
    changed: float
    seconds: float
    tags: dict[str, str]

    @classmethod
    def read(cls, path: Path) -> "FileFacts":
        """Raises `OSError`. What is wrong with the audio is left for scoring to report."""
        status = path.stat()
        seconds = status.st_size / _TELEPHONE_BYTES_PER_SECOND
        tags: dict[str, str] = {}
        options = {"format_whitelist": _TAGGED_FORMATS}
        with (
            suppress(av.FFmpegError),
            path.open("rb") as file,
            open_container(file, None, options) as container,
        ):
            for each in (
                *(track.metadata for track in container.streams.audio),
                container.metadata,
            ):
                tags |= {name.lower(): value for name, value in each.items()}
            seconds = container.duration / av.time_base if container.duration else seconds
        return cls(path, max(status.st_mtime, 0), status.st_ctime, seconds, tags)

    @property
    def is_untouched(self) -> bool:
        """Whether its time is that of its being written here, and was not set afterwards."""
        return abs(self.changed - self.modified) < _ONE_COMMAND_SECONDS


def unordered_dates_in(path: PurePath) -> list[Parts]:
    """The date in a relative path, if it needs an `Order`."""
    for text in _texts(path):
        whole = [match for _, match in _dates(text, _WHOLE_DATES, "day-first")]
        if any(_time_after(match) is not None for match in whole):
            break
        for match in filter(None, (pattern.search(text) for pattern in _UNORDERED_DATES)):
            return [(match["a"], match["b"], match["c"], match["mark"])]
        if whole:
            break
    return []


def stated_ms(path: PurePath, facts: FileFacts, order: Order, zone: tzinfo | None) -> int | None:
    """The time in a relative path or in its file's tags. Raises `ValueError` for a wrong one."""
    day, moment = _in_path(path, order)
    if moment:
        return past_ms(moment, zone, path.as_posix())
    found = [_unix_ms(path.stem), _tagged_ms(facts.tags, zone)]
    if day is None:
        return found[0] or found[1]
    for time_ms in filter(None, (*found, round(1000 * facts.modified))):
        if day_of(time_ms, zone) == day:
            return time_ms
    # With no time of day, noon is on that day for readers in most zones.
    return min(past_ms(datetime.combine(day, time()), zone, path.as_posix()) + 43_200_000, now_ms())


def contradicts_folders(path: PurePath, facts: FileFacts) -> bool:
    """Whether a file's time is outside the year or the month that its folders name."""
    if not (match := _MONTH_FOLDER.search(path.as_posix())):
        return False
    modified = date.fromtimestamp(facts.modified)
    return (int(match[1]), _month(match[2] or str(modified.month))) != modified.timetuple()[:2]


def copied_files(files: Sequence[tuple[str, FileFacts]], root: Path) -> set[Path]:
    """Those among speakers' files whose times were set by copying, and not by recording."""
    by_speaker: dict[str, list[FileFacts]] = defaultdict(list)
    for speaker, facts in sorted(files, key=lambda each: each[1].modified):
        by_speaker[speaker].append(facts)
    copied: set[Path] = set()
    for theirs in by_speaker.values():
        # Nobody ends a call sooner after the one before than it lasted. A transfer can leave two
        # such files, so two count only if nothing has happened to them since.
        runs = [theirs[:1]]
        for earlier, later in pairwise(theirs):
            if later.modified - earlier.modified >= later.seconds / 2:
                runs.append([])
            runs[-1].append(later)
        for run in runs:
            if len(run) > 2 or (len(run) == 2 and all(facts.is_untouched for facts in run)):
                copied.update(facts.path for facts in run)
    # A recorder adds to folders that are already there. A copy makes them along with the files.
    made = root.stat().st_mtime
    for _, facts in files:
        is_made_with_it = abs(facts.modified - made) < min(_ONE_COMMAND_SECONDS, facts.seconds / 2)
        if is_made_with_it and facts.is_untouched and facts.path.parent != root:
            copied.add(facts.path)
    return copied


def _texts(path: PurePath) -> tuple[str, str]:
    return path.stem, (path.parent / path.stem).as_posix()


def _in_path(path: PurePath, order: Order) -> tuple[date | None, datetime | None]:
    """A name comes before its folders, and a date with a time before one without."""
    for text in _texts(path):
        found = list(_dates(text, _WHOLE_DATES + _UNORDERED_DATES, order))
        for day, match in found:
            if (clock := _time_after(match)) is not None:
                return day, datetime.combine(day, clock)
        # Eight digits that are in the future are some other number.
        days = {day for day, match in found if not (match[0].isdigit() and day > date.today())}
        if len(days) > 1:
            raise ValueError(f"its name holds the dates {' and '.join(map(str, sorted(days)))}")
        if days:
            return days.pop(), None
    return None, None


def _dates(
    text: str, patterns: list[re.Pattern[str]], order: Order
) -> Iterator[tuple[date, re.Match[str]]]:
    for match in (match for pattern in patterns for match in pattern.finditer(text)):
        with suppress(ValueError):
            if "year" in match.groupdict():
                yield date(int(match["year"]), _month(match["month"]), int(match["day"])), match
            else:
                yield ordered_date((match["a"], match["b"], match["c"], ""), order), match


def _time_after(day: re.Match[str]) -> time | None:
    match = _TIME.match(day.string, day.end())
    # In 2026/12/14/1000.wav the last number is the call's.
    if not match or ("/" in match["gap"] and match["hh"] and not match["ss"]):
        return None
    numbers = (
        match[a] or match[b] for a, b in [("hour", "hh"), ("minute", "mm"), ("second", "ss")]
    )
    hour, minute, second = (int(number or 0) for number in numbers)
    try:
        clock = on_clock(hour, minute, second, match["half"])
    except ValueError:
        return None
    if match["utc"] or day.string[: day.start()].endswith(("GMT", "UTC")):
        return clock.replace(tzinfo=UTC)
    # Outside ISO 8601, -0100 is more likely an extension.
    if match["east"] and (match["east"][0] == "+" or match["gap"] == "T"):
        return clock.replace(tzinfo=offset(match["east"], match["east_minutes"]))
    return clock


def _month(text: str) -> int:
    return MONTHS.get(text.lower()) or int(text)


def _unix_ms(name: str) -> int | None:
    """As in Asterisk's call ids. A telephone number with a code for North America has 11 digits."""
    times = (1000 * int(match[1]) for match in _UNIX_TIME.finditer(name))
    return next((time_ms for time_ms in times if time_ms <= now_ms()), None)


def _tagged_ms(tags: dict[str, str], zone: tzinfo | None) -> int | None:
    day, clock = (tags.get(name, "").strip() for name in _DATE_TAGS)
    for cells in ((day, clock), (clock, ""), (day, "")):
        # A tag may hold only a year, or the zero of a clock that was never set.
        with suppress(ValueError):
            if re.match(r"20\d\d\D?\d\d\D?\d\d", cells[0]):
                return parse_time(*cells, "year-first", zone)
    return None
