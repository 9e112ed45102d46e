"""Who is talking on a channel, through the engine."""

import io
import pickle

import numpy as np
import pytest
import soundfile
import soxr

from dulcet import Scorer
from dulcet.engine.events import to_json
from dulcet.engine.feature_session import FeatureSession
from dulcet.errors import AudioError
from dulcet.features.band import TELEPHONE, WIDE, Filter, band_pass
from dulcet.stream.voiceprints import recurring_voice
from dulcet.talkers.heard import HeardUtterance
from dulcet.talkers.voiceprints import Voiceprint
from tests.signals import RATE, noise, run, speech, timeless

PAUSE = np.zeros(RATE, np.float32)


def turn(start, end, speed=1.0):
    """Part of the bundled sample. At another speed it is someone else."""
    samples = speech(RATE)[round(start * RATE) : round(end * RATE)]
    return soxr.resample(samples, RATE * speed, RATE)


def conversation():
    """The visitor's track and the main talker's. The visitor speaks first and last."""
    turns = [(0, turn(0, 4, 0.68)), (1, turn(0, 8)), (1, turn(8, 17)), (0, turn(8, 11, 0.68))]
    spoken = [np.outer(np.arange(2) == who, np.append(each, PAUSE)) for who, each in turns]
    return np.concatenate(spoken, axis=1)


def of_type(events, kind):
    return [event for event in events if event.type == kind]


def test_each_talker_has_their_own_score_and_the_main_one_comes_last(native):
    visitor, main = conversation()
    events = native.score_file(as_file(visitor + main))
    assert [each.talker for each in of_type(events, "summary")] == [0, 1]
    for summary, track in zip(events[-2:], (visitor, main), strict=True):
        solo = run(native, track, RATE)[-1]
        assert summary.utterances == solo.utterances > 0
        assert summary.likability == pytest.approx(solo.likability, abs=0.03)
        last = [each for each in of_type(events, "score") if each.talker == summary.talker][-1]
        assert last.running.likability == summary.likability


def test_talkers_do_not_depend_on_chunking(native):
    mixed = conversation().sum(axis=0)
    session = native.session(RATE)
    chunks = np.split(mixed, range(333, len(mixed), 333))
    events = [event for chunk in chunks for event in session.feed(chunk)] + session.finish()
    assert timeless(events) == timeless(run(native, mixed, RATE))


def as_file(samples):
    file = io.BytesIO()
    soundfile.write(file, samples, RATE, "FLOAT", format="WAV")
    return file


def test_a_quick_reply_is_split_from_the_utterance_that_it_follows(native):
    before, both = conversation().sum(axis=0), [turn(8.5, 11.5), turn(8.5, 10.5, 0.68), PAUSE]
    events = run(native, np.concatenate([before, *both]), RATE)
    first, second = of_type(events, "score")[-2:]
    assert (first.talker, second.talker) == (1, 0)
    assert second.start == pytest.approx(len(before) / RATE + 3, abs=0.3)
    reported = [each.start for each in events if each.type in ("score", "skipped")]
    assert [each.start for each in of_type(events, "speech_start")] == reported
    session = FeatureSession(native.extractor, RATE)
    assert len(of_type(session.feed(np.concatenate(both)) + session.finish(), "utterance")) == 1


def late_second_voice():
    """The second person's first words are too few to make a talker of them."""
    brief = turn(8.5, 9.15, 0.68)
    brief *= np.hanning(len(brief)) ** 0.4
    turns = turn(0, 8), brief, turn(8, 17), turn(0, 5, 0.68)
    samples = np.concatenate([np.append(each, PAUSE) for each in turns])
    return samples + 0.01 * noise(len(samples) / RATE).astype(np.float32)


def test_a_recording_and_a_corrected_call_attribute_what_the_live_call_could_not(native):
    session = native.session(RATE, correctable=True)
    live = session.feed(late_second_voice()) + session.finish()
    corrected, recording = session.corrected(), native.score_file(as_file(late_second_voice()))
    assert "unattributed" in [each.reason for each in of_type(live, "skipped")]
    for events in (corrected, recording):
        assert [each.talker for each in of_type(events, "score") if 8.5 < each.start < 9.5] == [1]
        assert [each.type for each in events[-3:]] == ["conversation", "summary", "summary"]
    assert corrected[-2].speech_seconds == pytest.approx(recording[-2].speech_seconds, abs=0.3)
    talk = [[party.talk_seconds for party in each[-3].parties] for each in (corrected, recording)]
    assert talk[0] == pytest.approx(talk[1], abs=0.5)


def test_one_voice_is_heard_once_and_needs_no_correction(native):
    steps, session = [], native.session(RATE, correctable=True)
    events = native.score_file(as_file(speech(RATE)), on_progress=lambda: steps.append(1))
    assert len(steps) == len(events)
    assert timeless(session.feed(speech(RATE)) + session.finish()) == timeless(events[1:])
    assert session.corrected() is None


def test_one_talker_is_taken_on_trust(native):
    events = native.score_file(as_file(conversation().sum(axis=0)), talkers=1)
    assert [each.talker for each in of_type(events, "summary")] == [0]


@pytest.mark.parametrize("talkers", [0, 9, 1.5])
def test_an_impossible_number_of_talkers_is_refused(native, talkers):
    with pytest.raises(AudioError, match="1 to 8 talkers"):
        native.session(RATE, talkers=talkers)


