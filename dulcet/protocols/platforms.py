"""What each platform sends for a call, set up as docs/telephony.md says. No I/O."""

import base64
import itertools
import time
import uuid
from collections.abc import Callable, Iterator
from urllib.parse import SplitResult

import msgspec

from dulcet.protocols import audiohook_signature
from dulcet.protocols.adapter import Credentials
from dulcet.protocols.audiohook import AudioHookAdapter
from dulcet.protocols.recorded_call import AGENT, CUSTOMER, PHONE_RATE, Call, Script, Step
from dulcet.protocols.telnyx import TelnyxAdapter
from dulcet.protocols.twilio import SIGNATURE_HEADER, sign, signed_url

_AUDIOHOOK_FRAME_MS, _AUDIOHOOK_PING_MS = 200, 5000


def stream(call: Call, credentials: Credentials, address: SplitResult) -> Script:
    frames = call.frames([AGENT], "pcm_s16le", rate=call.sample_rate)
    token = _token(credentials)
    return Script(
        itertools.chain(_binary(frames), [Step(_json(type="end"))]),
        query={"sample_rate": call.sample_rate, "speaker": call.speaker, "call": call.id},
        headers={"authorization": f"Bearer {token}"} if token else {},
    )


def twilio(call: Call, credentials: Credentials, address: SplitResult) -> Script:
    token = _token(credentials)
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
    steps = _media_stream(call, start, "sequenceNumber", "streamSid")
    return Script(steps, headers={SIGNATURE_HEADER: signature})


def telnyx(call: Call, credentials: Credentials, address: SplitResult) -> Script:
    start = {
        "call_session_id": call.id,
        "media_format": {"encoding": "PCMU", "sample_rate": PHONE_RATE, "channels": 1},
    }
    token = _token(credentials)
    return Script(
        _media_stream(call, start, "sequence_number", "stream_id"),
        query={"speaker": call.speaker},
        headers={TelnyxAdapter.token_header: token} if token else {},
    )


def audiohook(call: Call, credentials: Credentials, address: SplitResult) -> Script:
    organization, session, correlation, nonce = (str(uuid.uuid4()) for _ in range(4))
    headers = {
        "audiohook-organization-id": organization,
        "audiohook-session-id": session,
        "audiohook-correlation-id": correlation,
        AudioHookAdapter.token_header: _token(credentials) or "none",
    }
    if secret := credentials.audiohook_secret:
        target = address._replace(scheme="", netloc="").geturl()
        # A Host header leaves out the scheme's usual port.
        host = address.netloc.removesuffix(":443" if address.scheme == "wss" else ":80")
        sent = {**headers, "host": host}
        headers |= audiohook_signature.sign(secret, target, sent, nonce=nonce, now=time.time())
    return Script(_audiohook_steps(call, organization, session), headers=headers)


def jambonz(call: Call, credentials: Credentials, address: SplitResult) -> Script:
    preamble = _json(sampleRate=PHONE_RATE, mixType="stereo", callSid=call.id, speaker=call.speaker)
    frames = call.frames([CUSTOMER, AGENT], "pcm_s16le")
    return Script(
        itertools.chain([Step(preamble)], _binary(frames), [Step(b"")]),
        headers=_basic(credentials),
        subprotocol="audio.jambonz.org",
    )


def asterisk(call: Call, credentials: Credentials, address: SplitResult) -> Script:
    """A channel that spies on the agent alone, so the customer is not sent."""
    start = (
        f"MEDIA_START connection_id:dulcet channel:WebSocket/dulcet channel_id:{call.id}"
        " format:ulaw optimal_frame_size:160 ptime:20"
    )
    return Script(
        itertools.chain([Step(start)], _binary(call.frames([AGENT], "mulaw"))),
        query={"speaker": call.speaker},
        headers=_basic(credentials),
        subprotocol="media",
        hangs_up=True,
    )


PLATFORMS: dict[str, Callable[[Call, Credentials, SplitResult], Script]] = {
    each.__name__: each for each in (twilio, telnyx, audiohook, jambonz, asterisk, stream)
}


def _media_stream(call: Call, start: object, number_key: str, id_key: str) -> Iterator[Step]:
    numbers = itertools.count(1)

    def event(name: str, body: object, seconds: float = 0.0) -> Step:
        fields = {number_key: str(next(numbers)), id_key: call.id, name: body}
        return Step(_json(event=name, **fields), seconds)

    yield Step(_json(event="connected", protocol="Call", version="1.0.0"))
    yield event("start", start)
    tracks = zip(call.frames([CUSTOMER], "mulaw"), call.frames([AGENT], "mulaw"), strict=True)
    for chunk, frames in enumerate(tracks, start=1):
        for track, (seconds, audio) in zip(("inbound", "outbound"), frames, strict=True):
            stamp = str(round(seconds * 1000))
            media = {"track": track, "chunk": str(chunk), "timestamp": stamp, "payload": audio}
            yield event("media", media, seconds)
    yield event("stop", {})


def _audiohook_steps(call: Call, organization: str, session: str) -> Iterator[Step]:
    numbers = itertools.count(1)

    def request(kind: str, seconds: float, **parameters: object) -> Step:
        seq = next(numbers)
        # Every request here gets one reply, so the server's count trails by one.
        fields = {"seq": seq, "serverseq": seq - 1, "position": f"PT{seconds:.3f}S"}
        text = _json(version="2", id=session, type=kind, parameters=parameters, **fields)
        return Step(text, seconds, awaits_reply=True)

    channels = ["external", "internal"]
    yield request(
        "open",
        0,
        organizationId=organization,
        conversationId=call.id,
        participant={"id": str(uuid.uuid4()), "ani": "", "aniName": "", "dnis": ""},
        media=[{"type": "audio", "format": "PCMU", "channels": channels, "rate": PHONE_RATE}],
        customConfig={"speaker": call.speaker},
    )
    seconds = 0.0
    for seconds, audio in call.frames([CUSTOMER, AGENT], "mulaw", milliseconds=_AUDIOHOOK_FRAME_MS):
        yield Step(audio, seconds)
        if round(seconds * 1000) % _AUDIOHOOK_PING_MS == 0:
            yield request("ping", seconds)
    yield request("close", seconds, reason="end")


def _binary(frames: Iterator[tuple[float, bytes]]) -> Iterator[Step]:
    return (Step(audio, seconds) for seconds, audio in frames)


def _json(**fields: object) -> str:
    return msgspec.json.encode(fields).decode()


def _token(credentials: Credentials) -> str | None:
    return credentials.send_token or credentials.token


def _basic(credentials: Credentials) -> dict[str, str]:
    token = _token(credentials)
    encoded = base64.b64encode(f"dulcet:{token}".encode()).decode()
    return {"authorization": f"Basic {encoded}"} if token else {}
