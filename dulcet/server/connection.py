"""Drives one websocket: messages go through its adapter to the scheduler, and events come back."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from dataclasses import dataclass

from starlette import status
from starlette.websockets import WebSocket, WebSocketDisconnect

from dulcet.engine.activity import Activity
from dulcet.engine.events import Error, Event
from dulcet.errors import DulcetError, ProtocolError
from dulcet.protocols.adapter import (
    Action,
    Adapter,
    Decline,
    End,
    Flush,
    Labels,
    Open,
    Send,
    SetListeners,
    Skip,
)
from dulcet.protocols.plain import PlainAdapter
from dulcet.server.admission import worker_is_full
from dulcet.server.errors import named
from dulcet.server.feeding import Outcome
from dulcet.server.inbox import Command, Inbox
from dulcet.server.limits import Limits
from dulcet.server.observer import Observer, StreamInfo
from dulcet.server.pacing import ReadPacer
from dulcet.server.scheduler import Scheduler, Stream
from dulcet.server.sockets import GOODBYE_SECONDS, SOCKET, Socket
from dulcet.stream.scorer import Scorer
from dulcet.talkers.attribution import Expected

_log = logging.getLogger(__name__)
_logged_at: dict[tuple[str, str], float] = {}
_LOG_EVERY_SECONDS = 60

_CLOSE_CODES = {
    "over_capacity": status.WS_1013_TRY_AGAIN_LATER,
    "shutting_down": status.WS_1012_SERVICE_RESTART,
    "internal": status.WS_1011_INTERNAL_ERROR,
}
_CONTROL_BURST_SECONDS = 4
# Audio pays for a few messages that belong with it, such as the other track's.
_CONTROL_PER_AUDIO = 3
_MOST_UNSENT = 256


@dataclass(frozen=True)
class Shared:
    """What all of a worker's connections use."""

    scorer: Scorer
    scheduler: Scheduler
    limits: Limits
    observer: Observer


