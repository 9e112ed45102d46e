import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from websockets import ConnectionClosedError
from websockets.sync.client import connect

from dulcet.engine.events import from_json
from dulcet.errors import DulcetError
from dulcet.server.admission import Admission
from dulcet.server.supervisor import _Child
from dulcet.server.worker import Load
from tests.monitor.desk import audio, finish, scored, until
from tests.protocols.drive import noise_call
from tests.protocols.switchboard import switchboard
from tests.servers import wait_for


def test_a_full_worker_refuses_at_once_and_the_call_reaches_the_observer(native, monkeypatch):
    monkeypatch.setattr(Admission, "observe", lambda self, *_: setattr(self, "capacity", 3))
    with switchboard(native) as board, ExitStack() as stack:
        url = f"{board.url}/v1/stream?sample_rate=8000&team=Sales&speaker=Desk"
        calls, answers = [], []
        for number in range(5):
            calls.append(stack.enter_context(connect(f"{url}{number}")))
            answers.append(from_json(calls[-1].recv(60)).type)
            time.sleep(0.1)
        assert answers == ["ready"] * 3 + ["error"] * 2
        with pytest.raises(DulcetError, match="over_capacity"):
            board.replay(noise_call(0.1), "twilio")
        calls[0].close()
        wait_for(lambda: board.ended)
        assert from_json(stack.enter_context(connect(url)).recv(60)).type == "ready"
    assert [(info.speaker, info.team, code) for info, code in board.refused_calls] == [
        ("Desk3", "Sales", "over_capacity"),
        ("Desk4", "Sales", "over_capacity"),
        ("Ada", None, "over_capacity"),
    ]


def test_the_newest_talking_stream_is_ended_with_its_summary_and_others_go_on(native, monkeypatch):
    excess = []
    monkeypatch.setattr(
        Admission, "observe", lambda self, *_: setattr(self, "is_crowded_out", bool(excess))
    )
    monkeypatch.setattr(Admission, "keep", lambda _, talking: talking - excess.pop())
    monkeypatch.setattr("dulcet.server.scheduler._SILENT_SECONDS", 600)
    with switchboard(native) as board, ExitStack() as stack:
        calls = []
        for talks in (True, True, False):
            calls.append(stack.enter_context(connect(f"{board.url}/v1/stream?sample_rate=8000")))
            until(calls[-1], "ready")
            if talks:
                calls[-1].send(audio()[:16000])
                until(calls[-1], "speech_start")
        oldest, newest, silent = calls
        excess.append(1)
        assert until(newest, "summary")[0]["code"] == "over_capacity"
        with pytest.raises(ConnectionClosedError, match="1013"):
            newest.recv(60)
        assert scored(finish(oldest)) and scored(finish(silent))


def worker(*, streams, room, undecided=0, in_transit=0):
    child = _Child(None, None, None, None, Load(0, undecided, streams, room, False))
    child.in_transit.extend([None] * in_transit)
    return child


@pytest.mark.parametrize(
    ("passed_over", "chosen"),
    [
        (worker(streams=2, room=0), worker(streams=90, room=1)),
        (worker(streams=2, room=0), worker(streams=0, room=1, undecided=6)),
        (worker(streams=2, room=3, in_transit=2, undecided=1), worker(streams=90, room=1)),
        (worker(streams=3, room=50), worker(streams=2, room=40)),
    ],
)
def test_a_call_goes_to_the_emptiest_worker_that_has_room(passed_over, chosen):
    assert chosen.rank() < passed_over.rank()


def test_a_connection_stays_open_in_the_parent_until_its_worker_has_it():
    child, closed = worker(streams=0, room=9), []
    child.in_transit.extend(SimpleNamespace(close=lambda n=n: closed.append(n)) for n in range(3))
    child.note(Load(0, 0, 0, 9, False))
    assert closed == []
    child.note(Load(2, 2, 0, 9, False))
    assert closed == [0, 1]
