"""Puts one track's numbered, time-stamped frames back in order, and accounts for lost ones."""

import heapq
from collections.abc import Iterator, Sequence
from typing import Annotated

import msgspec
import numpy as np

from dulcet.audio.decoding import SAMPLE_BYTES
from dulcet.protocols.adapter import Skip
from dulcet.stream.decoding import encode

REORDER_SECONDS = 0.5
"""How much later audio may wait for a missing frame."""
# Each held frame may bring silence with it, so tiny ones must not pile up.
_MAX_HELD_FRAMES = 100
FILL_SECONDS = 0.4
"""A gap up to this long becomes silence. A longer one ends the utterance."""
# Between frames whose numbers show no loss, a smaller gap is only the stamps' jitter.
_JITTER_SECONDS = 0.06
# A stamp further off than this is a clock that was reset, not a gap.
_RESET_BEHIND_SECONDS, _RESET_AHEAD_SECONDS = 1.0, 4 * 3600.0


class Frame(msgspec.Struct, gc=False):
    """As Twilio and Telnyx send it. `timestamp` is in milliseconds."""

    track: str
    chunk: Annotated[int, msgspec.Meta(ge=0, le=2**53)]
    timestamp: Annotated[float, msgspec.Meta(ge=0, le=2**53)]
    payload: bytes


class FrameOrder:
    """Frames are ordered by their number, which counts from 1, and placed by their stamp."""

    def __init__(self, sample_rate: int, encoding: str) -> None:
        self._sample_rate = sample_rate
        self._silent_sample = encode(np.zeros(1, np.float32), encoding)
        self._bytes_per_second = sample_rate * SAMPLE_BYTES[encoding]
        self._held: list[tuple[int, float, bytes]] = []
        self._held_bytes = self._last_number = 0
        self._clock = 0.0

    def add(self, frame: Frame) -> list[bytes | Skip]:
        """Take a frame, and return whatever is now in order."""
        number, seconds, audio = frame.chunk, frame.timestamp / 1000, frame.payload
        if self.continues_with([frame], len(audio)):
            return [self.join([frame])]
        if audio and number > self._last_number:
            heapq.heappush(self._held, (number, seconds, audio))
            self._held_bytes += len(audio)
        released: list[bytes | Skip] = []
        while self._held and self._is_due(*self._held[0]):
            released += self._release()
        return released

    def continues_with(self, frames: Sequence[Frame], size: int) -> bool:
        """Whether these frames all have `size` bytes, and are next in number and in time."""
        number, clock, step = self._last_number, self._clock, size / self._bytes_per_second
        for frame in frames:
            number += 1
            is_on_time = abs(frame.timestamp / 1000 - clock) <= _JITTER_SECONDS
            if not (is_on_time and frame.chunk == number and len(frame.payload) == size):
                return False
            clock += step
        return size > 0 and not self._held

    def join(self, frames: Sequence[Frame]) -> bytes:
        """Take frames that it `continues_with`."""
        audio = b"".join([frame.payload for frame in frames])
        self._last_number += len(frames)
        self._clock += self._duration(audio)
        return audio

    def drain(self) -> Iterator[bytes | Skip]:
        """Stop waiting for missing frames."""
        while self._held:
            yield from self._release()

    def _is_due(self, number: int, seconds: float, audio: bytes) -> bool:
        # The stamp settles it where both tracks share one count, so that numbers leave holes.
        return (
            number <= self._last_number + 1
            or self._joins_on(seconds, audio)
            or self._held_bytes > REORDER_SECONDS * self._bytes_per_second
            or len(self._held) > _MAX_HELD_FRAMES
        )

    def _joins_on(self, seconds: float, audio: bytes) -> bool:
        return abs(seconds - self._clock) < self._duration(audio) / 2

    def _release(self) -> Iterator[bytes | Skip]:
        number, seconds, audio = heapq.heappop(self._held)
        self._held_bytes -= len(audio)
        if number == self._last_number:
            return
        gap = seconds - self._clock
        none_lost = number == self._last_number + 1
        if not -_RESET_BEHIND_SECONDS < gap < _RESET_AHEAD_SECONDS:
            self._clock = seconds
        elif gap > FILL_SECONDS:
            self._clock = seconds
            yield Skip(gap)
        elif gap > (_JITTER_SECONDS if none_lost else self._duration(audio) / 2):
            yield self._silence(gap)
        self._last_number = number
        self._clock += self._duration(audio)
        yield audio

    def _silence(self, seconds: float) -> bytes:
        samples = round(seconds * self._sample_rate)
        self._clock += samples / self._sample_rate
        return self._silent_sample * samples

    def _duration(self, audio: bytes) -> float:
        return len(audio) / self._bytes_per_second
