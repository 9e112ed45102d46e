"""A worker seldom collects garbage in full, so however a call ends it must leave none."""

import gc
from collections import Counter
from contextlib import suppress

import pytest
import uvicorn
from websockets import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from dulcet.server.runner import StreamServer
from tests.monitor.desk import audio, until
from tests.protocols.drive import noise_call
from tests.protocols.switchboard import switchboard

_PER_CALL = {"Connection", "HttpToolsProtocol", "Session", "Socket", "Stream", "WebSocket"}


def call(board, last=None, path="/v1/stream?sample_rate=8000"):
    with suppress(ConnectionClosed, InvalidStatus), connect(board.url + path) as socket:
        socket.recv(60)
        socket.send(audio()[:16000])
        until(socket, "speech_start")
        if last is None:
            socket.socket.close()
        else:
            socket.send(last)
            list(socket)


ENDINGS = {
    "end": lambda board: call(board, '{"type": "end"}'),
    "dropped": call,
    "bad message": lambda board: call(board, "{"),
    "bad format": lambda board: call(board, path="/v1/stream?sample_rate=1"),
    "no such path": lambda board: call(board, path="/v1/nothing"),
    "phone call": lambda board: board.replay(noise_call(0.1), "twilio"),
}


@pytest.fixture
def garbage(monkeypatch):
    """Nothing is collected until the test asks what would be."""
    monkeypatch.setattr(StreamServer, "on_tick", uvicorn.Server.on_tick)

    def collect():
        gc.set_debug(gc.DEBUG_SAVEALL)
        gc.collect()
        return [type(each) for each in gc.garbage]

    gc.collect()
    gc.disable()
    yield collect
    gc.set_debug(0)
    gc.garbage.clear()
    gc.enable()


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_ended_call_is_freed_without_a_collection(native, garbage, ending):
    with switchboard(native) as board:
        ENDINGS[ending](board)
    ours = (k.__name__ for k in garbage() if k.__module__.startswith(("dulcet", "uvicorn", "star")))
    assert not Counter(name for name in ours if name in _PER_CALL)
