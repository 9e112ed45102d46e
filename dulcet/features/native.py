"""The `native` set: functionals of Dulcet's own descriptors, and the rhythm measures."""

import numpy as np

from dulcet.features import spectrum
from dulcet.features.band import Band
from dulcet.features.feature_set import FeatureSet, Meter, Speech
from dulcet.features.frames import ROW, Contours
from dulcet.features.functionals import FUNCTIONALS, summarise
from dulcet.features.kernels import Float32s
from dulcet.features.rhythm import MEASURES, measure_rhythm

_CEPSTRA = tuple(f"mfcc{order}" for order in range(1, spectrum.CEPSTRA + 1))
_OVER_ACTIVE = (
    *("loudness", "rms", "energy", "energy_change"),
    *("band_250_650", "band_400_500", "band_1000_4000", "zero_crossings", "flux", "slope"),
    *("rolloff_75", "rolloff_90", "centroid", "entropy", "sharpness", "cepstral_change"),
    *_CEPSTRA,
)
_OVER_VOICED = ("pitch", "pitch_change", "voicing", "harmonicity", "jitter", "shimmer")
_OVER_VOWELS = ("pitch", "harmonicity", "slope", *_CEPSTRA)
# Each contour's row, and which of (active, voiced, vowel) frames it is taken over.
_CONTOURS = {
    **{name: (ROW[name], 0) for name in _OVER_ACTIVE},
    **{name: (ROW[name], 1) for name in _OVER_VOICED},
    **{f"vowel_{name}": (ROW[name], 2) for name in _OVER_VOWELS},
}
NAMES = (
    *(f"rhythm.{measure}" for measure in MEASURES),
    *(
        f"{contour}.{functional}"
        for contour in _CONTOURS
        for functional in (("mean", "sd") if "mfcc" in contour else FUNCTIONALS)
    ),
)


_JOBS = np.array(list(_CONTOURS.values()), np.int64)
_COMPUTED = [
    *(f"rhythm.{measure}" for measure in MEASURES),
    *(f"{contour}.{functional}" for contour in _CONTOURS for functional in FUNCTIONALS),
]
_PICKS = np.array([_COMPUTED.index(name) for name in NAMES], np.intp)


def native_features(contours: Contours) -> Float32s:
    """The values of `NAMES`."""
    values, active, voiced = contours.values, contours.active, contours.voiced
    table = summarise(values, (active, voiced, contours.vowel), _JOBS)
    rhythm = measure_rhythm(values, active, voiced)
    return np.concatenate([rhythm, table.ravel()], dtype=np.float32)[_PICKS]


class NativeSet(FeatureSet, Meter):
    """The engine measures these for every utterance, since its gates and cues need them."""

    name, version = "native", "1"

    def names(self) -> tuple[str, ...]:
        return NAMES

    def meter(self, band: Band) -> Meter:
        return self

    def measure(self, speech: Speech) -> Float32s:
        return speech.native
