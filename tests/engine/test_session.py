import dataclasses
import gc
import json
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from dulcet.audio.decoding import G711
from dulcet.engine.events import from_json, to_json
from dulcet.engine.feature_session import Feed, feed_together
from dulcet.errors import AudioError
from dulcet.features.statistics import WeightedMean
from dulcet.models.uncertainty import Noise
from dulcet.stream.decoding import encode
from tests.signals import run, scores, speech, telephone, timeless


def run_in_chunks(scorer, audio, sizes, rate=16000, **options):
    events, start, turn = [], 0, 0
    with scorer.session(rate, **options) as session:
        while start < len(audio):
            size = sizes[turn % len(sizes)]
            events += session.feed(audio[start : start + size])
            start, turn = start + size, turn + 1
        return events + session.finish()


def sentence(scorer, index):
    score = scores(run(scorer, speech()))[index]
    return speech()[round(score.start * 16000) : round(score.end * 16000)]


def test_each_sentence_is_announced_scored_and_summed_up(standard):
    events = run(standard, speech())
    assert [event.type for event in events] == ["speech_start", "score"] * 4 + ["summary"]
    found, summary = scores(events), events[-1]
    assert [event.start for event in events[:-1:2]] == [score.start for score in found]
    weights = [score.speech_seconds for score in found]
    for name in ("likability", "attractiveness"):
        mean = np.average([getattr(score, name) for score in found], weights=weights)
        assert getattr(summary, name) == approx(mean, abs=1e-4)
    assert (summary.utterances, summary.speech_seconds) == (4, approx(sum(weights)))
    assert summary.stderr == found[-1].running.stderr < found[0].running.stderr
    assert len(found[0].merit) == 2 and len(found[0].listeners) == 3


def test_events_are_frozen_and_survive_json(native):
    for event in run(native, speech()):
        assert from_json(to_json(event)) == event
        json.loads(to_json(event), parse_constant=pytest.fail)
        with pytest.raises(dataclasses.FrozenInstanceError):
            event.channel = 1


@settings(max_examples=12)
@given(st.lists(st.integers(30, 30_000), min_size=1, max_size=5), st.sampled_from([8000, 44100]))
def test_chunking_changes_nothing(native, sizes, rate):
    audio = speech(rate)[: 7 * rate]
    assert timeless(run_in_chunks(native, audio, sizes, rate)) == timeless(run(native, audio, rate))


def test_chunking_changes_nothing_with_opensmile_even_when_a_pause_nearly_ends_it(standard):
    words = sentence(standard, 0)
    gaps = (np.zeros(round(gap * 16000), np.float32) for gap in (0.12, 0.15, 0.18, 0.21, 0.24))
    audio = np.concatenate([part for gap in gaps for part in (words, gap)])
    whole = timeless(run(standard, audio))
    assert timeless(run_in_chunks(standard, audio, [320])) == whole
    assert 1 < whole[-1]["utterances"] < 5


@pytest.mark.parametrize("encoding", ["pcm_s16le", "pcm_f32le", "mulaw", "alaw"])
def test_bytes_may_be_cut_inside_a_sample(native, encoding):
    audio = encode(speech(8000), encoding)
    events = run_in_chunks(native, audio, [1, 333, 7], 8000, encoding=encoding)
    assert timeless(events) == timeless(run(native, audio, 8000, encoding=encoding))
    clean = run(native, speech(8000), 8000)[-1]
    assert events[-1].likability == approx(clean.likability, abs=0.03)


def test_g711_has_the_standards_values():
    assert (G711["mulaw"][[0x00, 0x80, 0xFF, 0xEF]] * 32768).tolist() == [-32124, 32124, 0, 132]
    assert (G711["alaw"][[0x2A, 0xAA, 0x55, 0xD5, 0xC5]] * 32768).tolist() == [
        *(-32256, 32256, -8, 8, 264)
    ]


def test_int16_and_float_arrays_agree(standard):
    integers = (speech()[:48000] * 32768).astype(np.int16)
    assert timeless(run(standard, integers)) == timeless(run(standard, integers / 32768))


