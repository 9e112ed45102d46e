import csv
import io

from hypothesis import example, given, settings
from hypothesis import strategies as st

from dulcet.spreadsheet import csv_line


def cells(line, delimiter):
    rows = csv.reader(io.StringIO(line, newline=""), delimiter=delimiter)
    return [cell for row in rows for cell in row]


@settings(max_examples=300)
@given(st.lists(st.text('a=+@;,"\t\r\n \x1b\x9b', max_size=6), min_size=1, max_size=3))
@example(["a;=1+1.flac"])
@example(["call", 'a;"=1+1'])
def test_no_separator_finds_a_formula(row):
    line = csv_line(row)
    assert len(cells(line, ",")) == len(row)
    assert not {"\x1b", "\x9b", "\r"} & set(line)
    for delimiter in ",;\t":
        assert not any(cell.lstrip(" ").startswith(tuple("=+@")) for cell in cells(line, delimiter))


def test_ordinary_cells_are_unchanged():
    assert csv_line(["José, Jr.", -1.5, None, "-"]) == '"José, Jr.",-1.5,,-\n'
    assert cells(csv_line(["a;b", -1]), ",") == ["a;b", "-1"]
