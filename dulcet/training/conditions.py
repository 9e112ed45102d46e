"""Copies of a recording as another line or room would deliver it."""

from collections.abc import Callable

import numpy as np
import soxr
from scipy.signal import butter, sosfilt

from dulcet.features.kernels import Float32s
from dulcet.stream.decoding import G711, encode

Sound = tuple[Float32s, int]

CLEAN = "clean"
TRAINING_CONDITIONS = (CLEAN, "telephone", "noise")
NOISE_SNR_DB = 20
_TELEPHONE_RATE = 8000


def _clean(samples: Float32s, rate: int, _random: np.random.Generator) -> Sound:
    return samples, rate


def _telephone(samples: Float32s, rate: int, _random: np.random.Generator) -> Sound:
    line = butter(4, (300, 3400), "bandpass", fs=_TELEPHONE_RATE, output="sos")
    narrow = sosfilt(line, soxr.resample(samples, rate, _TELEPHONE_RATE), axis=0)
    codes = np.frombuffer(encode(narrow.ravel(), "mulaw"), np.uint8)
    return G711["mulaw"][codes].reshape(narrow.shape), _TELEPHONE_RATE


def _noise(samples: Float32s, rate: int, random: np.random.Generator) -> Sound:
    level = samples.std(axis=0) * np.float32(10 ** (-NOISE_SNR_DB / 20))
    return samples + level * random.standard_normal(samples.shape, np.float32), rate


def _quiet(samples: Float32s, rate: int, _random: np.random.Generator) -> Sound:
    return samples * np.float32(10 ** (-15 / 20)), rate


def _resampled(samples: Float32s, rate: int, _random: np.random.Generator) -> Sound:
    return soxr.resample(samples, rate, 44100), 44100


def _offset(samples: Float32s, rate: int, _random: np.random.Generator) -> Sound:
    return samples + np.float32(0.05), rate


# Name to (description, function of samples shaped (samples, channels)).
CONDITIONS: dict[str, tuple[str, Callable[[Float32s, int, np.random.Generator], Sound]]] = {
    CLEAN: ("as recorded", _clean),
    "telephone": ("through a G.711 telephone line", _telephone),
    "noise": (f"with white noise at {NOISE_SNR_DB} dB SNR", _noise),
    "quiet": ("15 dB quieter", _quiet),
    "resampled": ("resampled to 44.1 kHz", _resampled),
    "dc_offset": ("with a DC offset of 5% of full scale", _offset),
}


def degrade(samples: Float32s, rate: int, condition: str, seed: int) -> Sound:
    """The recording under one of `CONDITIONS`. The same seed gives the same copy."""
    return CONDITIONS[condition][1](samples, rate, np.random.default_rng(seed))
