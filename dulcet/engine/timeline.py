"""A channel as blocks of 32 ms: their samples in a model's band, level and probability of speech.

Utterances, turns and bleed are all spans over it. `fill` extends many timelines in one step, and a
timeline's values depend neither on its chunks nor on the others in that step.
"""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np
import soxr
from numpy.typing import NDArray

from dulcet.features import vad
from dulcet.features.band import Band, RowFilter, band_pass, butterworth, filter_rows, row_filter
from dulcet.features.glitches import GlitchDetector
from dulcet.features.kernels import Float32s, copy, dot, kernel
from dulcet.features.products import LINE
from dulcet.features.vad import BLOCK_SECONDS, MAX_BLOCKS

# A block's figures: its probability of speech, its power in the band, and its RMS above 60 Hz.
PROBABILITY, POWER, LEVEL = range(3)
# They are kept for an utterance, its end silence, an echo's delay and the audio taken at once.
_KEPT_BLOCKS = MAX_BLOCKS + round(8 / BLOCK_SECONDS)
_SPARE_BLOCKS = 128
# G.711's largest value is 0.98 of full scale.
_FULL_SCALE = 0.98
# Silero misses quiet speech, so it hears the loudest recent block brought to this RMS.
DETECTOR_RMS = 0.1
_LOWEST_PEAK = DETECTOR_RMS / 100
_PEAK_DECAY_PER_BLOCK = 0.997
# On a channel that is only timed, Silero rests after a second that is 30 dB below that peak.
_REST_BLOCKS, _REST_SHARE = round(1 / BLOCK_SECONDS), 0.03
# The filters take this many samples at a time.
_ROW_SAMPLES = 64
# A channel's state is Silero's, then the band filter's, the other filter's, and these three.
_PEAK, _QUIET, _IS_SCORED = -3, -2, -1
_NARROW, _WIDE = _PEAK - 2 * LINE, _PEAK - LINE


