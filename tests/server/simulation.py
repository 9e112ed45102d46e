"""The real scheduler and controller, with made-up sessions and a simulated clock."""

import asyncio
import random
import selectors
from dataclasses import dataclass, field
from types import SimpleNamespace
from unittest.mock import patch

from dulcet.protocols.adapter import End, Open
from dulcet.server import feeding, load
from dulcet.server import scheduler as module
from dulcet.server.admission import LUMPY, STEADY, Admission
from dulcet.server.inbox import Inbox
from dulcet.server.scheduler import Scheduler, Stream

BYTES_PER_SECOND, FRAME_SECONDS, END_SILENCE_SECONDS = 16000, 0.02, 0.38


@dataclass(eq=False)
class Call:
    """A session, and what became of it. `delays` are the seconds to each score."""

    began: float
    next_end: float
    heard: float = 0.0
    sent: float = 0.0
    ended_at: float | None = None
    delays: list[float] = field(default_factory=list)

    @property
    def seconds_to_possible_score(self):
        return min(self.next_end - self.heard, END_SILENCE_SECONDS)

    @property
    def bufferable_seconds(self):
        return min(self.seconds_to_possible_score, 0.25)

    unmeasured_seconds = owed_seconds = 0

    def finish(self):
        return []

    def corrected(self):
        return None


class Worker(asyncio.SelectorEventLoop):
    """One core, on which a second of audio costs `cost` seconds, divided by `speed`.

    With `is_lumpy`, that is all paid when an utterance ends, in a thread.
    """

    def __init__(self, cost, *, is_lumpy=False, seed=0):
        worker, self.now, self.speed = self, 0.0, 1.0

        class Waiting(selectors.SelectSelector):
            def select(self, timeout=None):
                worker.now += timeout
                return []

        super().__init__(Waiting())
        self.scheduler = Scheduler(Admission(LUMPY if is_lumpy else STEADY), int(is_lumpy))
        self.other_load = 0.0
        self.calls, self.refused, self.batches = [], 0, []
        self._cost, self._is_lumpy, self._random = cost, is_lumpy, random.Random(seed)
        self._streams, self._cpu = [], 0.0

    def time(self):
        return self.now

    def run_in_executor(self, executor, function, *args):
        started, done = self.now, self.create_future()
        result = function(*args)
        self.call_at(self.now, done.set_result, result)
        self.now = started
        return done

    def open(self, count):
        for _ in range(count):
            if not self.scheduler.room:
                self.refused += 1
                continue
            call = Call(self.now + self._random.uniform(0, 0.3), self._random.uniform(1, 6))
            self.calls.append(call)
            self._streams.append(self._stream(call))
            self.scheduler.add(self._streams[-1])

    def run_for(self, seconds):
        async def send():
            until = self.now + seconds
            while self.now < until:
                for stream in self._streams:
                    self._send(stream)
                await asyncio.sleep(FRAME_SECONDS / 2)

        self.do(send())

    def do(self, coroutine):
        clock = SimpleNamespace(
            perf_counter=self.time,
            process_time=lambda: self.other_load * self.now,
            thread_time=lambda: self._cpu,
        )
        with (
            patch.object(module, "time", clock),
            patch.object(load, "time", clock),
            patch.multiple(feeding, time=clock, feed_together=self._feed),
        ):
            self.run_until_complete(coroutine)

    def arrive(self, count):
        async def opening():
            self.open(count)

        self.do(opening())

    @property
    def kept(self):
        return [call for call in self.calls if call.ended_at is None]

    def _stream(self, call):
        def scored(outcome):
            call.delays += [self.now - call.began - end for end in outcome.events]

        def end(error):
            assert error.code == "over_capacity"
            call.ended_at = self.now
            stream.inbox.put_command(End(), self.now)
            self.scheduler.offer(stream)

        stream = Stream(call, Inbox(Open(8000)), scored, end)
        return stream

    def _send(self, stream):
        call = stream.session
        frames = int((self.now - call.began - call.sent) / FRAME_SECONDS)
        if frames > 0 and call.ended_at is None:
            call.sent += frames * FRAME_SECONDS
            stream.inbox.put_audio(bytes(frames * 320), self.now)
            self.scheduler.offer(stream)

    def _feed(self, feeds, work_ahead):
        self.batches.append(len(feeds))
        results = []
        for call, audio, _ in feeds:
            call.heard += (seconds := len(audio) / BYTES_PER_SECOND)
            ends = [call.next_end] * (call.heard >= call.next_end - 1e-6)
            call.next_end += self._random.uniform(2, 8) if ends else 0
            owed = call.owed_seconds + seconds
            call.owed_seconds = owed if self._is_lumpy and not ends else 0
            self._cpu += (cost := self._cost * (owed - call.owed_seconds))
            self.now += cost / self.speed
            results.append(ends)
        return results
