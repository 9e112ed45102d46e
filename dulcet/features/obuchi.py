"""The `obuchi` set: the 14 descriptors and 23 functionals of Obuchi's Tables 1 and 2.

The descriptors are Dulcet's own, and the final sound is found without a speech recogniser.
"""

import numpy as np

from dulcet.features.band import Band
from dulcet.features.feature_set import FeatureSet, Meter, Speech
from dulcet.features.frames import FRAME_RATE, PITCH_REFERENCE_HZ, Contours
from dulcet.features.kernels import Float32s, Float64s
from dulcet.features.rhythm import syllable_frames, syllable_nuclei

_DESCRIPTORS = {
    "rms_energy": "rms",
    "log_energy": "energy",
    "f0": "pitch",
    "voicing_probability": "voicing",
    "spectral_max_position": "peak_hz",
    "spectral_min_position": "trough_hz",
    "spectral_centroid": "centroid",
    "spectral_entropy": "entropy",
    "spectral_variance": "spread",
    "spectral_skewness": "skewness",
    "spectral_kurtosis": "kurtosis",
    "spectral_slope": "slope",
    "spectral_harmonicity": "harmonicity",
    "spectral_sharpness": "sharpness",
}
_FUNCTIONALS = (
    *("max", "min", "range", "max_position", "min_position", "mean"),
    *("max_minus_mean", "mean_minus_min"),
    *("linreg_slope", "linreg_offset", "linreg_linear_error", "linreg_quadratic_error"),
    *("qreg_coef1", "qreg_coef2", "qreg_coef3", "qreg_linear_error", "qreg_quadratic_error"),
    "contour_centroid",
    *("segments", "seglen_mean", "seglen_max", "seglen_min", "seglen_sd"),
)
NAMES = (
    *(f"{descriptor}.{functional}" for descriptor in _DESCRIPTORS for functional in _FUNCTIONALS),
    "length.utterance",
    "length.final_sound",
)


class ObuchiSet(FeatureSet, Meter):
    name, version = "obuchi", "1"

    def names(self) -> tuple[str, ...]:
        return NAMES

    def meter(self, band: Band) -> Meter:
        return self

    def measure(self, speech: Speech) -> Float32s:
        return obuchi_features(speech.contours)


def obuchi_features(contours: Contours) -> Float32s:
    """The values of `NAMES`. Positions run from 0 to 1 over the speech; lengths are seconds."""
    frames = np.flatnonzero(contours.active)
    speech = slice(frames[0], frames[-1] + 1)
    rows = {name: contours[source].astype(np.float64) for name, source in _DESCRIPTORS.items()}
    rows["f0"] = PITCH_REFERENCE_HZ * 2 ** (rows["f0"] / 12) * contours.voiced
    rows["spectral_variance"] **= 2
    values = np.array(list(rows.values()))[:, speech]
    table = np.column_stack(
        [*_extremes(values), *_regressions(values), [_segments(row) for row in values]]
    )
    nuclei = syllable_nuclei(contours["energy"], contours.voiced)
    syllables = syllable_frames(contours["energy"], contours.active, nuclei)
    lengths = np.array([values.shape[1], syllables[-1:].sum()]) / FRAME_RATE
    return np.concatenate([table.ravel(), lengths], dtype=np.float32)


def _extremes(values: Float64s) -> list[Float64s]:
    high, low, mean = values.max(axis=1), values.min(axis=1), values.mean(axis=1)
    positions = np.array([values.argmax(axis=1), values.argmin(axis=1)]) / values.shape[1]
    return [high, low, high - low, *positions, mean, high - mean, mean - low]


def _regressions(values: Float64s) -> list[Float64s]:
    time = np.linspace(0, 1, values.shape[1])
    columns = []
    for degree in (1, 2):
        design = np.vander(time, degree + 1)
        coefficients = np.linalg.lstsq(design, values.T)[0]
        error = values - (design @ coefficients).T
        columns += [*coefficients, np.abs(error).mean(axis=1), (error**2).mean(axis=1)]
    mass = values - values.min(axis=1, keepdims=True) + 1e-12
    return [*columns, mass @ time / mass.sum(axis=1)]


def _segments(contour: Float64s) -> list[float]:
    """Count and lengths of the stretches that a contour spends at or above its mean."""
    above = contour >= min(contour.mean(), contour.max())
    edges = np.flatnonzero(np.diff(above, prepend=False, append=False))
    lengths = (edges[1::2] - edges[::2]) / FRAME_RATE
    return [len(lengths), lengths.mean(), lengths.max(), lengths.min(), lengths.std()]
