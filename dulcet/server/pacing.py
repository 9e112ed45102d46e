"""When a busy worker reads a socket.

A read costs far more than a frame, so frames are left to gather until one could give a score.
"""

import asyncio
import time

from dulcet.protocols.adapter import Adapter
from dulcet.server.scheduler import Scheduler, Stream
from dulcet.server.sockets import Socket

# While a worker's clients are sending `flush`, each that may do so is read this often.
_UNREAD_FLUSH_SECONDS, _FLUSHING_SECONDS = 0.05, 10.0
# Audio comes in frames of about 20 ms, so on average it is this many seconds behind.
_HALF_FRAME = 0.01


class ReadPacer:
    """Pauses and resumes one connection's reading."""

    def __init__(self, socket: Socket, adapter: Adapter, scheduler: Scheduler) -> None:
        self._socket, self._adapter, self._scheduler = socket, adapter, scheduler
        self._stream: Stream | None = None
        self._read_at = self._overdue_seconds = 0.0

    def after_read(self, stream: Stream, read_at: float) -> None:
        self._read_at = read_at
        if self._stream is None and (self._scheduler.gathers_audio or self._overdue_seconds):
            self._stream = stream
            # Not yet: what has gathered may take several reads, which follow at once.
            asyncio.get_running_loop().call_soon(self._pause)

    def arrival(self, read_at: float) -> float:
        """When audio that was read then would have been read, had the worker been on time."""
        return read_at - self._overdue_seconds

    def stop(self) -> None:
        """Let the socket be read freely again."""
        if self._stream is not None:
            self._stream.on_fed, self._stream = None, None
            self._socket.resume_reading()

    def _pause(self) -> None:
        self._overdue_seconds, stream = 0.0, self._stream
        if stream and self._scheduler.gathers_audio and stream.inbox.is_live(self._read_at):
            self._socket.pause_reading()
            self._resume_when_needed()
        else:
            self._stream = None

    def _resume_when_needed(self) -> None:
        stream, scheduler, now = self._stream, self._scheduler, time.perf_counter()
        if stream is None:
            return
        # How long it can wait depends on audio that has yet to be fed.
        if stream.inbox.is_due:
            stream.on_fed = self._resume_when_needed
            return
        # A nearly full worker keeps its time for scores, and lets `speech_start` be later.
        adapter, is_nearly_full = self._adapter, scheduler.admission.is_nearly_full
        most = adapter.full_max_unread_seconds if is_nearly_full else adapter.max_unread_seconds
        if adapter.may_flush and now < scheduler.flushed_at + _FLUSHING_SECONDS:
            most = _UNREAD_FLUSH_SECONDS
        unread, until_score = now - self._read_at, stream.inbox.seconds_to_possible_score
        if (left := min(most, until_score) - unread) > 0:
            scheduler.defer(left + _HALF_FRAME, self._resume_when_needed)
        else:
            self._overdue_seconds = max(unread - until_score, 0)
            self.stop()
