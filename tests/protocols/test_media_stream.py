"""Twilio's and Telnyx's messages: order, loss and the choice of track."""

import base64
import itertools
import json
import random
from collections import deque

import numpy as np
import pytest

from dulcet.errors import ProtocolError
from dulcet.protocols.adapter import Open, Skip
from dulcet.protocols.recorded_call import AGENT, CUSTOMER
from dulcet.stream.decoding import encode
from tests.protocols.drive import adapter_for, audio, drive, messages, noise_call

SILENCE = encode(np.zeros(160, np.float32), "mulaw")


def start(encoding="PCMU", rate=8000):
    form = {"encoding": encoding, "sample_rate": rate, "channels": 1}
    return {"event": "start", "start": {"media_format": form}}


def frame(chunk):
    return bytes([chunk % 100]) * 160


def media(chunk, milliseconds=None, track="outbound"):
    stamp = (chunk - 1) * 20 if milliseconds is None else milliseconds
    payload = base64.b64encode(frame(chunk)).decode()
    body = {"track": track, "chunk": chunk, "timestamp": stamp, "payload": payload}
    return {"event": "media", "media": body}


def heard(*sent):
    return track(drive(adapter_for("telnyx"), [start(), *sent])[1:])


def track(actions, channel=0):
    return [each[channel::2] if isinstance(each, bytes) else each for each in actions]


def side(call, which):
    return audio(frame for _, frame in call.frames([which], "mulaw"))


@pytest.mark.parametrize("platform", ["twilio", "telnyx"])
@pytest.mark.parametrize("seed", range(5))
def test_frames_out_of_order_and_repeated_come_out_once_and_in_order(platform, seed):
    call, chance = noise_call(3), random.Random(seed)
    connected, started, *frames, stop = messages(platform, call)
    places = [*range(len(frames)), *chance.sample(range(len(frames)), 30)]
    places.sort(key=lambda place: place + chance.uniform(0, 40))
    actions = drive(adapter_for(platform), [connected, started, *(frames[i] for i in places), stop])
    assert audio(track(actions)).rstrip(SILENCE) == side(call, AGENT).rstrip(SILENCE)


def test_frames_in_order_are_never_held_even_if_both_tracks_share_one_count():
    adapter = adapter_for("telnyx")
    drive(adapter, [start()])
    for index in range(5):
        message = media(2 * index + 2, 20 * index + 5)
        assert track(adapter.receive(json.dumps(message))) == [frame(2 * index + 2)]


def test_a_lost_frame_becomes_silence_after_a_bounded_wait_and_is_not_played_late():
    adapter = adapter_for("telnyx")
    drive(adapter, [start(), media(1)])
    released = [track(adapter.receive(json.dumps(media(chunk)))) for chunk in range(3, 29)]
    assert released == [[]] * 25 + [[SILENCE + b"".join(map(frame, range(3, 29)))]]
    assert track(adapter.receive(json.dumps(media(2)))) == []


def test_jitter_in_the_stamps_adds_no_silence():
    stamps = [5, 20, 71, 72, 80, 130, 131]
    sent = [media(chunk, stamp) for chunk, stamp in enumerate(stamps, start=1)]
    assert heard(*sent) == [frame(chunk) for chunk in range(1, 8)]


def test_a_long_gap_is_skipped_and_not_filled():
    assert heard(media(1), media(2, 3_600_020)) == [frame(1), Skip(3600), frame(2)]


def test_a_wild_stamp_moves_no_clock_and_later_loss_is_still_seen():
    actions = heard(media(1), media(2, 10**15), media(3), media(5))
    assert actions == [frame(1), frame(2), frame(3), SILENCE + frame(5)]


def test_a_track_that_stays_away_is_silent_and_keeps_its_time():
    others = [media(chunk, track="inbound") for chunk in range(1, 102)]
    actions = drive(adapter_for("telnyx"), [start(), media(1), *others, media(2, 2020)])
    assert audio(track(actions)) == frame(1) + SILENCE * 100 + frame(2)
    assert audio(track(actions, 1))[160:].startswith(b"".join(map(frame, range(2, 102))))


def test_a_track_that_was_only_late_loses_nothing():
    others = [media(chunk, track="inbound") for chunk in range(1, 102)]
    agent = audio(heard(media(1), *others, *map(media, range(2, 99))))
    assert agent.replace(SILENCE, b"") == b"".join(map(frame, range(1, 99)))


@pytest.mark.parametrize("lag", [-10, 0, 1, 10])
def test_the_customer_stays_in_step_whichever_track_comes_first(lag):
    sent = [(chunk, media(chunk)) for chunk in range(1, 91)]
    sent += [(chunk + lag - 0.5, media(chunk, track="inbound")) for chunk in range(1, 91)]
    sent = [message for _, message in sorted(sent, key=lambda each: each[0])]
    customer = audio(track(drive(adapter_for("telnyx"), [start(), *sent]), 1))
    assert customer == SILENCE * max(lag, 0) + b"".join(map(frame, range(1, 91)))


