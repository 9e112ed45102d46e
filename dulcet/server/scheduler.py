"""Feeds a worker's sessions, in order of deadline.

A quick model runs on the event loop, with all the streams that are due in one call. A slow one
runs in threads, one stream at a time. A stream in mid-utterance can wait while its audio piles
up, so a busy worker does fewer and larger batches, which cost less.
"""

import asyncio
import itertools
import math
import time
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter

from dulcet.engine.activity import Activity
from dulcet.engine.session import Session
from dulcet.errors import DulcetError, ProtocolError
from dulcet.server.admission import Admission
from dulcet.server.feeding import Outcome, Timed, feed, timed_feed
from dulcet.server.inbox import Batch, Inbox
from dulcet.server.load import LoadMeter

_BUSY_TICK_SECONDS, _IDLE_TICK_SECONDS = 0.01, 0.05
# How long the event loop works before it reads the sockets again.
_SLICE_SECONDS = 0.01
# Even a worker with no spare time gives this share of it to calls that have ended.
_LEAST_BULK_SHARE = 0.04
_BULK_AT_ONCE = 2
# A stream in a call, and a command, each cost about as much as this much more audio would.
_OVERHEAD_SECONDS, _COMMAND_SECONDS = 0.1, 3.0
# A nearly full worker feeds no less audio at once than this, unless that could delay a score.
_FULL_WORKERS_BATCH_SECONDS = 0.3
# A busy worker measures utterances in its spare time, in pieces this long, or else when they end.
_PIECE_SECONDS = 2.5
_MEMORY = 0.9
# While streams that are served first run late, this share of them stays so at each step.
_STILL_PROMPT = 0.88
# A stream that has sent no audio for this long costs nothing, so ending it would gain nothing.
_SILENT_SECONDS = 2.0
# Telling hundreds of ended streams at once would make the others late.
_TOLD_IN_SPARE_TIME = 2
_LATE_ERROR = "this worker could not keep up, so it ended its newest streams"


@dataclass(eq=False, slots=True)
class Stream:
    """A session and its queue. Its callbacks run on the event loop.

    Attributes:
        on_outcome: Is given each outcome that has something to tell, or leaves room in a full
            inbox.
        on_overload: Is told that the stream must end, and queues an `End` if it has not.
        activity: What the session has reported of it, for `on_outcome` to take.
        on_fed: Is called after the next feed, once.
        owed_seconds: The session's, when it was last fed, and the audio taken since.
    """

    session: Session
    inbox: Inbox
    on_outcome: Callable[[Outcome], None]
    on_overload: Callable[[DulcetError], None]
    activity: list[Activity] = field(default_factory=list)
    on_fed: Callable[[], None] | None = None
    owed_seconds: float = 0.0
    is_running: bool = False
    is_ended_early: bool = False


