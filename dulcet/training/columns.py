"""Rows of figures as plain text, aligned by rich."""

import io
from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

# Wide enough that no cell is wrapped or cut, wherever the text is then printed.
_WIDTH = 10_000


def columns(
    header: Sequence[str], rows: Sequence[Sequence[str | float | None]], decimals: int = 2
) -> str:
    """The first column flush left and the rest flush right. None is shown as a dash."""
    table = Table(box=None, pad_edge=False)
    for position, heading in enumerate(header):
        table.add_column(_shown(heading, decimals), justify="right" if position else "left")
    for row in rows:
        table.add_row(*(_shown(cell, decimals) for cell in row))
    text = io.StringIO()
    Console(file=text, width=_WIDTH, color_system=None, force_jupyter=False).print(table)
    return text.getvalue().rstrip("\n")


def _shown(cell: str | float | None, decimals: int) -> Text:
    if isinstance(cell, float):
        return Text(f"{cell:.{decimals}f}")
    # An id from a table must not steer the terminal, nor be read as rich's markup.
    return Text("-" if cell is None else "".join(c if c.isprintable() else "?" for c in str(cell)))
