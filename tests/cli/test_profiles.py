"""`calibrate` and `rank`, and the commands that take their profiles."""

import json
import shutil
import signal
from itertools import combinations
from urllib.parse import urlsplit

import httpx
import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from websockets.sync.client import connect

from dulcet.cli.main import main
from dulcet.models.profile import Profile
from dulcet.stream.scorer import SAMPLE_FILE
from dulcet.training.tables import write_table
from tests.listening.helpers import copy_recordings, hosting
from tests.servers import serving, wait_for
from tests.signals import scores, speech


def dulcet(command, *arguments, model="native"):
    return CliRunner().invoke(main, [command, "--model", model, *map(str, arguments)])


@pytest.fixture(scope="module")
def recordings(data, tmp_path_factory):
    return copy_recordings(data, tmp_path_factory.mktemp("recordings"), 10)


@pytest.fixture(scope="module")
def low_to_high(recordings, native):
    def pitch(file):
        return np.mean([score.cues.pitch_hz for score in scores(native.score_file(file))])

    return [file.stem for file in sorted(recordings.iterdir(), key=pitch)]


@pytest.fixture(scope="module")
def table(low_to_high, tmp_path_factory):
    """Anna always prefers the lower voice, and Ben the higher."""
    path, rows = tmp_path_factory.mktemp("answers") / "pairs.csv", []
    for lower, higher in combinations(low_to_high, 2):
        rows += [["Anna", lower, higher], ["Ben", higher, lower]]
    write_table(path, ["listener", "winner", "loser"], rows)
    return path


@pytest.fixture(scope="module")
def calibrate(recordings, table):
    def run(name, out, *more):
        sources = ["--voices", recordings, "--comparisons", table]
        return dulcet("calibrate", *sources, "--listener", name, "--out", out, *more)

    return run


@pytest.fixture(scope="module")
def anna(calibrate, table):
    result = calibrate("anna", table.with_name("anna.json"))
    assert result.exit_code == 0, result.output
    assert "anna: From 45 answers: Almost certainly prefers lower voices" in result.stdout
    return table.with_name("anna.json")


def test_calibrating_takes_only_the_named_listeners_rows(calibrate, anna, tmp_path):
    assert "prefers higher voices" in calibrate("Ben", tmp_path / "ben.json").stdout
    assert Profile.read(anna).cue_weights["pitch"] < 0
    absent = calibrate("cleo", tmp_path / "cleo.json")
    assert absent.exit_code == 1 and "no listener 'cleo'" in absent.stderr
    assert not (tmp_path / "cleo.json").exists()


def test_calibrating_replaces_no_file_but_the_same_listeners_profile(calibrate, anna, tmp_path):
    out = shutil.copy(anna, tmp_path)
    assert "already exists" in calibrate("Ben", out).stderr
    assert calibrate("anna", out).exit_code == 0
    assert calibrate("Ben", out, "--force").exit_code == 0
    assert Profile.read(out).name == "Ben"


def test_calibrating_keeps_a_profile_with_more_answers_or_of_another_model(
    recordings, table, anna, tmp_path
):
    out, few = shutil.copy(anna, tmp_path), tmp_path / "few.csv"
    few.write_text("\n".join(table.read_text().splitlines()[:2]))
    for model, answers in (("native", few), ("standard", table)):
        sources = ["--voices", recordings, "--comparisons", answers]
        result = dulcet("calibrate", *sources, "--listener", "anna", "--out", out, model=model)
        assert "already exists" in result.stderr
    assert Profile.read(out) == Profile.read(anna)


def test_asking_goes_on_after_a_kill_and_leaves_a_table_that_gives_the_same_profile(
    recordings, tmp_path
):
    out, answers = tmp_path / "dora.json", tmp_path / "dora-answers"
    ask = ["calibrate", "--model", "native", "--voices", recordings, "--listener", "dora"]
    ask += ["--pairs", 2, "--out", out]

    def answer(link, number):
        assert httpx.get(f"{link}/trial").json()["trial"]["number"] == number
        for position in (1, 2):
            httpx.get(f"{link}/audio/{number}/{position}")
        body = {"trial": number, "answer": 1}
        wait_for(lambda: httpx.post(f"{link}/answer", json=body).is_success)

    with hosting(*ask) as first:
        answer(link := first.links[""], 1)
        first.process.kill()
    assert Profile.read(out).answers == 1
    with hosting(*ask, port=urlsplit(link).port) as second:
        answer(link, 2)
        assert "From 2 answers" in httpx.get(f"{link}/trial").json()["outcome"]["learnt"]
        httpx.post(f"{link}/finish")
        assert second.process.wait(60) == 0
    sources = ["--voices", answers / "voices.csv", "--comparisons", answers / "comparisons.csv"]
    dulcet("calibrate", *sources, "--listener", "dora", "--out", tmp_path / "again.json")
    asked, again = (Profile.read(path) for path in (out, tmp_path / "again.json"))
    assert again.answers == 2
    assert (again.direction, again.cue_weights) == (asked.direction, asked.cue_weights)

    with hosting(*ask, "--start-over") as third:
        answer(third.links[""], 1)
        third.process.send_signal(signal.SIGINT)
        third.process.wait(60)
        assert "Paused after 1 of 2 pairs" in third.log and "--start-over" in third.log
        assert "Use it with" not in third.log
    assert (Profile.read(out).answers, Profile.read(out.with_stem("dora-old-1")).answers) == (1, 2)


