"""One stream's queue between the socket and its session."""

import asyncio
import threading
import time
from collections import deque
from dataclasses import dataclass

from dulcet.protocols.adapter import End, Flush, Open, SetListeners, Skip
from dulcet.server.pool import Urgency
from dulcet.stream.decoding import SAMPLE_BYTES

Command = Flush | Skip | SetListeners | End

_TURN_SECONDS = 1.0
_FULL_SECONDS = 2.0
_FULL_TURNS = 64
# Live audio arrives in bursts after a network stall, so a sender may be this far ahead, and this
# much too fast, and still count as live.
_LIVE_LEAD_SECONDS = 1.0
_LIVE_SPEED = 1.25


@dataclass
class Batch:
    """One piece of work for the session: audio, then perhaps a command.

    `arrived` is when the first thing came that could end an utterance.
    """

    audio: bytearray
    command: Command | None = None
    arrived: float = 0.0


class Inbox:
    """Gathers small frames into turns, splits large ones, and pushes back when it is full.

    A lane calls `take`. All else belongs to the event loop.
    """

    def __init__(self, opening: Open) -> None:
        self.urgency = Urgency()
        self._rate = opening.sample_rate * opening.channels * SAMPLE_BYTES[opening.encoding]
        self._turn_bytes = round(_TURN_SECONDS * self._rate)
        self._turns: deque[Batch] = deque()
        self._changing = threading.Lock()
        self._bytes = 0
        self._due_bytes = self._urgent_bytes = 1.0
        self._due = asyncio.Event()
        self._room = asyncio.Event()
        self._audio_clock = 0.0

    def put_audio(self, audio: bytes, now: float) -> None:
        self._audio_clock = max(self._audio_clock, now) + len(audio) / self._rate / _LIVE_SPEED
        if self._audio_clock - now >= _LIVE_LEAD_SECONDS:
            self.urgency.since = self._audio_clock
        with self._changing:
            for start in range(0, len(audio), self._turn_bytes):
                self._open_turn(now).audio += audio[start : start + self._turn_bytes]
            self._bytes += len(audio)
        if self._bytes >= self._due_bytes:
            self._due.set()
        if self._bytes >= self._urgent_bytes:
            self.urgency.deadline = 0

    def put_command(self, command: Command, now: float) -> None:
        with self._changing:
            self._open_turn(now).command = command
        self.urgency.deadline = 0
        self._due.set()

    async def wait(self, slack_seconds: float, leeway_seconds: float) -> None:
        """Return once there is a command or the session's slack in audio, and set the deadline."""
        if not self.is_full:
            self._room.set()
        self._due_bytes = max(1, slack_seconds * self._rate - 1e-6)
        self._urgent_bytes = max(1, leeway_seconds * self._rate - 1e-6)
        if any(turn.command for turn in self._turns):
            self.urgency.deadline = 0
            return
        self.urgency.deadline = time.perf_counter() + leeway_seconds - self.seconds
        if self._bytes < self._due_bytes:
            self._due.clear()
            await self._due.wait()

    def take(self) -> Batch:
        """The next turn, with all the audio that has joined it since `wait` returned."""
        with self._changing:
            turn = self._turns.popleft()
            self._bytes -= len(turn.audio)
        return turn

    async def room(self) -> None:
        """Wait until `is_full` no longer holds."""
        self._room.clear()
        await self._room.wait()

    @property
    def is_full(self) -> bool:
        return self._bytes > _FULL_SECONDS * self._rate or len(self._turns) > _FULL_TURNS

    @property
    def is_live(self) -> bool:
        return self._audio_clock - time.perf_counter() < _LIVE_LEAD_SECONDS

    @property
    def seconds(self) -> float:
        """Audio that is waiting."""
        return self._bytes / self._rate

    def _open_turn(self, now: float) -> Batch:
        last = self._turns[-1] if self._turns else None
        if last is None or last.command or len(last.audio) >= self._turn_bytes:
            last = Batch(bytearray(), arrived=now)
            self._turns.append(last)
        elif self._bytes < self._urgent_bytes:
            last.arrived = now
        return last
