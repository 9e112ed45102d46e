"""Speech that reaches one channel from another."""

import numpy as np
import pytest
import soxr

from dulcet.engine.feature_session import FeatureSession
from tests.signals import RATE, speech, timeless

BLEED = 0.1


def call(pause_seconds=1.0):
    """Two tracks of people who take turns."""
    first, second = speech(RATE), soxr.resample(speech(RATE), RATE * 0.85, RATE)
    turns = [first[: 4 * RATE], second[9 * RATE : 13 * RATE], first[9 * RATE : 13 * RATE]]
    turns = [
        np.pad(turn, (0, round(pause_seconds * RATE))) for turn in [*turns, second[: 4 * RATE]]
    ]
    return np.concatenate([np.outer([n % 2 == 0, n % 2], t) for n, t in enumerate(turns)], axis=1)


def play(scorer, *channels, rate=RATE, chunk=10**9, channel=None):
    session = scorer.session(rate, channels=len(channels), channel=channel)
    samples = np.column_stack(channels)
    chunks = np.split(samples, range(chunk, len(samples), chunk))
    events = [event for each in chunks for event in session.feed(each)] + session.finish()
    return [event for event in events if event.type != "conversation"]


def reasons(events):
    return {event.reason for event in events if event.type == "skipped"}


def assert_close(summary, solo):
    assert summary.speech_seconds == pytest.approx(solo.speech_seconds, rel=0.15)
    assert summary.likability == pytest.approx(solo.likability, abs=0.05)


def test_a_turn_does_not_run_on_into_the_bleed_of_its_reply(native):
    tracks = call(pause_seconds=0)
    events = play(native, *(tracks + BLEED * tracks[::-1]))
    for channel, summary in enumerate(events[-2:]):
        assert summary.speech_seconds > 0.75 * play(native, tracks[channel])[-1].speech_seconds
    for score in (event for event in events if event.type == "score"):
        other = tracks[1 - score.channel, round(score.start * RATE) : round(score.end * RATE)]
        assert np.count_nonzero(other) < 0.6 * RATE


def test_bleed_is_not_scored(native):
    agent, customer = call()
    events = play(native, agent + BLEED * customer, customer + BLEED * agent)
    assert "bleed" in reasons(events)
    assert [event.channel for event in events if event.type == "summary"] == [0, 1]
    assert_close(events[-2], play(native, agent)[-1])
    assert_close(events[-1], play(native, customer)[-1])


@pytest.mark.parametrize(("gain", "delay_seconds"), [(BLEED, 0), (0.3, 0.3), (0.02, 0.1)])
def test_bleed_is_judged_when_one_channel_is_asked_for(native, gain, delay_seconds):
    customer, agent = call()
    echo = gain * np.roll(customer, round(delay_seconds * RATE))
    events = play(native, customer, agent + echo, channel=1)
    assert {event.channel for event in events} == {1}
    assert "too_quiet" not in reasons(events)
    assert sum(event.type == "summary" for event in events) == 1
    assert_close(events[-1], play(native, agent)[-1])


def test_every_start_is_followed_by_its_outcome_whatever_the_chunks(native):
    agent, customer = (soxr.resample(track, RATE, 22050) for track in call(0.2))
    channels = agent + BLEED * customer, customer + BLEED * agent
    events = play(native, *channels, rate=22050)
    assert timeless(play(native, *channels, rate=22050, chunk=997)) == timeless(events)
    for channel in (0, 1):
        own = [each for each in events if each.channel == channel and each.type != "summary"]
        for start, outcome in zip(own[::2], own[1::2], strict=True):
            assert (start.type, start.start) == ("speech_start", outcome.start)
            assert outcome.type in ("score", "skipped")


def test_a_quiet_speaker_is_scored_while_a_loud_one_talks(native):
    quiet, loud = 0.1 * speech(RATE), np.roll(speech(RATE), 7 * RATE)
    assert timeless(play(native, quiet, loud, channel=0)) == timeless(play(native, quiet))


def test_identical_channels_are_reported_once(native):
    samples = speech(RATE)
    assert timeless(play(native, samples, samples)) == timeless(play(native, samples))
    assert play(native, samples, samples, channel=1)[-1].utterances == 4


@pytest.mark.parametrize(("gain", "scored"), [(0.8, 0), (1.25, 0), (0.3, 0), (3, 1)])
def test_one_voice_at_two_levels_is_scored_once(native, gain, scored):
    samples = speech(RATE)[: 8 * RATE] / 3
    events = play(native, samples, gain * samples)
    assert {event.channel for event in events if event.type == "score"} == {scored}


def test_the_trainer_hears_every_channel(native):
    session = FeatureSession(native.extractor, RATE, channels=2)
    events = session.feed(np.outer(speech(RATE)[: 5 * RATE], [1, 0.3])) + session.finish()
    assert {event.channel for event in events if event.type == "utterance"} == {0, 1}


def test_the_reported_call_with_bleed_gives_the_scores_of_its_clean_tracks(native, data):
    apart, bled = (
        native.score_file(data / "reported" / f"two-people-{name}.flac")[-2:]
        for name in ("apart", "bleed")
    )
    expected = [summary.percentile for summary in apart]
    assert [summary.percentile for summary in bled] == pytest.approx(expected, abs=4)
