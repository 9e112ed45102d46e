"""Bayesian inference of one listener's taste from paired comparisons.

A listener prefers voice a to voice b with log-odds `taste @ (a - b)`, where voices are in
reference SDs: merit axes first, then cues. Baseline accounts of the listener are each fitted to the
answers and weighed by Laplace's approximation to their evidence. Only a clear win for a personal
account moves a profile from the consensus.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from dulcet.features.kernels import Float64s

# Before any answer. A personal taste must earn its place, or coin flips would pass for one.
_PRIOR_RANDOM, _PRIOR_CONSENSUS, _PRIOR_PERSONAL = 0.3, 0.55, 0.15
# The chance that a personal taste involves any one cue, or the merit space.
_PRIOR_TRAIT = 0.25
# Log-odds per SD: how far a listener follows the consensus, and the size of a personal weight.
_FOLLOWING, _FOLLOWING_SD = 0.5, 0.35
_PERSONAL_SD = 1.5
# A Gaussian summary of a few answers understates their evidence, so this many are kept whole.
KEPT_ANSWERS = 64
_STEPS, _SETTLED = 500, 1e-3


@dataclass(frozen=True, eq=False)
class Likelihood:
    """What the answers say of a taste t, in a size that has a limit.

    Attributes:
        recent: The latest answers, as rows of winner minus loser.
        precision: With `pull`, sums up the earlier ones: their log likelihood is about
            `pull @ t - t @ precision @ t / 2`.
    """

    recent: Float64s
    precision: Float64s
    pull: Float64s

    def after(self, differences: Float64s) -> "Likelihood":
        """With more answers."""
        whole = replace(self, recent=np.vstack([self.recent, differences]))
        earlier, recent = np.split(whole.recent, [-KEPT_ANSWERS])
        if not len(earlier):
            return whole
        open_mind = _PERSONAL_SD**2 * np.eye(len(self.pull))[None]
        _, taste, _ = whole.fit(np.zeros((1, len(self.pull))), open_mind)
        _, precision, pull = _expansion(earlier, taste)
        return Likelihood(recent, self.precision + precision[0], self.pull + pull[0])

    def fit(self, means: Float64s, covariances: Float64s) -> tuple[Float64s, Float64s, Float64s]:
        """For each Gaussian prior: the log evidence against coin flips, and the posterior."""
        tastes, pull = means, self.pull + self.recent.sum(axis=0) / 2
        for _ in range(_STEPS):
            # Climbing Jaakkola and Jordan's bound cannot overshoot, as Newton's method can.
            margins = np.abs(tastes @ self.recent.T) + 1e-9
            precision = _scatter(self.recent, np.tanh(margins / 2) / margins / 2) + self.precision
            before, tastes = tastes, _posterior(precision, pull, means, covariances)[1]
            if np.abs(tastes - before).max() < _SETTLED:
                break
        level, precision, pull = _expansion(self.recent, tastes)
        logs, tastes, narrowed = _posterior(
            precision + self.precision, pull + self.pull, means, covariances
        )
        return level + logs, tastes, narrowed


@dataclass(frozen=True, eq=False)
class Account:
    """One explanation of the answers, with the posterior of the taste if it is true.

    Attributes:
        traits: Which weights may depart from the consensus: the merit space, then each cue.
    """

    traits: tuple[bool, ...]
    probability: float
    mean: Float64s
    covariance: Float64s

    def chance_positive(self, direction: Float64s) -> float:
        """The probability that the taste points along `direction` rather than against it."""
        spread = math.sqrt(max(2 * float(direction @ self.covariance @ direction), 1e-18))
        return math.erfc(-(direction @ self.mean) / spread) / 2


class Belief:
    """What to make of a listener. `consensus` is a unit vector over the merit axes."""

    def __init__(self, likelihood: Likelihood, consensus: Float64s) -> None:
        cues = len(likelihood.pull) - len(consensus)
        self.consensus = np.append(consensus, np.zeros(cues))
        traits, priors, means, covariances = zip(
            *_priors(self.consensus, len(consensus)), strict=True
        )
        logs, *posteriors = likelihood.fit(np.array(means), np.array(covariances))
        logs = np.append(0, logs)  # first, the listener who answers at random
        odds = np.exp(logs - logs.max()) * [_PRIOR_RANDOM, *priors]
        self.random, *chances = (odds / odds.sum()).tolist()
        self.follower, *self.personal = map(Account, traits, chances, *posteriors)

    def direction(self) -> Float64s:
        """The expected direction of the taste. It is shorter than 1 as far as it is in doubt."""
        total: Float64s = (self.random + self.follower.probability) * self.consensus
        for account in self.personal:
            length = math.sqrt(account.mean @ account.mean + np.trace(account.covariance))
            total += account.probability * account.mean / length
        return total

    def lessons(self, differences: Float64s) -> Float64s:
        """The bits that an answer to each pair would teach of a personal taste.

        This is the approximation of Houlsby, Huszár, Ghahramani and Lengyel (2011).
        """
        chances = np.array([account.probability for account in self.personal]) + 1e-12
        chances /= chances.sum()
        means = np.array([account.mean for account in self.personal])
        centre = chances @ means
        covariance = np.tensordot(chances, [account.covariance for account in self.personal], 1)
        covariance += ((means - centre).T * chances) @ (means - centre)
        margin = differences @ centre
        variance = np.sum(differences @ covariance * differences, axis=1)
        expected = (1 + np.tanh(margin / np.sqrt(1 + np.pi * variance / 8) / 2)) / 2
        expected = expected.clip(1e-9, 1 - 1e-9)
        doubt = -expected * np.log2(expected) - (1 - expected) * np.log2(1 - expected)
        width = 4 * math.log(2)
        noise = np.sqrt(width / (variance + width)) * np.exp(-(margin**2) / (variance + width) / 2)
        bits: Float64s = doubt - noise
        return bits


def _scatter(differences: Float64s, weights: Float64s) -> Float64s:
    scatter: Float64s = (differences.T * weights[:, None]) @ differences
    return scatter


def _expansion(differences: Float64s, tastes: Float64s) -> tuple[Float64s, Float64s, Float64s]:
    """The answers' log likelihood near each taste: `level + pull @ t - t @ precision @ t / 2`."""
    margins = tastes @ differences.T
    logs = -np.logaddexp(0, -margins)
    slopes = -np.expm1(logs)
    bends = slopes * (1 - slopes)
    level = np.sum(logs + math.log(2) - margins * (slopes + bends * margins / 2), axis=1)
    return level, _scatter(differences, bends), (slopes + bends * margins) @ differences


