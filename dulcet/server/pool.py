"""Runs the streams' scoring: on the event loop if it is quick, and otherwise in threads.

Work is done in order of deadline. A stream in mid-utterance can wait, and its audio piles up
meanwhile, so a busy worker does fewer and larger batches, which cost less.
"""

import asyncio
import math
import os
import queue
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, TypeVar

# Live work that keeps ending this late means that one more stream would hurt the others,
# whatever its measured cost: another program may have taken the core.
_OVERLOAD_SECONDS = 0.025
_MEMORY_SECONDS = 1.0
# A stream that is younger may yet turn out to be a fast sender, whose waits do no harm.
_PROVEN_SECONDS = 1.0
# Once some work is this late, the oldest of the urgent streams goes first, so that overload falls
# on newcomers.
_LATE_SECONDS = 0.1
_URGENT_SECONDS = 0.05
_BULK_JOBS_AT_ONCE = 2
# How long the event loop works before it reads the sockets again.
_SLICE_SECONDS = 0.01

_Result = TypeVar("_Result")


@dataclass
class Urgency:
    """Since when a stream has kept to real time, and when its next batch must be done.

    Both are `perf_counter` times, and may change while the batch waits.
    """

    since: float = field(default_factory=time.perf_counter)
    deadline: float = math.inf


@dataclass(eq=False)
class _Job:
    work: Callable[[], Any]
    urgency: Urgency
    done: asyncio.Future[Any]


class WorkerPool:
    """Senders that run ahead of real time are served only when no live stream waits.

    With no `threads`, the event loop does the work between its reads. For jobs of a millisecond,
    that is far cheaper than passing the interpreter's lock to and fro.
    """

    def __init__(self, threads: int, niceness: int = 0) -> None:
        self._niceness = niceness
        self._waiting: list[_Job] = []
        self._tickets: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._choosing = threading.Lock()
        self._bulk = asyncio.Semaphore(_BULK_JOBS_AT_ONCE)
        self._live_jobs = 0
        self._delay = self._measured_at = 0.0
        self._threads = [
            threading.Thread(target=self._work, name="dulcet-scoring", daemon=True)
            for _ in range(threads)
        ]
        for thread in self._threads:
            thread.start()

    async def run(self, work: Callable[[], _Result], urgency: Urgency | None) -> _Result:
        """The result of `work`, which must not raise. With no `urgency`, it is bulk work."""
        if urgency is None:
            async with self._bulk:
                return await self._submit(work, Urgency())
        started = time.perf_counter()
        if started - urgency.since < _PROVEN_SECONDS:
            return await self._submit(work, urgency)
        self._live_jobs += 1
        try:
            return await self._submit(work, urgency)
        finally:
            self._live_jobs -= 1
            self._note_delay(max(time.perf_counter() - max(started, urgency.deadline), 0))

    @property
    def overloaded(self) -> bool:
        fading = math.exp((self._measured_at - time.perf_counter()) / _MEMORY_SECONDS)
        return self._live_jobs > 0 and fading * self._delay > _OVERLOAD_SECONDS

    def close(self) -> None:
        for _ in self._threads:
            self._tickets.put(False)
        for thread in self._threads:
            thread.join()

    def _note_delay(self, delay: float) -> None:
        now = time.perf_counter()
        elapsed, self._measured_at = now - self._measured_at, now
        if delay > self._delay:
            # One stall must not pass for sustained overload.
            elapsed, delay = min(elapsed, 0.05), min(delay, 4 * _OVERLOAD_SECONDS)
        self._delay += (1 - math.exp(-elapsed / _MEMORY_SECONDS)) * (delay - self._delay)

    def _submit(self, work: Callable[[], _Result], urgency: Urgency) -> asyncio.Future[_Result]:
        job = _Job(work, urgency, asyncio.get_running_loop().create_future())
        self._waiting.append(job)
        if self._threads:
            self._tickets.put(True)
        elif len(self._waiting) == 1:
            job.done.get_loop().call_soon(self._work_on_loop)
        return job.done

    def _work_on_loop(self) -> None:
        started = time.perf_counter()
        self._waiting = _in_order(self._waiting)
        while self._waiting and time.perf_counter() - started < _SLICE_SECONDS:
            job = self._waiting.pop(0)
            _deliver(job.done, job.work())
        if self._waiting:
            asyncio.get_running_loop().call_soon(self._work_on_loop)

    def _work(self) -> None:
        if sys.platform == "linux":  # Elsewhere it would apply to the whole process.
            os.nice(self._niceness)
        while self._tickets.get():
            job = self._choose()
            job.done.get_loop().call_soon_threadsafe(_deliver, job.done, job.work())

    def _choose(self) -> _Job:
        with self._choosing:
            job = _in_order(self._waiting)[0]
            self._waiting.remove(job)
        return job


def _in_order(jobs: list[_Job]) -> list[_Job]:
    jobs, now = sorted(jobs, key=attrgetter("urgency.deadline")), time.perf_counter()
    if jobs[0].urgency.deadline < now - _LATE_SECONDS:
        jobs.sort(key=lambda j: (max(j.urgency.deadline, now + _URGENT_SECONDS), j.urgency.since))
    return jobs


def _deliver(done: asyncio.Future[_Result], result: _Result) -> None:
    if not done.cancelled():
        done.set_result(result)
