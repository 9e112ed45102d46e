"""Twilio Media Streams, at `/v1/twilio`."""

import base64
import hmac
import math
import re
from typing import Any, ClassVar, Literal
from urllib.parse import SplitResult

import msgspec

from dulcet.errors import ProtocolError
from dulcet.protocols.adapter import Credentials, Handshake, Open, same_secret
from dulcet.protocols.media_stream import MediaStreamAdapter, Message, Rate, media_steps
from dulcet.protocols.recorded_call import PHONE_RATE, Call, Script

SIGNATURE_HEADER = "x-twilio-signature"
# Twilio sends `start` at once, and a stranger must not hold a place for long.
_TOKEN_WAIT_SECONDS = 5.0


class _Format(msgspec.Struct, rename="camel"):
    encoding: str = "audio/x-mulaw"
    sample_rate: Rate = 8000
    channels: Literal[1] = 1


class _Start(msgspec.Struct, rename="camel"):
    call_sid: str | None = None
    tracks: list[str] | None = None
    media_format: _Format = msgspec.field(default_factory=_Format)
    custom_parameters: dict[str, Any] = {}


class TwilioAdapter(MediaStreamAdapter[_Start]):
    """Twilio sends no query and no header of ours: it signs, or names a token in `start`."""

    name = "twilio"
    decoder = msgspec.json.Decoder(Message[_Start], strict=False)
    codecs: ClassVar = {"audio/x-mulaw": "mulaw"}

    def __init__(self, handshake: Handshake, credentials: Credentials) -> None:
        super().__init__(handshake, credentials)
        self._owes_token = not (credentials.twilio_auth_token or super().authorised())
        if self._owes_token:
            self.idle_seconds = _TOKEN_WAIT_SECONDS

    def authorised(self) -> bool:
        offered = self.handshake.headers.get(SIGNATURE_HEADER)
        if auth_token := self.credentials.twilio_auth_token:
            url = signed_url(self.credentials.public_url or "", self.handshake.target)
            return any(same_secret(offered or "", sign(auth_token, u)) for u in _spellings(url))
        # A signature that cannot be checked earns only the chance to show a token in `start`.
        return not self._owes_token or offered is not None

    @property
    def is_trusted(self) -> bool:
        return not self._owes_token

    def started(self, start: _Start) -> Open:
        token = start.custom_parameters.get("token")
        if self._owes_token and not (isinstance(token, str) and self.credentials.may_send([token])):
            raise ProtocolError("the token parameter is missing or wrong", code="unauthorized")
        self._owes_token, self.idle_seconds = False, math.inf
        return self.open(
            start.media_format.encoding,
            start.media_format.sample_rate,
            call=start.call_sid,
            parameters=start.custom_parameters,
            tracks=start.tracks,
        )


def sign(auth_token: str, url: str) -> str:
    """Twilio's signature on a request with no body."""
    return base64.b64encode(hmac.digest(auth_token.encode(), url.encode(), "sha1")).decode()


def signed_url(public_url: str, target: str) -> str:
    """The URL as it stands in the TwiML. The request's own Host is not to be trusted."""
    base = public_url.rstrip("/").removesuffix("/v1/twilio")
    return re.sub("^http", "ws", base) + target


def _spellings(url: str) -> set[str]:
    """Twilio may sign a websocket's URL without its port, or with a slash added."""
    portless = re.sub(r"^(wss?://[^/]+):\d+(?=/)", r"\1", url)
    return {each + slash for each in (url, portless) for slash in ("", "/")}


def replay_script(call: Call, credentials: Credentials, address: SplitResult) -> Script:
    token = credentials.sender_token
    start = {
        "accountSid": "AC" + "0" * 32,
        "streamSid": call.id,
        "callSid": call.id,
        "tracks": ["inbound", "outbound"],
        "mediaFormat": {"encoding": "audio/x-mulaw", "sampleRate": PHONE_RATE, "channels": 1},
        "customParameters": {"speaker": call.speaker} | ({"token": token} if token else {}),
    }
    target = "/v1/twilio" + (f"?{address.query}" if address.query else "")
    url = signed_url(credentials.public_url or "", target)
    # Twilio signs every request, whether or not the server can check it.
    signature = sign(credentials.twilio_auth_token or "", url)
    steps = media_steps(call, start, "sequenceNumber", "streamSid")
    return Script(steps, headers={SIGNATURE_HEADER: signature})
