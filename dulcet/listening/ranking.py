"""Candidate voices in order, with no more certainty than the readings and the model allow."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from dulcet.listening.readings import Readings
from dulcet.models.card import Card
from dulcet.models.profile import TASTE_CUES, Panel, Profile
from dulcet.models.uncertainty import Noise
from dulcet.stream.running import RunningMean, noise_variance
from dulcet.training.arrays import Float64s

_Z_95 = 1.96
# How far one speaker's score moves between recording sessions, however long they are, in
# reference SDs. `benchmarks/profiles.py rank` measures it.
_SESSION_SD = 0.4
# The model was tested on few voices further apart than this many reference SDs.
_WIDEST_GAP = 4.0


@dataclass(frozen=True)
class Candidate:
    """One voice's place.

    Attributes:
        interval: The 95% interval of its score, given how readings vary between utterances and
            between sessions. It does not cover the model's or a profile's error.
        tied_with: The candidates whose scores differ from this one's by no more than such noise.
        chance_over_next: Roughly how likely the model's listeners are to put it above the next
            candidate, given the model's held-out accuracy. None for profiles, which have none.
        listeners: Its score for each profile.
    """

    rank: int
    voice: str
    attractiveness: float
    interval: tuple[float, float]
    speech_seconds: float
    tied_with: list[str]
    chance_over_next: float | None
    listeners: dict[str, float]


def rank_voices(
    card: Card, voices: Mapping[str, Readings], profiles: Sequence[Profile] = ()
) -> list[Candidate]:
    """Best first, for the mean of `profiles`, or without any for the consensus."""
    panel = Panel(card, profiles)
    rows = [profile.weights(card) for profile in profiles]
    weights = np.mean(rows, axis=0) if rows else _consensus(card)
    spread = _spread(card, weights)
    scored = {name: (each.vectors @ weights, each.seconds) for name, each in voices.items()}
    expected_noise = card.reference.attractiveness_noise * spread / _spread(card, _consensus(card))
    noise = _pooled_noise(expected_noise, list(scored.values()))
    means = {name: RunningMean(Noise(noise)) for name in voices}
    for name, (scores, seconds) in scored.items():
        for score, duration in zip(scores.tolist(), seconds.tolist(), strict=True):
            means[name].add(score, duration)
    order = sorted(voices, key=lambda name: (-means[name].mean, name))
    values = np.array([means[name].mean for name in order])
    margins = _Z_95 * np.hypot([means[name].stderr for name in order], _SESSION_SD * spread)
    ranking = []
    for place, name in enumerate(order):
        value, margin = float(values[place]), float(margins[place])
        tied = np.flatnonzero(np.abs(values - value) <= np.hypot(margins, margin))
        gap = None if profiles or name == order[-1] else value - float(values[place + 1])
        _, by_listener = panel.judge(voices[name].mean)
        ranking.append(
            Candidate(
                rank=place + 1,
                voice=name,
                attractiveness=round(value, 5),
                interval=(round(value - margin, 5), round(value + margin, 5)),
                speech_seconds=round(means[name].seconds, 3),
                tied_with=[order[other] for other in tied if other != place],
                chance_over_next=None if gap is None else chance_of_agreement(card, gap),
                listeners={profile.name: by_listener[profile.name] for profile in profiles},
            )
        )
    return ranking


def held_out_correlation(card: Card) -> float:
    """How the consensus followed listeners on unheard voices; 0 unless that beat chance."""
    figure = card.held_out.get("attractiveness.cc") or card.held_out.get("likability.cc")
    if figure is None or not card.better_than_chance or (figure.interval or (1,))[0] <= 0:
        return 0.0
    return min(max(figure.value, 0.0), 0.99)


def chance_of_agreement(card: Card, gap: float) -> float:
    """The chance that listeners order two voices as the consensus does, `gap` apart.

    Scores and listeners' verdicts are taken to be jointly normal, with the held-out correlation.
    """
    distance = min(gap / _spread(card, _consensus(card)), _WIDEST_GAP)
    correlation = held_out_correlation(card)
    chance = NormalDist().cdf(correlation * distance / math.sqrt(2 * (1 - correlation**2)))
    return min(round(chance, 2), 0.99)


def _consensus(card: Card) -> Float64s:
    return np.pad(card.consensus, (0, len(TASTE_CUES)))


def _spread(card: Card, weights: Float64s) -> float:
    """The SD of a score over the reference voices, were its parts uncorrelated."""
    spreads = [*(axis.sd for axis in card.reference.merit), *[1] * len(TASTE_CUES)]
    return float(np.linalg.norm(weights * spreads))


def _pooled_noise(expected: float, scored: Sequence[tuple[Float64s, Float64s]]) -> float:
    """The SD of one second's score about its voice's mean. A profile's is not on the card."""
    scatter = 0.0
    for scores, seconds in scored:
        scatter += float(seconds @ (scores - np.average(scores, weights=seconds)) ** 2)
    return math.sqrt(noise_variance(expected, scatter, sum(len(each) - 1 for each, _ in scored)))
