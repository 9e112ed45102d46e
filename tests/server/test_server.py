import asyncio
import json
import re
import signal
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from socket import MSG_PEEK, create_connection
from urllib.parse import urlsplit

import httpx
import numpy as np
import pytest
import websockets
from starlette.applications import Starlette
from websockets.sync.client import connect

from dulcet.bench.wire import header
from dulcet.engine.events import from_json
from dulcet.errors import DulcetError
from dulcet.protocols.adapter import Credentials, Handshake
from dulcet.protocols.plain import PlainAdapter
from dulcet.server import admission, sockets
from dulcet.server.inbox import Inbox
from dulcet.server.limits import Limits
from dulcet.server.observer import Observer
from dulcet.server.runner import StreamServer, listen
from dulcet.server.scheduler import Scheduler
from dulcet.server.service import StreamService
from dulcet.stream import client
from dulcet.stream.decoding import encode
from dulcet.stream.files import read_audio
from tests.servers import serving, wait_for
from tests.signals import run, scores, speech, timeless

AUDIO = encode(speech(8000), "pcm_s16le")
END, FLUSH = json.dumps({"type": "end"}), json.dumps({"type": "flush"})


class Recorder(Observer):
    def __init__(self):
        self.events, self.ended, self.refusals = [], [], []

    def refused(self, code):
        self.refusals.append(code)

    def event(self, stream, event):
        self.events.append(event)

    def closed(self, stream):
        self.ended.append(stream)


@contextmanager
def in_process(scorer, token=None, observer=None, **limits):
    service = StreamService(scorer, Credentials(token), Limits(**limits), observer)
    server = StreamServer(Starlette(routes=service.routes()), service)
    socket = listen("127.0.0.1", 0, has_token=False)
    server.url = f"ws://127.0.0.1:{socket.getsockname()[1]}/v1/stream?sample_rate=8000"
    server.service = service
    thread = threading.Thread(target=server.run, args=([socket],))
    thread.start()
    try:
        wait_for(lambda: server.started)
        yield server
    finally:
        server.handle_exit(signal.SIGINT, None)
        thread.join()


@pytest.fixture(scope="module")
def url(native):
    with in_process(native) as server:
        yield server.url


def rest(socket):
    events = []
    with suppress(websockets.ConnectionClosedError):
        for message in socket:
            events.append(from_json(message))
    return events


def converse(url, *messages, **options):
    with connect(url, **options) as socket:
        with suppress(websockets.ConnectionClosed):
            for message in messages:
                socket.send(message)
        return rest(socket), socket.close_code


def raw_socket(url, key="A" * 22 + "=="):
    """A connection that has asked for a websocket, with the answer still unread."""
    address = urlsplit(url)
    raw = create_connection((address.hostname, address.port), timeout=60)
    raw.sendall(
        f"GET {address.path}?{address.query} HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\n"
        f"Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
        f"Sec-WebSocket-Key: {key}\r\n\r\n".encode()
    )
    raw.recv(1, MSG_PEEK)
    return raw


def codes(events):
    return [event.code for event in events if event.type == "error"]


def test_a_real_call_through_the_real_server_gets_the_files_scores(standard, data):
    samples, rate = read_audio(data / "call" / "agent.flac")

    async def stream(url):
        async with client.connect(url, sample_rate=rate, speaker="Elizabeth") as call:
            assert (call.ready.model, call.ready.sample_rate) == ("standard", 8000)
            await call.send(samples)
            await call.end()
            return [event async for event in call]

    with serving("--model", "standard") as server:
        events = asyncio.run(stream(server.ws))
    assert timeless(events) == timeless(standard.score_file(data / "call" / "agent.flac"))
    assert len(scores(events)) == 7


@pytest.mark.parametrize("size", [321, 65536, 2**20])
def test_frames_of_any_size_give_the_sessions_events(url, native, size):
    frames = [AUDIO[start : start + size] for start in range(0, len(AUDIO), size)]
    events, close_code = converse(url, *frames, b"", '{ "type" : "keepalive" }', END)
    assert (events[0].type, close_code) == ("ready", 1000)
    assert timeless(events) == timeless(run(native, AUDIO, 8000))


def test_fragmented_and_whole_messages_keep_their_order(url, native):
    frames = [AUDIO[start : start + 320] for start in range(0, len(AUDIO), 320)]
    mixed = [frame if n % 7 else [frame[:9], frame[9:]] for n, frame in enumerate(frames)]
    events, _ = converse(url, *mixed, '{"type": "keepalive", "from": "Zoë"}', END)
    assert timeless(events) == timeless(run(native, AUDIO, 8000))


def test_a_busy_worker_reads_less_often_and_loses_nothing(url, native, monkeypatch):
    pauses, pause = [], sockets.Socket.pause_reading
    monkeypatch.setattr(admission, "_BUSY_LOADS", (-1, -1))
    monkeypatch.setattr(sockets.Socket, "pause_reading", lambda self: pauses.append(pause(self)))
    with connect(url) as socket:
        socket.recv()
        for start in range(0, len(AUDIO), 320):
            socket.send(AUDIO[start : start + 320])
            if start < 16000:
                time.sleep(0.02)
        socket.send(END)
        assert timeless(rest(socket)) == timeless(run(native, AUDIO, 8000))
    assert 0 < len(pauses) < len(AUDIO) / 320


