"""jambonz `listen` and FreeSWITCH's mod_audio_fork and mod_audio_stream, at `/v1/jambonz`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from dulcet.errors import ProtocolError
from dulcet.protocols.adapter import Action, Adapter, End, Open, parse_json, parse_query
from dulcet.protocols.call_options import CallOptions, no_agent_track

_PREAMBLE = msgspec.json.Decoder(dict[str, Any])
_QUERY_NAMES = {"sampleRate": "sample_rate", "mixType": "mix_type", "callSid": "call_sid"}
# FreeSWITCH puts what it reads from the call leg on the left, and what it writes on the right.
_STEREO_CHANNELS = {"inbound": 0, "outbound": 1}


@dataclass(frozen=True)
class _Format:
    sample_rate: int
    mix_type: Literal["mono", "mixed", "stereo"] = "mono"
    call_sid: str | None = None


class JambonzAdapter(Adapter):
    """A text preamble, optional if the URL gives the format, then 16-bit PCM."""

    name = "jambonz"
    subprotocols = ("audio.jambonz.org", "audio.drachtio.org")

    _opened = False

    def receive(self, message: str | bytes) -> Iterable[Action]:
        # An empty frame is mod_audio_fork's graceful shutdown.
        if message == b"":
            return (End(),)
        audio = (message,) if isinstance(message, bytes) else ()
        if self._opened:
            return audio
        self._opened = True
        return (self._open({} if audio else self._read_preamble(message)), *audio)

    def _read_preamble(self, message: str | bytes) -> dict[str, Any]:
        try:
            return parse_json(message, _PREAMBLE)
        except ProtocolError:
            # FreeSWITCH's is free text, and then the URL has the format.
            if "sample_rate" in self.handshake.query:
                return {}
            raise

    def _open(self, preamble: dict[str, Any]) -> Open:
        query = self.handshake.query
        settings = parse_query({**preamble, **query}, CallOptions)
        stated = {ours: preamble[key] for key, ours in _QUERY_NAMES.items() if key in preamble}
        form = parse_query({**query, **stated}, _Format)
        names = settings.names(form.call_sid)
        if form.mix_type == "stereo":
            channel = _STEREO_CHANNELS[settings.track]
            return Open(form.sample_rate, channels=2, channel=channel, **names)
        if form.mix_type == "mixed":
            raise no_agent_track("mixed audio holds both voices: use stereo")
        if settings.track != "inbound":
            raise no_agent_track("mono is the caller: use stereo, or track=inbound for an agent")
        return Open(form.sample_rate, **names)
