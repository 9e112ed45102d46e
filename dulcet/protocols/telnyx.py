"""Telnyx media streaming, at `/v1/telnyx`."""

from typing import Any, ClassVar, Literal
from urllib.parse import SplitResult

import msgspec

from dulcet.protocols.adapter import Credentials, Open
from dulcet.protocols.media_stream import MediaStreamAdapter, Message, Rate, media_steps
from dulcet.protocols.recorded_call import PHONE_RATE, Call, Script


class _Format(msgspec.Struct):
    encoding: str
    sample_rate: Rate
    channels: Literal[1] = 1


class _Start(msgspec.Struct):
    media_format: _Format
    call_session_id: str | None = None
    custom_parameters: dict[str, Any] | None = None


class TelnyxAdapter(MediaStreamAdapter[_Start]):
    name = "telnyx"
    token_header = "x-telnyx-streaming-auth-token"
    decoder = msgspec.json.Decoder(Message[_Start], strict=False)
    # Telnyx's guide names µ-law the first way, and its API reference the last.
    codecs: ClassVar = {
        "PCMU": "mulaw",
        "PCMA": "alaw",
        "L16": "pcm_s16le",
        "audio/x-mulaw": "mulaw",
    }

    def started(self, start: _Start) -> Open:
        return self.open(
            start.media_format.encoding,
            start.media_format.sample_rate,
            call=start.call_session_id,
            parameters=start.custom_parameters or {},
        )


def replay_script(call: Call, credentials: Credentials, address: SplitResult) -> Script:
    start = {
        "call_session_id": call.id,
        "media_format": {"encoding": "PCMU", "sample_rate": PHONE_RATE, "channels": 1},
    }
    token = credentials.sender_token
    return Script(
        media_steps(call, start, "sequence_number", "stream_id"),
        query={"speaker": call.speaker},
        headers={TelnyxAdapter.token_header: token} if token else {},
    )
