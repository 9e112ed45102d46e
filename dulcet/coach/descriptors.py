"""Statistics of a take's speech, from which pace and reverberation are estimated.

All come from the telephone band and none depends on the level or on the voice's own pitch.
Each function needs a take with some speech.
"""

import numpy as np

from dulcet.coach.contours import TELEPHONE_BANDS, Contours, decibels, runs
from dulcet.features.frames import FRAME_RATE
from dulcet.features.kernels import Float32s, Float64s, Mask
from dulcet.features.rhythm import syllable_nuclei

# Where the low, middle and high thirds of `TELEPHONE_BANDS` begin.
_THIRDS = (0, 5, 10)
_MODULATION_EDGES_HZ = (1, 2, 3, 4, 5.5, 7, 9, 12, 16, 22, 32, 50)
_VOICED_DB = -18.0
_MARGIN_FRAMES = 30


def noise_powers(contours: Contours) -> Float32s:
    """The power in each band when nobody speaks: that of the quietest frames."""
    spoken = np.flatnonzero(contours.speech)
    near = slice(max(spoken[0] - _MARGIN_FRAMES, 0), spoken[-1] + _MARGIN_FRAMES)
    bands, power = contours.bands[near], contours.power[near]
    # Digital silence is an edit or a dropout, and says nothing about the room.
    audible = bands[power >= power.max() * 1e-9]
    quietest = np.argsort(audible.sum(axis=1))[: max(len(audible) // 20, 1)]
    powers: Float32s = audible[quietest].mean(axis=0)
    return powers


def voiced_frames(contours: Contours) -> Mask:
    """Speech that has a pitch and is loud enough for it to be believed."""
    power = contours.telephone_power
    loud = power >= power[contours.speech].mean() * 10 ** (_VOICED_DB / 10)
    voiced: Mask = contours.speech & loud & (contours.pitch_hz > 0)
    return voiced


def syllable_peaks(contours: Contours) -> Float64s:
    """The times of the loudness peaks that mark syllables. Fast speech has more than show."""
    power = contours.telephone_power / contours.telephone_power[contours.speech].mean()
    energy = decibels(power + 10**-2.5).astype(np.float32)
    return syllable_nuclei(energy, voiced_frames(contours)) / FRAME_RATE


def _levels(bands: Float32s, speech: Mask, floor_db: float) -> Float64s:
    """Each band in decibels about its own mean, so that a microphone's colour drops out."""
    return decibels(bands / (bands[speech].mean(axis=0) + 1e-20) + 10 ** (floor_db / 10))


def timing(contours: Contours) -> Float64s:
    """How often the sound peaks and how quickly it changes, pauses aside."""
    bands = contours.bands[:, TELEPHONE_BANDS]
    speech, voiced = contours.speech, voiced_frames(contours)
    levels = _levels(bands, speech, -15)[speech]
    overall = levels.mean(axis=1, keepdims=True)
    rates = [len(syllable_peaks(contours)), len(runs(voiced))]
    for third in np.add.reduceat(bands, _THIRDS, axis=1).T:
        energy = _levels(third, speech, -20).astype(np.float32)
        rates.append(len(syllable_nuclei(energy, speech)))
    changes = [
        np.abs(series[lag:] - series[:-lag]).mean() + 1e-3
        for series in (overall, levels - overall)
        for lag in (1, 2, 4, 8, 16)
    ]
    return np.log(
        [
            *((np.array(rates) + 1) / contours.speech_seconds),
            *changes,
            *_modulation(overall),
            *_modulation(levels - overall),
        ]
    )


def _modulation(levels: Float64s) -> Float64s:
    """The share of the levels' variation at each rate of change."""
    padded = 1 << max(len(levels), 128).bit_length()
    power = (np.abs(np.fft.rfft(levels - levels.mean(axis=0), padded, axis=0)) ** 2).sum(axis=1)
    edges = (np.array(_MODULATION_EDGES_HZ) * padded / FRAME_RATE).astype(int)
    shares: Float64s = np.add.reduceat(power, edges)[:-1] + 1e-9
    return shares / float(shares.sum())


def fading(contours: Contours) -> Float64s:
    """How steeply sounds can rise and fall. A room slows the falls and fills the dips."""
    bands, noise = contours.bands[:, TELEPHONE_BANDS], noise_powers(contours)[TELEPHONE_BANDS]
    speech, statistics = contours.speech, []
    frames = np.flatnonzero(speech)
    above_noise = np.maximum(bands - noise, 0.3 * noise)
    for third in np.add.reduceat(above_noise, _THIRDS, axis=1).T:
        levels = _levels(third, speech, -40)
        statistics.append(np.percentile(levels[speech], (3, 15, 50)))
        for lag in (2, 5, 10, 20):
            change = levels[np.minimum(frames + lag, len(levels) - 1)] - levels[frames]
            statistics.append(np.percentile(change, (1, 8, 92, 99)))
    noise_shares = noise / (bands[speech].mean(axis=0) + 1e-20)
    statistics.append(decibels(np.add.reduceat(noise_shares, _THIRDS) + 1e-4))
    statistics.append(np.percentile(contours.periodicity[speech], (30, 60, 90)))
    return np.concatenate(statistics)
