"""Keeps users' text from being run as a formula when a CSV file is opened."""

import csv
import io
import re
from collections.abc import Iterable

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
# A spreadsheet that splits at semicolons or tabs ignores the quotes of a comma-separated
# file, so that a cell can begin after any of these.
_INNER_FORMULA = re.compile(r'([;\t\n])(?=[ "]*[=+\-@])')
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def as_text(cell: str) -> str:
    """`cell`, behind an apostrophe if a spreadsheet would otherwise evaluate it."""
    return f"'{cell}" if cell.lstrip(" ").startswith(_FORMULA_STARTS) and cell != "-" else cell


def csv_line(cells: Iterable[object], end: str = "\n") -> str:
    """One row of CSV whose text stays text, whichever separator a spreadsheet expects.

    Pass numbers as numbers, and None for an empty cell. An apostrophe goes before whatever
    could start a formula, and control characters but tabs and line feeds become `?`.
    """
    row = [inert(cell) if isinstance(cell, str) else cell for cell in cells]
    could_split = any(isinstance(cell, str) and re.search("[;\t]", cell) for cell in row)
    line = io.StringIO()
    writer = csv.writer(line, quoting=csv.QUOTE_NONNUMERIC if could_split else csv.QUOTE_MINIMAL)
    writer.writerow(row)
    return line.getvalue().removesuffix("\r\n") + end


def inert(text: str) -> str:
    """`text` with no formula or control character left in it. It still needs quoting."""
    return _INNER_FORMULA.sub(r"\1'", _CONTROL_CHARACTER.sub("?", as_text(text)))
