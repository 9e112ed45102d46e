"""Turns one utterance's samples into the features of a plan, doing most of it as they arrive."""

import math
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from dulcet.features import native
from dulcet.features.cues import Cues
from dulcet.features.feature_set import Meter, Speech
from dulcet.features.frames import FRAME_RATE, PITCH_REFERENCE_HZ, Contours, FrameAnalyser
from dulcet.features.kernels import Float32s
from dulcet.features.sets import FeaturePlan

# The shortest utterance that every set accepts.
MIN_SECONDS = 0.512
_HIGHEST_SNR_DB = 80
_CUE_SOURCES = (
    "pitch.median",
    "pitch.range",
    "rhythm.syllable_rate",
    "centroid.mean",
    "rhythm.pause_fraction",
)
_CUE_COLUMNS = np.array([native.NAMES.index(name) for name in _CUE_SOURCES])
_PACE_COLUMN = native.NAMES.index("rhythm.syllable_rate")


@dataclass(frozen=True)
class Measurement:
    """An utterance's features in plan order, with what is needed to decide whether to trust it.

    Attributes:
        native: Every feature of the `native` set, whatever the plan.
        is_finite: All of `features` are.
    """

    features: Float32s
    is_finite: bool
    native: Float32s
    cues: Cues
    voiced_seconds: float
    syllables: int
    contours: Contours


class Extractor:
    """A checked plan, ready to run. Safe to share between threads. Raises `ModelError`."""

    def __init__(self, plan: FeaturePlan) -> None:
        plan.check()
        self.plan, self.sets = plan, plan.sets
        for feature_set in self.sets:
            feature_set.load()
        computed = (name for feature_set in self.sets for name in feature_set.names())
        position = {name: index for index, name in enumerate(computed)}
        self.picks = np.array([position[name] for name in plan.names], np.intp)
        self.is_slow = any(each.is_slow for each in self.sets)
        self.works_at_end = any(each.works_at_end for each in self.sets)
        self.needs_samples = any(each.needs_samples for each in self.sets)
        self.needs_script = any(each.needs_script for each in self.sets)


class Extraction:
    """One utterance or take in progress. Call `close` at the end."""

    def __init__(self, extractor: Extractor, script: str | None = None) -> None:
        self._picks, self._band, self._script = extractor.picks, extractor.plan.band, script
        self._frames = FrameAnalyser(self._band)
        self._keeps_samples, self._pieces = extractor.needs_samples, [np.empty(0, np.float32)]
        self._meters = [feature_set.meter(self._band) for feature_set in extractor.sets]
        close = partial(_close_all, self._meters)
        # A session that is dropped without being closed must not strand a slow meter's threads.
        self.close = weakref.finalize(self, close) if extractor.is_slow else close

    def push(self, samples: Float32s) -> None:
        """Take the next band-limited samples."""
        powers = self._frames.push(samples)
        if self._keeps_samples:
            self._pieces.append(samples.copy())
        for meter in self._meters:
            meter.push(samples)
            meter.push_spectra(powers)

    def measure(self, clipped_fraction: float, glitch_fraction: float = 0.0) -> Measurement:
        """The result so far, after at least `MIN_SECONDS`. To repeat it, `push` more first."""
        for meter in self._meters:
            meter.pause()
        contours = self._frames.contours()
        own = native.native_features(contours)
        speech = Speech(np.concatenate(self._pieces), self._band, contours, own, self._script)
        features = np.concatenate([meter.measure(speech) for meter in self._meters])[self._picks]
        active = np.flatnonzero(contours.active)
        return Measurement(
            features,
            bool(np.isfinite(features).all()),
            own,
            _read_cues(own, contours, clipped_fraction, glitch_fraction),
            voiced_seconds=float(np.count_nonzero(contours.voiced) / FRAME_RATE),
            syllables=round(own[_PACE_COLUMN] * (active[-1] - active[0] + 1) / FRAME_RATE),
            contours=contours,
        )


def _read_cues(
    own: Float32s, contours: Contours, clipped_fraction: float, glitch_fraction: float
) -> Cues:
    pitch, pitch_range, pace, brightness, pauses = own[_CUE_COLUMNS].tolist()
    signal_to_noise = max(contours.speech_power / contours.noise_power - 1, 0.01)
    return Cues(
        pitch_hz=round(PITCH_REFERENCE_HZ * 2 ** (pitch / 12), 1),
        pitch_range_st=round(pitch_range, 2),
        syllables_per_s=round(pace, 2),
        brightness_hz=round(brightness, 1),
        pause_fraction=round(pauses, 3),
        level_dbfs=round(10 * math.log10(contours.speech_power), 1),
        snr_db=round(min(10 * math.log10(signal_to_noise), _HIGHEST_SNR_DB), 1),
        clipped_fraction=round(clipped_fraction, 5),
        glitch_fraction=round(glitch_fraction, 4),
    )


def _close_all(meters: Sequence[Meter]) -> None:
    for meter in meters:
        meter.close()
