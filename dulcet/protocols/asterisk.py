"""Asterisk's chan_websocket, at `/v1/asterisk`."""

from collections.abc import Iterable
from typing import Any

import msgspec

from dulcet.errors import ProtocolError
from dulcet.protocols.adapter import Action, Adapter, Open, parse_json, parse_query
from dulcet.protocols.call_options import CallOptions, look_up_codec, no_agent_track

_CODECS = {
    "ulaw": (8000, "mulaw"),
    "alaw": (8000, "alaw"),
    "slin": (8000, "pcm_s16le"),
    "slin44": (44100, "pcm_s16le"),
    **{f"slin{khz}": (khz * 1000, "pcm_s16le") for khz in (12, 16, 24, 32, 48, 96, 192)},
}
_JSON_EVENT = msgspec.json.Decoder(dict[str, Any])


class _Start(msgspec.Struct):
    format: str | None = None
    channel_id: str | None = None


class AsteriskAdapter(Adapter):
    """`MEDIA_START`, then raw audio. Nothing is sent back: Asterisk would play or obey it."""

    name = "asterisk"
    subprotocols = ("media",)

    _opened = False

    def receive(self, message: str | bytes) -> Iterable[Action]:
        if isinstance(message, bytes):
            if not self._opened:
                raise ProtocolError("audio came before MEDIA_START")
            return (message,)
        event = _read_event(message)
        if event.get("event") == "MEDIA_START":
            return (self._open(event),)
        if not self._opened:
            raise ProtocolError("expected MEDIA_START")
        return ()

    def _open(self, event: dict[str, Any]) -> Open:
        if self._opened:
            raise ProtocolError("the stream was started twice")
        self._opened = True
        settings = parse_query(self.handshake.query, CallOptions)
        # The channel hears whatever it is bridged to, and a plain Dial() makes that the caller.
        if not settings.speaker:
            raise no_agent_track("say whose voice this channel carries, with v(speaker=NAME)")
        # Early releases leave the format out, so the URL may give it.
        start = parse_query({**self.handshake.query, **event}, _Start)
        return Open(*look_up_codec(_CODECS, start.format), **settings.names(start.channel_id))


def _read_event(text: str) -> dict[str, Any]:
    """Either of the two forms: JSON, or `EVENT key:value key:value`."""
    if text.startswith("{"):
        return parse_json(text, _JSON_EVENT)
    name, *pairs = text.split() or [""]
    return {**dict(pair.partition(":")[::2] for pair in pairs), "event": name}
