"""Tells misread bytes from sound that is simply not speech, such as hold music.

Audio counts as misread only if some other reading of the same bytes makes more sense of them.
"""

from functools import cache
from itertools import accumulate

import numpy as np
import soxr
from numpy.typing import NDArray

from dulcet.audio.decoding import G711
from dulcet.features.kernels import Float32s
from dulcet.features.vad import SpeechDetector

_DETECTOR_RATE, _DETECTOR_RMS, _DETECTOR_SECONDS = 8000, 0.05, 6
# How many times too fast the audio may be playing.
_SPEEDS = (2, 1 / 2, 3, 1 / 3, 6, 1 / 6)
# The detector's mean for speech without its pauses is above this, and for music below 0.55.
_SPEECH_PROBABILITY = 0.72
_SPECTRUM_SAMPLES = 256
# Heavy rain stays below this.
_WHITE_FLATNESS = 0.75


def is_out_of_step(samples: Float32s) -> bool:
    """Whether these are noise, and stop being noise when read as 16 bits from one byte on."""
    shifted = np.frombuffer(_as_pcm(samples)[1:-1], "<i2").astype(np.float32)
    flatness = _flatness(samples)
    return flatness > 0.4 and _flatness(shifted) < 0.6 * flatness


def is_white_noise(samples: Float32s) -> bool:
    """Compressed or encrypted data sounds so when it is read as samples."""
    return _flatness(samples) > _WHITE_FLATNESS


def true_encoding(samples: Float32s, sample_rate: int) -> str | None:
    """The encoding in which the bytes behind `samples` are speech, if there is another."""
    others, declared = _other_decodings(samples), _flatness(samples)
    # The wrong law of G.711 can still be understood, but is noisier than the right one.
    for flatness, encoding in sorted((_flatness(other), name) for name, other in others.items()):
        if flatness >= declared:
            break
        # A wrong encoding makes the pauses loud too, so they are still among the samples.
        blocks = _rows(others[encoding], sample_rate // 32)
        levels = blocks.std(axis=1)
        spoken = blocks[levels > levels.max(initial=0) / 20].ravel()
        if _is_speech(spoken, sample_rate):
            return encoding
    return None


def wrong_speed(samples: Float32s, sample_rate: int) -> float | None:
    """About how many times too fast `samples` play, if at another rate they are speech."""
    return next((speed for speed in _SPEEDS if _is_speech(samples, sample_rate / speed)), None)


def _other_decodings(samples: Float32s) -> dict[str, Float32s]:
    declared, content = "pcm_s16le", _as_pcm(samples)
    steps = np.frombuffer(content, "<u2")
    for law, table in G711.items():
        codes = _code_of_each_step(law).take(steps)
        if np.array_equal(table.take(codes), samples):
            declared, content = law, codes.tobytes()
    content = content[: len(content) // 4 * 4]
    decodings = {law: table[np.frombuffer(content, np.uint8)] for law, table in G711.items()}
    decodings["pcm_s16le"] = np.frombuffer(content, "<i2").astype(np.float32)
    decodings["pcm_f32le"] = np.nan_to_num(np.frombuffer(content, "<f4")).clip(-1, 1)
    del decodings[declared]
    return decodings


@cache
def _code_of_each_step(law: str) -> NDArray[np.uint8]:
    """The inverse of a G.711 table, by a sample's 16 bits."""
    codes = np.zeros(2**16, np.uint8)
    # Of μ-law's two zeros this keeps 0xFF, which is common in 16-bit speech.
    np.maximum.at(codes, np.frombuffer(_as_pcm(G711[law]), "<u2"), np.arange(256, dtype=np.uint8))
    return codes


def _as_pcm(samples: Float32s) -> bytes:
    return np.rint(samples * 32768).clip(-32768, 32767).astype("<i2").tobytes()


def _is_speech(samples: Float32s, sample_rate: float) -> bool:
    if len(samples) < 0.4 * sample_rate:
        return False
    samples = samples[: round(_DETECTOR_SECONDS * sample_rate)]
    samples = soxr.resample(samples - samples.mean(), sample_rate, _DETECTOR_RATE, "LQ")
    detector = SpeechDetector(_DETECTOR_RATE)
    blocks = _rows(samples * np.float32(_DETECTOR_RMS / (samples.std() + 1e-9)), detector.block)
    # Hold music is examined again and again, and its first third usually rules speech out.
    doubts = accumulate(np.sum(1 - detector(part)) for part in np.array_split(blocks, 3))
    return all(doubt < (1 - _SPEECH_PROBABILITY) * len(blocks) for doubt in doubts)


def _flatness(samples: Float32s) -> float:
    """From 0 for tones to 1 for white noise."""
    spectra = np.fft.rfft(_rows(samples, _SPECTRUM_SAMPLES) * np.hanning(_SPECTRUM_SAMPLES))
    power = np.square(np.abs(spectra[:, 2:])).sum(axis=0) + 1e-20
    return float(np.exp(np.log(power).mean()) / power.mean())


def _rows(samples: Float32s, width: int) -> Float32s:
    return samples[: len(samples) // width * width].reshape(-1, width)
