"""How the load generator reaches a server: Dulcet's own protocol, or as Twilio does."""

import base64
import json
import os
import struct
from dataclasses import dataclass, field
from typing import Literal

import websockets
from websockets.frames import apply_mask  # type: ignore[attr-defined]

from dulcet.bench.workload import RATE
from dulcet.stream.client import endpoint, open_socket

FRAME_SECONDS = 0.02
FRAME_SAMPLES = round(RATE * FRAME_SECONDS)
_BINARY, _TEXT, _MASKED = 0x82, 0x81, 0x80
_MASK = os.urandom(4)
_SILENT_MULAW = base64.b64encode(b"\xff" * FRAME_SAMPLES)
_MEDIA = (
    b'{"event":"media","sequenceNumber":"%d","streamSid":"MZ' + b"0" * 32 + b'",'
    b'"media":{"track":"%b","chunk":"%d","timestamp":"%d","payload":"%b"}}'
)


def frame(payload: bytes | memoryview, *, text: bool = False) -> bytes:
    """A client's websocket frame of under 64 kB.

    `websockets` would spend more on sending one than a server does on receiving it.
    """
    size, first = len(payload), _TEXT if text else _BINARY
    if size < 126:
        return bytes([first, _MASKED | size]) + _MASK + apply_mask(payload, _MASK)
    return struct.pack("!BBH", first, _MASKED | 126, size) + _MASK + apply_mask(payload, _MASK)


def json_frame(**fields: object) -> bytes:
    return frame(json.dumps(fields).encode(), text=True)


def twilio_frames(number: int, mulaw: bytes | memoryview) -> bytes:
    """Both tracks' messages for the 20 ms with this number, from 0. The customer is silent."""
    chunk, stamp = number + 1, 20 * number
    customer = _MEDIA % (2 * chunk, b"inbound", chunk, stamp, _SILENT_MULAW)
    agent = _MEDIA % (2 * chunk + 1, b"outbound", chunk, stamp, base64.b64encode(mulaw))
    return frame(customer, text=True) + frame(agent, text=True)


@dataclass(frozen=True)
class Target:
    """A server to measure, by its dashboard's address or that of `/v1/stream`.

    Attributes:
        store: Whether the server may keep the calls in its history and raise alerts for them.
        protocol: Twilio gets no reply, so its scores are read from `/v1/events`.
    """

    url: str
    token: str | None = field(default=None, repr=False)
    store: bool = False
    protocol: Literal["stream", "twilio"] = "stream"

    async def connect(self, speaker: str = "") -> websockets.ClientConnection:
        """Open a call, ready for audio."""
        query: dict[str, str | int] = {"speaker": speaker} if speaker else {}
        if not self.store:
            query["store"] = "false"
        if self.protocol == "stream":
            return await self._open("stream", {"sample_rate": RATE, **query})
        socket = await self._open("twilio", query)
        socket.transport.write(json_frame(event="start", start={"tracks": ["inbound", "outbound"]}))
        return socket

    async def subscribe(self) -> websockets.ClientConnection:
        return await self._open("events", {})

    async def _open(self, path: str, query: dict[str, str | int]) -> websockets.ClientConnection:
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        return await open_socket(endpoint(self.url, path, query), headers)