def test_a_misspelt_option_is_refused(native):
    with pytest.raises(TypeError, match="talker"):
        native.score_file(as_file(PAUSE), talker=2)


def test_a_talker_who_becomes_too_quiet_is_recognised(native):
    events = run(native, np.concatenate([speech(RATE), PAUSE, 0.02 * speech(RATE)]), RATE)
    quiet = [each for each in of_type(events, "skipped") if each.reason == "too_quiet"]
    assert 0 in {each.talker for each in quiet}


def test_voiceprints_reach_only_those_who_ask(native):
    session = native.session(RATE)
    events = session.feed(conversation().sum(axis=0)) + session.finish()
    voiceprints = pickle.loads(pickle.dumps(session.voiceprints()))
    assert set(voiceprints) == {(0, 0), (0, 1)}
    shown = repr(voiceprints) + "".join(map(to_json, events))
    assert f"{voiceprints[0, 1].total.max():.4f}"[:-1] not in shown
    alone = native.session(RATE)
    alone.feed(speech(RATE))
    assert recurring_voice([voiceprints, alone.voiceprints()]) == [(0, 1), (0, 0)]


def heard(band, cuts=()):
    samples = Filter(band_pass(band))(speech(band.sample_rate)[: 8 * band.sample_rate])
    utterance = HeardUtterance(band)
    for blocks in np.split(samples.reshape(250, -1), cuts):
        utterance.push(blocks)
        if len(blocks) > 2:
            utterance.rows()
    return utterance.rows()


def test_the_network_does_not_depend_on_chunks():
    assert np.array_equal(heard(TELEPHONE), heard(TELEPHONE, [1, 2, 5, 12, 51, 183]))


_BASS_SHORTFALL = pytest.mark.xfail(reason="reaches 0.988 of the 0.99", strict=True)


@pytest.mark.parametrize("cosine", [0.98, pytest.param(0.99, marks=_BASS_SHORTFALL)])
def test_a_wide_band_model_hears_the_same_voice(cosine):
    wide, narrow = (Voiceprint.of(heard(band)).total for band in (WIDE, TELEPHONE))
    assert wide @ narrow > cosine * np.linalg.norm(wide) * np.linalg.norm(narrow)


def test_a_phrase_said_again_and_again_is_one_talker(native, data):
    for file in sorted((data / "readers" / "audio").iterdir())[::14]:
        phrase = soundfile.read(file, dtype="float32")[0][4000:100_000]
        events = run(native, np.tile(np.pad(phrase, (0, 20_037)), 6))
        assert [event.type for event in events].count("summary") == 1, file.name


def test_a_raised_voice_stays_one_talker(native, data):
    events = native.score_file(data / "reported" / "calls" / "raised-voice.flac")
    (summary,) = of_type(events, "summary")
    assert summary.speech_seconds > 28


def test_hold_music_and_keypad_tones_have_no_score_and_count_as_hold(native, data):
    samples = soundfile.read(data / "reported" / "calls" / "on-hold.flac")[0]
    customer = np.pad(turn(0, 2), (0, len(samples) - 2 * RATE))
    events = native.score_file(as_file(np.column_stack([samples, customer])), channel=0)
    assert not [each for each in of_type(events, "score") if 8 < each.start < 34]
    assert "unattributed" not in [each.reason for each in of_type(events, "skipped")]
    assert len(of_type(events, "summary")) == 1
    assert of_type(events, "conversation")[0].hold_seconds == pytest.approx(26, abs=3)


def spread(scorer):
    return np.subtract(*np.percentile(scorer.card.reference.percentiles, [84.1, 15.9])) / 2


def test_a_listeners_sounds_do_not_move_the_speakers_score(data):
    scorer, calls = Scorer(), data / "reported" / "calls"
    (alone,) = of_type(scorer.score_file(calls / "listened-to-alone.flac"), "summary")
    samples, rate = soundfile.read(calls / "listened-to.flac", dtype="float32")
    for events in (scorer.score_file(calls / "listened-to.flac"), run(scorer, samples, rate)):
        (summary,) = of_type(events, "summary")
        assert summary.likability == pytest.approx(alone.likability, abs=0.25 * spread(scorer))
        assert summary.speech_seconds > 0.7 * alone.speech_seconds
        # The listener makes a sound every 2.3 s.
        skipped = of_type(events, "skipped")
        for middle in 1.65 + 2.3 * np.arange(12):
            assert any(each.start < middle < each.end for each in skipped), middle


def test_a_readers_recordings_played_again_and_again_are_one_talker_heard_once(native, data):
    files = sorted((data / "readers" / "audio").glob("6319-*"))
    samples = np.concatenate([soundfile.read(file, dtype="float32")[0] for file in files])
    session = native.session(RATE)
    events = session.feed(np.tile(samples[333:], 4)) + session.finish()
    assert len(of_type(events, "summary")) == 1
    assert not session.voices_to_hear_again()


def test_the_reported_mono_call_gives_the_scores_of_its_two_tracks(native, data):
    apart, mono = (
        of_type(native.score_file(data / "reported" / f"two-people-{name}.flac"), "summary")
        for name in ("apart", "mono")
    )
    assert [each.talker for each in mono] == [1, 0]
    expected = [each.percentile for each in reversed(apart)]
    assert [each.percentile for each in mono] == pytest.approx(expected, abs=4)