@pytest.mark.parametrize(
    ("chunk", "cause"),
    [
        (np.array([0.1, np.nan]), "finite"),
        (np.array([20000.0]), "scaled"),
        (np.zeros(4, np.int32), "int16 or float"),
        (np.zeros((4, 2), np.float32), "shape"),
    ],
)
def test_a_bad_chunk_is_refused_and_loses_nothing(native, chunk, cause):
    with native.session(16000) as session:
        events = session.feed(speech()[:20000])
        with pytest.raises(AudioError, match=cause):
            session.feed(chunk)
        events += session.feed(speech()[20000:]) + session.finish()
    assert timeless(events) == timeless(run(native, speech()))


@pytest.mark.parametrize(
    "options",
    [{"rate": 16}, {"channels": 0}, {"channel": 1}, {"encoding": "opus"}, {"end_silence_ms": 0}],
)
def test_a_bad_format_is_refused(native, options):
    with pytest.raises(AudioError) as refusal:
        run(native, b"", **options)
    assert refusal.value.code == "bad_format"


def test_a_finished_session_takes_no_more(native):
    session = native.session(8000)
    assert to_json(session.finish()[0]) == (
        '{"type":"summary","channel":0,"talker":0,"utterances":0,"speech_seconds":0.0}'
    )
    with pytest.raises(AudioError, match="finished"):
        session.feed(b"")


def test_channels_are_scored_on_their_own(native):
    left, right = speech(), np.roll(speech(), 30000) * 0.5
    events = run(native, np.column_stack([left, right]), channels=2)
    events = [event for event in events if event.type != "conversation"]
    for channel, mono in enumerate((left, right)):
        own = timeless(event for event in events if event.channel == channel)
        assert own == [event | {"channel": channel} for event in timeless(run(native, mono))]
    picked = run(native, np.column_stack([left, right]), channels=2, channel=1)
    assert picked.pop(-2).type == "conversation"
    assert timeless(picked) == timeless(event for event in events if event.channel == 1)


