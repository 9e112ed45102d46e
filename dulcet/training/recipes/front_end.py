"""The default recipe's view of the features: robustly scaled, and balanced between groups."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from dulcet.training.arrays import Float64s, Indices, Mask, deviations_by, sum_by
from dulcet.training.conditions import TRAINING_CONDITIONS
from dulcet.training.fitting.corpus import Corpus, Rows
from dulcet.training.recipes.parts import Balance, Scaling
from dulcet.training.tables.ids import positions

_LIMIT = 3.0
# A voice heard for this long counts half as much as one heard for very long.
_HALF_WEIGHT_SECONDS = 3.0
# Without a floor, a feature that hardly varies between voices blows up on a new channel.
_LEAST_SPREAD = 0.3
_MIN_GROUP_SPEAKERS = 5
_GUESS_C = 0.03
# The guess is regularised for accuracy, which leaves it less sure than it has reason to be.
_GUESS_SHARPNESS = 2.0
_GUESS_FOLDS = 4
# A guess that tells groups apart less well than this (1 is perfectly) would add only noise.
_LEAST_SEPARATION = 0.3


@dataclass(frozen=True, eq=False)
class View:
    """A corpus as the regressors see it.

    Attributes:
        target: The corpus's target, about the mean of each voice's group.
        utterances: The clean utterances, scaled.
        means: Each voice's mean over its utterances and copies.
        trust: Each voice's weight, which grows with its speech time.
        degraded: For each kind of copy, each voice's mean; the clean one if it has no such copy.
        wobble: Each utterance less its voice's mean, times the root of its seconds.
    """

    corpus: Corpus
    scaling: Scaling
    target: Float64s
    utterances: Float64s
    means: Float64s
    trust: Float64s
    degraded: list[Float64s]
    wobble: Float64s

    @classmethod
    def of(cls, corpus: Corpus) -> "View":
        """Fit the scaling to `corpus`, whose target plays no part."""
        copies = [corpus.rows[name] for name in TRAINING_CONDITIONS if name in corpus.rows]
        features = np.concatenate([rows.features for rows in copies])
        centre = np.median(features, axis=0).astype(np.float64)
        scaling = replace(Scaling.standard(features, _LIMIT), centre=centre)
        seconds = sum_by(corpus.clean.voice, corpus.clean.seconds, len(corpus))
        trust = seconds / (seconds + _HALF_WEIGHT_SECONDS)
        scaling = replace(scaling, balance=_balance(corpus, copies, scaling, trust))
        spread = np.nanmean(_means(corpus, copies, scaling), axis=0).std(axis=0)
        scaling = replace(scaling, weights=1 / np.maximum(spread, _LEAST_SPREAD))
        means, rows = _means(corpus, copies, scaling), corpus.clean
        utterances = scaling(rows.features)
        names, group = np.unique(corpus.groups, return_inverse=True)
        return cls(
            corpus,
            scaling,
            deviations_by(group, corpus.target, len(names)),
            utterances,
            np.nanmean(means, axis=0),
            trust,
            [np.where(np.isnan(each), means[0], each) for each in means[1:]],
            (utterances - means[0][rows.voice]) * np.sqrt(rows.seconds)[:, None],
        )

    def only(self, keep: Mask) -> "View":
        """The voices that `keep` marks, under the same scaling."""
        kept = keep[self.corpus.clean.voice]
        return View(
            self.corpus.only(keep),
            self.scaling,
            self.target[keep],
            self.utterances[kept],
            self.means[keep],
            self.trust[keep],
            [each[keep] for each in self.degraded],
            self.wobble[kept],
        )

    def by_voice(self, scores: Float64s) -> Float64s:
        """Scores of `utterances`, averaged as a stream would."""
        return self.corpus.clean.means(scores, len(self.corpus))

    def scores(self, predict: Callable[[Float64s], Float64s]) -> Float64s:
        """Each voice's score as recorded (column 0) and in each kind of copy."""
        clean = self.by_voice(predict(self.utterances))
        return np.column_stack([clean, *map(predict, self.degraded)])


def _means(corpus: Corpus, copies: list[Rows], scaling: Scaling) -> list[Float64s]:
    return [rows.means(scaling(rows.features), len(corpus)) for rows in copies]


def _balance(
    corpus: Corpus, copies: list[Rows], scaling: Scaling, trust: Float64s
) -> Balance | None:
    """The shifts that give all groups the same mean features, so that no linear score has a gap.

    Removing the direction between the groups would also remove pitch. Shifting by a guess at
    the group keeps what matters, such as pitch relative to the speaker's own group.
    """
    names = [
        name
        for name in np.unique(corpus.groups)
        if name and len(np.unique(corpus.speakers[corpus.groups == name])) >= _MIN_GROUP_SPEAKERS
    ]
    if len(names) < 2:
        return None
    voice = np.concatenate([rows.voice for rows in copies])
    scaled = np.concatenate([scaling(rows.features) for rows in copies])
    shares = np.concatenate([rows.shares() for rows in copies]) / len(copies)
    group = positions(corpus.groups, names)[voice]
    # The guess enters every feature, so later sets would bring their noise in through it.
    telling = scaled[:, : corpus.first_set]
    # Guesses for voices that were heard are too good, and would make the shifts too small.
    guesses = np.empty((len(voice), len(names)))
    for held in corpus.folds(_GUESS_FOLDS, seed=0):
        rest = ~held[voice] & (group >= 0)
        if len(np.unique(group[rest])) < len(names):
            return None
        weights, bias = _guesser(telling[rest], group[rest], (shares * trust[voice])[rest])
        guesses[held[voice]] = softmax(telling[held[voice]] @ weights + bias, axis=1)
    averaging = (group == np.arange(len(names))[:, None]) * shares
    averaging /= averaging.sum(axis=1, keepdims=True)
    confusion = averaging @ guesses
    if np.linalg.svd(confusion, compute_uv=False).min() < _LEAST_SEPARATION:
        return None
    known = group >= 0
    weights, bias = _guesser(telling[known], group[known], (shares * trust[voice])[known])
    weights = np.pad(weights, [(0, scaled.shape[1] - len(weights)), (0, 0)])
    return Balance(weights, bias, np.linalg.solve(confusion, averaging @ scaled))


def _guesser(scaled: Float64s, group: Indices, weight: Float64s) -> tuple[Float64s, Float64s]:
    """Weights and biases for a softmax over the groups."""
    model = LogisticRegression(C=_GUESS_C, tol=1e-3).fit(scaled, group, weight)
    weights, bias = model.coef_.T, model.intercept_
    if len(bias) == 1:
        weights, bias = weights * [0, 1], bias * [0, 1]
    return _GUESS_SHARPNESS * weights, _GUESS_SHARPNESS * bias
