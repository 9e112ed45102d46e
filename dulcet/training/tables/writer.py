"""Writing tables whose text stays text in a spreadsheet and reads back unchanged."""

import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from dulcet.atomic import replacing
from dulcet.spreadsheet import csv_line
from dulcet.training.tables.files import guarded

Cell = str | int | float | None

# A workbook cannot hold these.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]")


def write_table(path: str | Path, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """Write xlsx if `path` ends so, else UTF-8 CSV. The file is replaced whole or not at all.

    Pass ids as strings and numbers as numbers; None is an empty cell. Text that a
    spreadsheet would run as a formula gets a leading apostrophe, which the readers remove.
    Control characters other than tabs and line feeds become spaces.
    """
    path = Path(path)
    content = table_bytes(header, rows, workbook=path.suffix.lower() == ".xlsx")
    with replacing(path) as draft:
        draft.write_bytes(content)


def table_bytes(
    header: Sequence[str], rows: Iterable[Sequence[Cell]], *, workbook: bool = False
) -> bytes:
    """What `write_table` writes."""
    table = [[_inert(cell) for cell in row] for row in [header, *rows]]
    return _workbook(table) if workbook else _text(table)


def _inert(cell: Cell) -> Cell:
    return guarded(_UNPRINTABLE.sub(" ", cell).strip()) if isinstance(cell, str) else cell


def _text(table: list[list[Cell]]) -> bytes:
    text = "".join(csv_line(row, end="\r\n") for row in table)
    # Excel needs the byte-order mark to read anything beyond ASCII.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def _workbook(table: list[list[Cell]]) -> bytes:
    import openpyxl  # slow to import, and CSV does without it

    book = openpyxl.Workbook()
    for row_number, row in enumerate(table, 1):
        for column_number, value in enumerate(row, 1):
            cell = book.active.cell(row_number, column_number, value)
            if isinstance(value, str):
                cell.data_type, cell.number_format = "s", "@"
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()
