"""Dropouts and stutter, found as a stream arrives.

A dropout is a hole in speech, whether audio was lost or a player ran dry (an underrun). A stutter
is a stretch that is played again at once.
"""

import math
from collections import deque
from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from dulcet.features.glitches.dropouts import DROPOUT_STATE_SIZE, find_dropouts
from dulcet.features.glitches.envelope import BLOCK_SECONDS, block_extremes, speech_peaks
from dulcet.features.glitches.stutter import HISTORY_BLOCKS, find_stutter
from dulcet.features.kernels import Float32s

# Each scan goes over the history again, but a flush waits for what is unscanned. So audio that
# comes in small pieces is scanned sooner.
_BATCH_SECONDS, _BATCH_PIECES = 2, 40
# In seconds. A glitch is known within the delay of its end.
_DELAY, _MARGIN, _SAME_STUTTER = 0.02, 0.1, 0.02
_LONGEST_COUNTED = 0.2
# An interrupted bot or a muted line stops dead too, so a long hole counts only soon after another.
_SHORTEST_STOP, _ALONE, _REMEMBERED = 0.15, 2.0, 3.5


class Glitch(NamedTuple):
    """Times are seconds from the first sample."""

    kind: Literal["dropout", "stutter"]
    start: float
    end: float


class GlitchDetector:
    """One channel, at its own rate and unfiltered. Results do not depend on how it is cut."""

    def __init__(self, sample_rate: int) -> None:
        self._block = round(BLOCK_SECONDS * sample_rate)
        self._block_seconds = self._block / sample_rate
        self._batch = _BATCH_SECONDS * sample_rate
        self._pieces = [np.zeros(HISTORY_BLOCKS * self._block, np.float32)]
        self._unscanned = self._scanned_blocks = 0
        self._speech_peak = 0.0
        self._dropout_state = np.zeros(DROPOUT_STATE_SIZE)
        self._found: deque[Glitch] = deque()

    def push(self, samples: Float32s) -> None:
        """Take the next samples. They are kept, not copied, so leave them unchanged."""
        self._pieces.append(samples)
        self._unscanned += len(samples)
        if self._unscanned >= self._batch or len(self._pieces) > _BATCH_PIECES:
            self._scan()

    def glitches(self) -> list[Glitch]:
        """Those found so far and not forgotten, in order. The last may still grow."""
        self._scan()
        return _joined(self._found)

    def share(self, start: float, end: float) -> float:
        """How much of a span was lost or repeated, judged without any audio after `end`."""
        self._scan()
        earliest, seconds, previous_end = start - _REMEMBERED, 0.0, -math.inf
        for glitch in _joined(each for each in self._found if earliest < each.end <= end - _DELAY):
            length = glitch.end - glitch.start
            is_alone = glitch.start - previous_end > _ALONE
            is_stop = glitch.kind == "dropout" and length > _SHORTEST_STOP and is_alone
            # A long hole splits an utterance, so it counts towards the part that follows it.
            if glitch.end > start - _MARGIN and not is_stop:
                seconds += min(length, _LONGEST_COUNTED)
            previous_end = glitch.end
        return min(seconds / (end - start), 1.0)

    def forget(self, before: float) -> None:
        """Say that no span before this time will be asked about."""
        while self._found and self._found[0].end < before - _REMEMBERED:
            self._found.popleft()

    def _scan(self) -> None:
        if not (blocks := self._unscanned // self._block):
            return
        samples = np.concatenate(self._pieces)
        highs, ranges = block_extremes(samples, self._block)
        peaks = speech_peaks(ranges, HISTORY_BLOCKS, self._speech_peak)
        self._speech_peak = float(peaks[-1])
        dropouts = find_dropouts(ranges, peaks, HISTORY_BLOCKS, self._dropout_state)
        repeats = find_stutter(samples, self._block, highs, ranges, peaks)
        origin = self._scanned_blocks - HISTORY_BLOCKS
        for start, end in dropouts:
            self._found.append(Glitch("dropout", *self._seconds(origin + start, origin + end)))
        for start, end in repeats:
            self._found.append(Glitch("stutter", *self._seconds(origin + start, origin + end)))
        self._pieces = [samples[blocks * self._block :].copy()]
        self._unscanned -= blocks * self._block
        self._scanned_blocks += blocks

    def _seconds(self, start: int, end: int) -> tuple[float, float]:
        return round(start * self._block_seconds, 3), round(end * self._block_seconds, 3)


def find_glitches(samples: Float32s, sample_rate: int) -> list[Glitch]:
    """Those of one whole channel."""
    detector = GlitchDetector(sample_rate)
    detector.push(samples)
    return detector.glitches()


def _joined(found: Iterable[Glitch]) -> list[Glitch]:
    """In order, with repeats that touch made one stutter."""
    joined: list[Glitch] = []
    for glitch in sorted(found):
        last = joined[-1] if joined else None
        if last and last.kind == "stutter" and glitch.start <= last.end + _SAME_STUTTER:
            joined[-1] = last._replace(end=max(last.end, glitch.end))
        else:
            joined.append(glitch)
    return sorted(joined, key=lambda glitch: glitch.start)
