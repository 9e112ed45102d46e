"""`team` and `store`, by every protocol."""

import json

import pytest
from websockets import ConnectionClosedError, InvalidStatus
from websockets.sync.client import connect

from dulcet.errors import ProtocolError
from dulcet.protocols.adapter import Credentials, Open
from tests.protocols.drive import KINDS, adapter_for, drive, messages, noise_call, script
from tests.protocols.switchboard import switchboard


def opened(platform, **query):
    call = noise_call(0.1)
    adapter = adapter_for(platform, **script(platform, call).query, **query)
    return next(a for a in drive(adapter, messages(platform, call)) if isinstance(a, Open))


@pytest.mark.parametrize("platform", KINDS)
def test_the_query_gives_a_team_and_keeps_a_call_unstored(platform):
    assert (opened(platform).team, opened(platform).store) == (None, True)
    labelled = opened(platform, team="Sales", store="false")
    assert (labelled.speaker, labelled.team, labelled.store) == ("Ada", "Sales", False)
    for mistake in ({"store": "never"}, {"team": "x" * 201}):
        with pytest.raises(ProtocolError):
            opened(platform, **mistake)


def test_twilios_parameters_give_them_too():
    start = {"event": "start", "start": {"customParameters": {"team": 7, "store": "false"}}}
    (opening,) = drive(adapter_for("twilio"), [start])
    assert (opening.team, opening.store) == ("7", False)


def test_no_name_from_a_peer_without_credentials_reaches_the_observer(native):
    with switchboard(native, Credentials("secret")) as board:
        with pytest.raises(InvalidStatus):
            connect(f"{board.url}/v1/stream?sample_rate=8000&speaker=Eve")
        signed = {"x-twilio-signature": "unchecked"}
        with connect(f"{board.url}/v1/twilio?speaker=Eve", additional_headers=signed) as socket:
            socket.send(json.dumps({"event": "start", "start": {}}))
            with pytest.raises(ConnectionClosedError):
                socket.recv(60)
    assert [(info.speaker, code) for info, code in board.refused_calls] == [
        (None, "unauthorized")
    ] * 2