class Scheduler:
    """Lives on the event loop. Ended calls, and senders ahead of real time, get the spare time.

    Args:
        threads: For a slow model. With none, the event loop does the work between its reads,
            which for jobs of a millisecond is far cheaper than passing the interpreter's lock.
        cores: What those threads share.
    """

    def __init__(self, admission: Admission, threads: int = 0, cores: float = 1.0) -> None:
        self.admission = admission
        self.flushed_at = -math.inf
        """When a client last sent `flush`. Connections set it."""
        self._threads, self._meter = threads, LoadMeter(threads, cores)
        self._pool = ThreadPoolExecutor(threads, "dulcet-scoring") if threads else None
        # Dictionaries, for their order: that of admission, and that of becoming due.
        self._admitted: dict[Stream, None] = {}
        self._due: dict[Stream, None] = {}
        self._bulk: dict[Stream, None] = {}
        self._unmeasured: dict[Stream, None] = {}
        self._running: dict[Stream, bool] = {}
        self._deferred: defaultdict[int, list[Callable[[], None]]] = defaultdict(list)
        # The newest streams of a late worker, which are served last, each with its place.
        self._held: dict[Stream, int] = {}
        self._untold: deque[Stream] = deque()
        self._ticker: asyncio.TimerHandle | None = None
        self._is_round_planned = False
        # What recent calls took and held, which says how much audio fits in a slice.
        self._feeding_seconds, self._fed_seconds = _SLICE_SECONDS, 1.0
        self._ticked_at = self._bulk_due_at = self._shed_at = 0.0

    @property
    def streams(self) -> int:
        return len(self._admitted)

    @property
    def room(self) -> float:
        """How many more streams would be admitted."""
        room = self.admission.capacity - self.streams if self._admitted else math.inf
        return room if room >= 1 and not self._held else 0

    @property
    def gathers_audio(self) -> bool:
        """Whether fewer and larger reads and feeds are worth their delay."""
        return self.admission.is_busy and self._pool is None

    def add(self, stream: Stream) -> None:
        """Serve `stream` until its last outcome."""
        self._admitted[stream] = None
        self._expect(stream)
        if self._ticker is None:
            self._ticked_at = time.perf_counter()
            self._meter.restart()
            self._plan_tick()

    def offer(self, stream: Stream) -> None:
        """Note that the stream's inbox has grown."""
        if stream.inbox.is_due and not stream.is_running:
            is_live = _is_live(stream, time.perf_counter())
            (self._bulk if is_live else self._due).pop(stream, None)
            (self._due if is_live else self._bulk)[stream] = None
            self._plan_round()

    def defer(self, seconds: float, callback: Callable[[], None]) -> None:
        """Call back at about then, in a tick. That is cheaper than a timer, and gathers work."""
        self._deferred[int((time.perf_counter() + seconds) / _BUSY_TICK_SECONDS)].append(callback)

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown()

    def _plan_tick(self) -> None:
        seconds = _BUSY_TICK_SECONDS if self.admission.is_busy else _IDLE_TICK_SECONDS
        self._ticker = asyncio.get_running_loop().call_later(seconds, self._tick)

    def _tick(self) -> None:
        now = time.perf_counter()
        elapsed, self._ticked_at = max(now - self._ticked_at, 1e-3), now
        self._ticker = None
        if self._admitted or self._deferred or self._untold or self.admission.is_busy:
            self._plan_tick()
        self._call_deferred()
        admission, tuning = self.admission, self.admission.tuning
        waits = {each: now - each.inbox.deadline for each in self._due if admission.is_loaded}
        longest = max(waits.values(), default=0.0)
        is_late, running = longest > tuning.late_wait, self._running.values()
        sample = self._meter.sample(elapsed, self.streams, running, is_late=is_late)
        admission.observe(elapsed, sample)
        if longest < tuning.usual_wait:
            self._held = {}
        if now > self._shed_at and (longest > tuning.long_wait or admission.is_crowded_out):
            self._shed_at = now + tuning.usual_wait
            self._shed(waits, may_end=is_late or admission.is_crowded_out)
        self._tell_ended(1)

    def _shed(self, waits: dict[Stream, float], *, may_end: bool) -> None:
        """End the streams that the worker cannot carry, or else hold more of them back."""
        talking, tuning = self._talking(), self.admission.tuning
        if may_end and (ended := talking[self.admission.keep(len(talking)) :]):
            self._held = {}
            for stream in reversed(ended):
                del self._admitted[stream]
                stream.is_ended_early = True
                self._untold.append(stream)
                self.offer(stream)
        elif any(waits[each] > tuning.long_wait for each in waits.keys() - self._held.keys()):
            prompt = int(_STILL_PROMPT * sum(each not in self._held for each in talking))
            self._held = {each: place for place, each in enumerate(talking[prompt:])}

    def _call_deferred(self) -> None:
        now = time.perf_counter() / _BUSY_TICK_SECONDS
        for tick in [tick for tick in self._deferred if tick <= now]:
            for callback in self._deferred.pop(tick):
                callback()

    def _talking(self) -> list[Stream]:
        silent_before = time.perf_counter() - _SILENT_SECONDS
        return [
            each
            for each in self._admitted
            if (each.inbox.last_audio_at > silent_before or each in self._due)
            and each not in self._bulk
        ]

    def _tell_ended(self, most: int) -> None:
        for _ in range(min(most, len(self._untold))):
            self._untold.popleft().on_overload(ProtocolError(_LATE_ERROR, code="over_capacity"))

    def _plan_round(self) -> None:
        if not self._is_round_planned:
            self._is_round_planned = True
            soon = asyncio.get_running_loop().call_soon
            # A score takes two turns of the loop to reach the live feed, and goes before a round.
            soon(partial(soon, self._round) if self.admission.is_busy else self._round)

    def _round(self) -> None:
        now, self._is_round_planned = time.perf_counter(), False
        live, bulk = self._in_order(), list(itertools.islice(self._bulk, _BULK_AT_ONCE))
        if self._pool is not None:
            bulk_room = max(_BULK_AT_ONCE - list(self._running.values()).count(False), 0)
            chosen = live + bulk[:bulk_room]
            for stream in chosen[: self._threads - len(self._running)]:
                self._start_in_thread(stream, is_live=stream not in bulk)
            return
        with self._meter.feeding():
            if live:
                self._feed_here(live)
            elif self._unmeasured and not (bulk or self._untold):
                self._measure(next(iter(self._unmeasured)))
        self._meter.had_bulk |= bool(bulk or self._untold)
        started = time.perf_counter()
        if self._untold and not live:
            self._tell_ended(_TOLD_IN_SPARE_TIME)
        elif bulk and not self._untold and (not live or now > self._bulk_due_at):
            self._feed_here(bulk[:1])
            self._bulk_due_at = started + (time.perf_counter() - started) / _LEAST_BULK_SHARE
        # What fell due meanwhile is then read before the next round, and not after it.
        self._call_deferred()
        if self._due or self._untold or self._bulk or self._unmeasured:
            self._plan_round()

    def _measure(self, stream: Stream) -> None:
        [outcome] = feed([(stream.session, Batch(bytearray(), time.perf_counter()))])
        self._conclude(stream, outcome, was_full=False, is_live=True)

    def _in_order(self) -> list[Stream]:
        live = sorted(self._due, key=attrgetter("inbox.deadline"))
        if held := self._held:
            live.sort(key=lambda each: held.get(each, -1))
        return live

    def _take(self, stream: Stream) -> tuple[Session, Batch]:
        stream.is_running, waiting = True, stream.inbox.seconds
        batch = stream.inbox.take()
        stream.owed_seconds += waiting - stream.inbox.seconds
        del (self._due if stream in self._due else self._bulk)[stream]
        return stream.session, batch

    def _feed_here(self, streams: list[Stream]) -> None:
        """Feed the first of `streams`, as many as fit in a slice."""
        started, seconds = time.perf_counter(), 0.0
        most_seconds = _SLICE_SECONDS * self._fed_seconds / self._feeding_seconds
        work, were_full, is_live = [], [], streams[0] in self._due
        for stream in streams:
            were_full.append(stream.inbox.is_full)
            seconds += stream.inbox.seconds
            work.append(self._take(stream))
            overhead = _COMMAND_SECONDS if work[-1][1].command else _OVERHEAD_SECONDS
            seconds += overhead - stream.inbox.seconds
            if seconds >= most_seconds:
                break
        outcomes = feed(work, work_ahead=not self.admission.is_busy)
        for stream, outcome, was_full in zip(streams, outcomes, were_full, strict=False):
            self._conclude(stream, outcome, was_full, is_live)
        took = min(max(time.perf_counter() - started, 1e-6), 3 * _SLICE_SECONDS)
        self._feeding_seconds = _MEMORY * self._feeding_seconds + took
        self._fed_seconds = _MEMORY * self._fed_seconds + seconds

    def _start_in_thread(self, stream: Stream, *, is_live: bool) -> None:
        self._running[stream] = is_live
        job = asyncio.get_running_loop().run_in_executor(
            self._pool, timed_feed, [self._take(stream)]
        )
        job.add_done_callback(partial(self._end_in_thread, stream))

    def _end_in_thread(self, stream: Stream, job: "asyncio.Future[Timed]") -> None:
        is_live = self._running.pop(stream)
        [outcome], seconds, cpu_seconds = job.result()
        self._meter.note_job(seconds, cpu_seconds)
        self._conclude(stream, outcome, was_full=True, is_live=is_live)
        self._plan_round()

    def _expect(self, stream: Stream) -> None:
        until_score = stream.session.seconds_to_possible_score
        if self._pool or not self.admission.is_nearly_full:
            wait = stream.session.bufferable_seconds
        else:
            wait = min(until_score, _FULL_WORKERS_BATCH_SECONDS)
        stream.inbox.expect(wait, until_score)

    def _conclude(self, stream: Stream, outcome: Outcome, was_full: bool, is_live: bool) -> None:
        owed, stream.owed_seconds = stream.owed_seconds, stream.session.owed_seconds
        self._meter.done_seconds += (owed - stream.owed_seconds) * is_live
        if self._pool or outcome.is_last or stream.session.unmeasured_seconds < _PIECE_SECONDS:
            self._unmeasured.pop(stream, None)
        elif stream in self._admitted:
            self._unmeasured[stream] = None
        if outcome.is_last:
            self._admitted.pop(stream, None)
            self._due.pop(stream, None)
            self._bulk.pop(stream, None)
        else:
            stream.is_running = False
            self._expect(stream)
            self.offer(stream)
        if outcome.events or outcome.is_last or was_full or stream.activity:
            stream.on_outcome(outcome)
        if on_fed := stream.on_fed:
            stream.on_fed = None
            on_fed()


def _is_live(stream: Stream, now: float) -> bool:
    return not stream.is_ended_early and stream.inbox.is_live(now)