def _priors(
    consensus: Float64s, dims: int
) -> Iterator[tuple[tuple[bool, ...], float, Float64s, Float64s]]:
    """Each account's traits, probability, mean and covariance. The first has no trait."""
    count = 1 + len(consensus) - dims
    following = _FOLLOWING_SD**2 * np.outer(consensus, consensus)
    for traits in product([False, True], repeat=count):
        chance = math.prod(_PRIOR_TRAIT if trait else 1 - _PRIOR_TRAIT for trait in traits)
        chance *= _PRIOR_PERSONAL / (1 - (1 - _PRIOR_TRAIT) ** count)
        free = np.diag([traits[0]] * dims + list(traits[1:])) * _PERSONAL_SD**2
        chance = chance if any(traits) else _PRIOR_CONSENSUS
        yield traits, chance, _FOLLOWING * consensus, following + free


def _posterior(
    precision: Float64s, pull: Float64s, means: Float64s, covariances: Float64s
) -> tuple[Float64s, Float64s, Float64s]:
    """The log evidence, mean and covariance under each Gaussian prior, which may be singular."""
    gain = np.eye(means.shape[1]) + covariances @ precision
    narrowed = np.asarray(np.linalg.solve(gain, covariances), np.float64)
    slope = pull - np.vecdot(precision, means[:, None])
    step = np.vecdot(narrowed, slope[:, None])
    logs = np.vecdot(pull + slope, means) + np.vecdot(slope, step) - np.linalg.slogdet(gain)[1]
    return logs / 2, means + step, narrowed
