"""A column of dates and times, as people and spreadsheets write them."""

import re
import warnings
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, tzinfo

from dateutil import parser

from dulcet.training.tables.sheet import quote

_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
_NUMBER = re.compile(r"\d+([.,]\d+)?")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
# Each range is about 1990 to 2100, so that they overlap neither each other nor 20261231.
_SPREADSHEET_DAYS, _UNIX_SECONDS = (33_000, 73_000), (631e6, 4102e6)
# dateutil fills in what is missing from a default, so a whole date is the same under both.
_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 3))


def is_day_first(cells: Sequence[str]) -> bool:
    """Whether a column's 03/04/2026 is in April. Raises `ValueError` if that is in doubt."""
    dates = [match for cell in cells if (match := _DAY_AND_MONTH.search(cell))]
    day_first = next((match[0] for match in dates if int(match[1]) > 12), None)
    month_first = next((match[0] for match in dates if int(match[3]) > 12), None)
    if day_first and month_first:
        raise ValueError(f"{day_first} has the day first and {month_first} the month")
    if day_first or month_first:
        return bool(day_first)
    # Dots are only ever used with the day first.
    for match in dates:
        if match[2] != "." and int(match[1]) != int(match[3]):
            raise ValueError(f"{match[0]} could have the day or the month first")
    return True


def parse_time(cell: str, day_first: bool, zone: tzinfo | None) -> int:
    """Unix milliseconds. A time with no offset is in `zone`, or else local. Raises `ValueError`."""
    try:
        moment = _from_number(cell) or _from_text(cell, day_first)
        if not 1971 <= moment.year <= 2999:
            raise ValueError
        return round(1000 * (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp())
    except parser.UnknownTimezoneWarning:
        raise ValueError(f"the time zone of {quote(cell)} needs an offset, as +01:00 is") from None
    except (ValueError, OverflowError):
        raise ValueError(f"{quote(cell)} is not a date, as 2026-03-31 14:05 is") from None


def _from_number(cell: str) -> datetime | None:
    if not _NUMBER.fullmatch(cell):
        return None
    number = float(cell.replace(",", "."))
    if _SPREADSHEET_DAYS[0] <= number <= _SPREADSHEET_DAYS[1]:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(86_400 * number))
    for seconds in (number, number / 1000):
        if _UNIX_SECONDS[0] <= seconds <= _UNIX_SECONDS[1]:
            return datetime.fromtimestamp(seconds, UTC)
    return None


def _from_text(cell: str, day_first: bool) -> datetime:
    def year_first(match: re.Match[str]) -> str:
        day, month = (match[1], match[3]) if day_first else (match[3], match[1])
        return f"{match[4] if len(match[4]) == 4 else '20' + match[4]}-{month:0>2}-{day:0>2}"

    # dateutil would swap a day and month that do not fit, and reads UTC+2 as two hours west.
    text = re.sub(r"(?:UTC|GMT)(?=[+-]\d)", "", _DAY_AND_MONTH.sub(year_first, cell, count=1))
    with warnings.catch_warnings(action="error", category=parser.UnknownTimezoneWarning):
        moments: list[datetime] = [parser.parse(text, default=each) for each in _DEFAULTS]
    if moments[0] != moments[1]:
        raise ValueError
    return moments[0]
