"""What the organiser does while a test runs: questions, names and edits to the tables."""

import json
import re

import numpy as np
import pytest
from click.testing import CliRunner
from starlette.testclient import TestClient

from dulcet.cli.main import main
from dulcet.listening.app import Pages
from dulcet.listening.design import ListeningError
from dulcet.listening.export import write_judgements, write_voices
from dulcet.listening.questions import parse_questions
from dulcet.listening.store import Store
from dulcet.training.tables import read_ratings
from tests.listening.helpers import SECONDS, Clock, make_runner


class Organiser:
    """A rating test of 12 voices with a second question, served in this process."""

    def __init__(self, store):
        self.store, self.clock = store, Clock()
        self.runner = make_runner(store, self.clock, questions=["Warmth"])
        write_voices(store.design, store.folder)
        pages = Pages(self.runner, "", lambda: write_judgements(store))
        self.client, self.link = TestClient(pages.app()), pages.organiser_link

    def answer(self, name, rate=lambda clip: (4, 5)):
        listener = self.runner.invite(name)
        trial = self.runner.current(listener)
        self.runner.audio(listener, trial.number, 1)
        self.clock.now += SECONDS
        first, *further = map(int, rate(trial.clips[0]))
        body = {"trial": trial.number, "answer": first, "further": further}
        return self.client.post(f"/listen/{listener.secret}/answer", json=body)

    def progress(self):
        return self.client.get(f"{self.link}/progress").json()

    def rename(self, place, name):
        return self.client.post(f"{self.link}/listeners/{place}", json={"name": name})


@pytest.fixture
def organiser(tmp_path):
    with Store(tmp_path) as store:
        yield Organiser(store)


def test_the_page_and_analyze_agree_as_the_voices_table_changes(organiser, tmp_path):
    random, voices = np.random.default_rng(0), tmp_path / "voices.csv"
    for name in "abc" * 14:  # they like the women's voices, and find the later ones warm
        organiser.answer(
            name, lambda clip: np.add(random.integers(0, 3, 2), [5 - clip % 2 * 4, 1 + clip // 3])
        )

    def both():
        tables = ["--ratings", str(tmp_path / "ratings.csv"), "--voices", str(voices)]
        options = ["--features", "none", "--trait", "warmth", "--format", "json"]
        analysed = json.loads(CliRunner().invoke(main, ["analyze", *tables, *options]).stdout)
        shown = organiser.progress()
        assert shown["reliability"] == analysed["likability"]["reliability"]
        assert shown["further"][0]["reliability"] == analysed["warmth"]["reliability"]
        return shown["reliability"]["mean"], shown["within"]

    voices.write_text("voice,file\n" + "".join(f"v{n:02},{n}.wav\n" for n in range(12)))
    reliability, within = both()
    assert reliability > 0.9 and within == ""
    voices.write_text("voice;Sex\n" + "".join(f"v{n:02};{'FM'[n % 2]}\n" for n in range(12)))
    reliability, within = both()
    assert reliability < 0.6 and within == "sex"
    voices.write_text("voice,sex\nv00,f\n")
    assert "lacks the voice 'v01'" in organiser.progress()["problem"]


def test_each_question_is_a_column_and_needs_its_answer(organiser, tmp_path):
    for answers in ([4], [4, 8], [4, 5, 6]):
        assert organiser.answer("kim", lambda clip, given=answers: given).status_code == 400
    assert organiser.answer("kim").status_code == 200
    ratings = read_ratings(tmp_path / "ratings.csv", extra=["warmth"])
    assert {name: each.value.tolist() for name, each in ratings.items()} == {
        "likability": [4],
        "warmth": [5],
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["How warm is it?"], "cannot head a column"),
        (["rater"], "means something else"),
        (["warmth", "Warmth=Warm?"], "twice"),
        (list("abcdef"), "at most 6"),
        (["a=" + "x" * 200], "at most 120"),
    ],
)
def test_a_question_that_cannot_be_asked_is_refused(options, message):
    with pytest.raises(ListeningError, match=message):
        parse_questions(options)


def test_a_renamed_listener_keeps_their_link_and_answers(organiser, tmp_path):
    for name in ("kim", "lee"):
        organiser.answer(name)
    link = organiser.progress()["listeners"][0]["link"]
    assert organiser.client.post(f"{organiser.link}/listeners", json={"name": "KIM"}).is_error
    assert [organiser.rename(*each).status_code for each in [(0, "Lee"), (2, "x")]] == [409, 400]
    assert organiser.rename(0, "Kimberly").json() == {"name": "Kimberly", "link": link}
    assert read_ratings(tmp_path / "ratings.csv")["likability"].listeners == ("Kimberly", "lee")
    organiser.store.close()
    with Store(tmp_path) as store:
        runner = Organiser(store).runner
        assert runner.was_renamed("Kim") and not runner.was_renamed("lee")
        assert len(runner.find("kimberly").answered) == 1


