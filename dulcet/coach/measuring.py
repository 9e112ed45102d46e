"""The values of the measures in `measures.py`, from a take's contours."""

import math
from itertools import pairwise

import numpy as np

from dulcet.coach import descriptors
from dulcet.coach.contours import Contours, decibels, runs
from dulcet.coach.reference import Estimators
from dulcet.features.frames import FRAME_RATE
from dulcet.features.kernels import Float64s, Mask

MIN_SPEECH_SECONDS = 0.5
# With less speech, one word decides the pace and the pitch range, and one vowel the treble.
ENOUGH_SPEECH_SECONDS = 2.0
_MIN_VOICED_FRAMES = 50
_HIGHEST_SNR_DB = 80.0
# Pitch this far from the median is an octave error or creak, not intonation.
_PITCH_REACH_ST = 10.5
# Positions in `contours.BAND_EDGES_HZ`: 330 to 940 Hz, 2.6 to 5.5 kHz, and 2.3 to 3.2 kHz.
_BODY, _TREBLE, _TELEPHONE_TREBLE = slice(2, 7), slice(14, 18), slice(13, 16)
_BELOW_LINE_EDGE, _ABOVE_LINE_EDGE = 15, 17
# No voice falls by this much across the edge of the telephone band.
_LINE_EDGE_DB = 7.0
# On the reference voices, this makes the two ways of measuring treble agree.
_TELEPHONE_TREBLE_OFFSET_DB = 2.0

Values = dict[str, float]
Span = tuple[float, float]


def measure(contours: Contours, estimators: Estimators, pauses: list[Span]) -> Values:
    """Every measure but clipping that there is enough speech for."""
    if contours.speech_seconds < MIN_SPEECH_SECONDS:
        return _without_speech(contours)
    speech_power = float(contours.power[contours.speech].mean())
    values = _level_and_noise(speech_power, float(descriptors.noise_powers(contours).sum()))
    if contours.speech_seconds < ENOUGH_SPEECH_SECONDS:
        return values
    values["treble_db"] = _treble(contours)
    values["reverberation_seconds"] = max(estimators.reverberation(descriptors.fading(contours)), 0)
    values["syllables_per_s"] = math.exp(estimators.log_pace(descriptors.timing(contours)))
    values |= _pause_values(pauses, contours.speech_seconds)
    hertz = contours.pitch_hz[intonation_frames(contours)]
    if len(hertz) >= _MIN_VOICED_FRAMES:
        low, middle, high = np.percentile(hertz, (10, 50, 90)).tolist()
        values |= {"pitch_hz": middle, "pitch_range_st": 12 * math.log2(high / low)}
    return values


def find_pauses(contours: Contours, others: Mask | None = None) -> list[Span]:
    """The gaps between phrases, but for those in which `others` speak."""
    phrases = runs(contours.speech).tolist()
    return [
        (start / FRAME_RATE, stop / FRAME_RATE)
        for (_, start), (stop, _) in pairwise(phrases)
        if others is None or not others[start:stop].any()
    ]


def intonation_frames(contours: Contours) -> Mask:
    """The voiced frames whose pitch is believed."""
    voiced = descriptors.voiced_frames(contours)
    if voiced.any():
        hertz = contours.pitch_hz[voiced]
        voiced[voiced] = np.abs(12 * np.log2(hertz / np.median(hertz))) < _PITCH_REACH_ST
    return voiced


def _without_speech(contours: Contours) -> Values:
    """Speech that is too faint or noisy to detect would be among the louder frames."""
    power = np.sort(contours.power)
    return _level_and_noise(float(power[len(power) // 2 :].mean()), float(power[len(power) // 20]))


def _level_and_noise(speech_power: float, noise_power: float) -> Values:
    level = float(decibels(speech_power))
    snr = min(level - float(decibels(noise_power)), _HIGHEST_SNR_DB)
    return {"level_dbfs": level, "snr_db": snr}


def _treble(contours: Contours) -> float:
    """The consonants' bands against the vowels', up to where a telephone line ends."""
    noise = descriptors.noise_powers(contours)
    heard = contours.bands[contours.speech].mean(axis=0)
    levels: Float64s = decibels(np.maximum(heard - noise, 0.1 * noise) / heard.max() + 1e-8)
    if levels[_BELOW_LINE_EDGE] - levels[_ABOVE_LINE_EDGE] > _LINE_EDGE_DB:
        treble = levels[_TELEPHONE_TREBLE].mean() + _TELEPHONE_TREBLE_OFFSET_DB
    else:
        treble = levels[_TREBLE].mean()
    return float(treble - levels[_BODY].mean())


def _pause_values(pauses: list[Span], speech_seconds: float) -> Values:
    lengths = np.sort([end - start for start, end in pauses] or [0.0])
    paused = np.cumsum(lengths)
    return {
        "pause_fraction": float(paused[-1] / (paused[-1] + speech_seconds)),
        # Half of the time spent pausing is in pauses at least this long.
        "pause_seconds": float(lengths[np.searchsorted(paused, paused[-1] / 2)]),
    }
