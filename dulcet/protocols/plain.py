"""Dulcet's own protocol, at `/v1/stream`: the format in the query, then raw audio."""

import itertools
from collections import deque
from collections.abc import Iterable
from typing import cast
from urllib.parse import SplitResult

import msgspec

from dulcet.engine.events import Event, to_json
from dulcet.errors import ProtocolError
from dulcet.models.profile import Profile
from dulcet.protocols.adapter import (
    Action,
    Adapter,
    Credentials,
    End,
    Flush,
    Media,
    Open,
    SetListeners,
    parse_json,
    parse_query,
)
from dulcet.protocols.recorded_call import AGENT, Call, Script, Step
from dulcet.protocols.replay_steps import binary_steps, json_text


class _Flush(msgspec.Struct, tag="flush"):
    pass


class _End(msgspec.Struct, tag="end"):
    pass


class _Keepalive(msgspec.Struct, tag="keepalive"):
    pass


class _Listeners(msgspec.Struct, tag="listeners"):
    profiles: tuple[Profile, ...]


_CONTROL = msgspec.json.Decoder(_Flush | _End | _Keepalive | _Listeners)
_CONTROL_START = b'{"type"'
# A bot stops talking when it hears of `speech_start`.
_UNREAD_ONSET_SECONDS, _UNREAD_SECONDS = 0.12, 0.4


class PlainAdapter(Adapter):
    name = "stream"
    max_unread_seconds, full_max_unread_seconds = _UNREAD_ONSET_SECONDS, _UNREAD_SECONDS
    # Until the client has had a score without ever sending a `flush`.
    may_flush = True
    _has_flushed = False

    def start(self) -> Iterable[Action]:
        return (parse_query(self.handshake.query, Open),)

    def receive(self, message: str | bytes) -> Iterable[Action]:
        if isinstance(message, bytes):
            if message.startswith(_CONTROL_START):
                raise ProtocolError("control messages go in text frames, not binary ones")
            return (message,)
        match parse_json(message, _CONTROL):
            case _Flush():
                self._has_flushed = self.may_flush = True
                return (Flush(),)
            case _End():
                return (End(),)
            case _Listeners(profiles):
                return (SetListeners(profiles),)
        return ()

    def take_media(self, messages: deque[str | bytes]) -> Media:
        if str in map(type, messages) or not all(messages):
            return Media([], 0)
        audio, count = b"".join(cast("deque[bytes]", messages)), len(messages)
        if _CONTROL_START in audio:
            return Media([], 0)
        messages.clear()
        return Media([audio], count)

    def report(self, event: Event) -> str:
        is_speaking = event.type == "speech_start"
        self.max_unread_seconds = _UNREAD_SECONDS if is_speaking else _UNREAD_ONSET_SECONDS
        if event.type == "score":
            self.may_flush = self._has_flushed
        return to_json(event)


def replay_script(call: Call, credentials: Credentials, address: SplitResult) -> Script:
    frames = call.frames([AGENT], "pcm_s16le", rate=call.sample_rate)
    token = credentials.sender_token
    return Script(
        itertools.chain(binary_steps(frames), [Step(json_text(type="end"))]),
        query={"sample_rate": call.sample_rate, "speaker": call.speaker, "call": call.id},
        headers={"authorization": f"Bearer {token}"} if token else {},
    )
