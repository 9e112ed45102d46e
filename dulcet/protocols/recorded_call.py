"""A recorded call, and the form of a script that plays it."""

import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import soxr

from dulcet.errors import AudioError
from dulcet.features.kernels import Float32s
from dulcet.stream.decoding import encode
from dulcet.stream.files import read_audio

PHONE_RATE = 8000
CUSTOMER, AGENT = 0, 1


@dataclass(frozen=True)
class Call:
    """Both sides of a call.

    Attributes:
        samples: Of shape (samples, 2), in columns `CUSTOMER` and `AGENT`.
        speaker: The agent's name.
    """

    samples: Float32s
    sample_rate: int
    speaker: str
    id: str = field(default_factory=lambda: str(uuid.uuid4()))

    def frames(
        self, sides: list[int], encoding: str, *, milliseconds: int = 20, rate: int = PHONE_RATE
    ) -> Iterator[tuple[float, bytes]]:
        """Each frame's start in seconds, and its audio with `sides` interleaved."""
        samples = self.samples[:, sides]
        if rate != self.sample_rate:
            samples = soxr.resample(samples, self.sample_rate, rate)
        step = rate * milliseconds // 1000
        for start in range(0, len(samples), step):
            yield start / rate, encode(samples[start : start + step].ravel(), encoding)


@dataclass(frozen=True)
class Step:
    """One message, due no earlier than `seconds` into the call."""

    message: str | bytes
    seconds: float = 0.0
    awaits_reply: bool = False


@dataclass(frozen=True)
class Script:
    """All that a platform sends.

    Attributes:
        hangs_up: The protocol has no last message, so the platform just closes the socket.
    """

    steps: Iterable[Step]
    query: dict[str, str | int] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    subprotocol: str | None = None
    hangs_up: bool = False


def read_call(
    agent_file: str | Path,
    customer_file: str | Path | None = None,
    *,
    speaker: str,
    channel: int | None = None,
) -> Call:
    """Read the two sides. Without `customer_file` the customer is silent."""
    recording, rate = read_audio(agent_file)
    last = recording.shape[1] - 1
    if not np.isfinite(recording).all():
        raise AudioError(f"{agent_file}: holds samples that are not finite")
    if channel is None and not (recording == recording[:, :1]).all():
        raise AudioError(
            f"{agent_file}: say which channel is the agent, with --channel 0 to {last}"
        )
    if channel is not None and channel > last:
        raise AudioError(f"{agent_file}: there is no channel {channel}, only 0 to {last}")
    agent = recording[:, channel or 0]
    customer = agent[:0]
    if customer_file is not None:
        recording, customer_rate = read_audio(customer_file)
        customer = soxr.resample(recording.mean(axis=1), customer_rate, rate)
    samples = np.zeros((max(len(agent), len(customer)), 2), np.float32)
    samples[: len(agent), AGENT], samples[: len(customer), CUSTOMER] = agent, customer
    return Call(samples, rate, speaker)
