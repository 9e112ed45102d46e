"""jambonz `listen` and FreeSWITCH's mod_audio_fork and mod_audio_stream, at `/v1/jambonz`."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import SplitResult

import msgspec

from dulcet.errors import ProtocolError
from dulcet.protocols.adapter import (
    Action,
    Credentials,
    End,
    Open,
    parse_json,
    parse_query,
)
from dulcet.protocols.call_options import PhoneAdapter, no_agent_track
from dulcet.protocols.recorded_call import AGENT, CUSTOMER, PHONE_RATE, Call, Script, Step
from dulcet.protocols.replay_steps import basic_authorization, binary_steps, json_text

_PREAMBLE = msgspec.json.Decoder(dict[str, Any])
_QUERY_NAMES = {"sampleRate": "sample_rate", "mixType": "mix_type", "callSid": "call_sid"}
# FreeSWITCH puts what it reads from the call leg on the left, and what it writes on the right.
_STEREO_CHANNELS = {"inbound": 0, "outbound": 1}


@dataclass(frozen=True)
class _Format:
    sample_rate: int
    mix_type: Literal["mono", "mixed", "stereo"] = "mono"
    call_sid: str | None = None


class JambonzAdapter(PhoneAdapter):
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
        stated = {ours: preamble[key] for key, ours in _QUERY_NAMES.items() if key in preamble}
        form = parse_query({**query, **stated}, _Format)
        settings = self.read_options(preamble, form.call_sid)
        if form.mix_type == "stereo":
            channel = _STEREO_CHANNELS[settings.track]
            return self.opening(form.sample_rate, "pcm_s16le", channels=2, channel=channel)
        if form.mix_type == "mixed":
            raise no_agent_track("mixed audio holds both voices: use stereo")
        if settings.track != "inbound":
            raise no_agent_track("mono is the caller: use stereo, or track=inbound for an agent")
        return self.opening(form.sample_rate, "pcm_s16le")


def replay_script(call: Call, credentials: Credentials, address: SplitResult) -> Script:
    preamble = json_text(
        sampleRate=PHONE_RATE, mixType="stereo", callSid=call.id, speaker=call.speaker
    )
    frames = call.frames([CUSTOMER, AGENT], "pcm_s16le")
    return Script(
        itertools.chain([Step(preamble)], binary_steps(frames), [Step(b"")]),
        headers=basic_authorization(credentials),
        subprotocol="audio.jambonz.org",
    )
