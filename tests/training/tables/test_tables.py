import csv

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dulcet.errors import TableError
from dulcet.training.tables import (
    read_comparisons,
    read_features,
    read_ratings,
    read_voices,
    write_table,
)


@pytest.fixture
def table(tmp_path):
    (tmp_path / "audio").mkdir()
    for name in "abc":
        (tmp_path / "audio" / f"{name}.wav").touch()

    def write(*lines):
        path = tmp_path / f"table{len(list(tmp_path.iterdir()))}.csv"
        path.write_text("\n".join(lines), encoding="utf-8")
        return path

    return write


@pytest.mark.filterwarnings("ignore:.*no speaker for")
def test_voices_have_files_speakers_and_groups(table, tmp_path):
    voices = read_voices(
        table(
            "voice,file,speaker,Gender,accent,words",
            "007,audio/a.wav,Ann,Female,Scots,hello",
            "007,audio\\b.wav,,F,scots,goodbye",
            "7,audio/c.wav,,male,,hello",
        )
    )
    assert voices.speakers == {"007": "Ann", "7": "7"}
    assert voices.groups == {"sex": {"007": "f", "7": "m"}, "accent": {"007": "scots", "7": ""}}
    assert [each.file for each in voices.recordings] == sorted((tmp_path / "audio").iterdir())
    assert voices.grouping() == voices.groups["sex"]
    assert voices.grouping("none") == {}
    with pytest.raises(TableError, match=r"no column 'words' .* it has 'sex', 'accent'"):
        voices.grouping("words")
    with pytest.raises(TableError, match="too few speakers: 2 with judgements, and at least 10"):
        voices.require_speakers(10, voices.ids)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b,audio/gone.wav,s,f", r"missing audio file .*gone.wav' \(1 of 2 missing"),
        ("b,audio/a.wav,s,f", r"'audio/a.wav' already belongs to voice 'a' \(row 2\)"),
        ("a,audio/b.wav,t,f", "voice 'a' has speaker 't' here and 's' above"),
        ("a,audio/b.wav,s,m", "voice 'a' has sex 'm' here and 'f' above"),
    ],
)
def test_a_faulty_voice_is_named_by_row(table, row, message):
    with pytest.raises(TableError, match=f"row 3: {message}"):
        read_voices(table("voice,file,speaker,sex", "a,audio/a.wav,s,f", row))


def test_each_target_keeps_its_own_ratings_and_repeats(table):
    rated = read_ratings(
        table("voice,listener,likability,attractiveness", "a,k,1,", "a,k,4,", "b,k,5,2")
    )
    assert len(rated["likability"]) == 3
    assert rated["likability"].averaged().value.tolist() == [2.5, 5]
    assert rated["attractiveness"].voices == ("b",)
    assert rated["likability"].only(["b", "unrated"]).value.tolist() == [5]


def test_voices_match_across_tables_in_any_letter_case(table):
    ratings = read_ratings(table("voice,listener,likability", "ANN,k,1"), known=["Ann"])
    assert ratings["likability"].voices == ("Ann",)


def test_an_id_that_lost_its_zeros_is_pointed_out(table):
    path = table("voice,listener,likability", "007,k,1", "7,m,2", "x,m,2")
    with pytest.raises(TableError, match=r"row 3: unknown voice '7' \(2 unknown.* from '007'"):
        read_ratings(path, known=["007"])
    with pytest.warns(UserWarning, match="'007' and '7' are read as two voices"):
        read_ratings(path)


def test_a_triplet_is_two_pairs_of_one_trial(table):
    pairs = read_comparisons(table("listener,winner,loser,Loser 2", "k,a,b,c", "k,c,a,NA"))
    assert pairs.voices == ("a", "b", "c")
    found = np.column_stack([pairs.winner, pairs.loser, pairs.trial])
    assert found.tolist() == [[0, 1, 0], [0, 2, 0], [2, 0, 1]]
    assert len(pairs.only(["a", "c"])) == 2


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("k,a,a,", r"voice 'a' is compared with itself \(1 of 2 rows"),
        ("k,a,b,b", "voice 'b' is compared with itself"),
        ("k,a,b,z", "unknown voice 'z'"),
        ("k,a,,b", "the loser is empty"),
    ],
)
def test_a_faulty_comparison_is_named_by_row(table, row, message):
    with pytest.raises(TableError, match=f"row 3: {message}"):
        read_comparisons(table("listener,winner,loser,loser2", "k,a,b,", row), known=["a", "b"])


def test_features_are_the_numeric_columns_less_ids_and_targets(table):
    features = read_features(
        table(
            "voice,speaker,sex,F0,note,likability,jitter",
            "1,9,f,200,ok,3,1e-2",
            "1,9,f,210,,3,0.02",
        )
    )
    assert features.names == ("F0", "jitter")
    assert features.matrix.tolist() == [[200, 0.01], [210, 0.02]]
    assert features.row_voices == ("1", "1")
    assert features.voices.speakers == {"1": "9"}
    assert features.voices.grouping() == {"1": "f"}


def test_the_features_command_s_rows_find_their_voices_by_file(table):
    path = table("file,channel,start,end,f0", "x/audio/a.wav,0,0.1,2,200", "b.wav,0,0,1,110")
    assert read_features(path).row_voices == ("a", "b")
    voices = read_voices(table("voice,file", "one,audio/a.wav", "two,audio/b.wav"))
    features = read_features(path, voices)
    assert (features.row_voices, features.names) == (("one", "two"), ("f0",))
    with pytest.raises(TableError, match=r"row 2: 'c\.wav' matches no one voice"):
        read_features(table("file,f0", "c.wav,1"), voices)


