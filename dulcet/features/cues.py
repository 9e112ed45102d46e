"""Plain measurements that a person can understand and act on."""

import math
from dataclasses import dataclass

from dulcet.features.frames import PITCH_REFERENCE_HZ, Contours
from dulcet.features.kernels import Float32s

# The native features that `read_cues` takes, in order.
SOURCES = (
    "pitch.median",
    "pitch.range",
    "rhythm.syllable_rate",
    "centroid.mean",
    "rhythm.pause_fraction",
)
_HIGHEST_SNR_DB = 80


@dataclass(frozen=True)
class Cues:
    """What one utterance sounded like, measured inside the model's band.

    Attributes:
        pitch_hz: Median pitch.
        pitch_range_st: Semitones from the 10th to the 90th percentile of pitch.
        syllables_per_s: Pace, pauses included.
        brightness_hz: Mean spectral centroid.
        pause_fraction: Share of the utterance spent in pauses.
        level_dbfs: RMS level of the speech as it arrived.
        snr_db: Speech level over that of the quietest frames.
        clipped_fraction: Share of the input's samples at full scale.
    """

    pitch_hz: float
    pitch_range_st: float
    syllables_per_s: float
    brightness_hz: float
    pause_fraction: float
    level_dbfs: float
    snr_db: float
    clipped_fraction: float


def read_cues(sources: Float32s, contours: Contours, clipped_fraction: float) -> Cues:
    """Cues from the values of `SOURCES`."""
    pitch, pitch_range, pace, brightness, pauses = sources.tolist()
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
    )
