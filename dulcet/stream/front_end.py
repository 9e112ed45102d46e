"""One channel's samples, at any rate, into 32 ms blocks in a model's rate and band."""

from collections import Counter

import numpy as np
import soxr

from dulcet.features.band import Band, Filter, band_pass, butterworth
from dulcet.features.kernels import Float32s, Float64s, dot, kernel
from dulcet.stream.vad import BLOCK_SECONDS

# G.711's largest value is 0.98 of full scale.
_FULL_SCALE = 0.98
# Silero misses quiet speech, so it hears the loudest recent block brought to this RMS.
_DETECTOR_RMS = 0.1
_DETECTOR_MAX_GAIN = 100.0
_PEAK_DECAY_PER_BLOCK = 0.997


class FrontEnd:
    """Resamples, filters and re-blocks. The blocks do not depend on how the input is cut."""

    def __init__(self, sample_rate: int, band: Band) -> None:
        self._resampler = None
        if sample_rate != band.sample_rate:
            self._resampler = soxr.ResampleStream(sample_rate, band.sample_rate, 1)
        self._band_pass = Filter(band_pass(band))
        self._remove_offset = Filter(butterworth("high", 2, 60, band.sample_rate))
        self._peak_rms = np.zeros(1)
        self._block = round(BLOCK_SECONDS * band.sample_rate)
        self._input_block = BLOCK_SECONDS * sample_rate
        self._partial = np.empty(0, np.float32)
        self._received = 0
        self._clipped: Counter[int] = Counter()

    def __call__(self, samples: Float32s, *, drain: bool = False) -> tuple[Float32s, Float32s]:
        """The blocks that `samples` completes, one a row: in band, and for the speech detector.

        `drain` empties the resampler.
        """
        if _reaches_full_scale(samples):
            positions = self._received + np.flatnonzero(np.abs(samples) >= _FULL_SCALE)
            self._clipped.update((positions // self._input_block).astype(int).tolist())
        self._received += len(samples)
        if self._resampler is not None:
            samples = self._resampler.resample_chunk(samples, last=drain)
            if drain:
                self._resampler.clear()
        samples = np.concatenate([self._partial, samples])
        whole = len(samples) - len(samples) % self._block
        self._partial = samples[whole:].copy()
        for_detector = self._remove_offset(samples[:whole]).reshape(-1, self._block)
        _follow_peak(for_detector, self._peak_rms)
        return self._band_pass(samples[:whole]).reshape(-1, self._block), for_detector

    @property
    def held_seconds(self) -> float:
        """Audio that is waiting for the rest of its block."""
        return BLOCK_SECONDS * len(self._partial) / self._block

    def take_clipped_share(self, block: int) -> float:
        """The share of a block's input samples that were at full scale. Ask once per block."""
        return self._clipped.pop(block, 0) / self._input_block


@kernel
def _reaches_full_scale(samples: Float32s) -> bool:
    found = False
    for index in range(len(samples)):
        found |= abs(samples[index]) >= _FULL_SCALE
    return found


@kernel
def _follow_peak(blocks: Float32s, peak_rms: Float64s) -> None:
    for block in blocks:
        peak_rms[0] = max(
            np.sqrt(dot(block, block) / len(block)),
            peak_rms[0] * _PEAK_DECAY_PER_BLOCK,
            _DETECTOR_RMS / _DETECTOR_MAX_GAIN,
        )
        block *= np.float32(_DETECTOR_RMS / peak_rms[0])
