"""What the protocols' replays share."""

import base64
from collections.abc import Iterator

import msgspec

from dulcet.protocols.adapter import Credentials
from dulcet.protocols.recorded_call import Step


def binary_steps(frames: Iterator[tuple[float, bytes]]) -> Iterator[Step]:
    return (Step(audio, seconds) for seconds, audio in frames)


def json_text(**fields: object) -> str:
    return msgspec.json.encode(fields).decode()


def basic_authorization(credentials: Credentials) -> dict[str, str]:
    token = credentials.sender_token
    encoded = base64.b64encode(f"dulcet:{token}".encode()).decode()
    return {"authorization": f"Basic {encoded}"} if token else {}
