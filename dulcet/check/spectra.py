"""How a recording sounds over time and on average, and how two recordings differ in that."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dulcet.check.clicks import RATE
from dulcet.check.frames import speech_frames
from dulcet.features.kernels import Float32s, Float64s, kernel

_WINDOW, _HOP = 512, 320
_MEL_BANDS, _CEPSTRA, _DYNAMIC_RANGE = 24, 12, 1e-4
STEPS_PER_OCTAVE = 24
SPECTRUM_HZ = 220 * 2 ** (np.arange(5 * STEPS_PER_OCTAVE - 2) / STEPS_PER_OCTAVE)
# Matching costs the product of two lengths, so longer recordings are matched more coarsely.
_MAX_MATCHED_FRAMES = 1500


class SpectrumAnalyser:
    """One channel at `RATE`, in blocks of any size."""

    def __init__(self) -> None:
        self._held = np.zeros(_WINDOW - _HOP, np.float32)
        self._mel = [np.empty((0, _MEL_BANDS), np.float32)]
        self._amplitudes = np.zeros(len(SPECTRUM_HZ))

    def push(self, samples: Float32s) -> None:
        held = np.concatenate([self._held, samples])
        count = max((len(held) - _WINDOW) // _HOP + 1, 0)
        if count:
            window, mel, fine = _filters()
            frames = sliding_window_view(held, _WINDOW)[::_HOP] * window
            powers = np.abs(np.fft.rfft(frames)) ** 2
            self._mel.append(powers @ mel)
            # A mean of amplitudes is ruled less by a few loud vowels than one of powers.
            self._amplitudes += np.sqrt(powers @ fine).sum(axis=0)
        self._held = held[count * _HOP :]

    @property
    def amplitudes(self) -> Float64s:
        """The sum over all frames at each of `SPECTRUM_HZ`. Recordings can be added."""
        return self._amplitudes

    def cepstra(self) -> Float32s:
        """A row every 20 ms of speech, without what is constant in the voice and the line."""
        mel = np.concatenate(self._mel)
        mel = mel[speech_frames(mel.sum(axis=1, dtype=np.float64))]
        if not len(mel):
            return np.empty((0, _CEPSTRA), np.float32)
        levels = np.log(mel + _DYNAMIC_RANGE * mel.mean())
        cosines = np.cos(
            np.outer(np.arange(_MEL_BANDS) + 0.5, np.arange(_CEPSTRA)) * np.pi / _MEL_BANDS
        )
        cepstra: Float32s = ((levels - levels.mean(axis=0)) @ cosines).astype(np.float32)
        return cepstra


def shape_db(amplitudes: Float64s) -> Float64s:
    """A spectrum in decibels about its mean, along the last axis. Faint bands count as equal."""
    levels = 20 * np.log10(amplitudes + 0.003 * amplitudes.max(axis=-1, keepdims=True) + 1e-12)
    shape: Float64s = levels - levels.mean(axis=-1, keepdims=True)
    return shape


class Match(NamedTuple):
    """Two recordings' words at their best alignment.

    Attributes:
        distance: 0 for copies, about 0.15 for two runs of a line, and over 0.5 for other words.
        part_distance: The same, if the first recording may go on after the second has ended.
        lacking_seconds: For how long it then goes on.
    """

    distance: float
    part_distance: float
    lacking_seconds: float


def match(first: Float32s, second: Float32s) -> Match:
    """Of two recordings' `cepstra`."""
    step = -(-max(len(first), len(second)) // _MAX_MATCHED_FRAMES)
    first, second = (_unit(each, step) for each in (first, second))
    costs = _warping_costs(first, np.ascontiguousarray(second.T))
    lacking = len(costs) - 1 - int(costs.argmin())
    return Match(float(costs[-1]), float(costs.min()), lacking * step * _HOP / RATE)


def _unit(cepstra: Float32s, step: int) -> Float32s:
    pooled = np.add.reduceat(cepstra, np.arange(0, len(cepstra), step))
    pooled /= np.sqrt(pooled.std(axis=0) + 1e-6)
    unit: Float32s = pooled / (np.linalg.norm(pooled, axis=1, keepdims=True) + 1e-6)
    return unit


@kernel
def _warping_costs(first: Float32s, second: Float32s) -> Float64s:
    """For each row of `first`, the mean cost of dynamic time warping to `second`'s last column."""
    rows, columns = len(first), second.shape[1]
    previous, current = np.full(columns + 1, np.inf), np.full(columns + 1, np.inf)
    previous[0], means, costs = 0, np.empty(rows), np.empty(columns, np.float32)
    for row in range(rows):
        # A row at a time, since a whole matrix of costs takes longer to allocate than to search.
        costs[:] = 1
        for cepstrum in range(len(second)):
            value = first[row, cepstrum]
            for column in range(columns):
                costs[column] -= value * second[cepstrum, column]
        current[0] = total = np.inf
        for column in range(columns):
            # Lingering on a frame costs extra, or one vowel would stand in for whole words.
            straight = costs[column] + 0.15
            from_above = min(previous[column] + 2 * costs[column], previous[column + 1] + straight)
            current[column + 1] = total = min(from_above, total + straight)
        means[row] = total / (row + 1 + columns)
        previous, current = current, previous
    return means


@cache
def _filters() -> tuple[Float32s, Float32s, Float32s]:
    hertz = np.fft.rfftfreq(_WINDOW, 1 / RATE)[:, None]
    mels, edges = np.log1p(hertz / 700), np.linspace(np.log1p(1 / 7), np.log1p(10), _MEL_BANDS + 2)
    mel = np.maximum(1 - np.abs(mels - edges[1:-1]) / (edges[1] - edges[0]), 0)
    fine = np.maximum(1 - np.abs(hertz - SPECTRUM_HZ) / (0.15 * SPECTRUM_HZ), 0)
    window, fine = np.hanning(_WINDOW), fine / fine.sum(axis=0)
    return window.astype(np.float32), mel.astype(np.float32), fine.astype(np.float32)
