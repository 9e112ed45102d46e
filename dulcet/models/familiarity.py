"""Tells a person's voice from audio that no model was trained on, by its `native` features."""

from dataclasses import astuple, dataclass
from functools import cache
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from dulcet.errors import ModelError
from dulcet.features.band import BANDS, Band
from dulcet.features.kernels import Float32s
from dulcet.models.stored import read_versioned

FORMAT_VERSION = 1
CLASSIFIERS_FILE = Path(__file__).with_name("familiarity.json")
# Standardised features are clipped here, so that no single odd one decides.
LIMIT = 4.0

Fault = Literal["too_fast", "too_slow", "garbled", "synthesised"]
FAULTS: tuple[Fault, ...] = get_args(Fault)


@dataclass(frozen=True)
class Weights:
    """A logistic regression of each of `FAULTS` against a person, on standardised features."""

    centre: tuple[float, ...]
    spread: tuple[float, ...]
    weights: tuple[tuple[float, ...], ...]
    bias: tuple[float, ...]


@dataclass(frozen=True)
class Classifiers:
    """The contents of `CLASSIFIERS_FILE`: a classifier for each band, by its name."""

    bands: dict[str, Weights]
    credits: tuple[str, ...]
    format_version: int = FORMAT_VERSION


class FaultClassifier:
    """Safe to share between threads."""

    def __init__(self, stored: Weights) -> None:
        self._centre, self._spread, self._weights, self._bias = (
            np.array(each, np.float32) for each in astuple(stored)
        )

    def log_odds(self, native: Float32s) -> Float32s:
        """The log odds of each of `FAULTS` against a person, for one utterance."""
        standard = np.clip((native - self._centre) / self._spread, -LIMIT, LIMIT)
        return np.asarray(np.dot(self._weights, standard) + self._bias)


@cache
def fault_classifier(band: Band) -> FaultClassifier | None:
    """The bundled classifier for `band`, if it is one of the usual two."""
    stored = read_versioned(CLASSIFIERS_FILE, Classifiers, FORMAT_VERSION, ModelError).bands
    found = (FaultClassifier(each) for name, each in stored.items() if BANDS[name] == band)
    return next(found, None)