class Timeline:
    """Blocks are numbered from the stream's start. Only the latest are kept.

    Args:
        is_scored: Otherwise only `figures` and what follows from them may be asked for.

    Attributes:
        end: How many blocks there have been.
    """

    def __init__(self, sample_rate: int, band: Band, *, is_scored: bool = True) -> None:
        self.band, self.block_samples, self.end = band, vad.block_samples(band.sample_rate), 0
        self._resampler = None
        if sample_rate != band.sample_rate:
            self._resampler = soxr.ResampleStream(sample_rate, band.sample_rate, 1)
        self._input_block, self._received = BLOCK_SECONDS * sample_rate, 0
        self._clipped: Counter[int] = Counter()
        self._glitches = GlitchDetector(sample_rate) if is_scored else None
        self._unfilled: list[Float32s] = []
        self._unfilled_count = 0
        self._state = np.zeros(vad.state_size(band.sample_rate) - _NARROW, np.float32)
        self._state[_IS_SCORED] = is_scored
        # Each `fill` adds a piece of samples, and the number of its first block.
        self._pieces: list[Float32s] = []
        self._starts: list[int] = []
        self._figures = self._figure_room = np.empty((0, 3), np.float32)

    def receive(self, samples: Float32s, *, drain: bool = False) -> None:
        """Take the channel's next samples, for the next `fill`. `drain` empties the resampler."""
        if self._glitches:
            self._glitches.push(samples)
            if _reaches_full_scale(samples):
                positions = self._received + np.flatnonzero(np.abs(samples) >= _FULL_SCALE)
                self._clipped.update((positions // self._input_block).astype(int).tolist())
        self._received += len(samples)
        if self._resampler is not None:
            samples = self._resampler.resample_chunk(samples, last=drain)
            if drain:
                self._resampler.clear()
        if len(samples):
            self._unfilled.append(samples)
            self._unfilled_count += len(samples)

    @property
    def unfilled_seconds(self) -> float:
        """Audio that is waiting for the rest of its block."""
        return self._unfilled_count / self.band.sample_rate

    def figures(self, start: int, end: int) -> Float32s:
        """A row for each of these blocks that is at hand, with the columns named above."""
        first = self.end - len(self._figures)
        return self._figures[max(start - first, 0) : max(end - first, 0)]

    def levels(self, start: int, end: int) -> list[float]:
        """The `LEVEL` of each of these blocks. It is zero for those that are not at hand."""
        levels: list[float] = self.figures(start, end)[:, LEVEL].tolist()
        if len(levels) < end - start:
            missing = self.end - len(self._figures) - start
            levels = ([0.0] * missing + levels + [0.0] * (end - start))[: end - start]
        return levels

    def samples(self, start: int, end: int) -> Float32s:
        """These blocks in the band, one a row."""
        first = bisect_right(self._starts, start) - 1
        assert first >= 0
        joined = np.concatenate(self._pieces[first : bisect_left(self._starts, end)])
        return joined[start - self._starts[first] : end - self._starts[first]]

    def speech_blocks(self, start: int, end: int) -> NDArray[np.intp]:
        """Those of these blocks, which must be at hand, that are more likely speech than not."""
        return start + np.flatnonzero(self.figures(start, end)[:, PROBABILITY] >= 0.5)

    def clipped_fraction(self, start: int, end: int) -> float:
        """The share of these blocks' input samples that were at full scale."""
        clipped = sum(count for block, count in self._clipped.items() if start <= block < end)
        return clipped / self._input_block / (end - start)

    def glitch_fraction(self, start: int, end: int) -> float:
        """The share of these blocks that was lost to dropouts or repeated in stutter."""
        assert self._glitches is not None
        return self._glitches.share(start * BLOCK_SECONDS, end * BLOCK_SECONDS)

    def release(self, samples_before: int, clipping_before: int) -> None:
        """Say which blocks will not be asked for again."""
        if (stale := bisect_right(self._starts, samples_before) - 1) <= 0:
            return
        del self._pieces[:stale], self._starts[:stale]
        if self._glitches:
            self._glitches.forget(clipping_before * BLOCK_SECONDS)
        while self._clipped and (oldest := next(iter(self._clipped))) < clipping_before:
            del self._clipped[oldest]

    def _extend(self, blocks: Float32s, figures: Float32s, state: Float32s, rest: Float32s) -> None:
        # These are views of a whole batch, which they must not keep in memory.
        self._state[:] = state
        self._unfilled, self._unfilled_count = [rest.copy()], len(rest)
        if self._glitches:
            self._pieces.append(blocks.copy())
            self._starts.append(self.end)
        count = len(self._figures)
        if count + len(figures) > len(self._figure_room):
            count = min(count, _KEPT_BLOCKS)
            rows = _KEPT_BLOCKS + _SPARE_BLOCKS + len(figures)
            self._figure_room = np.empty((rows, 3), np.float32)
            self._figure_room[:count] = self._figures[-_KEPT_BLOCKS:]
        self._figures = self._figure_room[: count + len(figures)]
        self._figures[count:] = figures
        self.end += len(figures)


def fill(timelines: Sequence[Timeline]) -> None:
    """Add the whole blocks that each has received. All must have the same band."""
    size = timelines[0].block_samples
    due = [each for each in timelines if each._unfilled_count >= size]
    if not due:
        return
    samples = np.concatenate([piece for each in due for piece in each._unfilled])
    lengths = [each._unfilled_count for each in due]
    states = np.array([each._state for each in due])
    blocks, levelled = np.empty((2, len(samples) // size, size), np.float32)
    figures, edges = np.empty((len(blocks), 3), np.float32), np.array([0, *lengths])
    narrow, wide, weights = _constants(due[0].band)
    _filter_and_level(samples, edges, states, narrow, wide, blocks, levelled, figures)
    heard = figures[: sum(length // size for length in lengths), PROBABILITY].nonzero()[0]
    figures[heard, PROBABILITY] = vad.detect(levelled[: len(heard)], edges, states, weights)
    first = end = 0
    for timeline, length, state in zip(due, lengths, states, strict=True):
        span, end = slice(first, first := first + length // size), end + length
        timeline._extend(blocks[span], figures[span], state, samples[end - length % size : end])


@cache
def _constants(band: Band) -> tuple[RowFilter, RowFilter, vad.Weights]:
    sections = band_pass(band), butterworth("high", 2, 60, band.sample_rate)
    narrow, wide = (row_filter(each, _ROW_SAMPLES) for each in sections)
    return narrow, wide, vad.weights(band.sample_rate)


@kernel
def _reaches_full_scale(samples: Float32s) -> bool:
    found = False
    for index in range(len(samples)):
        found |= abs(samples[index]) >= _FULL_SCALE
    return found


@kernel
def _filter_and_level(
    samples: Float32s,
    edges: NDArray[np.intp],
    states: Float32s,
    narrow: RowFilter,
    wide: RowFilter,
    blocks: Float32s,
    levelled: Float32s,
    figures: Float32s,
) -> None:
    """Fill `blocks` and `figures` from each channel's `samples`, of which it has `edges[n + 1]`.

    The blocks that the detector must hear get a `PROBABILITY` of 1 and a row of `levelled`.
    `edges` then says which of those rows are each channel's.
    """
    size, start, first, heard = blocks.shape[1], 0, 0, 0
    for channel in range(len(states)):
        state, length = states[channel], edges[channel + 1]
        last, wide_band = first + length // size, levelled[heard : heard + length // size]
        rows = samples[start : start + wide_band.size].reshape(-1, _ROW_SAMPLES)
        filter_rows(rows, wide, state[_WIDE:], wide_band.reshape(rows.shape))
        if state[_IS_SCORED]:
            filter_rows(rows, narrow, state[_NARROW:], blocks[first:last].reshape(rows.shape))
        for number in range(first, last):
            block = wide_band[number - first]
            level = math.sqrt(dot(block, block) / size)
            state[_PEAK] = max(max(level, state[_PEAK] * _PEAK_DECAY_PER_BLOCK), _LOWEST_PEAK)
            state[_QUIET] = state[_QUIET] + 1 if level < _REST_SHARE * state[_PEAK] else 0
            in_band = blocks[number] if state[_IS_SCORED] else block
            figures[number, POWER], figures[number, LEVEL] = dot(in_band, in_band) / size, level
            is_heard = state[_IS_SCORED] > 0 or state[_QUIET] <= _REST_BLOCKS
            figures[number, PROBABILITY] = is_heard
            if is_heard:
                gain, row = np.float32(DETECTOR_RMS) / state[_PEAK], levelled[heard]
                copy(block, row)
                for index in range(size):
                    row[index] *= gain
                heard += 1
        start, first, edges[channel + 1] = start + length, last, heard
