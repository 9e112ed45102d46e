"""Measures how much of a worker's time its live streams take."""

import math
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from dulcet.server.admission import Sample

# Reading, replying and the history make the load at most this many times the feeding. Any more is
# other work, such as pages or a burst of handshakes, which must not keep calls out.
_MOST_OVERHEAD = 2.0
_MEMORY_SECONDS = 0.4
# Threads that feed live streams for less of the time than this are not what uses the processor.
_SOME_WORK = 0.1
# Slowdown is judged from jobs of at least this much CPU time, over about this much in all.
_LONG_JOB_SECONDS, _JOB_MEMORY_SECONDS = 0.05, 0.5


class LoadMeter:
    """Takes the `Scheduler`'s arguments.

    Attributes:
        done_seconds: Live audio that was dealt with since the last sample. The scheduler adds it.
        had_bulk: Whether the event loop has had other streams' work since then.
    """

    def __init__(self, threads: int, cores: float) -> None:
        self.done_seconds, self.had_bulk = 0.0, False
        self._threads, self._cores, self._cpu_at_sample = threads, cores, 0.0
        self._feeding_seconds = self._feeding_cpu = self._working_share = 0.0
        self._recent_cpu = self._recent_feeding_cpu = 1e-3
        self._job_seconds = self._job_cpu_seconds = _JOB_MEMORY_SECONDS

    def restart(self) -> float:
        """Begin a sample. Returns the CPU time since the last one began."""
        # A slow feature set may have threads of its own, which only the process's time shows.
        now = time.process_time() if self._threads else time.thread_time()
        cpu, self._cpu_at_sample, self.had_bulk = now - self._cpu_at_sample, now, False
        self.done_seconds = self._feeding_seconds = self._feeding_cpu = 0.0
        return cpu

    @contextmanager
    def feeding(self) -> Iterator[None]:
        """Time the event loop's work on live streams."""
        started, cpu_started = time.perf_counter(), time.thread_time()
        yield
        self._feeding_seconds += time.perf_counter() - started
        self._feeding_cpu += time.thread_time() - cpu_started

    def note_job(self, seconds: float, cpu_seconds: float) -> None:
        """Take the times of a job in a thread."""
        if cpu_seconds > _LONG_JOB_SECONDS and self._threads < self._cores + 1:
            kept = math.exp(-cpu_seconds / _JOB_MEMORY_SECONDS)
            self._job_seconds = kept * self._job_seconds + seconds
            self._job_cpu_seconds = kept * self._job_cpu_seconds + cpu_seconds

    def sample(
        self, elapsed: float, streams: int, running: Collection[bool], *, is_late: bool
    ) -> Sample:
        """`running` says, for each job that is in a thread, whether its stream is live."""
        done, had_bulk = self.done_seconds, self.had_bulk
        load, feeding_cpu = self._feeding_seconds, self._feeding_cpu
        cpu, kept = self.restart(), math.exp(-elapsed / _MEMORY_SECONDS)
        if self._threads:
            self._working_share = kept * self._working_share + (1 - kept) * sum(running)
            # CPU time also shows fast senders and exports, which must not keep calls out.
            is_theirs = all(running) and self._working_share > _SOME_WORK
            load = max(elapsed * sum(running) / self._threads, is_theirs * cpu / self._cores)
        else:
            if not had_bulk:
                self._recent_cpu = kept * self._recent_cpu + cpu
                self._recent_feeding_cpu = kept * self._recent_feeding_cpu + feeding_cpu + 1e-9
            load *= min(max(self._recent_cpu / self._recent_feeding_cpu, 1), _MOST_OVERHEAD)
        slowdown = max(self._job_seconds / self._job_cpu_seconds, 1)
        return Sample(streams, done, elapsed if is_late else load, is_late, slowdown)
