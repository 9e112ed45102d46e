"""What every recipe is made of, and what it hands back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import softmax

from dulcet.features.band import Band
from dulcet.features.sets import FeaturePlan
from dulcet.training.arrays import Float64s, Indices
from dulcet.training.conditions import CLEAN
from dulcet.training.fitting.corpus import Corpus, Features
from dulcet.training.merit import Judgements, MeritSpace

# A kernel's cost grows faster than its rows, so it is fitted to a sample of at most this many.
MAX_KERNEL_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Balance:
    """Guesses an utterance's group by a softmax, and subtracts that blend of the groups' shifts."""

    weights: Float64s
    bias: Float64s
    shifts: Float64s

    def __call__(self, scaled: Float64s) -> Float64s:
        guess: Float64s = softmax(scaled @ self.weights + self.bias, axis=1)
        return scaled - guess @ self.shifts


@dataclass(frozen=True, eq=False)
class Scaling:
    """Picks columns, shifts, divides and clips them to ±`limit`, then balances and weights them."""

    columns: Indices
    centre: Float64s
    spread: Float64s
    limit: float = np.inf
    balance: Balance | None = None
    weights: Float64s | float = 1.0

    @classmethod
    def standard(cls, features: Features, limit: float = np.inf) -> "Scaling":
        """To mean 0 and standard deviation 1."""
        centre, spread = features.mean(0, np.float64), features.std(0, np.float64)
        return cls(np.arange(len(centre)), centre, _usable(spread, features), limit)

    @classmethod
    def unit_range(cls, features: Features, columns: Indices) -> "Scaling":
        """To between 0 and 1."""
        picked = features[:, columns].astype(np.float64)
        return cls(columns, picked.min(axis=0), _usable(np.ptp(picked, axis=0), picked))

    def __call__(self, features: Features | Float64s) -> Float64s:
        scaled = (features[:, self.columns] - self.centre) / self.spread
        scaled = scaled.clip(-self.limit, self.limit)
        return self.weights * (self.balance(scaled) if self.balance else scaled)


@dataclass(frozen=True, eq=False)
class Head:
    """One number for each utterance: `offset` + `gain` × the sum of scikit-learn regressors."""

    scaling: Scaling
    regressors: tuple[Any, ...]
    gain: float = 1.0
    offset: float = 0.0

    def __call__(self, features: Features | Float64s) -> Float64s:
        scaled = self.scaling(features)
        total = np.sum([each.predict(scaled) for each in self.regressors], axis=0)
        return np.asarray(self.offset + self.gain * total, np.float64)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A fitted head, with the predictions for training voices by which it was judged.

    Attributes:
        refit: Fits a head with the same settings to other voices.
        tuning: A prediction for each training voice, by a fit that left it out, or NaN.
    """

    head: Head
    refit: Callable[[Corpus], Head]
    tuning: Float64s


@dataclass(frozen=True, eq=False)
class Selection:
    """The course of a backward selection.

    Attributes:
        curve: (number of features, cross-validated correlation) at each step.
        kept: The columns at the top of the curve.
        influence: For each of `kept`, the correlation lost by removing it alone.
    """

    curve: tuple[tuple[int, float], ...]
    kept: Indices
    influence: Float64s


@dataclass(frozen=True, eq=False)
class Fit:
    """What a recipe learnt of one target, from the training voices alone."""

    corpus: Corpus
    candidates: Mapping[str, Candidate]
    chosen: str
    selection: Selection | None = None

    @property
    def best(self) -> Candidate:
        """The candidate that goes into the model."""
        return self.candidates[self.chosen]


@dataclass(frozen=True)
class Recipe:
    """A way to train.

    Attributes:
        features: The sets used unless the user names others.
        learn: Fits a corpus's target, given a seed.
        fit_space: Fits merits, given any fixed dimensions and a seed. Without it the model's
            one merit is its likability.
        plane: For two dimensions, the combinations of merits to learn, if not the axes.
        conditions: Those under which audio is heard, beginning with the clean one.
        learn_trait: Takes the place of `learn` for a trait.
        scripted_plan: Takes the place of `features` where the voices table has scripts.
    """

    name: str
    description: str
    features: str
    learn: Callable[[Corpus, int], Fit]
    fit_space: Callable[[Judgements, int | None, int], MeritSpace] | None
    plane: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    conditions: tuple[str, ...] = (CLEAN, "telephone", "noise")
    learn_trait: Callable[[Corpus, int], Fit] | None = None
    scripted_plan: Callable[[Band], FeaturePlan] | None = None


def sample_rows(count: int, limit: int = MAX_KERNEL_ROWS) -> Indices:
    """All of `count` rows, or always the same `limit` of them."""
    return np.sort(np.random.default_rng(0).permutation(count)[:limit])


def _usable(spread: Float64s, features: Features | Float64s) -> Float64s:
    """A feature that never varied in training is divided by infinity, so that it is ignored."""
    return np.where(spread > 1e-6 * np.abs(features).max(axis=0), spread, np.inf)
