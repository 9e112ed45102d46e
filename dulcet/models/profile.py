"""Listener profiles, and the panel that scores a voice for many listeners at once."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dulcet.errors import ProfileError
from dulcet.features.cues import Cues
from dulcet.models.stored import read_versioned, write_json

if TYPE_CHECKING:  # The client sends profiles, and must not load numba.
    from dulcet.features.kernels import Float64s
    from dulcet.models.card import Card

FORMAT_VERSION = 1
TASTE_CUES = ("pitch", "pitch_range", "pace", "brightness")
MAX_PROFILES = 1000
MAX_NAME_LETTERS = 200
# A model with more listeners than this would flood every event with their scores.
_MAX_OWN_LISTENERS = 20


def taste_cues(cues: Cues) -> tuple[float, ...]:
    """The `TASTE_CUES` of an utterance. Frequencies become octaves, as they are heard."""
    pitch, brightness = math.log2(cues.pitch_hz), math.log2(cues.brightness_hz)
    return pitch, cues.pitch_range_st, cues.syllables_per_s, brightness


def voice_vector(card: Card, merit: Iterable[float], cues: Cues) -> Float64s:
    """What a listener's weights apply to: merit, then the taste cues in reference SDs."""
    spreads = (card.reference.cues[name] for name in TASTE_CUES)
    standard = [(v - s.mean) / s.sd for v, s in zip(taste_cues(cues), spreads, strict=True)]
    return np.array([*merit, *standard], np.float64)


@dataclass(frozen=True)
class Evidence:
    """What a listener's answers say of their weights. It stays small, and names no voice.

    Attributes:
        recent: The latest answers one after another, each as winner minus loser.
        precision: A Gaussian summary of any earlier ones: its lower triangle, row by row.
        pull: That precision times the mean.
    """

    recent: tuple[float, ...]
    precision: tuple[float, ...]
    pull: tuple[float, ...]


@dataclass(frozen=True)
class Profile:
    """One listener's taste under one model.

    Attributes:
        model_sha256: The `network_sha256` of that model's card.
        direction: Weights on the merit space.
        cue_weights: Weights on `TASTE_CUES`, per reference SD.
        answers: How many comparisons it was fitted to.
        description: What was learnt and how sure that is, in words.
        evidence: What a `Calibration` needs to go on refining it. Scoring does not use it.
    """

    name: str
    model: str
    model_sha256: str
    direction: tuple[float, ...]
    cue_weights: dict[str, float]
    answers: int = 0
    description: str = ""
    evidence: Evidence | None = None
    format_version: int = FORMAT_VERSION

    @classmethod
    def read(cls, path: str | Path) -> Profile:
        """Read a profile's file. Raises `ProfileError`."""
        return read_versioned(Path(path), cls, FORMAT_VERSION, ProfileError)

    def write(self, path: str | Path) -> None:
        """Write the profile as JSON. The file is replaced whole or not at all."""
        write_json(Path(path), self)

    def suits(self, card: Card) -> bool:
        """Whether it was made for that model, or for an earlier one that it can stand in for."""
        known = self.model_sha256 == card.network_sha256 or self.model_sha256 in card.predecessors
        return known and len(self.direction) == len(card.consensus)

    def weights(self, card: Card) -> list[float]:
        """The weights for `voice_vector`. Raises `ProfileError` if they are not for `card`."""
        # A profile may come from a client's message, which no file reader has checked.
        if not 0 < len(self.name.strip()) <= len(self.name) <= MAX_NAME_LETTERS:
            raise ProfileError(f"a profile's name must have 1 to {MAX_NAME_LETTERS} letters")
        if self.format_version != FORMAT_VERSION:
            raise ProfileError(
                f"the profile {self.name!r} has format version {self.format_version}; "
                f"this Dulcet reads {FORMAT_VERSION}"
            )
        if not self.cue_weights.keys() <= set(TASTE_CUES):
            raise ProfileError(
                f"the profile {self.name!r} weighs a cue other than {', '.join(TASTE_CUES)}"
            )
        if not self.suits(card):
            raise ProfileError(
                f"the profile {self.name!r} was fitted to another model ({self.model!r}) "
                f"than this one ({card.name!r}): calibrate it again"
            )
        own = [*self.direction, *(self.cue_weights.get(name, 0.0) for name in TASTE_CUES)]
        to_earlier = card.predecessors.get(self.model_sha256)
        return own if to_earlier is None else list((np.array(own) @ to_earlier).tolist())


class Panel:
    """The consensus, a model's own listeners and any profiles, as one matrix."""

    def __init__(self, card: Card, profiles: Iterable[Profile] = ()) -> None:
        no_cues = [0.0] * len(TASTE_CUES)
        personal: dict[str, list[float]] = {}
        for profile in profiles:
            if profile.name in personal:
                raise ProfileError(f"two profiles are named {profile.name!r}")
            if len(personal) == MAX_PROFILES:
                raise ProfileError(f"more than the limit of {MAX_PROFILES} profiles")
            personal[profile.name] = profile.weights(card)
        own = card.listeners if len(card.listeners) <= _MAX_OWN_LISTENERS else {}
        rows = {name: [*direction, *no_cues] for name, direction in own.items()} | personal
        self._names = list(rows)
        self._weights = np.array([[*card.consensus, *no_cues], *rows.values()])
        if not (np.abs(self._weights) < 1e6).all():
            raise ProfileError("a profile's weights must be finite and below a million")

    def judge(self, voice: Float64s) -> tuple[float, dict[str, float]]:
        """The consensus attractiveness of a `voice_vector`, and each listener's."""
        consensus, *others = (self._weights @ voice).round(5).tolist()
        return consensus, dict(zip(self._names, others, strict=True))
