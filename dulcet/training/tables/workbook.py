"""An xlsx file's worksheets as rows of text."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from xml.parsers import expat

from dulcet.errors import TableError
from dulcet.training.tables import limits

# Styles, links, merged cells and the like, which openpyxl keeps in memory all at once.
MAX_OTHER_ELEMENTS = 300_000
_ELEMENTS_PER_CELL = 5
_CHUNK_BYTES = 2**16
# Rows and shared strings, which openpyxl reads one at a time.
_STREAMED = (["worksheet", "sheetData", "row"], ["sst", "si"])
_NEVER_READ = re.compile("calcChain|pivotCache|comments|drawings/", re.IGNORECASE)


def worksheets(path: Path, content: bytes) -> list[Iterator[list[str]]]:
    """The rows of each visible worksheet."""
    import openpyxl  # slow to import, and CSV does without it

    with _refusing(f"{path}: not a readable xlsx workbook; save it again as xlsx or CSV"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            limits.check_size(path, sum(member.file_size for member in archive.infolist()))
            check = _SizeCheck(path)
            for name in archive.namelist():
                if name.endswith((".xml", ".rels")) and not _NEVER_READ.search(name):
                    with archive.open(name) as part:
                        check.scan(part)
        with warnings.catch_warnings(action="ignore"):  # about styles, which do not matter here
            book = openpyxl.load_workbook(
                io.BytesIO(content), read_only=True, data_only=True, keep_links=False
            )
        return [_rows(path, sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"]


class _SizeCheck:
    """Measures a workbook's XML in constant memory, since openpyxl builds a whole row at once."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._open_tags: list[str] = []
        self._row_depth = self._row_elements = self._other_elements = self._row_bytes = 0

    def scan(self, part: IO[bytes]) -> None:
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.StartDoctypeDeclHandler = self._refuse_entities
        while chunk := part.read(_CHUNK_BYTES):
            self._row_bytes += len(chunk)
            if self._row_bytes > limits.MAX_ROW_BYTES:
                raise limits.row_too_large(self._path)
            parser.Parse(chunk)
        parser.Parse(b"", True)

    def _start(self, tag: str, _attributes: dict[str, str]) -> None:
        self._open_tags.append(tag.rpartition(":")[2])
        if self._row_depth:
            self._row_elements += 1
            if self._row_elements > _ELEMENTS_PER_CELL * limits.MAX_COLUMNS:
                raise limits.row_too_large(self._path)
            return
        self._row_bytes = 0
        if self._open_tags in _STREAMED:
            self._row_depth, self._row_elements = len(self._open_tags), 0
            return
        self._other_elements += 1
        if self._other_elements > MAX_OTHER_ELEMENTS:
            raise TableError(
                f"{self._path}: past the limit of {MAX_OTHER_ELEMENTS:,} styles, links and other "
                "items beside the cells; save the table as CSV"
            )

    def _end(self, _tag: str) -> None:
        if len(self._open_tags) == self._row_depth:
            self._row_depth = 0
        self._open_tags.pop()

    def _refuse_entities(self, *_declaration: object) -> None:
        raise ValueError("no spreadsheet writes a document type, and its entities can expand")


@contextmanager
def _refusing(message: str) -> Iterator[None]:
    try:
        yield
    except (TableError, MemoryError):
        raise
    except Exception as error:  # on a damaged file, openpyxl and zipfile raise almost any kind
        raise TableError(message) from error


def _rows(path: Path, sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some exporters state a wrong size, which would cut the table
    with _refusing(f"{path}: the worksheet {sheet.title!r} is damaged; save it again"):
        for row in sheet.iter_rows():
            yield [_cell_text(cell) for cell in row]


def _cell_text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if type(value) in (int, float) and value % 1 == 0:
        # A spreadsheet holds the id 007 as the number 7 with the format 000.
        padded = re.fullmatch("0+", cell.number_format or "")
        return str(int(value)).zfill(padded.end() if padded else 0)
    return str(value)
