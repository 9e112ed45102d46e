"""The same ratings, as different programs save them."""

import zipfile

import openpyxl
import pytest

from dulcet.errors import TableError
from dulcet.training.tables import limits, read_ratings

CLEAN = "voice,listener,likability\n007,Zoë,3.5\nb,Zoë,-1\n007,kim,4\nb,kim,2\n"
EXPECTED = {("007", "Zoë", 3.5), ("b", "Zoë", -1), ("007", "kim", 4), ("b", "kim", 2)}
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def read(path, content=None):
    if content is not None:
        path = path / "ratings.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    ratings = read_ratings(path)["likability"]
    rows = zip(ratings.voice, ratings.listener, ratings.value, strict=True)
    return {(ratings.voices[voice], ratings.listeners[who], value) for voice, who, value in rows}


FORMS = {
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "quoted decimal comma": CLEAN.replace("3.5", '"3,5"'),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "windows-1252": SEMICOLONS.encode("cp1252"),
    "utf-16, big end first": f"\ufeff{CLEAN}".encode("utf-16-be"),
    "Markdown fence": f"```csv\n{CLEAN}```\n",
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "decomposed accents": CLEAN.replace("ë", "e\u0308"),
    "letter case": CLEAN.replace("voice,listener,likability", "VOICE, Rater ,Likeability"),
    "listener retyped": CLEAN.replace("b,kim", "b,KIM"),
    "blank rows": "\n,,\n" + CLEAN.replace("\n", "\n\n , ,\n"),
    "title rows": "sep=;\nVoice test, May\nListener;several\n" + SEMICOLONS,
    "extra columns": CLEAN.replace("\n", ",note,\n"),
    "joined files": CLEAN + "voice,listener,likability\n",
    "typeset minus": CLEAN.replace("-", "−"),
    "skipped ratings": CLEAN + "c,kim,\nd,kim,N/A\n",
    "closing averages": CLEAN + "Average,,2.125\nSD,,1.9\n",
    "column per listener": "voice,file,Zoë,kim,Al\n007,a.wav,3.5,4,\nb,b.wav,-1,2,\n",
    "column per voice": "Timestamp,Listener,007,b\n2024-05-01,Zoë,3.5,-1\n2024-05-02,kim,4,2\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_file(tmp_path, form):
    assert read(tmp_path, FORMS[form]) == EXPECTED


def test_a_workbook_is_searched_for_the_table_and_keeps_padded_ids(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["voice", "file"])
    sheet = book.create_sheet()
    for row in [["Results"], [], ["Voice", "Listener", "Likability"], [7, "Zoë", 3.5]]:
        sheet.append(row)
    sheet["A4"].number_format = "000"
    for row in [["b", "Zoë", -1], ["007", "kim", 4.0], ["b", "kim", "2"]]:
        sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    assert read(tmp_path / "book.xlsx") == EXPECTED

    book.copy_worksheet(sheet)
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(TableError, match="2 worksheets"):
        read(tmp_path / "book.xlsx")


def test_a_column_of_averages_is_not_a_listener(tmp_path):
    with pytest.warns(UserWarning, match="not read as ratings: 'mean'"):
        assert read(tmp_path, "voice,Zoë,kim,Mean\n007,3.5,4,3.75\nb,-1,2,0.5\n") == EXPECTED


def test_a_last_voice_with_the_initials_sd_is_kept(tmp_path):
    assert ("SD", "kim", 2) in read(tmp_path, "voice,al,kim\nAB,1,4\nSD,3,2\n")


@pytest.mark.parametrize(
    ("delimiter", "cell", "other", "value"),
    [
        (";", "1,234", "2", 1.234),
        (";", "1.234", "2.5", 1.234),
        (";", "1.234,5", "2", 1234.5),
        (",", '"1,234.5"', "2", 1234.5),
        (",", "1.234", "2", 1.234),
        ("\t", "1,234", "2,5", 1.234),
        (";", "1.234", "2,5", None),
        (",", '"1,234"', "2", None),
    ],
)
def test_a_mark_is_decimal_only_when_the_table_shows_it(tmp_path, delimiter, cell, other, value):
    text = f"voice|listener|likability\na|k|{cell}\nb|k|{other}\n".replace("|", delimiter)
    if value is None:
        with pytest.raises(TableError, match=r"row 2: .* decimals or thousands"):
            read(tmp_path, text)
    else:
        assert ("a", "k", value) in read(tmp_path, text)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the table is empty"),
        ("voice,listener,likability\n", "no rows under the header"),
        ("clip,who,liking\na,k,1\n", "no header row .* found 'clip', 'who', 'liking'"),
        ("voice,listener,score\na,k,1\n", "no likability or attractiveness column"),
        ("voice,judge,liking\na,1,3\na,2,4\n", "no likability or attractiveness column"),
        ("voice,judge,likability\na,k,3\na,m,4\n", "no listener column"),
        ("voice,listener,likability\na,k,\n", "none of its 1 rows"),
        ("voice,listener,likability,Likability\na,k,1,2\n", "columns 3 and 4"),
        ("title\n\n" + CLEAN + "c,kim,good\n", "row 8: likability is 'good', which is not a"),
        (CLEAN + "c,kim,inf\n", "row 6: likability is 'inf'"),
        (CLEAN + "c,kim,1e999\n", "row 6: .* beyond the limit"),
        (CLEAN + "c,kim,3,5\n", "row 6: more cells than the 3 named columns"),
        (CLEAN + ",kim,3\n", "row 6: the voice is empty"),
        (CLEAN + '"c,kim,3\nd,kim,4\n', "row 6: .* quote unclosed"),
        (b"\xd0\xcf\x11\xe0\0\0\0\0", "not a CSV or xlsx table"),
        (b"PK\x03\x04 cut short", "not a readable xlsx"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(TableError, match=f"ratings.csv.*{message}"):
        read(tmp_path, content)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ROWS", "MAX_CELLS"])
def test_a_table_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 4)
    with pytest.raises(TableError, match="limit"):
        read(tmp_path, CLEAN)


def test_a_workbook_is_measured_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 10_000)
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 20_000)
    with pytest.raises(TableError, match="limit"):
        read(tmp_path / "book.xlsx")


def test_a_last_listener_called_sum_is_kept(tmp_path):
    assert len(read(tmp_path, "listener,voice,likability\nal,1,4\nSum,1,3\nSum,2,5\n")) == 3
