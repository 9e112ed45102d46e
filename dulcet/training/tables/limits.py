"""How large a table may be."""

from pathlib import Path

from dulcet.errors import TableError

MAX_BYTES = 256 * 2**20
MAX_ROWS = 1_048_576  # a spreadsheet's own limit
MAX_COLUMNS = 10_000  # the largest feature set has 6,373
MAX_CELLS = 20_000_000
MAX_ROW_BYTES = 4 * 2**20


def check_size(path: Path, size: int) -> None:
    """Refuse a file, or an unpacked workbook, of `size` bytes if that is too many."""
    if size > MAX_BYTES:
        raise TableError(f"{path}: larger than the limit of {MAX_BYTES // 2**20} MiB for a table")


def check_cells(path: Path, rows: int, cells: int) -> None:
    """Refuse a table that has come to too many rows or cells."""
    if rows > MAX_ROWS or cells > MAX_CELLS:
        raise TableError(f"{path}: past the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells")


def row_too_large(path: Path) -> TableError:
    """The refusal of a row that is too wide or too long."""
    return TableError(
        f"{path}: a row is past the limit of {MAX_COLUMNS:,} columns or "
        f"{MAX_ROW_BYTES // 2**20} MiB; put one record on each row"
    )
