import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dulcet
from dulcet.errors import ProfileError
from dulcet.listening.taste import KEPT_ANSWERS, Likelihood
from dulcet.models.card import Spread
from dulcet.models.profile import MAX_PROFILES, Evidence, Panel
from tests.listeners import after_coin_flips, consensus, pairs_right
from tests.signals import run, scores, speech

# Two merit axes, then pitch, pitch range, pace and brightness, all in SDs.
VOICES = np.random.default_rng(0).normal(size=(100, 6))
LOW, FAST = np.array([0, 0, -1, 0, 0, 0]), np.array([0, 0, 0, 0, 1, 0])


@pytest.fixture(scope="module")
def card(native):
    reference = replace(native.card.reference, merit=(Spread(0, 1), Spread(0, 1)))
    return replace(native.card, consensus=(1.0, 0.0), listeners={}, reference=reference)


def answers(taste, count, noise=0.4):
    random = np.random.default_rng(1)
    pairs = (random.choice(VOICES, 2, replace=False) for _ in range(count))
    return [pair[np.argsort(-random.normal(pair @ taste, noise))] for pair in pairs]


def fitted(card, given_answers, listener="anna"):
    calibration = dulcet.Calibration(card, listener)
    calibration.add_all(given_answers)
    return calibration.profile()


@pytest.mark.parametrize(
    ("taste", "words"),
    [
        (LOW, "prefers lower voices"),
        (FAST, "prefers faster speech"),
        ([0, 0, 0, 1, 0, 0], "prefers livelier intonation"),
        ([0, 0, 0, 0, 0, -1], "prefers darker voices"),
        ([0, 1, 0, 0, 0, 0], "prefers voices high on the model's merit axis 2"),
        ([-1, 0, 0, 0, 0, 0], "prefers voices that the consensus dislikes"),
        ([1, 0, 0, 0, 0, 0], "likes what the consensus likes"),
    ],
)
def test_a_clear_taste_is_learnt_and_put_in_words(card, taste, words):
    profile = fitted(card, answers(taste, 40))
    assert pairs_right(VOICES @ profile.weights(card), VOICES @ taste) > 0.85
    assert profile.description.startswith(f"From 40 answers: Almost certainly {words} (9")


def test_two_tastes_at_once_are_both_found(card):
    profile = fitted(card, answers(LOW + FAST, 60))
    assert "lower voices" in profile.description and "faster speech" in profile.description


def test_no_answers_give_the_consensus_and_three_stay_near_it(card):
    assert fitted(card, []).weights(card) == pytest.approx(consensus(card), abs=1e-3)
    profile = fitted(card, answers(LOW, 3))
    assert np.corrcoef(VOICES @ profile.weights(card), VOICES[:, 0])[0, 1] > 0.95
    assert "too few" in profile.description


@pytest.mark.parametrize("count", [10, 40, 300])
def test_random_answers_seldom_move_a_profile(card, count):
    near = [after_coin_flips(card, VOICES, count, seed) for seed in range(60)]
    assert np.median(near) > 0.99
    assert np.mean(np.less(near, 0.8)) <= 0.05


def test_answers_that_cancel_out_are_said_to_show_no_pattern(card):
    both_ways = [order for pair in answers(LOW, 30) for order in (pair, pair[::-1])]
    assert "no pattern" in fitted(card, both_ways).description


def test_the_evidence_agrees_with_numerical_integration():
    differences = np.array([winner - loser for winner, loser in answers(LOW, 40, 1)])[:, [2]]
    tastes, step = np.linspace(-10, 10, 4001, retstep=True)
    odds = np.prod(2 / (1 + np.exp(-differences * tastes)), axis=0)
    mass = odds * np.exp(-((tastes - 0.5) ** 2) / 4) / np.sqrt(4 * np.pi) * step
    likelihood = Likelihood(differences, np.zeros((1, 1)), np.zeros(1))
    log, mean, _ = likelihood.fit(np.array([[0.5]]), np.array([[[2.0]]]))
    assert log.item() == pytest.approx(np.log(mass.sum()), abs=0.05)
    assert mean.item() == pytest.approx(tastes[mass.argmax()], abs=0.01)


@pytest.mark.parametrize(("count", "tolerance"), [(40, 1e-4), (2 * KEPT_ANSWERS, 0.05)])
def test_refining_a_saved_profile_answer_by_answer_matches_one_fit(
    card, tmp_path, count, tolerance
):
    given_answers, path = answers(LOW + FAST / 2, count), tmp_path / "anna.json"
    fitted(card, []).write(path)
    for answer in reversed(given_answers):
        fitted(card, [answer], dulcet.Profile.read(path)).write(path)
    refined, at_once = dulcet.Profile.read(path), fitted(card, given_answers)
    assert refined.answers == count
    assert refined.weights(card) == pytest.approx(at_once.weights(card), abs=tolerance)


