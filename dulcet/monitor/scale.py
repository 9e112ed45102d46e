"""One model's likability scale, and what may be said of an estimate on it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from numpy.typing import NDArray

from dulcet.stream.running import noise_variance

if TYPE_CHECKING:
    from dulcet.models.card import Card

ENOUGH_SPEECH_SECONDS = 8.0
_Z_95 = 1.96


@dataclass(frozen=True)
class Standing:
    """A percentile among the reference voices, with its 95% interval.

    The verdict leaves `typical` only when the whole interval is on one side of the median.
    """

    percentile: float
    low: float
    high: float
    verdict: Literal["above", "typical", "below"]


@dataclass(frozen=True)
class Scale:
    """Scores may be compared or averaged only if their scales have the same `id`.

    Attributes:
        noise: The SD of one second of speech's likability about its speaker's own mean.
        percentiles: Likability at evenly spaced percentiles from 0 to 100.
    """

    id: str
    name: str
    noise: float
    percentiles: tuple[float, ...]

    @classmethod
    def of(cls, card: "Card") -> Self:
        reference = card.reference
        return cls(
            card.network_sha256[:16], card.name, reference.likability_noise, reference.percentiles
        )

    @cached_property
    def spread(self) -> float:
        """The reference voices' SD, from their middle 68%."""
        values, ranks = self._curve
        low, high = np.interp([15.9, 84.1], ranks, values)
        return float(high - low) / 2

    def variance(self, scatter: float, utterances: int) -> float:
        """One second's variance, from the utterances' time-weighted squares about their mean."""
        return noise_variance(self.noise, scatter, utterances - 1)

    def standing(self, likability: float, stderr: float, speech_seconds: float) -> Standing | None:
        """Where an estimate stands, or none if it rests on too little speech."""
        if speech_seconds < ENOUGH_SPEECH_SECONDS:
            return None
        margin = _Z_95 * stderr
        ranks = np.interp((likability, likability - margin, likability + margin), *self._curve)
        middle, low, high = ranks.tolist()
        return Standing(
            round(middle, 1),
            round(low, 1),
            round(high, 1),
            "above" if low > 50 else "below" if high < 50 else "typical",
        )

    @cached_property
    def _curve(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        return np.array(self.percentiles), np.linspace(0, 100, len(self.percentiles))
