"""Whether a worker can serve one more stream on time, judged before the stream costs anything."""

import math
import os
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from dulcet.errors import ProtocolError
from dulcet.protocols.adapter import Open
from dulcet.protocols.recorded_call import PHONE_RATE
from dulcet.server.stream_cost import StreamCost

# A slow model's work comes in lumps, which queue up well before the cores are full.
SLOW_MODEL_SHARE = 0.8
_PHONE_CALL = ("stream", Open(PHONE_RATE))
_BUSY_CORES = 0.4
_TRIALS = 15
_STALE_SECONDS = 1.0
_CGROUP_LIMIT = Path("/sys/fs/cgroup/cpu.max")


def usable_cores() -> float:
    """The cores that this process may run on, or its container's quota if that is less."""
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = float(len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1)
    with suppress(OSError, ValueError):  # Without a quota, the first word is "max".
        quota, period = map(float, _CGROUP_LIMIT.read_text().split())
        cores = min(cores, quota / period)
    return cores


class Admission:
    """Admits streams while their measured costs add up to no more than `cores`.

    Args:
        measure: Runs one trial.
        is_quick: A trial takes only milliseconds, so it may be repeated among running streams.
    """

    def __init__(self, measure: Callable[[], StreamCost], cores: float, *, is_quick: bool) -> None:
        self._measure, self._cores, self._is_quick = measure, cores, is_quick
        self._streams: dict[object, tuple[str, Open]] = {}
        self._trials: deque[StreamCost] = deque(maxlen=_TRIALS)
        for _ in range(_TRIALS if is_quick else 1):
            self._run_trial()

    @property
    def room(self) -> int:
        """How many more phone calls would be admitted."""
        return max(math.floor((self._cores - self._load) / self._cost.of(*_PHONE_CALL)), 0)

    @property
    def is_busy(self) -> bool:
        return self._load > _BUSY_CORES * min(self._cores, 1)

    def admit(self, stream: object, protocol: str, opening: Open) -> None:
        """Count `stream` until it is released, or raise `ProtocolError`."""
        # A shared machine's speed drifts, which matters once the worker is busy.
        is_stale = time.monotonic() - self._measured_at > _STALE_SECONDS
        if self._is_quick and is_stale and self.is_busy:
            self._run_trial()
        cost = self._cost.of(protocol, opening)
        if cost > self._cores:
            raise ProtocolError(
                f"this stream needs {cost:.1f} cores to be scored live, and a worker has"
                f" {self._cores:.1f}: send fewer channels, or post it to /v1/score",
                code="over_capacity",
            )
        if self._load + cost > self._cores:
            raise worker_is_full(len(self._streams))
        self._streams[stream] = protocol, opening
        self._load += cost

    def release(self, stream: object) -> None:
        if admitted := self._streams.pop(stream, None):
            self._load -= self._cost.of(*admitted)

    def _run_trial(self) -> None:
        self._trials.append(self._measure())
        self._measured_at = time.monotonic()
        ordered = sorted(self._trials, key=lambda cost: cost.of(*_PHONE_CALL))
        self._cost = ordered[len(ordered) // 2]
        self._load = sum(self._cost.of(*stream) for stream in self._streams.values())


def worker_is_full(streams: int) -> ProtocolError:
    return ProtocolError(f"this worker is full, with {streams} streams", code="over_capacity")
