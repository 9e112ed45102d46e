"""Harmonicity, jitter and shimmer of voiced frames, given their pitch period."""

import math

import numpy as np

from dulcet.features.kernels import Float32s, dot, kernel
from dulcet.features.pitch import vertex

COLUMNS = ("period", "harmonicity", "jitter", "shimmer")
_PERIOD, _HARMONICITY, _JITTER, _SHIMMER = range(len(COLUMNS))

_TAPS = 8
_PHASES = 32
_DISTANCES = np.arange(_TAPS) - (_TAPS // 2 - 1) - np.linspace(0, 1, _PHASES + 1)[:, None]
_FRACTIONAL_DELAYS = (np.sinc(_DISTANCES) * np.sinc(_DISTANCES / (_TAPS / 2))).astype(np.float32)
# How far from the frame's period one cycle may be.
_SEARCH = 0.08


@kernel
def measure_frames(
    samples: Float32s,
    fundamental: Float32s,
    hop: int,
    first: int,
    periods: Float32s,
    rows: Float32s,
) -> None:
    """Measure the frames from `first` on, except those already measured at that period."""
    delayed = np.empty(3 * hop, np.float32)
    for index in range(len(periods)):
        frame, period = first + index, float(periods[index])
        if period == 0 or rows[frame, _PERIOD] == period:
            continue
        rows[frame, _PERIOD] = period
        rows[frame, _HARMONICITY] = _harmonicity(samples[frame * hop :], period, delayed)
        rows[frame, _JITTER], rows[frame, _SHIMMER] = _perturbation(
            fundamental, frame * hop, period
        )


@kernel
def _harmonicity(samples: Float32s, period: float, delayed: Float32s) -> float:
    """Harmonics-to-noise ratio in dB, from the correlation with one period later."""
    whole = int(period)
    taps = _FRACTIONAL_DELAYS[round((period - whole) * _PHASES)]
    later = samples[whole - (_TAPS // 2 - 1) :]
    for index in range(len(delayed)):
        total = np.float32(0)
        for tap in range(_TAPS):
            total += taps[tap] * later[index + tap]
        delayed[index] = total
    energy = dot(samples[: len(delayed)], samples) * dot(delayed, delayed)
    correlation = min(0.999, max(0.1, dot(delayed, samples) / math.sqrt(energy + 1e-30)))
    return 10 * math.log10(correlation / (1 - correlation))


@kernel
def _perturbation(samples: Float32s, start: int, period: float) -> tuple[float, float]:
    """Relative period change, and level change in dB, around the frame's second cycle."""
    length = round(period)
    reach = max(2, int(_SEARCH * period))
    # Cycles are cut just ahead of their main peak, so that none straddles two pulses.
    search = samples[start + length + length // 4 + reach + 1 :]
    peak, height = 0, np.float32(0)
    for index in range(length):
        if abs(search[index]) > height:
            peak, height = index, abs(search[index])
    cut = start + length + reach + 1 + peak
    cycle = samples[cut : cut + length]
    before = -_best_lag(samples, cycle, cut, -length, reach)
    after = _best_lag(samples, cycle, cut, length, reach)
    following = samples[cut + round(after) :][:length]
    level_change = (dot(following, following) + 1e-20) / (dot(cycle, cycle) + 1e-20)
    return abs(after - before) / period, abs(10 * math.log10(level_change))


@kernel
def _best_lag(samples: Float32s, cycle: Float32s, cut: int, expected: int, reach: int) -> float:
    """The lag near `expected` at which the waveform best matches `cycle`."""
    best, best_lag = -np.inf, float(expected)
    before = middle = np.inf
    for lag in range(expected - reach - 1, expected + reach + 2):
        other = samples[cut + lag :]
        product = energy = np.float32(0)
        for index in range(len(cycle)):
            product += cycle[index] * other[index]
            energy += other[index] * other[index]
        after = float(product) / math.sqrt(energy + 1e-20)
        if middle > before and middle >= after and middle > best:
            best, best_lag = middle, lag - 1 + vertex(before, middle, after)[0]
        before, middle = middle, after
    return best_lag