def test_sessions_fed_together_give_what_each_gives_alone(native):
    rates, sizes = [8000, 16000, 44100, 8000] * 3, [700, 9000, 100_000, 320, 3000, 40_000] * 2
    clips = [speech(rate)[n * rate // 3 :][: 8 * rate] for n, rate in enumerate(rates)]
    sessions, events = [native.session(rate) for rate in rates], [[] for _ in rates]
    broken = Feed(native.session(8000), np.array([np.nan]))
    for turn in range(8 * 44100 // 700):
        chunks = (clip[turn * n : (turn + 1) * n] for clip, n in zip(clips, sizes, strict=True))
        error, *results = feed_together([broken, *map(Feed, sessions, chunks)])
        assert isinstance(error, AudioError)
        events = [old + new for old, new in zip(events, results, strict=True)]
    for session, found, clip, rate in zip(sessions, events, clips, rates, strict=True):
        assert timeless(found + session.finish()) == timeless(run(native, clip, rate))


def test_sessions_on_many_threads_do_not_disturb_each_other(standard):
    clips = [speech()[start : start + 40000] for start in range(0, 160000, 40000)]
    alone = [timeless(run(standard, clip)) for clip in clips]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda c: timeless(run_in_chunks(standard, c, [320])), clips)) == alone


def test_flush_scores_at_once_and_the_clock_runs_on(native):
    expected = scores(run(native, speech()))
    cut = round(expected[0].end * 16000)
    with native.session(16000) as session:
        assert not scores(session.feed(speech()[:cut]))
        assert [event.type for event in session.flush()] == ["score"]
        assert session.skip(100) == []
        later = scores(session.feed(speech()[cut:]) + session.finish())
    assert [s.start - 100 for s in later] == approx([s.start for s in expected[1:]], abs=0.07)


def test_a_longer_end_silence_joins_sentences(native):
    assert scores(run(native, speech(), end_silence_ms=2000))[0].end > 5


def test_unbroken_speech_is_cut_at_quiet_points_without_loss(native):
    audio = np.tile(sentence(native, 2)[3000:-3000], 6)
    pieces = [event for event in run(native, audio) if event.type in {"score", "skipped"}]
    assert len(pieces) >= 4 and all(piece.end - piece.start <= 10 for piece in pieces)
    heard = telephone(audio, 16000)
    for earlier, later in pairwise(pieces):
        assert 0 <= later.start - earlier.end < 0.2
        at_cut = heard[round(earlier.end * 8000) - 256 : round(earlier.end * 8000)]
        assert at_cut.std() < heard.std() / 3


def test_a_view_of_floats_and_a_rate_given_as_a_float_are_understood(native):
    expected = timeless(run(native, speech(8000), 8000))
    with native.session(8000.0) as session:
        assert timeless(session.feed(memoryview(speech(8000))) + session.finish()) == expected


def test_buffering_delays_no_score(native):
    def positions(step):
        found, start = [], 0
        with native.session(8000) as session:
            while start < len(speech(8000)):
                stop = start + step(session)
                found += [stop for _ in scores(session.feed(speech(8000)[start:stop]))]
                start = stop
        return found

    by_block = positions(lambda _: 256)
    assert positions(lambda s: round(s.bufferable_seconds * 8000)) == by_block != []
    assert positions(lambda s: round(s.seconds_to_possible_score * 8000)) == by_block


def test_the_model_has_run_before_a_silence_ends_the_utterance(native, monkeypatch):
    calls, predict, scored = [], native.model.predict, 0
    monkeypatch.setattr(type(native.model), "predict", lambda _, x: calls.append(x) or predict(x))
    samples = np.pad(speech(8000), (0, 8000))
    with native.session(8000) as session:
        for start in range(0, len(samples), 160):
            before = len(calls)
            if scores(session.feed(samples[start : start + 160])):
                scored += 1
                assert len(calls) == before
    assert scored > 1


def test_the_model_runs_in_the_pause_before_a_flush_once_a_sender_has_flushed(native, monkeypatch):
    calls, predict = [], native.model.predict
    monkeypatch.setattr(type(native.model), "predict", lambda _, x: calls.append(x) or predict(x))
    turn, runs_at_flush = np.pad(speech(8000)[:20_000], (0, 2000)), []
    with native.session(8000, end_silence_ms=2000) as session:
        for _ in range(2):
            for start in range(0, len(turn), 160):
                session.feed(turn[start : start + 160])
            before = len(calls)
            assert scores(session.flush())
            runs_at_flush.append(len(calls) - before)
    assert runs_at_flush == [1, 0]


def test_a_timed_channel_that_falls_quiet_does_not_depend_on_the_chunks(native):
    voice, hiss = speech(8000)[:40_000], np.random.default_rng(0).normal(0, 1e-4, 40_000)
    turns = np.column_stack([np.r_[hiss, voice, hiss, hiss], np.r_[voice, hiss, hiss, voice]])
    audio, options = turns.astype(np.float32), {"channels": 2, "channel": 0}
    whole = run(native, audio, 8000, **options)
    assert timeless(run_in_chunks(native, audio, [160, 3001], 8000, **options)) == timeless(whole)
    agent, customer = next(each for each in whole if each.type == "conversation").parties
    assert customer.talk_seconds == approx(2 * agent.talk_seconds, rel=0.05)


def test_memory_does_not_grow_with_the_stream(native):
    clipped_silence = np.tile(np.r_[np.zeros(199), 1].astype(np.float32), 400)
    with native.session(8000) as session:
        held = []
        tracemalloc.start()
        for _ in range(12):
            session.feed(np.concatenate([speech(8000), clipped_silence]))
            gc.collect()  # which also empties the interpreter's free lists
            held.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
    assert held[-1] - held[2] < 20_000


def test_the_standard_error_covers_the_true_mean():
    random, covered = np.random.default_rng(0), 0
    for _ in range(1000):
        running = WeightedMean()
        for length in random.uniform(1, 8, size=random.integers(1, 20)):
            running.add(random.normal(3, 0.5 / np.sqrt(length)), length)
        covered += abs(running.mean - 3) < 1.96 * Noise(0.5).stderr_of(running)
    assert 930 <= covered <= 970