def test_a_busy_worker_takes_all_that_has_gathered_before_it_pauses_again(native, monkeypatch):
    backlogs, put_audio, pause = [0], Inbox.put_audio, sockets.Socket.pause_reading

    def count(inbox, audio, now):
        backlogs[-1] += len(audio)
        put_audio(inbox, audio, now)

    monkeypatch.setattr(admission, "_BUSY_LOADS", (-1, -1))
    monkeypatch.setattr(Inbox, "put_audio", count)
    monkeypatch.setattr(sockets.Socket, "pause_reading", lambda s: backlogs.append(0) or pause(s))
    frame = header(1920) + bytes(1920)
    with in_process(native) as server, connect(server.url + "&channels=4") as socket:
        socket.recv()
        time.sleep(0.3)
        socket.socket.sendall(12 * frame)
        wait_for(lambda: sum(backlogs) == 12 * 1920)
    assert 12 * 1920 in backlogs


def test_a_busy_worker_reads_sooner_once_it_has_been_sent_a_flush(native, monkeypatch):
    waits, defer = [], Scheduler.defer
    monkeypatch.setattr(admission, "_BUSY_LOADS", (-1, -1))
    monkeypatch.setattr(Scheduler, "defer", lambda s, t, then: waits.append(t) or defer(s, t, then))

    def longest_wait(socket):
        waits.clear()
        for _ in range(25):
            socket.send(bytes(320))
            time.sleep(0.02)
        return max(waits)

    with in_process(native) as server, connect(server.url) as first, connect(server.url) as second:
        assert longest_wait(first) > 0.06
        first.send(FLUSH)
        time.sleep(0.5)
        assert longest_wait(second) <= 0.06


def test_a_client_that_flushes_or_yet_may_is_known(native):
    adapter = PlainAdapter(Handshake(), Credentials())
    score = next(event for event in run(native, AUDIO, 8000) if event.type == "score")
    assert adapter.may_flush
    adapter.report(score)
    assert not adapter.may_flush
    adapter.receive(FLUSH)
    adapter.report(score)
    assert adapter.may_flush


def test_text_that_is_not_utf8_closes_the_connection(url):
    with connect(url) as socket:
        socket.recv()
        socket.send(b"\xff", text=True)
        assert (rest(socket), socket.close_code) == ([], 1007)


def test_fragments_past_the_size_limit_are_refused(url):
    assert converse(url, [bytes(2**19)] * 3)[1] == 1009


def test_a_ping_is_answered_and_an_idle_peer_is_pinged(url, monkeypatch):
    monkeypatch.setattr(sockets, "_PING_SECONDS", 0.05)
    with raw_socket(url) as raw:
        raw.sendall(b"\x89\x82\0\0\0\0hi")
        heard = b""
        while not (b"\x8a\x02hi" in heard and b"\x89\x00" in heard):
            heard += raw.recv(999)


@pytest.mark.parametrize("frame", [b"\x80\x80\0\0\0\0", b"\x02\x80\0\0\0\0" * 2, b"\x82\x00"])
def test_a_frame_that_breaks_the_protocol_closes_with_1002(url, frame):
    with raw_socket(url) as raw:
        raw.sendall(frame + b"\x88\x80\0\0\0\0" * (frame != b"\x82\x00"))
        assert re.search(rb"(?s)\x88.\x03\xea", raw.makefile("rb").read())


def test_a_malformed_handshake_is_refused_and_leaves_no_stream(native):
    with in_process(native) as server:
        with raw_socket(server.url, key="") as raw:
            assert raw.makefile("rb").read().startswith(b"HTTP/1.1 400")
        with pytest.raises(websockets.InvalidStatus, match="403"):
            converse(server.url.replace("stream", "nothing"))
        assert not server.service.streams


def test_flush_scores_without_waiting_for_silence(url):
    with connect(url) as socket:
        socket.send(AUDIO[:28000])
        socket.send(FLUSH)
        kinds = [from_json(socket.recv(60)).type for _ in range(3)]
    assert kinds == ["ready", "speech_start", "score"]