def test_a_gap_in_the_features_is_named(table):
    with pytest.raises(TableError, match=r"row 3: no value for 'b' \(1 missing"):
        read_features(table("voice,a,b", "x,1,2", "y,3,"))


def test_a_very_wide_table_with_semicolons_is_read(table):
    names = [f"audSpec_Rfilt_sma_de[{number}]_percentile99" for number in range(6373)]
    features = read_features(table(";".join(["voice", *names]), "a" + ";0,5" * len(names)))
    assert features.matrix.shape == (1, 6373)


FORMULAS = ["=1+1", "+1", "-x", "@SUM(A1)", "'=kept"]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_written_text_reads_back_unchanged(tmp_path, name):
    ids = [*FORMULAS, "007", "Zoë", 'a,"b"', "a;=b", "a;'=b", "'tis", "#N/A", "-", "'-", "a\tb"]
    rows = [[voice, "k", -1.5] for voice in ids]
    write_table(tmp_path / name, ["voice", "listener", "likability"], rows)
    ratings = read_ratings(tmp_path / name)["likability"]
    assert ratings.voices == tuple(sorted(ids))
    assert set(ratings.value) == {-1.5}
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_no_written_cell_is_a_formula(tmp_path):
    rows = [[text] for text in [*FORMULAS, "\t=1", " =1", "007"]]
    write_table(tmp_path / "out.csv", ["=head"], rows)
    with (tmp_path / "out.csv").open(newline="") as file:
        assert {row[0][0] for row in csv.reader(file)} == {"'", "0"}
    write_table(tmp_path / "out.xlsx", ["=head"], rows)
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert {cell.data_type for cell in cells} == {"s"}


@given(st.text("ab7 é字'\"=+-@,;|.", min_size=1).map(str.strip).filter(bool))
def test_any_name_survives_a_round_trip(tmp_path_factory, name):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    write_table(path, ["listener", "winner", "loser"], [[name, name, "other"]])
    comparisons = read_comparisons(path)
    assert comparisons.listeners == (name,)
    assert comparisons.voices[comparisons.winner[0]] == name


def test_speakers_in_merged_cells_cover_the_rows_below(table):
    path = table("voice,Speaker name", "a,Ann", "b,", "c,Bo", "d,")
    with pytest.warns(UserWarning, match="row 3: no speaker for 2 .* the speaker above"):
        assert [*read_voices(path, audio=False).speakers.values()] == ["Ann", "Ann", "Bo", "Bo"]
    path = table("voice,speaker", "a,Ann", "b,Ann", "c,")
    with pytest.warns(UserWarning, match="a different person"):
        assert read_voices(path, audio=False).speakers["c"] == "c"


def test_a_feature_tables_speakers_count_beside_a_voices_table(table):
    features = table("voice,speaker,f0", "a,Ann,1", "b,Ann,2")
    voices = read_voices(table("voice,sex", "a,f", "b,f"), audio=False)
    both = read_features(features, voices).voices
    assert (both.speakers, both.grouping()) == ({"a": "Ann", "b": "Ann"}, {"a": "f", "b": "f"})
    with pytest.raises(TableError, match="one speaker here and two in"):
        read_features(features, read_voices(table("voice,speaker", "a,X", "b,Y"), audio=False))


def test_a_feature_table_keeps_its_band_and_drops_what_is_named_like_the_answer(table):
    with pytest.warns(UserWarning, match="not used as features: 'mean_likability'"):
        features = read_features(table("voice,band,f0,mean_likability", "a,wide,1,5"))
    assert (features.names, features.band.sample_rate) == (("f0",), 16000)


@pytest.mark.parametrize(
    "lines",
    [
        ["voice,kim,lee,Mean rating,Std. dev", "a,5,3,4,1", "b,2,2,2,0"],
        ["listener,Progress,Seconds taken,a,b,c", "kim,100,300,5,2,1", "lee,100,410,3,2,1"],
    ],
)
def test_a_grids_statistics_and_survey_columns_are_not_ratings(table, lines):
    with pytest.warns(UserWarning, match="not read as ratings: '(mean rating|progress)', "):
        ratings = read_ratings(table(*lines))["likability"]
    assert (ratings.listeners, ratings.voices[:2]) == (("kim", "lee"), ("a", "b"))
    assert ratings.value.max() == 5


def test_a_script_is_kept_as_typed_and_is_no_group(table):
    voices = read_voices(table("voice,file,Text", 'a,audio/a.wav,"Hello, Ann"', "b,audio/b.wav,"))
    assert ([each.text for each in voices.recordings], voices.groups) == (["Hello, Ann", ""], {})


def test_each_recording_has_its_own_occasion(table):
    voices = read_voices(table("voice,file,Chapter", "a,audio/a.wav,1", "a,audio/b.wav,2"))
    assert [each.occasion for each in voices.recordings] == ["1", "2"]


def test_a_further_column_of_ratings_is_read_by_its_name(table):
    path = table("voice,listener,likability,Warmth", "a,k,1,6", "b,k,2,")
    assert read_ratings(path, extra=["warmth"])["warmth"].value.tolist() == [6]
    with pytest.raises(TableError, match=r"no 'depth' ratings; found .*'Warmth'"):
        read_ratings(path, extra=["depth"])
