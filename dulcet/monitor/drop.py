"""The `drop` rule: a talker's latest speech against their own baseline."""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from dulcet.monitor.scale import Scale

RECENT_SECONDS = 20
MIN_BASELINE_SECONDS = 30
MAX_BASELINE_SECONDS = 600
_STANDARD_ERRORS = 4.0
_MIN_SPREADS = 0.75
# One long utterance is one reading, however long it is, and never a sustained change.
_MAX_READING_SECONDS = 5.0


class _Entry(NamedTuple):
    likability: float
    seconds: float
    call: int


@dataclass
class _Sums:
    """Of likability, weighted by speech time."""

    count: int = 0
    seconds: float = 0.0
    total: float = 0.0
    squares: float = 0.0

    def change(self, entry: _Entry, sign: int) -> None:
        weight = sign * entry.seconds
        self.count += sign
        self.seconds += weight
        self.total += weight * entry.likability
        self.squares += weight * entry.likability**2

    @property
    def mean(self) -> float:
        return self.total / self.seconds

    @property
    def scatter(self) -> float:
        return max(self.squares - self.total * self.mean, 0.0)


class _Window:
    """The latest `keep_seconds` of speech, summed as a whole and for each call."""

    def __init__(self, keep_seconds: float) -> None:
        self._keep_seconds = keep_seconds
        self.entries: deque[_Entry] = deque()
        self.whole = _Sums()
        self.calls: dict[int, _Sums] = {}

    def push(self, entry: _Entry) -> list[_Entry]:
        """Add `entry`, and return those that it displaces."""
        self.entries.append(entry)
        self._change(entry, +1)
        displaced = []
        while self.whole.seconds - self.entries[0].seconds >= self._keep_seconds:
            displaced.append(self.entries.popleft())
            self._change(displaced[-1], -1)
        return displaced

    def share(self, call: int) -> float:
        return self.calls[call].seconds / self.whole.seconds if call in self.calls else 0.0

    def _change(self, entry: _Entry, sign: int) -> None:
        self.whole.change(entry, sign)
        sums = self.calls.setdefault(entry.call, _Sums())
        sums.change(entry, sign)
        if not sums.count:
            del self.calls[entry.call]


class Drop:
    """Each call counts as an occasion, so a fall between calls must be larger than one within."""

    def __init__(self, scale: Scale) -> None:
        self._scale = scale
        self._recent, self._baseline = _Window(RECENT_SECONDS), _Window(MAX_BASELINE_SECONDS)
        self._call = 0
        # Fixed when the alert is raised, or the baseline would sink and pass for a recovery.
        self._recovery = 0.0
        self.raised = False

    def next_call(self) -> None:
        self._call += 1

    def hear(self, likability: float, seconds: float) -> None:
        entry = _Entry(likability, min(seconds, _MAX_READING_SECONDS), self._call)
        for displaced in self._recent.push(entry):
            self._baseline.push(displaced)
        recent, baseline = self._recent.whole, self._baseline.whole
        if self.raised:
            self.raised = recent.mean < self._recovery
        elif baseline.seconds >= MIN_BASELINE_SECONDS:
            fall, least = baseline.mean - recent.mean, _MIN_SPREADS * self._scale.spread
            if fall > least:
                least = max(least, _STANDARD_ERRORS * self._stderr_of_fall())
                self.raised = fall > least and self._is_mostly_below(baseline.mean - least / 2)
                self._recovery = baseline.mean - least / 3

    def _is_mostly_below(self, likability: float) -> bool:
        """The mean alone could be dragged down by one wild reading."""
        below = sum(each.seconds for each in self._recent.entries if each.likability < likability)
        return below > self._recent.whole.seconds / 2

    def _stderr_of_fall(self) -> float:
        recent, baseline, noise = self._recent, self._baseline, self._scale.noise_model
        scatter = sum(call.scatter for call in baseline.calls.values())
        per_second = noise.second_variance(scatter, baseline.whole.count - len(baseline.calls))
        within = per_second * (1 / recent.whole.seconds + 1 / baseline.whole.seconds)
        # An occasion's own offset cancels as far as it is in both windows.
        unshared = sum(
            (recent.share(call) - baseline.share(call)) ** 2
            for call in recent.calls.keys() | baseline.calls.keys()
        )
        return math.sqrt(within + unshared * noise.occasion**2)
