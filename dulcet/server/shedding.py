"""Keeps a worker's older streams on time when it cannot serve them all.

A worker with a queue is working flat out, so the audio that it gets through in a second says how
many streams it can carry. The newest beyond that are held back, and get only the time that the
others leave. If they catch up, the overload has passed. If they fall far behind, they are ended.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Generic, TypeVar

# After a pause this long, the backlog gets this many times as long to clear, though not each time.
_STALL_SECONDS, _CLEARING, _BETWEEN_STALLS_SECONDS = 0.15, 3, 2.0
# For this long after ending streams, a worker knows that lateness is no passing slowdown.
_AT_LIMIT_SECONDS = 4.0
# Holding back can be undone, so it follows a fall in throughput this many times sooner than ending.
_QUICKER = 4
# However few streams are far behind, none is left to wait this many times as long.
_STARVED = 7

_Stream = TypeVar("_Stream")


@dataclass(frozen=True)
class Shedding:
    """Waits are seconds past a stream's deadline.

    Attributes:
        usual_wait: Once no stream has waited longer, none is held back.
        long_wait: Beyond this, streams are held back.
        late_wait: A held stream that waits longer is far behind.
        tolerated_wait: Such waits end the held streams once they come to this much a stream.
        smoothing_seconds: Throughput is averaged over about this long.
        kept_share: Of the streams that the throughput would carry.
    """

    usual_wait: float
    long_wait: float
    late_wait: float
    tolerated_wait: float
    smoothing_seconds: float
    kept_share: float


class Shedder(Generic[_Stream]):
    """It reads no clock. `talking` gives the live streams that are sending audio, oldest first.

    Attributes:
        held: The streams to serve last, each with its place among them, from the oldest.
    """

    def __init__(self, tuning: Shedding, talking: Callable[[], list[_Stream]]) -> None:
        self.held: dict[_Stream, int] = {}
        self._tuning, self._talking = tuning, talking
        self._throughput = self._latest = 0.0
        self._step_at = self._cleared_at = self._ended_at = -math.inf

    def observe(
        self, now: float, elapsed: float, fed: float, waits: Collection[tuple[float, _Stream]]
    ) -> list[_Stream]:
        """Take the seconds of audio `fed` in `elapsed` seconds, and the due streams' waits.

        Returns the streams to end, newest first.
        """
        tuning, longest = self._tuning, max((wait for wait, _ in waits), default=0.0)
        weight = 1 - math.exp(-min(elapsed, tuning.long_wait) / tuning.smoothing_seconds)
        self._throughput += weight * (fed / elapsed - self._throughput)
        self._latest += (1 - (1 - weight) ** _QUICKER) * (fed / elapsed - self._latest)
        if elapsed > _STALL_SECONDS and now > self._cleared_at + _BETWEEN_STALLS_SECONDS:
            self._cleared_at = now + _CLEARING * elapsed
        if longest < tuning.usual_wait:
            self.held = {}
        if longest < tuning.long_wait or now < self._step_at:
            return []
        self._step_at, talking = now + tuning.usual_wait, self._talking()
        kept, on_time = (
            max(int(tuning.kept_share * each), 1) for each in (self._throughput, self._latest)
        )
        self.held = {each: place for place, each in enumerate(talking[min(kept, on_time) :])}
        beyond = set(talking[kept:])
        late = sum(wait for wait, each in waits if wait > tuning.late_wait and each in beyond)
        is_at_limit = now < self._ended_at + _AT_LIMIT_SECONDS
        is_starved = longest > _STARVED * tuning.late_wait
        tolerated = 0 if is_at_limit or is_starved else tuning.tolerated_wait * len(talking)
        if late <= tolerated or now < self._cleared_at:
            return []
        self._ended_at, self._cleared_at, self.held = now, now + 2 * tuning.late_wait, {}
        return talking[kept:][::-1]
