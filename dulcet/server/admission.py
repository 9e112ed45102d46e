"""How many streams a worker has room for, judged from its measured load."""

import math
from dataclasses import dataclass

from dulcet.errors import ProtocolError
from dulcet.server.shedding import Shedding

# One stall, however long, must not pass for sustained overload.
_LONGEST_SAMPLE_SECONDS = 0.06
_IDLE_LOAD, _BUSY_LOAD = 0.1, 0.3
_WORK_SECONDS = 0.25
# At this slowdown another program has part of the core, and this load can then not be served.
_SHARED_SLOWDOWN, _TOO_MUCH_LOAD = 1.4, 0.9


@dataclass(frozen=True)
class Tuning:
    """How closely a worker's load is followed.

    Attributes:
        smoothing_seconds: Load is averaged over about this long.
        known_load: A lighter load says too little about what a stream costs a full worker.
        full_load: No stream is admitted that would take the load past this.
    """

    smoothing_seconds: float
    known_load: float
    full_load: float
    shedding: Shedding


STEADY = Tuning(
    smoothing_seconds=0.5,
    known_load=0.5,
    full_load=0.8,
    shedding=Shedding(
        usual_wait=0.025,
        long_wait=0.045,
        late_wait=0.2,
        tolerated_wait=0.06,
        smoothing_seconds=0.2,
        kept_share=0.88,
    ),
)
"""For a model that works while people speak."""
LUMPY = Tuning(
    smoothing_seconds=20.0,
    known_load=0.1,
    full_load=0.6,
    shedding=Shedding(
        usual_wait=0.9,
        long_wait=1.8,
        late_wait=2.6,
        tolerated_wait=0.2,
        smoothing_seconds=4.0,
        kept_share=0.8,
    ),
)
"""For a model that does all its work when an utterance ends, so that some queueing is normal."""


@dataclass(frozen=True, slots=True)
class Sample:
    """A worker's state, and its work since the previous sample.

    Attributes:
        streams: Admitted and not yet ended.
        work_seconds: Wall time spent on live streams, summed over threads. It grows when another
            program takes the core.
        load_seconds: The same work, as time of the whole worker.
        slowdown: Recent jobs' wall time over their CPU time, where they are long enough to tell.
    """

    streams: int
    work_seconds: float
    load_seconds: float
    slowdown: float = 1.0


class Admission:
    """It reads no clock."""

    def __init__(self, tuning: Tuning) -> None:
        self.tuning = tuning
        self.is_busy = False
        """Whether work is worth gathering into larger batches, at the cost of some delay."""
        self.capacity = math.inf
        """How many streams may be open."""
        self.work = 0.0
        """The share of recent time that went to live streams, summed over threads."""
        self._load = self._streams = 0.0

    def observe(self, elapsed: float, sample: Sample) -> float:
        """Take a sample that covers `elapsed` seconds.

        Returns the share of the talking streams that must be ended. Then call `note_kept`.
        """
        tuning, counted = self.tuning, min(elapsed, _LONGEST_SAMPLE_SECONDS)
        weight = 1 - math.exp(-counted / tuning.smoothing_seconds)
        self._load += weight * (sample.load_seconds / sample.slowdown / elapsed - self._load)
        self._streams += weight * (sample.streams - self._streams)
        weight = 1 - math.exp(-counted / _WORK_SECONDS)
        self.work += weight * (sample.work_seconds / elapsed - self.work)
        self.is_busy = self._load > (_IDLE_LOAD if self.is_busy else _BUSY_LOAD)

        self.capacity = math.inf
        if self._load > tuning.known_load:
            self.capacity = self._streams * tuning.full_load / (self._load * sample.slowdown)
        # Lumpy work takes many seconds to run late for certain, but its slowdown shows at once.
        is_too_many = sample.streams > max(self.capacity * _TOO_MUCH_LOAD / tuning.full_load, 1)
        if is_too_many and sample.slowdown > _SHARED_SLOWDOWN:
            return 1 - math.ceil(self.capacity) / sample.streams
        return 0

    def note_kept(self, streams: int, sample: Sample) -> None:
        """Until it measures otherwise, the streams that were kept count as a full load."""
        self.capacity = self._streams = streams
        self._load = self.tuning.full_load / sample.slowdown


def worker_is_full(streams: int) -> ProtocolError:
    return ProtocolError(f"this worker is full, with {streams} streams", code="over_capacity")
