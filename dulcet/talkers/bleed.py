"""Finds speech that reached a channel from another one, by comparing their levels alone.

Bleed rises and falls with its source, more quietly and perhaps later. Being quieter is not enough:
two people on lines of different gain may well speak at once.
"""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dulcet.features.kernels import Float64s
from dulcet.features.vad import BLOCK_SECONDS, MAX_BLOCKS

# Echo on a line can come back this much later.
_LONGEST_LAG = round(0.5 / BLOCK_SECONDS)
# Channels within this ratio of each other are equally loud, and the first one stands for both.
_QUIETER = 10 ** (-4 / 20)
_COPY_TOLERANCE = 0.1
# The last second is compared with the other channels this often, but only if all of it is speech:
# any two voices that begin together rise alike.
_WATCH_BLOCKS, _WATCH_EVERY = 32, 8
_SURE_CORRELATION, _LEAST_CORRELATION = 0.92, 0.62
# A known leak explains a level up to twice its own, and rings on for a quarter of a second.
_LEAK_MARGIN, _LEAK_HOLD = 2.0, 8
_TOLERATED_SHARE = 0.25
_FAINTEST_SPEECH_PROBABILITY = 0.3
_SHORTEST_RUN, _LONGEST_GAP = 10, 16


# Gives one channel's RMS in each block from a start up to an end.
Levels = Callable[[int, int], list[float]]


class _Leak(NamedTuple):
    """How a source was last heard on this channel, and how loud it was itself."""

    gain: float
    lag: int
    source_level: float


class BleedJudge:
    """Judges one channel against the others. Of equally loud channels, an `earlier` one counts.

    An utterance is judged as a whole. Once a leak is known, the blocks that it explains are also
    hidden from the segmenter, so that a turn does not run on into the other person's reply.
    """

    def __init__(self, levels: Sequence[Levels], channel: int, earlier: Collection[int]) -> None:
        self._levels, self._channel = levels, channel
        self._others = [other for other in range(len(levels)) if other != channel]
        self._earlier = earlier
        self._leaks: dict[int, _Leak] = {}
        self._hidden: range | None = None
        self._speech_blocks = 0
        self._late_find = -1

    def is_copy(self, end: int) -> bool:
        """Whether, up to this block, the channel only repeats an earlier one that is reported."""
        if not self._earlier:
            return False
        own, *others = (
            np.array(self._levels[channel](end - MAX_BLOCKS, end))
            for channel in (self._channel, *self._earlier)
        )
        return any(np.abs(own - other).sum() < _COPY_TOLERANCE * own.sum() for other in others)

    def is_bleed(self, start: int, end: int) -> bool:
        """Whether these blocks hold another channel's speech."""
        # A leak takes a second to find. That second cannot be taken out of an utterance again.
        if start <= self._late_find < end and end - start < _WATCH_BLOCKS / _TOLERATED_SHARE:
            return True
        # The shorter they are, the better two unrelated voices can agree by chance.
        chance = min(_WATCH_BLOCKS / (end - start), 1) ** 0.75
        needed = _LEAST_CORRELATION + (_SURE_CORRELATION - _LEAST_CORRELATION) * chance
        return self._follows_another(start, end, needed)

    def hides(self, block: int, probability: float, in_utterance: bool) -> bool:
        """Whether the next block's speech is explained by a leak. Ask for every block, in order."""
        if self._leaks:
            self._leaks = {s: k for s, k in self._leaks.items() if self._allows(block, s, k)}
        if probability < _FAINTEST_SPEECH_PROBABILITY:
            self._speech_blocks = 0
            return False
        self._speech_blocks += 1
        is_due = self._speech_blocks >= _WATCH_BLOCKS and self._speech_blocks % _WATCH_EVERY == 0
        if is_due and not self._is_explained(block):
            start = block + 1 - _WATCH_BLOCKS
            if self._follows_another(start, block + 1, _SURE_CORRELATION):
                self._late_find = start
        if not self._is_explained(block):
            return False
        if not in_utterance:
            self._hidden = range(self._hidden.start if self._hidden else block, block + 1)
        return True

    def take_hidden(self, blocks: int, *, ends: bool) -> range | None:
        """A run of hidden blocks that is over by block `blocks`, or that `ends` there, once."""
        run = self._hidden
        if not run or not (ends or blocks - run.stop > _LONGEST_GAP or len(run) >= MAX_BLOCKS):
            return None
        self._hidden, run = None, range(run.start, min(run.stop, blocks))
        return run if len(run) >= _SHORTEST_RUN else None

    def _follows_another(self, start: int, end: int, needed: float) -> bool:
        own = self._levels[self._channel](start, end)
        for source in self._others:
            heard = self._levels[source](start - _LONGEST_LAG, end)
            loudest_gain = 1 / _QUIETER if source in self._earlier else _QUIETER
            if sum(own) >= loudest_gain * sum(heard):
                continue
            by_lag = sliding_window_view(np.array(heard), len(own))[::-1]
            correlations = _correlations(np.sqrt(own), np.sqrt(by_lag))
            lag = int(correlations.argmax())
            level = float(by_lag[lag].mean())
            gain = sum(own) / len(own) / max(level, 1e-12)
            if gain < _QUIETER and correlations[lag] >= needed:
                self._leaks[source] = _Leak(gain, lag, level)
                return True
            if gain < loudest_gain and correlations[:2].max() >= (needed + 1) / 2:
                return True
        return False

    def _is_explained(self, block: int) -> bool:
        if not self._leaks:
            return False
        own = max(self._levels[self._channel](block - _LEAK_HOLD, block + 1))
        return any(
            own
            <= min(_LEAK_MARGIN * leak.gain, 1)
            * max(self._levels[source](block - leak.lag - _LEAK_HOLD - 2, block + 1))
            for source, leak in self._leaks.items()
        )

    def _allows(self, block: int, source: int, leak: _Leak) -> bool:
        """False if the source is loud and this channel is far quieter than the leak would be."""
        then = block - leak.lag
        level = min(self._levels[source](then - 1, min(then + 2, block + 1)))
        (own,) = self._levels[self._channel](block, block + 1)
        return level < leak.source_level / 2 or own > leak.gain * level / 5


def _correlations(values: Float64s, rows: Float64s) -> Float64s:
    values, rows = values - values.mean(), rows - rows.mean(axis=1, keepdims=True)
    spreads = np.sqrt(np.vecdot(rows, rows) * np.vecdot(values, values))
    return np.asarray(np.vecdot(rows, values) / np.maximum(spreads, 1e-20))
