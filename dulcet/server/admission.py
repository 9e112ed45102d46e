"""How many streams a worker can serve, judged from the audio that it gets through and its load."""

import math
from dataclasses import dataclass

from dulcet.errors import ProtocolError

# A longer sample is a stall. It says nothing of the worker's speed, unless another follows soon.
_STALL_SECONDS, _BETWEEN_STALLS_SECONDS = 0.15, 2.0
# The loads at which a worker stops and starts to gather work, and to gather all that it can.
_BUSY_LOADS, _NEARLY_FULL_LOADS = (0.12, 0.4), (0.45, 0.7)
# Lateness that goes on, or has ended streams, lowers `most_load` by up to this share. A worker that
# is late although its streams should fit then keeps this share of them at a time.
_CAUTION, _KEPT_AT_A_STEP = 0.25, 0.95
# In units of `lasting_seconds`: how much lateness that takes, and how long it is remembered.
_PATIENCE, _MEMORY = 2.5, 10
# At this slowdown another program has part of the core.
_SHARED_SLOWDOWN = 1.4


@dataclass(frozen=True)
class Tuning:
    """Loads are shares of a worker's time. Waits are seconds past a stream's deadline.

    Attributes:
        lasting_seconds: Whether to end streams is judged from about this long, so that a brief
            slowdown ends none.
        recent_seconds: How many to end is judged from about this long.
        known_load: A lighter load says too little about what a stream costs a full worker.
        full_load: No stream is admitted that would take the load past this.
        most_load: A late worker whose streams need more than this ends some, down to `full_load`.
        usual_wait: Once no stream has waited longer, none is held back.
        long_wait: Beyond this, the newest streams are held back.
        late_wait: Beyond this, the worker is late.
    """

    lasting_seconds: float
    recent_seconds: float
    known_load: float
    full_load: float
    most_load: float
    usual_wait: float
    long_wait: float
    late_wait: float


STEADY = Tuning(
    lasting_seconds=1.2,
    recent_seconds=0.4,
    known_load=0.5,
    full_load=0.85,
    most_load=1.0,
    usual_wait=0.02,
    long_wait=0.03,
    late_wait=0.07,
)
"""For a model that works while people speak."""
LUMPY = Tuning(
    lasting_seconds=20.0,
    recent_seconds=6.0,
    known_load=0.1,
    full_load=0.6,
    most_load=0.8,
    usual_wait=0.9,
    long_wait=1.8,
    late_wait=1.8,
)
"""For a model that does all its work when an utterance ends, so that some queueing is normal."""


@dataclass(frozen=True, slots=True)
class Sample:
    """A worker's state, and its work for live streams since the previous sample.

    Attributes:
        streams: Admitted and not yet ended.
        done_seconds: The audio that was dealt with. Any whose work was put off counts for less.
        load_seconds: The wall time that it took, as time of the whole worker. It grows when another
            program takes the core.
        is_late: Whether a stream has waited beyond `late_wait`.
        slowdown: Recent jobs' wall time over their CPU time, where they are long enough to tell.
    """

    streams: int
    done_seconds: float
    load_seconds: float
    is_late: bool = False
    slowdown: float = 1.0


@dataclass
class _Average:
    """Over about `seconds`. `own_load` is what the load would be without any slowdown."""

    seconds: float
    streams: float = 0.0
    throughput: float = 0.0
    own_load: float = 0.0

    def add(self, elapsed: float, sample: Sample) -> None:
        weight = 1 - math.exp(-elapsed / self.seconds)
        own_load = sample.load_seconds / sample.slowdown / elapsed
        self.streams += weight * (sample.streams - self.streams)
        self.throughput += weight * (sample.done_seconds / elapsed - self.throughput)
        self.own_load += weight * (own_load - self.own_load)


class Admission:
    """It reads no clock.

    Attributes:
        is_busy: Whether work is worth gathering into larger batches, at the cost of some delay.
        is_nearly_full: Whether only scores are worth hurrying for.
        is_loaded: Whether lateness can be the streams' own doing.
        is_crowded_out: Whether another program has left too little of the core. Lumpy work takes
            many seconds to run late for certain, but its slowdown shows at once.
        capacity: How many streams may be open.
    """

    def __init__(self, tuning: Tuning) -> None:
        self.tuning, self.capacity = tuning, math.inf
        self.is_busy = self.is_nearly_full = self.is_loaded = self.is_crowded_out = False
        self._averages = _Average(tuning.lasting_seconds), _Average(tuning.recent_seconds)
        self._sample, self._clock, self._lateness = Sample(0, 0.0, 0.0), 0.0, 0.0
        self._stalled_at = self._ended_at = -math.inf

    def observe(self, elapsed: float, sample: Sample) -> None:
        """Take a sample that covers `elapsed` seconds."""
        self._sample, self._clock = sample, self._clock + elapsed
        if elapsed > _STALL_SECONDS:
            previous, self._stalled_at = self._stalled_at, self._clock
            if self._clock > previous + _BETWEEN_STALLS_SECONDS:
                return
        for average in self._averages:
            average.add(elapsed, sample)
        tuning, streams = self.tuning, self._averages[0].streams
        spans = elapsed / tuning.lasting_seconds
        lateness = self._lateness * math.exp(-spans / _MEMORY) + sample.is_late * spans / _PATIENCE
        self._lateness = min(lateness, 1)
        lasting, recent = (each.own_load * sample.slowdown for each in self._averages)
        self.is_busy = recent > _BUSY_LOADS[not self.is_busy]
        self.is_nearly_full = recent > _NEARLY_FULL_LOADS[not self.is_nearly_full]
        self.is_loaded = recent > tuning.known_load
        would_fill = streams / lasting if lasting > tuning.known_load else math.inf
        self.capacity = would_fill * min(tuning.full_load, self._most_load)
        is_too_many = sample.streams > would_fill * tuning.most_load
        self.is_crowded_out = is_too_many and sample.slowdown > _SHARED_SLOWDOWN

    def keep(self, talking: int) -> int:
        """How many of the streams that are sending audio a late or crowded-out worker keeps."""
        tuning, sample = self.tuning, self._sample
        # A live stream sends a second of audio each second, so this many would fill the worker.
        lasting, recent = (
            each.throughput / max(each.own_load * sample.slowdown, 1e-9) for each in self._averages
        )
        # After an ending, the backlog takes a moment to clear.
        is_clearing = self._clock < self._ended_at + tuning.recent_seconds
        most_load = tuning.most_load if is_clearing else self._most_load
        if talking <= max(most_load * max(lasting, recent), 1):
            return talking
        kept = max(int(min(tuning.full_load * recent + 0.5, _KEPT_AT_A_STEP * talking)), 1)
        self._lateness, self._ended_at = 1, self._clock
        self.capacity = sample.streams - talking + kept
        # What was measured before says little of the streams that are left.
        for average in self._averages:
            average.streams, average.throughput = self.capacity, kept
            average.own_load = kept / max(recent, kept) / sample.slowdown
        return kept

    @property
    def _most_load(self) -> float:
        return self.tuning.most_load * (1 - _CAUTION * self._lateness)


def worker_is_full(streams: int) -> ProtocolError:
    return ProtocolError(f"this worker is full, with {streams} streams", code="over_capacity")
