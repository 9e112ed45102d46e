"""Survey tools' exports, and columns and values that are not on the ratings' scale."""

import warnings

import numpy as np
import pytest

from dulcet.errors import TableError
from dulcet.training.analysis import label_reliability
from dulcet.training.tables import read_ratings, write_table

RANDOM = np.random.default_rng(0)
VOICES = [f"voice{number}" for number in range(1, 13)]
POINTS = np.clip(RANDOM.normal(np.linspace(2, 6, 12), 1.2, (10, 12)).round(), 1, 7).astype(int)
WORDS = ["Awful", "Poor", "Weak", "Neutral", "Fair", "Good", "Very likable"]
QUESTIONS = [f"From 1 to 7, how likable is voice {number}?" for number in range(1, 13)]


def qualtrics(header_rows=3, tags=VOICES, cell=int):
    own = {
        "StartDate": ("Start Date", "2026-03-01 10:10:00"),
        "Status": ("Response Type", 0),
        "IPAddress": ("IP Address", "192.0.2.1"),
        "Finished": ("Finished", 1),
        "LocationLatitude": ("Location Latitude", 4.61),
        "Q_RecaptchaScore": ("Q_RecaptchaScore", 1),
        "Q20_Click Count": ("Timing - Click Count", 3),
        "Q21": ("What is your gender?", 2),
    }
    header = [
        ["ResponseId", *own, *tags],
        ["Response ID", *(text for text, _ in own.values()), *QUESTIONS],
        [f'{{"ImportId":"QID{number}"}}' for number in range(21)],
    ]
    values = [value for _, value in own.values()]
    rows = [[f"R_{n}", *values, *map(cell, row)] for n, row in enumerate(POINTS)]
    return header[:header_rows] + rows


def google(headings, cell=int, points=POINTS):
    return [["Timestamp", "Email Address", "How old are you?", *headings, "Any remarks?"]] + [
        ["2026/03/01 10:10:00 AM EST", f"{n}@example.org", 20 + 3 * n, *map(cell, row), remark]
        for n, (row, remark) in enumerate(zip(points, ["5", *["Fine"] * 9], strict=True))
    ]


def surveymonkey(questions, parts, points=POINTS):
    own = ["Respondent ID", "Collector ID", "Start Date", "Custom Data 1"]
    return [own + questions, [""] * 4 + parts] + [
        [114_000_000 + n, 4_200_000, "03/01/2026", 2, *row] for n, row in enumerate(points.tolist())
    ]


def plain(points=POINTS, **extra):
    return [["listener", *extra, *VOICES]] + [
        [f"p{n}", *(column[n] for column in extra.values()), *row]
        for n, row in enumerate(points.tolist())
    ]


def long_form(points):
    cells = np.ndenumerate(points)
    return [["listener", "voice", "likability"]] + [
        [f"p{row}", VOICES[column], float(value)] for (row, column), value in cells
    ]


def read(folder, rows, known=None, suffix="csv", **options):
    """Each quality's sorted ratings by voice, and the warnings."""
    write_table(folder / f"export.{suffix}", rows[0], rows[1:])
    with warnings.catch_warnings(record=True, action="always") as caught:
        found = read_ratings(folder / f"export.{suffix}", known, **options)
    assert not any("@" in name for each in found.values() for name in each.listeners)
    by_voice = {
        quality: {
            voice: sorted(each.value[each.voice == at]) for at, voice in enumerate(each.voices)
        }
        for quality, each in found.items()
    }
    return by_voice, " ".join(str(each.message) for each in caught)


def expected(points=POINTS):
    columns = zip(VOICES, points.T, strict=True)
    return {voice: sorted(column[np.isfinite(column)]) for voice, column in columns}


def grid_of(question):
    return [f"{question} [{voice}]" for voice in VOICES]


EXPORTS = {
    "Qualtrics": qualtrics(),
    "Qualtrics, two header rows": qualtrics(2),
    "Qualtrics, worded": qualtrics(cell=lambda point: f"{point} - {WORDS[point - 1]}"),
    "Qualtrics, number last": qualtrics(cell=lambda point: f"{WORDS[point - 1]} ({point})"),
    "Qualtrics, ends worded": qualtrics(cell=lambda point: {7: "Very\n7"}.get(point, int(point))),
    "Google Forms": google(VOICES),
    "Google Forms, grid": google(grid_of("On average, how likable is each voice?")),
    "SurveyMonkey": surveymonkey(VOICES, ["Response"] * 12),
    "SurveyMonkey, matrix": surveymonkey(["Rate each voice"] + [""] * 11, VOICES),
}


@pytest.mark.parametrize(("known", "suffix"), [(None, "csv"), (VOICES, "xlsx")])
@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_reads_as_the_plain_grid(tmp_path, export, known, suffix):
    found, warning = read(tmp_path, EXPORTS[export], known, suffix)
    assert found == {"likability": expected()}
    assert "not read as ratings" in warning


def test_a_question_finds_the_voice_that_it_names(tmp_path):
    tags = [f"Q{number}" for number in range(2, 14)]
    for rows in (qualtrics(tags=tags), google(QUESTIONS)):
        assert read(tmp_path, rows, VOICES)[0] == {"likability": expected()}
    with pytest.raises(TableError, match="unknown voice 'Q"):
        read(tmp_path, qualtrics(tags=tags), [str(number) for number in range(1, 14)])


