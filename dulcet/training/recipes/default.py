"""Dulcet's recipe: ridge, SVR or an MLP, whichever an inner cross-validation favours."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR

from dulcet.training.arrays import Float64s, Mask
from dulcet.training.fitting.corpus import Corpus
from dulcet.training.merit import Judgements, MeritSpace, choose_merit, fit_merit
from dulcet.training.metrics import cc
from dulcet.training.recipes.front_end import View
from dulcet.training.recipes.parts import Candidate, Fit, Head, Recipe, sample_rows
from dulcet.training.recipes.ridge import Penalty, penalties_for, ridge_weights

INNER_FOLDS = 5
# A model that found nothing still needs scores that differ, for its percentiles.
_LEAST_CORRELATION = 0.1

_Regress = Callable[[View], Any]


def learn(corpus: Corpus, seed: int) -> Fit:
    """Fit each candidate. Ridge stays unless another is a standard error better on all copies."""
    view = View.of(corpus)
    splits = [(held, view.only(~held), view.only(held)) for held in corpus.folds(INNER_FOLDS, seed)]
    regressions: dict[str, _Regress] = {
        "ridge": _tuned_ridge(view, splits),
        "svr": _svr,
        "mlp": partial(_mlp, seed),
    }
    candidates, merit = {}, {}
    for name, regress in regressions.items():
        scores = np.empty((len(corpus), 1 + len(view.degraded)))
        for held, training, tested in splits:
            scores[held] = tested.scores(regress(training).predict)
        candidates[name] = _calibrated(view, regress, scores[:, 0])
        merit[name] = float(np.mean([cc(view.target, each) for each in scores.T]))
    merit["ridge"] += _standard_error(merit["ridge"], corpus)
    return Fit(corpus, candidates, max(merit, key=merit.__getitem__))


def _standard_error(correlation: float, corpus: Corpus) -> float:
    return (1 - correlation**2) / math.sqrt(corpus.speaker_count)


def _tuned_ridge(view: View, splits: Sequence[tuple[Mask, View, View]]) -> _Regress:
    penalties = penalties_for(view.corpus)
    scores = np.empty((len(view.means), len(penalties)))
    for held, training, tested in splits:
        inputs = tested.by_voice(tested.utterances) - training.means.mean(axis=0)
        scores[held] = inputs @ ridge_weights(training, penalties)
    # Inner folds are too noisy to name one best penalty, so all that might be it are averaged.
    found = np.array([cc(view.target, each) for each in scores.T])
    best = np.flatnonzero(found >= found.max() - _standard_error(found.max(), view.corpus))
    spreads = scores[:, best].std(axis=0)
    return partial(_ridge, [penalties[i] for i in best], 1 / np.where(spreads > 0, spreads, 1))


def _ridge(penalties: Sequence[Penalty], shares: Float64s, view: View) -> LinearRegression:
    regressor = LinearRegression()
    regressor.coef_ = ridge_weights(view, penalties) @ shares
    regressor.intercept_ = -view.means.mean(axis=0) @ regressor.coef_
    regressor.n_features_in_ = len(regressor.coef_)
    return regressor


def _svr(view: View) -> SVR:
    rows = sample_rows(len(view.means))
    regressor = SVR(gamma=0.5 / view.means.shape[1], C=1.0, epsilon=0.2)
    return regressor.fit(view.means[rows], _standard_target(view)[rows], view.trust[rows])


def _mlp(seed: int, view: View) -> MLPRegressor:
    regressor = MLPRegressor(
        hidden_layer_sizes=(8,),
        activation="tanh",
        solver="lbfgs",
        alpha=view.means.shape[1] / 4,
        max_iter=40,
        random_state=seed,
    )
    return regressor.fit(view.means, _standard_target(view))


def _standard_target(view: View) -> Float64s:
    return np.asarray((view.target - view.target.mean()) / (view.target.std() or 1))


def _calibrated(view: View, regress: _Regress, tuning: Float64s) -> Candidate:
    """Scale a candidate by its held-out regression slope, which puts it in the target's units."""
    target = view.target
    slope = max(cc(target, tuning), _LEAST_CORRELATION) * target.std() / (tuning.std() or 1)

    def fit(view: View) -> Head:
        regressor = regress(view)
        mean = view.by_voice(regressor.predict(view.utterances)).mean()
        return Head(view.scaling, (regressor,), slope, view.corpus.target.mean() - slope * mean)

    scores = view.corpus.target.mean() + slope * (tuning - tuning.mean())
    return Candidate(fit(view), lambda corpus: fit(View.of(corpus)), scores)


def _fit_space(judgements: Judgements, dims: int | None, seed: int) -> MeritSpace:
    choice = choose_merit(judgements, dims, seed=seed)
    return fit_merit(judgements, choice.dims, choice.shrinkage)


RECIPE = Recipe(
    "default",
    "ridge, SVR or an MLP, chosen by nested cross-validation",
    "native",
    learn,
    _fit_space,
)