@pytest.mark.filterwarnings("error::UserWarning")
def test_an_edited_table_is_kept_under_another_name(organiser, tmp_path):
    table = tmp_path / "ratings.csv"
    organiser.answer("kim")
    for number in (1, 2):
        organiser.answer("kim")
        table.write_bytes(edited := b"".join(table.read_bytes().splitlines(True)[:-1]))
        write_judgements(organiser.store)
        assert table.read_bytes() == edited  # nothing new to write
        with pytest.warns(UserWarning, match=f"kept as .*ratings-edited-{number}.csv"):
            organiser.answer("kim")
        assert (tmp_path / f"ratings-edited-{number}.csv").read_bytes() == edited
    assert len(read_ratings(table)["likability"]) == 5
    assert organiser.progress()["edited"] == ["ratings-edited-1.csv", "ratings-edited-2.csv"]
    table.unlink()
    write_judgements(organiser.store)
    assert len(read_ratings(table)["likability"]) == 5


def test_a_further_question_trains_a_trait(organiser, tmp_path):
    for name in "ab" * 14:
        organiser.answer(name, lambda clip: (1 + clip * 5 % 7, 1 + clip // 2))
    features = tmp_path / "features.csv"
    features.write_text("voice,x,y\n" + "".join(f"v{n:02},{n},{n * 5 % 7}\n" for n in range(12)))
    tables = ["--ratings", tmp_path / "ratings.csv", "--feature-table", features]
    options = ["--trait", "warmth", "--folds", 3, "--dims", 1, "--out", tmp_path / "model"]
    result = CliRunner().invoke(main, ["train", *map(str, tables + options)])
    assert re.search(r"^warmth +(0\.9|1\.0).* yes$", result.stdout, re.MULTILINE), result.output
    assert "<td>warmth</td>" in (tmp_path / "model" / "report.html").read_text(encoding="utf-8")


def test_the_goal_is_not_reached_while_any_question_is_unreliable(organiser):
    random = np.random.default_rng(0)
    for name in "abc" * 14:
        organiser.answer(name, lambda clip: (1 + clip // 2, random.integers(1, 8)))
    progress = organiser.progress()
    assert progress["reliability"]["interval"][0] > 0.8
    assert (progress["reached"], progress["slowest"]) == (False, "warmth")
    assert progress["more_judgements"] != 0


def test_a_listener_who_keeps_giving_one_answer_is_flagged(organiser):
    for _ in range(8):
        organiser.answer("honest", lambda clip: (1 + clip % 7, 1 + clip // 2))
        organiser.answer("idle", lambda clip: (4, 4))
        organiser.answer("half", lambda clip: (1 + clip % 7, 7))
    for _ in range(3):
        organiser.answer("new", lambda clip: (4, 4))
    flags = [each["unvaried"] for each in organiser.progress()["listeners"]]
    assert flags == [{}, {"likability": 4, "warmth": 4}, {"warmth": 7}, {}]


def test_a_full_disk_is_named_to_the_organiser_alone_and_the_test_goes_on_after(organiser):
    database = organiser.store._database
    organiser.answer("kim")
    (pages,) = database.execute("PRAGMA page_count").fetchone()
    database.execute(f"PRAGMA max_page_count = {pages}")
    names = ({"name": f"{number:060}"} for number in range(200))
    replies = (organiser.client.post(f"{organiser.link}/listeners", json=name) for name in names)
    with pytest.warns(UserWarning, match=r"test\.sqlite.*disk is full"):
        refusal = next(reply for reply in replies if reply.status_code != 200)
    assert (refusal.status_code, refusal.json()) == (503, {"error": "the test could not be saved"})
    assert str(organiser.store.folder / "test.sqlite") in organiser.progress()["write_problem"]
    database.execute("PRAGMA max_page_count = 10000")
    assert organiser.answer("kim").json()["answered"] == 2
    assert organiser.progress()["write_problem"] == ""


def test_lookalikes_in_a_ratings_table_are_one_listener(tmp_path):
    spellings = ["Zoë Li", "ZOE\u0308 LI", "zoë  li", "Zo\u00adë Li\u200e", "Zoe Li"]
    rows = "".join(f"v{n},{name},{n + 1}\n" for n, name in enumerate(spellings))
    (tmp_path / "r.csv").write_text(f"voice,listener,likability\n{rows}", encoding="utf-8")
    ratings = read_ratings(tmp_path / "r.csv")["likability"]
    assert (ratings.listeners, len(ratings)) == (("Zoe Li", "Zoë Li"), 5)