class Connection:
    """An accepted websocket. Whatever ends it, audio already received is scored and summed up.

    Reading and scoring happen in callbacks. The task in `run` only sends, and watches for silence.
    """

    _info: StreamInfo

    def __init__(self, socket: WebSocket, adapter: Adapter, shared: Shared) -> None:
        self._socket, self._adapter, self._shared = socket, adapter, shared
        self._incoming: Socket = socket.scope["extensions"][SOCKET]
        self._loop = asyncio.get_running_loop()
        self._stream: Stream | None = None
        self._audio: list[bytes] = []
        self._activity: list[Activity] = []
        self._unsent: deque[str] = deque()
        self._changed = asyncio.Event()
        self._send_seconds = shared.limits.idle_seconds
        self._sending: asyncio.Timeout | None = None
        self._error: DulcetError | None = None
        self._is_reading = self._is_unopened = True
        self._is_scoring = self._peer_gone = self._pushing_back = self._error_reported = False
        self._heard_at = self._control_clock = time.perf_counter()
        self._pacer = ReadPacer(self._incoming, adapter, shared.scheduler)

    async def run(self) -> None:
        """Serve the connection until it is over, then close it."""
        if self._is_reading:
            self._start()
        while self._is_reading or self._is_scoring or self._unsent:
            if self._unsent:
                await self._send(self._unsent.popleft())
                self._ease_off()
            else:
                await self._wait()
        await self._close()

    def stop(self, error: DulcetError | None = None) -> None:
        """Stop reading. The first reason given is the one that the peer hears."""
        self._error = self._error or error
        if not self._is_reading:
            return
        self._is_reading, self._incoming.on_read = False, None
        self._pacer.stop()
        self._changed.set()
        if self._is_scoring:
            self._heard_at = time.perf_counter()
            self._perform_all(self._adapter.remaining())
            self._queue(End())

    def hurry(self) -> None:
        """From now on, give a peer that leaves its replies unread only a moment."""
        self._send_seconds = min(self._send_seconds, GOODBYE_SECONDS)
        if self._sending is not None and not self._sending.expired():
            self._sending.reschedule(self._loop.time() + self._send_seconds)

    @property
    def backlog_seconds(self) -> float:
        return self._stream.inbox.seconds if self._stream else 0.0

    def _start(self) -> None:
        self._incoming.on_read = self._read
        try:
            self._perform_all(self._adapter.start())
        except Exception as error:
            self.stop(named(error))
            return
        self._incoming.resume_reading()
        if not self._incoming.is_open:
            self._read()

    async def _wait(self) -> None:
        limit = min(self._shared.limits.idle_seconds, self._adapter.idle_seconds)
        is_listening = self._is_reading and not self._pushing_back
        quiet = time.perf_counter() - self._heard_at if is_listening else 0.0
        if quiet >= limit:
            self.stop(ProtocolError(f"no message for {limit:g} s", code="idle"))
            return
        self._changed.clear()
        timer = self._loop.call_later(max(limit - quiet, 0.01), self._changed.set)
        await self._changed.wait()
        timer.cancel()

    def _read(self) -> None:
        """Take what one read held."""
        now = self._heard_at = time.perf_counter()
        messages = self._incoming.messages
        try:
            count = len(messages)
            pieces, with_audio = self._adapter.take_media(messages)
            self._perform_all(pieces)
            self._count_messages(count - len(messages), with_audio)
            while messages and self._is_reading:
                has_audio = self._perform_all(self._adapter.receive(messages.popleft()))
                self._count_messages(1, has_audio)
            self._queue_audio()
        except Exception as error:
            self.stop(named(error))
        if (code := self._incoming.close_code) is not None:
            if code == status.WS_1009_MESSAGE_TOO_BIG:
                self._shared.observer.refused("message_too_big")
            self.stop()
        if self._is_behind:
            self._pushing_back = True
            self._incoming.pause_reading()
        if self._stream is not None and self._is_reading:
            self._pacer.after_read(self._stream, now)

    @property
    def _is_behind(self) -> bool:
        is_full = self._stream is not None and self._stream.inbox.is_full
        return is_full or len(self._unsent) > _MOST_UNSENT

    def _ease_off(self) -> None:
        if self._pushing_back and not self._is_behind:
            self._pushing_back, self._heard_at = False, time.perf_counter()
            self._incoming.resume_reading()

    def _perform_all(self, actions: Iterable[Action]) -> bool:
        """Returns whether any was audio."""
        has_audio = False
        for action in actions:
            if not isinstance(action, bytes):
                self._perform(action)
            elif action:
                self._audio.append(action)
                has_audio = True
        return has_audio

    def _perform(self, action: Action) -> None:
        match action:
            case End():
                self.stop()
            case Send(text):
                self._send_later(text)
            case Open():
                self._open(action)
            case Decline(error):
                self._tell_observer(Error(code=error.code, message=str(error)))
            case Flush() | Skip() | SetListeners():
                self._queue(action)

    def _queue_audio(self) -> None:
        if self._audio:
            stream = self._open_stream()
            stream.inbox.put_audio(b"".join(self._audio), self._pacer.arrival(self._heard_at))
            self._audio.clear()
            self._shared.scheduler.offer(stream)

    def _queue(self, command: Command) -> None:
        self._queue_audio()
        stream, scheduler = self._open_stream(), self._shared.scheduler
        if isinstance(command, Flush):
            scheduler.flushed_at = self._heard_at
        stream.inbox.put_command(command, self._heard_at)
        scheduler.offer(stream)

    def _open_stream(self) -> Stream:
        if self._stream is None:
            raise ProtocolError("audio or a command came before the stream's format")
        return self._stream

    def _count_messages(self, count: int, with_audio: int) -> None:
        rate = self._shared.limits.max_control_per_second
        unpaid = count - with_audio - _CONTROL_PER_AUDIO * with_audio
        self._control_clock = max(self._control_clock, self._heard_at) + unpaid / rate
        if self._control_clock - self._heard_at > _CONTROL_BURST_SECONDS:
            raise ProtocolError(
                f"more than {rate} messages a second without audio", code="too_many_messages"
            )

    def _open(self, opening: Open) -> None:
        if self._stream is not None:
            raise ProtocolError("the stream was started twice")
        scheduler, silence = self._shared.scheduler, opening.end_silence_ms
        if not scheduler.room:
            raise worker_is_full(scheduler.streams)
        # A call that bears a name must not be a blend. Phone systems send each side on its own.
        may_be_mix = self._adapter.name == PlainAdapter.name and opening.channels == 1
        session = self._shared.scorer.session(
            opening.sample_rate,
            encoding=opening.encoding,
            channels=opening.channels,
            channel=opening.channel,
            end_silence_ms=self._shared.limits.end_silence_ms if silence is None else silence,
            talkers=opening.talkers,
            expected={0: Expected(two=may_be_mix and bool(opening.speaker))},
            correctable=opening.store,
            on_activity=self._activity.append if opening.store else None,
        )
        self._stream = Stream(
            session, Inbox(opening), self._take_outcome, self._end_early, self._activity
        )
        scheduler.add(self._stream)
        self._info = StreamInfo.new(self._adapter.name, opening, opening.talkers)
        self._is_scoring, self._is_unopened = True, False
        self._report(session.begin())

    def _take_outcome(self, outcome: Outcome) -> None:
        if outcome.is_last:
            self._is_scoring = False
            self.stop(outcome.error)
        observer = self._shared.observer
        for activity in self._activity:
            self._observe(observer.activity, activity)
        self._activity.clear()
        self._report(outcome.events)
        if outcome.is_last:
            self._report_error()
            if outcome.corrected:
                self._observe(observer.corrected, outcome.corrected)
            self._observe(observer.closed)
            self._stream = None  # It refers back to this, and so would wait for the collector.
            self._changed.set()
        self._ease_off()

    def _end_early(self, error: DulcetError) -> None:
        """The summary must wait for spare time, so the peer hears why first."""
        if self._is_scoring:
            self.stop(error)
            self._report_error()

    def _report(self, events: Iterable[Event]) -> None:
        for event in events:
            if event.type == "summary":
                self._report_error()
            self._send_later(self._adapter.report(event))
            self._observe(self._shared.observer.event, event)

    def _observe(self, method: Callable[..., None], *arguments: object) -> None:
        """Tell the observer of this stream, once the replies queued so far have gone out."""
        self._loop.call_soon(method, self._info, *arguments)

    def _report_error(self) -> None:
        """Tell of the error once, ahead of any summary, which is always the last event."""
        if self._error is None or self._error_reported:
            return
        self._error_reported = True
        event = Error(code=self._error.code, message=str(self._error))
        self._send_later(self._adapter.report(event))
        self._tell_observer(event)

    def _tell_observer(self, event: Error) -> None:
        self._shared.observer.refused(event.code)
        _log_refusal(self._adapter.name, event)
        if self._stream is not None:
            self._observe(self._shared.observer.event, event)
        elif self._is_unopened:
            labels = self._adapter.labels if self._adapter.is_trusted else Labels()
            self._shared.observer.refused_call(StreamInfo.new(self._adapter.name, labels), event)

    def _send_later(self, text: str | None) -> None:
        if text is not None:
            self._unsent.append(text)
            self._changed.set()

    async def _close(self) -> None:
        self._report_error()
        while self._unsent:
            await self._send(self._unsent.popleft())
        await self._hear_goodbye()
        await self._send(self._adapter.farewell())
        code, reason = status.WS_1000_NORMAL_CLOSURE, ""
        if self._error is not None:
            reason = self._error.code
            code = _CLOSE_CODES.get(reason, status.WS_1008_POLICY_VIOLATION)
        self._incoming.close(code, reason)

    async def _hear_goodbye(self) -> None:
        with suppress(TimeoutError, ProtocolError):
            async with asyncio.timeout(GOODBYE_SECONDS):
                while self._adapter.awaits_goodbye and not self._peer_gone:
                    message = await self._socket.receive()
                    self._peer_gone = message["type"] == "websocket.disconnect"
                    self._adapter.receive(message.get("text") or b"")

    async def _send(self, text: str | None) -> None:
        if text is None or self._peer_gone:
            return
        try:
            limit = (
                nullcontext() if self._incoming.has_room else asyncio.timeout(self._send_seconds)
            )
            async with limit as self._sending:
                await self._socket.send_text(text)
        except TimeoutError:
            self._peer_gone = True
            self.stop(ProtocolError("replies were left unread", code="slow_reader"))
        except (WebSocketDisconnect, RuntimeError):
            self._peer_gone = True
        finally:
            self._sending = None


def _log_refusal(protocol: str, error: Error) -> None:
    """A phone system shows no error message, so whoever sets one up needs it in the log."""
    now, kind = time.monotonic(), (protocol, error.code)
    if now - _logged_at.get(kind, -math.inf) >= _LOG_EVERY_SECONDS:
        _logged_at[kind] = now
        _log.warning("Ended a stream on /v1/%s: %s: %r", protocol, error.code, error.message)