def test_score_adds_the_listener_and_refuses_another_models_profile(anna):
    lines = dulcet("score", SAMPLE_FILE, "--listener", anna, "--format", "jsonl").stdout
    assert "anna" in json.loads(lines.splitlines()[-1])["listeners"]
    assert "to anna" in dulcet("score", SAMPLE_FILE, "--listener", anna).stdout
    other = dulcet("score", SAMPLE_FILE, "--listener", anna, model="standard")
    assert other.exit_code == 1 and "another model" in other.stderr


def test_a_stream_has_the_servers_profiles_until_it_sets_its_own(anna):
    profile = json.loads(anna.read_text())

    def last_event(server, *profile_lists):
        with connect(f"{server.ws}/v1/stream?sample_rate=16000&encoding=pcm_f32le") as socket:
            socket.send(speech()[: 5 * 16000].tobytes())
            for profiles in profile_lists:
                socket.send(json.dumps({"type": "listeners", "profiles": profiles}))
            socket.send('{"type":"end"}')
            events = (json.loads(message) for message in socket)
            return next(event for event in events if event["type"] in ("summary", "error"))

    with serving("--model", "native", "--listener", anna) as server:
        own = last_event(server, [profile | {"name": f"p{n}"} for n in range(100)])["listeners"]
        assert "anna" not in own
        assert last_event(server)["listeners"]["anna"] == own["p0"] == own["p99"]
        assert (
            "format version 2" in last_event(server, [profile | {"format_version": 2}])["message"]
        )


def ranked(folder, *arguments):
    result = dulcet("rank", folder, "--format", "json", *arguments)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_rank_gives_the_scores_that_score_does_in_order(recordings, native):
    summaries = {file.stem: native.score_file(file)[-1] for file in recordings.iterdir()}
    ranking = ranked(recordings)["ranking"]
    values = [each["attractiveness"] for each in ranking]
    assert values == sorted(values, reverse=True) and len(values) == 10
    expected = [summaries[each["voice"]].attractiveness for each in ranking]
    assert values == pytest.approx(expected, abs=1e-4)


def test_rank_follows_a_profile_or_one_of_the_models_own_listeners(
    recordings, low_to_high, anna, native
):
    order = [each["voice"] for each in ranked(recordings, "--listener", anna)["ranking"]]
    assert np.corrcoef([low_to_high.index(voice) for voice in order], range(10))[0, 1] > 0.9
    own = next(iter(native.card.listeners))
    best = ranked(recordings, "--listener", anna, "--listener", own)["ranking"][0]
    mean = (best["listeners"]["anna"] + best["listeners"][own]) / 2
    assert best["attractiveness"] == pytest.approx(mean, abs=1e-4)


def test_rank_joins_a_subfolder_and_names_ties_and_what_it_left_out(tmp_path):
    (tmp_path / "takes").mkdir()
    for name in ("solo.flac", "takes/1.flac", "takes/2.flac"):
        shutil.copy(SAMPLE_FILE, tmp_path / name)
    soundfile.write(tmp_path / "silence.wav", np.zeros(16000), 16000)
    text = dulcet("rank", tmp_path).stdout
    assert "cannot be told apart" in text and "lack of scorable speech: silence" in text
    assert {each["voice"] for each in ranked(tmp_path)["ranking"]} == {"solo", "takes"}
    assert len(ranked(tmp_path, "--per-file")["ranking"]) == 3


def test_rank_names_a_missing_folder_or_profile(tmp_path):
    for arguments in ([tmp_path / "absent"], [tmp_path, "--listener", "absent"]):
        result = dulcet("rank", *arguments)
        assert result.exit_code == 1 and "absent: " in result.stderr


def test_rank_refuses_too_many_candidates_before_it_reads_any(tmp_path):
    for number in range(2001):
        (tmp_path / f"{number}.wav").touch()
    assert "limit of 2,000" in dulcet("rank", tmp_path).stderr
