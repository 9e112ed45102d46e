"""The `native` set: functionals of Dulcet's own descriptors, and the rhythm measures."""

from collections.abc import Sequence

import numpy as np

from dulcet.features import spectrum
from dulcet.features.frames import ROW, Contours
from dulcet.features.functionals import FUNCTIONALS, summarise
from dulcet.features.kernels import Float32s
from dulcet.features.rhythm import MEASURES, measure_rhythm

VERSION = "1"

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


class NativeFeatures:
    """Computes the named features, and no functionals of other contours."""

    def __init__(self, names: Sequence[str]) -> None:
        parts = [name.split(".") for name in names]
        needed = list(dict.fromkeys(contour for contour, _ in parts if contour != "rhythm"))
        self._jobs = np.array([_CONTOURS[name] for name in needed], np.int64).reshape(-1, 2)
        computed = [["rhythm", measure] for measure in MEASURES]
        computed += [[name, functional] for name in needed for functional in FUNCTIONALS]
        self._picks = np.array([computed.index(part) for part in parts], np.intp)

    def __call__(self, contours: Contours) -> Float32s:
        values, active, voiced = contours.values, contours.active, contours.voiced
        table = summarise(values, (active, voiced, contours.vowel), self._jobs)
        rhythm = measure_rhythm(values, active, voiced)
        return np.concatenate([rhythm, table.ravel()], dtype=np.float32)[self._picks]
