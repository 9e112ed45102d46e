"""A listening test that commit 3c2e921 saved, of six espeak-ng voices with scripted answers."""

import httpx

from dulcet.listening.store import Store
from dulcet.stream.files import read_audio
from dulcet.training.tables import read_ratings, read_voices
from tests.listening.helpers import RELEASED_TEST, hosting, released_test

ANSWERS = {
    "Zoë": "v4=3 v5=3 v1=2 v3=1 v6=5 v5=3 v1=2 v2=6",
    "kim": "v6=6 v2=6 v3=2 v1=2 v6=6 v2=6",
    "=lee": "",
}


def test_a_released_test_opens_whole_and_resumes_with_its_links(tmp_path):
    results, resume = released_test(tmp_path)
    with Store(results) as store:
        design, listeners = store.design, store.listeners
    given = {
        listener.name: " ".join(
            f"{design.clips[trial.clips[0]].voice}={trial.answer}" for trial in listener.answered
        )
        for listener in listeners
    }
    assert given == ANSWERS
    assert [trial.repeats for trial in listeners[1].answered] == [None] * 4 + [1, 2]
    assert [clip.groups["sex"] for clip in design.clips] == list("fmfmfm")
    assert all(read_audio(results / clip.file)[0].any() for clip in design.clips)
    assert read_voices(results / "voices.csv").speakers["v6"] == "speaker6"
    assert len(read_ratings(results / "ratings.csv")["likability"]) == 14

    with hosting(*resume) as hosted:
        assert hosted.links["kim"].endswith("/listen/5f267a5888fb94c303b7ca0622fbbfd1")
        state = httpx.get(f"{hosted.links['kim']}/trial", trust_env=False).json()
        assert (state["answered"], state["total"], state["trial"]["number"]) == (6, 8, 7)
        progress = httpx.get(f"{hosted.links['Organiser']}/progress", trust_env=False).json()
        assert (progress["judgements"], progress["coverage"]) == (14, [0, 2, 4])
    for table in ("ratings.csv", "voices.csv"):
        assert (results / table).read_bytes() == (RELEASED_TEST / table).read_bytes()
    assert len(list(results.glob("*.csv"))) == 2