def test_a_profile_of_many_answers_is_still_small(card, tmp_path):
    profile = fitted(card, answers(FAST, 5000))
    profile.write(tmp_path / "anna.json")
    assert (tmp_path / "anna.json").stat().st_size < 6000
    assert pairs_right(VOICES @ profile.weights(card), VOICES @ FAST) > 0.97


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), max_size=90))
def test_repeated_contradictory_or_extreme_answers_give_a_profile_that_can_be_refined(card, pairs):
    voices = np.vstack([VOICES[:2], np.full(6, 1e9), np.full(6, -1e9)])
    profile = fitted(card, [voices[list(pair)] for pair in pairs])
    assert np.linalg.norm(profile.weights(card)) < 1.001
    assert fitted(card, [VOICES[:2]], profile).answers == len(pairs) + 1


def test_no_pair_is_asked_twice_while_another_is_left(card):
    calibration, asked = dulcet.Calibration(card, "anna"), []
    for _ in range(10):
        asked.append(calibration.next_pair(VOICES[:5], asked))
        calibration.add(*VOICES[list(asked[-1])])
    assert len({frozenset(pair) for pair in asked}) == 10
    with pytest.raises(ProfileError, match="at least two"):
        calibration.next_pair(VOICES[:1])


def test_a_chatbot_refines_from_events_and_scores_with_the_result(native):
    first, second, *_ = scores(events := run(native, speech()))
    calibration = dulcet.Calibration(native.card, "anna")
    calibration.add(winner=first, loser=[second])
    with pytest.raises(ProfileError, match="has no score"):
        calibration.add_all([(events, first), (first, run(native, np.zeros(16000, np.float32)))])
    assert calibration.answers == 1
    low = replace(calibration.profile(), name="low", cue_weights={"pitch": -1.0})
    low = replace(low, direction=(0,) * len(low.direction))
    heard = scores(run(native, speech(), listeners=[calibration.profile(), low]))
    pitch = native.card.reference.cues["pitch"]
    for score in heard:
        expected = (pitch.mean - np.log2(score.cues.pitch_hz)) / pitch.sd
        assert score.listeners["low"] == pytest.approx(expected, abs=1e-4)
        assert "anna" in score.listeners


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_sha256": "0" * 64}, "another model"),
        ({"direction": (1.0,)}, "another model"),
        ({"format_version": 2}, "format version 2"),
        ({"cue_weights": {"Pitch": 1.0}}, "a cue other than"),
        ({"cue_weights": {"pitch": float("nan")}}, "finite"),
        ({"name": " "}, "name"),
        ({"name": "x" * 201}, "name"),
    ],
)
def test_a_profile_that_does_not_fit_is_refused(card, change, message):
    with pytest.raises(ProfileError, match=message):
        Panel(card, [replace(fitted(card, []), **change)])


def test_profiles_of_one_name_or_past_the_limit_are_refused(card):
    profile = fitted(card, [])
    with pytest.raises(ProfileError, match="two profiles"):
        Panel(card, [profile, profile])
    with pytest.raises(ProfileError, match="limit"):
        Panel(card, (replace(profile, name=str(n)) for n in range(MAX_PROFILES + 1)))


@pytest.mark.parametrize(
    "evidence",
    [None, Evidence((1.0,), (0.0,) * 21, (0.0,) * 6), Evidence((), (-1.0,) * 21, (0.0,) * 6)],
)
def test_a_profile_without_sound_evidence_scores_but_cannot_be_refined(card, evidence):
    profile = replace(fitted(card, []), evidence=evidence)
    assert Panel(card, [profile]).judge(VOICES[0])[1] == {"anna": round(VOICES[0, 0], 5)}
    with pytest.raises(ProfileError, match="cannot be refined"):
        dulcet.Calibration(card, profile)


@pytest.mark.parametrize(
    ("content", "message"),
    [("{", "not a valid profile"), (json.dumps({"format_version": 2}), "format version 2")],
)
def test_a_damaged_or_newer_file_is_named(tmp_path, content, message):
    (tmp_path / "anna.json").write_text(content)
    with pytest.raises(ProfileError, match=f"anna.json.*{message}"):
        dulcet.Profile.read(tmp_path / "anna.json")