@pytest.mark.parametrize(
    ("query", "message", "code"),
    [
        ("", "{", "bad_message"),
        ("", '{"type": "dance"}', "bad_message"),
        ("", '{"type": "flush", "x": ' + "[" * 100_000, "bad_message"),
        ("", END.encode(), "bad_message"),
        ("", b"\x1a\x45\xdf\xa3" + bytes(4000), "container_audio"),
        ("", b"RIFF\0\0\0\0WAVE" + bytes(4000), "container_audio"),
        ("&encoding=pcm_f32le", np.full(2000, np.nan, "<f4").tobytes(), "bad_audio"),
        ("&encoding=opus", END, "bad_format"),
        ("&channels=x", END, "bad_format"),
        ("&talkers=0", END, "bad_format"),
        ("&speaker=" + "x" * 300, END, "bad_message"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_gets_a_named_error(url, query, message, code):
    events, close_code = converse(url + query, message)
    assert (codes(events), close_code) == ([code], 1008)


def test_a_kind_of_error_is_logged_once_a_minute(url, caplog, monkeypatch):
    monkeypatch.setattr("dulcet.server.connection._logged_at", {})
    for _ in range(3):
        converse(url + "&encoding=opus", END)
    assert caplog.text.count("/v1/stream: bad_format: 'the encoding must be") == 1


def test_the_rate_is_required(url):
    (error,), _ = converse(url.partition("?")[0])
    assert "sample_rate" in error.message


def test_an_error_loses_none_of_the_audio_before_it(url):
    events, _ = converse(url, AUDIO, "{")
    assert [event.type for event in events[-2:]] == ["error", "summary"]
    assert events[-1].utterances == 4


def test_limits_refuse_by_name(native):
    recorder = Recorder()
    with in_process(native, observer=recorder, max_streams=1, max_message_bytes=1000) as server:
        assert converse(server.url, bytes(1001))[1] == 1009
        wait_for(lambda: not server.service.streams)
        assert recorder.refusals == ["message_too_big"]
        flood, _ = converse(server.url, *[FLUSH] * 5000)
        assert codes(flood) == ["too_many_messages"]
        wait_for(lambda: not server.service.streams)
        with connect(server.url) as first:
            first.recv()
            events, close_code = converse(server.url)
            assert (codes(events), close_code) == (["over_capacity"], 1013)
    with in_process(native, idle_seconds=0.2) as server:
        assert codes(converse(server.url)[0]) == ["idle"]


def test_a_fast_sender_is_held_back_and_loses_nothing(native):
    backlog = []

    class Watcher(Observer):
        def event(self, stream, event):
            backlog.append(server.service.backlog_seconds)

    with in_process(native, observer=Watcher()) as server:
        frames = [AUDIO[start : start + 3200] for start in range(0, len(AUDIO), 3200)]
        events, _ = converse(server.url, *frames * 15, END, max_queue=None)
    assert events[-1].utterances == 60
    assert (
        max(backlog) < 3 + 2 * sockets._RECEIVE_BUFFER_BYTES / 16000 < 15 * len(AUDIO) / 16000 / 4
    )


def test_a_peer_that_vanishes_is_still_summed_up(native):
    recorder = Recorder()
    with in_process(native, observer=recorder) as server:
        with connect(server.url + "&speaker=Ann") as socket:
            socket.send(AUDIO[:28000])
            wait_for(lambda: len(recorder.events) == 2)
            socket.close_socket()
        wait_for(lambda: recorder.ended)
    assert (recorder.ended[0].speaker, recorder.events[-1].utterances) == ("Ann", 1)


def test_a_failing_observer_does_not_stop_the_scores(native):
    class Broken(Observer):
        def event(self, stream, event):
            raise RuntimeError

    with in_process(native, observer=Broken()) as server:
        assert converse(server.url, AUDIO, END)[0][-1].utterances == 4


def test_a_token_is_required_once_set(native):
    with in_process(native, token="sésame") as server:
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Basic ?"}):
            with pytest.raises(websockets.InvalidStatus, match="401"):
                converse(server.url, additional_headers=headers)
        assert converse(server.url + "&token=s%C3%A9same", END)[1] == 1000


def test_only_loopback_goes_without_a_token():
    with pytest.raises(DulcetError, match="DULCET_TOKEN"):
        listen("0.0.0.0", 0, has_token=False)


def test_sigterm_admits_no_more_and_lets_calls_finish(native):
    with in_process(native) as server, connect(server.url) as call:
        call.send(AUDIO[:28000])
        server.handle_exit(signal.SIGTERM, None)
        health = server.url.replace("ws", "http", 1).replace("v1/stream", "healthz")
        wait_for(lambda: httpx.get(health).status_code == 503)
        assert codes(converse(server.url)[0]) == ["shutting_down"]
        call.send(AUDIO[28000:])
        call.send(END)
        assert (rest(call)[-1].utterances, call.close_code) == (4, 1000)


def test_a_peer_that_reads_nothing_does_not_hold_up_a_shutdown(native, monkeypatch):
    monkeypatch.setattr(PlainAdapter, "report", lambda *_: "x" * 2**22)
    recorder = Recorder()
    with (
        ExitStack() as stack,
        in_process(native, observer=recorder, idle_seconds=3600) as server,
    ):
        call = stack.enter_context(connect(server.url, max_queue=1, max_size=None, close_timeout=0))
        call.send(AUDIO * 3)
        [transport] = [each._transport for each in server._websockets._sockets.values()]
        wait_for(transport.get_write_buffer_size)
    assert recorder.events[-1].utterances == 12
    assert transport.is_closing()


def test_calls_that_outlast_the_grace_period_get_their_summary(native):
    with in_process(native, grace_seconds=0.3) as server, connect(server.url) as call:
        call.send(AUDIO[:28000])
        call.recv(), call.recv()
        server.handle_exit(signal.SIGTERM, None)
        events = rest(call)
    assert (codes(events), events[-1].utterances, call.close_code) == (["shutting_down"], 1, 1012)
