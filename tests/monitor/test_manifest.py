import os
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import openpyxl
import pytest

from dulcet.errors import TableError
from dulcet.monitor.history.importing.archive import read_folder, read_manifest

PARIS = ZoneInfo("Europe/Paris")


def ms(time):
    return round(1000 * datetime.fromisoformat(time).timestamp())


@pytest.fixture
def read(tmp_path):
    (tmp_path / "a.wav").touch()
    os.utime(tmp_path / "a.wav", (1.7e9, 1.7e9))

    def read(text, day_first=None, encoding="utf-8"):
        (tmp_path / "calls.csv").write_text(text, encoding=encoding)
        return read_manifest(tmp_path / "calls.csv", day_first, PARIS, read.warnings.append)

    read.warnings = []
    return read


@pytest.mark.parametrize(
    "cell",
    [
        *("2026-03-31 14:05", "2026-03-31T12:05:00Z", "2026-03-31 08:05-04:00", "20260331T140500"),
        *("31/03/2026 14:05", "3/31/26 2:05 PM", "31.03.2026 14:05:00", "2026/03/31 14:05"),
        *(
            "31 March 2026 14:05",
            "Mar 31, 2026 2:05pm",
            "2026-03-31 15:05 UTC+3",
            "31-Mar-26 14:05",
        ),
        *("46112.586805556", "1774958700", "1774958700000"),
    ],
)
def test_every_spelling_of_a_time_is_that_time(read, cell):
    [call] = read(f'file,speaker,started\na.wav,Ada,"{cell}"\n').recordings
    assert call.started_ms == ms("2026-03-31T12:05Z")


def test_a_columns_other_dates_or_an_option_settle_which_is_the_month(read):
    one = "file,speaker,started\na.wav,Ada,03/04/2026\n"
    with pytest.raises(TableError, match="03/04/2026 could have the day or the month first"):
        read(one)
    with pytest.raises(TableError, match="13/04/2026 has the day first and 04/13/2026 the month"):
        read(one + "a.wav,Ada,13/04/2026\na.wav,Ada,04/13/2026\n")
    april, march = ms("2026-04-03T00:00+02:00"), ms("2026-03-04T00:00+01:00")
    archives = [
        read(one + "a.wav,Ada,13/04/2026"),
        read(one + "a.wav,Ada,04/13/2026"),
        read(one, False),
    ]
    assert [archive.recordings[0].started_ms for archive in archives] == [april, march, march]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("b.wav,Ada,,", "there is no file"),
        (",Ada,,", "the file is empty"),
        ("a.wav,,,", "the speaker is empty"),
        (f"a.wav,{'x' * 201},,", "200 characters or fewer"),
        ("a.wav,Ada,14:05,", "is not a date"),
        ("a.wav,Ada,March 2026,", "is not a date"),
        ("a.wav,Ada,2026-02-30,", "is not a date"),
        ("a.wav,Ada,2026-03-31 14:05 XYZ,", "needs an offset"),
        ("a.wav,Ada,,-1", "the channel is '-1'"),
    ],
)
def test_a_bad_row_is_named_and_stops_no_other(read, row, cause):
    archive = read(f"file,speaker,started,channel\n{row}\na.wav,Bo,,\n")
    [fault], [good] = archive.faults, archive.recordings
    assert "row 2: " in fault
    assert cause in fault
    assert (good.speaker, good.started_ms, good.call, good.channel) == ("Bo", 1.7e12, "a", None)


def test_a_call_log_as_a_spreadsheet_saves_it(read):
    text = (
        "March calls\n\nFile name;Speaker;Date;Time;Call ID;Team;Channel;Notes\n"
        ".\\a.wav;Chloé;31.03.2026;14:05;007;Sales;1,0;\n;;;;;;;\na.wav;CHLOÉ;;;;sales;Left;x\n"
    )
    first, second = read(text, encoding="cp1252").recordings
    assert (first.started_ms, first.call, first.channel) == (ms("2026-03-31T12:05Z"), "007", 1)
    assert (second.speaker, second.team, second.channel) == ("Chloé", "Sales", 0)
    assert read.warnings[0].endswith("the columns 'Notes' are not used")


def test_a_workbooks_dates_are_read(tmp_path):
    (tmp_path / "a.wav").touch()
    book = openpyxl.Workbook()
    book.active.append(["file", "speaker", "started"])
    book.active.append(["a.wav", 12, datetime(2026, 3, 4, 14, 5)])
    book.save(tmp_path / "calls.xlsx")
    [call] = read_manifest(tmp_path / "calls.xlsx", None, UTC, pytest.fail).recordings
    assert (call.speaker, call.started_ms) == ("12", ms("2026-03-04T14:05Z"))


def test_a_folders_subfolders_name_the_speakers(tmp_path):
    for name in ("Chloe\u0301/March/a.wav", "Bo/b.mp3", "Bo/notes.txt", "loose.wav"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    warnings = []
    archive = read_folder(tmp_path, warnings.append)
    assert [(each.speaker, each.call) for each in archive.recordings] == [
        ("Bo", "b"),
        ("Chloé", "a"),
    ]
    assert archive.faults == [f"{tmp_path / 'loose.wav'}: is in no speaker's subfolder"]
    assert "notes.txt" in warnings[0]
