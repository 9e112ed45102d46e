"""One stream's queue between the socket and its session, and when it must be served."""

import math
from collections import deque
from dataclasses import dataclass

from dulcet.audio.decoding import SAMPLE_BYTES
from dulcet.protocols.adapter import End, Flush, Open, SetListeners, Skip

Command = Flush | Skip | SetListeners | End

_BATCH_SECONDS = 1.0
_FULL_SECONDS = 2.0
_FULL_BATCHES = 64
# A sender may be this far ahead, and this much too fast, and still count as live.
_LIVE_LEAD_SECONDS = 1.0
_LIVE_SPEED = 1.25
# After a stall of the network or the server, up to this much audio is late, not ahead.
_LONGEST_STALL_SECONDS = 10.0


@dataclass(slots=True)
class Batch:
    """One piece of work for the session: audio, then perhaps a command.

    `arrived` is when the first thing came that could end an utterance.
    """

    audio: bytearray
    arrived: float
    command: Command | None = None


class Inbox:
    """Gathers small frames into batches, and splits large ones. Times are `perf_counter`'s.

    Attributes:
        deadline: When audio that could end an utterance came, or will come at real time.
        last_audio_at: When audio last came.
    """

    def __init__(self, opening: Open) -> None:
        self.deadline, self.last_audio_at = math.inf, -math.inf
        self._rate = opening.sample_rate * opening.channels * SAMPLE_BYTES[opening.encoding]
        self._batch_bytes = round(_BATCH_SECONDS * self._rate)
        self._batches: deque[Batch] = deque()
        self._bytes = self._commands = 0
        self._due_bytes = self._urgent_bytes = 1.0
        self._audio_clock = -math.inf
        self._only_ends = False

    def put_audio(self, audio: bytes, now: float) -> None:
        is_first = self._audio_clock == -math.inf
        clock = now if is_first else max(self._audio_clock, now - _LONGEST_STALL_SECONDS)
        self._audio_clock = clock + len(audio) / self._rate / _LIVE_SPEED
        self.last_audio_at = now
        was_urgent = self._is_urgent
        for start in range(0, len(audio), self._batch_bytes):
            self._open_batch(now).audio += audio[start : start + self._batch_bytes]
        self._bytes += len(audio)
        if not was_urgent:
            self.deadline = now + max(self.seconds_to_possible_score, 0)

    def put_command(self, command: Command, now: float) -> None:
        self._only_ends = isinstance(command, End) and not self._is_urgent
        self.deadline = min(self.deadline, now)
        self._open_batch(now).command = command
        self._commands += 1

    def expect(self, bufferable_seconds: float, seconds_to_possible_score: float) -> None:
        """Note what the session says after a feed."""
        self._due_bytes = max(1, bufferable_seconds * self._rate - 1e-6)
        self._urgent_bytes = max(1, seconds_to_possible_score * self._rate - 1e-6)
        if not self._batches:
            self.deadline = math.inf
        elif self._is_urgent:
            self.deadline = self._batches[0].arrived
        else:
            self.deadline = self.last_audio_at + self.seconds_to_possible_score

    def take(self) -> Batch:
        batch = self._batches.popleft()
        self._bytes -= len(batch.audio)
        self._urgent_bytes -= len(batch.audio)
        self._commands -= batch.command is not None
        return batch

    def is_live(self, now: float) -> bool:
        """Not if the sender runs ahead of real time, or has ended and awaits only its summary."""
        return self._audio_clock - now < _LIVE_LEAD_SECONDS and not self._only_ends

    @property
    def is_due(self) -> bool:
        """Whether waiting for more audio would delay a score."""
        return self._bytes >= self._due_bytes or self._commands > 0

    @property
    def is_full(self) -> bool:
        return self._bytes > _FULL_SECONDS * self._rate or len(self._batches) > _FULL_BATCHES

    @property
    def seconds_to_possible_score(self) -> float:
        """The least further audio with which an utterance could be scored."""
        return (self._urgent_bytes - self._bytes) / self._rate

    @property
    def seconds(self) -> float:
        """Audio that is waiting."""
        return self._bytes / self._rate

    @property
    def _is_urgent(self) -> bool:
        return self._bytes >= self._urgent_bytes or self._commands > 0

    def _open_batch(self, now: float) -> Batch:
        last = self._batches[-1] if self._batches else None
        if last is None or last.command or len(last.audio) >= self._batch_bytes:
            last = Batch(bytearray(), now)
            self._batches.append(last)
        elif self._bytes < self._urgent_bytes:
            last.arrived = now
        return last
