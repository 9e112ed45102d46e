"""Tables that are huge or damaged, and reading without the `train` extra."""

import io
import random
import subprocess
import sys
import zipfile

import openpyxl
import pytest

from dulcet.errors import TableError
from dulcet.training.tables import read_ratings

SHEET = "xl/worksheets/sheet1.xml"
READ_UNDER_A_CAP = """
import resource, sys
for name in ("scipy", "sklearn", "bs4", "pandas", "matplotlib", "jinja2", "joblib", "onnx"):
    sys.modules[name] = None
import openpyxl, psutil
from dulcet.errors import TableError
from dulcet.training.tables import read_sheet

cap = psutil.Process().memory_info().vms + 600 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in sys.argv[1:]:
    try:
        print(read_sheet(path, ("voice",)).text("voice"))
    except TableError as error:
        print(error)
"""


def workbook(part=SHEET, old=b"", new=b""):
    """A small workbook of ratings, with `old` replaced in one of its parts."""
    book, saved, changed = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in [["voice", "listener", "likability"], ["a", "kim", 3], ["b", "kim", 5]]:
        book.active.append(row)
    book.save(saved)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(changed, "w") as archive:
        assert old in source.read(part)
        for name in source.namelist():
            content = source.read(name).replace(old, new, 1) if name == part else source.read(name)
            archive.writestr(name, content, zipfile.ZIP_DEFLATED, 1)
    return changed.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")
def test_huge_tables_are_refused_under_a_memory_cap_and_with_no_extra(tmp_path):
    def header(columns):
        return ",".join(["voice", *map(str, range(columns))]).encode() + b"\n"

    cases = [
        (b"voice,file\na,a.wav\n", "['a']"),
        (workbook(), "['a', 'b']"),
        (header(16_000) + b"a\n" * 100_000, "10,000 columns"),
        (header(9_000) + b"a\n" * 100_000, "20,000,000 cells"),
        (b"voice,b\n" + b'"\n",' * 1_100_000, "4 MiB"),
        (b"voice,b\n" + b"," * 80_000_000, "4 MiB"),
        (workbook(SHEET, b"</row>", b"<c/>" * 10_000_000 + b"</row>"), "10,000 columns"),
        (workbook(SHEET, b"<v>3", b"<v>" + b"3" * 5_000_000), "4 MiB"),
        (workbook("xl/styles.xml", b"</cellXfs>", b"<xf/>" * 5_000_000 + b"</cellXfs>"), "styles"),
    ]
    paths = [tmp_path / str(number) for number in range(len(cases))]
    for path, (content, _) in zip(paths, cases, strict=True):
        path.write_bytes(content)
    command = [sys.executable, "-c", READ_UNDER_A_CAP, *paths]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    for line, (_, expected) in zip(run.stdout.splitlines(), cases, strict=True):
        assert expected in line


@pytest.mark.parametrize(
    ("part", "old", "new"),
    [
        (SHEET, b't="n"><v>3', b't="s"><v>999'),
        (SHEET, b't="n"><v>3', b's="999" t="n"><v>3'),
        (SHEET, b"</sheetData>", b""),
        (SHEET, b"<worksheet", b'<!DOCTYPE w [<!ENTITY a "b">]><worksheet'),
        ("xl/workbook.xml", b'sheetId="1"', b'sheetId="one"'),
        ("xl/styles.xml", b'fontId="0"', b'fontId="99"'),
    ],
)
def test_a_damaged_workbook_is_called_so(tmp_path, part, old, new):
    (tmp_path / "book.xlsx").write_bytes(workbook(part, old, new))
    with pytest.raises(TableError, match=r"book\.xlsx: .*(damaged|not a readable xlsx)"):
        read_ratings(tmp_path / "book.xlsx")


def test_a_workbook_with_any_byte_changed_reads_rightly_or_is_refused(tmp_path):
    whole, generator, refused = workbook(), random.Random(0), 0
    for _ in range(100):
        content = bytearray(whole)
        content[generator.randrange(len(content))] ^= 1 << generator.randrange(8)
        (tmp_path / "book.xlsx").write_bytes(content)
        try:
            assert read_ratings(tmp_path / "book.xlsx")["likability"].value.tolist() == [3, 5]
        except TableError:
            refused += 1
    assert refused > 50


def test_utf_16_that_is_cut_short_is_refused(tmp_path):
    (tmp_path / "ratings.csv").write_bytes("voice,kim\na,1".encode("utf-16")[:-1])
    with pytest.raises(TableError, match="cut short"):
        read_ratings(tmp_path / "ratings.csv")