def test_a_gap_in_both_tracks_is_skipped_once():
    first = [media(1, track="inbound"), media(1)]
    later = [media(2, 60_020, "inbound"), media(2, 60_020)]
    for sent in (first + later, first + later[::-1]):
        actions = drive(adapter_for("telnyx"), [start(), *sent])[1:]
        assert [each for each in actions if isinstance(each, Skip)] == [Skip(60)]
        assert audio(track(actions, 1)).replace(SILENCE, b"") == frame(1) + frame(2)


def test_twilios_agent_track_alone_is_one_channel():
    sent = [{"event": "start", "start": {"tracks": ["outbound"]}}, media(1)]
    assert drive(adapter_for("twilio"), sent) == [Open(8000, "mulaw"), frame(1)]


def test_twilio_takes_its_settings_from_custom_parameters():
    call = noise_call(0.2)
    sent = messages("twilio", call)
    sent[1] = sent[1].replace('"speaker":"Ada"', '"speaker":"Bo","track":"inbound"')
    actions = drive(adapter_for("twilio"), sent)
    assert actions[0] == Open(8000, "mulaw", 2, 0, speaker="Bo", call="call-1")
    assert audio(track(actions)) == side(call, CUSTOMER) + SILENCE


def test_twilios_default_of_the_inbound_track_alone_is_refused():
    with pytest.raises(ProtocolError) as refusal:
        drive(adapter_for("twilio"), [{"event": "start", "start": {"tracks": ["inbound"]}}])
    assert refusal.value.code == "no_agent_track"


def test_telnyxs_default_of_the_inbound_track_alone_is_named_at_the_end():
    with pytest.raises(ProtocolError) as refusal:
        heard(media(1, track="inbound"), {"event": "stop"})
    assert refusal.value.code == "no_agent_track"


def test_tiny_frames_behind_a_lost_one_cannot_save_up_silence():
    adapter = adapter_for("telnyx")
    drive(adapter, [start()])
    for chunk in range(2, 5000):
        tiny = media(chunk, 390 * chunk)
        tiny["media"]["payload"] = "AA=="
        assert len(audio(track(adapter.receive(json.dumps(tiny))))) < 8000 * 41


def test_keypad_digits_and_marks_are_ignored():
    assert heard({"event": "dtmf", "dtmf": {"digit": "1"}}, {"event": "mark"}) == []


def test_a_peer_cannot_stay_by_greeting_again_and_again():
    with pytest.raises(ProtocolError, match="expected a start"):
        drive(adapter_for("twilio"), [{"event": "connected"}] * 2)


def test_telnyx_states_its_codec():
    assert drive(adapter_for("telnyx"), [start("audio/x-mulaw")]) == [Open(8000, "mulaw", 2, 0)]
    assert drive(adapter_for("telnyx"), [start("PCMA")]) == [Open(8000, "alaw", 2, 0)]
    assert drive(adapter_for("telnyx"), [start("L16", 16000)]) == [Open(16000, "pcm_s16le", 2, 0)]
    with pytest.raises(ProtocolError, match="PCMU, PCMA, L16"):
        drive(adapter_for("telnyx"), [start("OPUS")])


def joined(actions):
    runs = itertools.groupby(actions, key=lambda action: isinstance(action, bytes))
    return [b"".join(run) if is_audio else list(run) for is_audio, run in runs]


@pytest.mark.parametrize("seed", range(30))
def test_a_call_is_the_same_however_its_messages_are_cut_into_reads(seed):
    chance = random.Random(seed)
    connected, started, *frames, stop = messages("twilio", noise_call(6))
    if seed % 2:
        frames[::2], frames[1::2] = frames[1::2], frames[::2]
    for _ in range(seed % 5):
        at = chance.randrange(len(frames))
        frames.insert(at + chance.randrange(9), frames.pop(at))
    for _ in range(seed % 3):
        at = chance.randrange(len(frames))
        del frames[at : at + chance.choice([1, 8, 150]) : chance.choice([1, 2])]
    adapter, sent = adapter_for("twilio"), [connected, started, *frames, stop]
    expected, actions = drive(adapter_for("twilio"), sent), []
    while sent:
        count = chance.randrange(1, 120)
        read, sent = deque(sent[:count]), sent[count:]
        actions += adapter.take_media(read).pieces
        actions += (action for message in read for action in adapter.receive(message))
    assert joined([*actions, *adapter.remaining()]) == joined(expected)