def test_several_questions_about_each_voice_stay_apart(tmp_path):
    headings = [*grid_of("Likeable?"), *grid_of("How attractive?"), *grid_of("Warmth")]
    rows = google(headings, points=np.hstack([POINTS, 8 - POINTS, POINTS // 2]))
    found, warning = read(tmp_path, rows)
    assert found == {"likability": expected(), "attractiveness": expected(8 - POINTS)}
    assert "warmth [voice1]" in warning
    assert read(tmp_path, rows, extra=["warmth"])[0]["warmth"] == expected(POINTS // 2)
    rows = google([*grid_of("Warmth"), *grid_of("Depth")], points=np.hstack([POINTS, POINTS]))
    with pytest.raises(TableError, match="2 columns rate the voice 'voice1'"):
        read(tmp_path, rows)


def test_previews_and_declined_answers_are_no_ratings(tmp_path):
    rows, points = qualtrics(), POINTS.astype(float)
    rows[3][2], rows[4][-1], rows[5][-1] = "Survey Preview", "Don't know", "8 - Prefer not to say"
    points[0] = points[1:3, -1] = np.nan
    found, warning = read(tmp_path, rows)
    assert found == {"likability": expected(points)}
    assert "row 4: previews" in warning


def test_exports_that_hold_no_scale_are_refused_with_the_cause(tmp_path):
    with pytest.raises(TableError, match="words with no numbers"):
        read(tmp_path, google(VOICES, cell=lambda point: WORDS[point - 1]))
    with pytest.raises(TableError, match="words with no numbers"):
        read(tmp_path, plain(np.array(WORDS)[POINTS - 1]))
    with pytest.raises(TableError, match=r"row \d+: voice\d+ is 'Best'.* as numbers"):
        read(tmp_path, qualtrics(cell=lambda point: "Best" if point == 7 else int(point)))
    expanded = np.array(
        [[p if p == k else None for p in row for k in range(1, 8)] for row in POINTS]
    )
    questions = [cell for voice in VOICES for cell in [voice] + [""] * 6]
    with pytest.raises(TableError, match="a column for each choice"):
        read(tmp_path, surveymonkey(questions, WORDS * 12, expanded.astype(object)))


@pytest.mark.parametrize(
    "column",
    [
        RANDOM.uniform(38, 42, 10),
        RANDOM.uniform(1, 7, 10),
        RANDOM.uniform(-76, -73, 10),
        RANDOM.integers(18, 60, 10),
        RANDOM.integers(2, 25, 10),
        np.arange(10) % 2,
    ],
)
def test_a_column_off_the_scale_is_left_out_whatever_its_name(tmp_path, column):
    found, warning = read(tmp_path, plain(extra=column.tolist()))
    assert found == {"likability": expected()}
    assert "not read as ratings: 'extra'" in warning
    by_listener = [["voice", *map(str, range(12)), "extra"]]
    by_listener += [[f"v{n}", *POINTS[n].tolist(), column[n].item()] for n in range(10)]
    assert "not read as ratings: 'extra'" in read(tmp_path, by_listener)[1]


@pytest.mark.parametrize("layout", [plain, long_form])
@pytest.mark.parametrize(
    ("code", "share"), [(-99, 0.1), (-99, 0.7), (99, 0.3), (999, 0.1), (-1, 0.1), (9, 0.1), (55, 0)]
)
def test_a_value_off_the_scale_is_left_out_and_named(tmp_path, layout, code, share):
    gaps = np.random.default_rng(1).random(POINTS.shape) < share
    gaps[0], gaps[1, 5] = False, True
    found, warning = read(tmp_path, layout(np.where(gaps, code, POINTS)))
    assert found == {"likability": expected(np.where(gaps, np.nan, POINTS))}
    assert f"scale of 1 to 7: '{code}' ({gaps.sum()} in all)" in warning


@pytest.mark.parametrize(("low", "high"), [(1, 5), (1, 7), (0, 10), (-3, 3), (0, 100), (-100, 100)])
def test_ratings_on_one_scale_are_all_kept(tmp_path, low, high):
    random = np.random.default_rng(0)
    for _ in range(40):
        shares = random.normal(random.uniform(0.3, 0.7), 0.2, 12)
        shares = random.normal(shares, random.uniform(0.03, 0.2), (random.integers(2, 12), 12))
        points = (low + (high - low) * shares.clip(0, 1)).round()
        assert read(tmp_path, plain(points)) == ({"likability": expected(points)}, "")


def test_a_listener_with_a_scale_of_their_own_is_kept(tmp_path):
    points = POINTS * np.where(np.arange(10) == 3, 11, 1)[:, None]
    assert read(tmp_path, long_form(points)) == ({"likability": expected(points)}, "")


@pytest.mark.filterwarnings("ignore:.*not read as ratings")
@pytest.mark.parametrize(
    ("name", "reliability"),
    [("clean", 0.92), ("export", 0.92), ("extra-columns", 0.92), ("missing-codes", 0.91)],
)
def test_the_reported_surveys_give_their_right_figures(data, name, reliability):
    ratings = read_ratings(data / "reported" / f"survey-{name}.csv")["likability"]
    assert len(ratings.voices) == 12
    assert label_reliability(ratings).mean == pytest.approx(reliability, abs=0.005)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("corpus", ["libritts-p", "humoresque"])
def test_real_ratings_lose_nothing(data, corpus):
    path = data / corpus / "ratings.csv"
    assert len(read_ratings(path)["likability"]) == len(path.read_text().splitlines()) - 1
