"""Decides where utterances start and end, from one speech probability per 32 ms block."""

from dataclasses import dataclass
from enum import Enum, auto

from dulcet.features.vad import BLOCK_SECONDS, MAX_BLOCKS

_ONSET, _OFFSET = 0.5, 0.35
_ONSET_BLOCKS = 3
_PRE_ROLL_BLOCKS = 4
TAIL_BLOCKS = 3
HISTORY_BLOCKS = _ONSET_BLOCKS + _PRE_ROLL_BLOCKS
# Waiting to find the very quietest point would delay the score, so from here on the first quiet
# enough block ends the utterance, and "enough" relaxes as the limit nears.
FIRST_CUT_BLOCK = int(8 / BLOCK_SECONDS)
_FIRST_CUT_DB = -18.0


def silence_blocks(end_silence_seconds: float) -> int:
    """How many blocks without speech end an utterance. The first `TAIL_BLOCKS` are part of it."""
    return max(TAIL_BLOCKS, round(end_silence_seconds / BLOCK_SECONDS))


class Change(Enum):
    OPENED = auto()
    CLOSED = auto()


@dataclass
class Span:
    """An utterance, in blocks. Blocks from `start` up to `end` are certain to belong to it."""

    start: int
    end: int
    speech_blocks: int
    probability_sum: float
    power_sum: float = 0.0


class Segmenter:
    """A state machine with no audio in it. `span` is the open utterance, or the last one."""

    def __init__(self, end_silence_seconds: float) -> None:
        self._end_blocks = silence_blocks(end_silence_seconds)
        self.span = Span(0, 0, 0, 0.0)
        self.is_open = False
        self.blocks = 0
        self._onset = self._silent = 0
        self._onset_sum = 0.0

    def step(self, probability: float, power: float) -> Change | None:
        """Take the next block."""
        self.blocks += 1
        if not self.is_open:
            return self._await_onset(probability)
        span = self.span
        if probability >= (_ONSET if self._silent else _OFFSET):
            self._silent = 0
            span.speech_blocks += 1
            span.probability_sum += probability
            span.power_sum += power
        else:
            self._silent += 1
        if self._silent <= TAIL_BLOCKS:
            span.end = self.blocks
        is_long = self.blocks - span.start >= FIRST_CUT_BLOCK
        if self._silent >= self._end_blocks or (is_long and self._is_cut_point(power)):
            return self.close()
        return None

    def close(self) -> Change | None:
        """End the open utterance, if there is one."""
        was_open, self.is_open = self.is_open, False
        return Change.CLOSED if was_open else None

    @property
    def blocks_to_end(self) -> int:
        """The fewest further blocks after which silence could end an utterance."""
        return self._end_blocks - (self._silent if self.is_open else 0)

    def blocks_to_end_with(self, speech_blocks: int) -> int:
        """The same, for an utterance that has at least that much speech."""
        missing = speech_blocks - (self.span.speech_blocks if self.is_open else self._onset)
        return missing + self._end_blocks if missing > 0 else self.blocks_to_end

    @property
    def blocks_to_cut(self) -> int:
        """The fewest further blocks after which an utterance could be cut for its length."""
        length = self.blocks - self.span.start if self.is_open else HISTORY_BLOCKS
        return max(FIRST_CUT_BLOCK - length, 1)

    @property
    def is_settled(self) -> bool:
        """Whether the open utterance can only grow if speech resumes."""
        return self._silent >= TAIL_BLOCKS

    def _await_onset(self, probability: float) -> Change | None:
        if probability < _ONSET:
            self._onset, self._onset_sum = 0, 0.0
            return None
        self._onset += 1
        self._onset_sum += probability
        if self._onset < _ONSET_BLOCKS:
            return None
        start = max(self.blocks - HISTORY_BLOCKS, self.span.end)
        self.span = Span(start, self.blocks, self._onset, self._onset_sum)
        self.is_open, self._silent, self._onset, self._onset_sum = True, 0, 0, 0.0
        return Change.OPENED

    def _is_cut_point(self, power: float) -> bool:
        length = self.blocks - self.span.start
        remaining = (MAX_BLOCKS - length) / (MAX_BLOCKS - FIRST_CUT_BLOCK)
        quiet = (
            self.span.power_sum / self.span.speech_blocks * 10 ** (_FIRST_CUT_DB * remaining / 10)
        )
        return length >= MAX_BLOCKS or bool(power <= quiet)
