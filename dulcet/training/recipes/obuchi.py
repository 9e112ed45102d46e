"""Obuchi's estimator: second-order polynomial SVR on features chosen by backward selection."""

from functools import partial

import numpy as np
from sklearn.svm import SVR

from dulcet.features.band import Band
from dulcet.features.sets import FeaturePlan
from dulcet.training.arrays import Float64s, Indices
from dulcet.training.fitting.corpus import Corpus
from dulcet.training.merit import Judgements, MeritSpace, fit_obuchi
from dulcet.training.recipes.parts import Candidate, Fit, Head, Recipe, Scaling, sample_rows
from dulcet.training.recipes.selection import select

FOLDS = 10
_MAX_SELECTION_VOICES = 500


def scripted_plan(band: Band) -> FeaturePlan:
    """The paper's 325 features: alignment gives the two lengths, and adds its score."""
    plan = FeaturePlan.parse("obuchi+aligned", band)
    return plan.only(name for name in plan.names if not name.startswith("length."))


def learn(corpus: Corpus, seed: int) -> Fit:
    """Select features by cross-validation over `corpus`, then fit to all of it."""
    sample = corpus.only(
        np.isin(np.arange(len(corpus)), sample_rows(len(corpus), _MAX_SELECTION_VOICES))
    )
    inputs, _ = _inputs(sample, np.arange(corpus.clean.features.shape[1]))
    target = (sample.target - sample.target.min()) / (np.ptp(sample.target) or 1)
    selection = select(inputs, target, sample.folds(FOLDS, seed))
    refit = partial(_fit, selection.kept)
    # The folds that guided the selection, as in the paper: hence its "semi-open" figure.
    tuning = np.empty(len(corpus))
    for held in corpus.folds(FOLDS, seed):
        rest, tested = corpus.only(~held), corpus.only(held)
        tuning[held] = refit(rest)(tested.clean.means(tested.clean.features, len(tested)))
    return Fit(corpus, {"svr": Candidate(refit(corpus), refit, tuning)}, "svr", selection)


def _inputs(corpus: Corpus, columns: Indices) -> tuple[Float64s, Scaling]:
    """One row a voice, as in the paper, scaled so that every utterance lies between 0 and 1."""
    scaling = Scaling.unit_range(corpus.clean.features, columns)
    return corpus.clean.means(scaling(corpus.clean.features), len(corpus)), scaling


def _fit(columns: Indices, corpus: Corpus) -> Head:
    """WEKA's SMOreg as it comes: inputs and target between 0 and 1, C = 1, no lower terms."""
    inputs, scaling = _inputs(corpus, columns)
    low, span = float(corpus.target.min()), float(np.ptp(corpus.target)) or 1.0
    rows = sample_rows(len(corpus))
    regressor = SVR(kernel="poly", degree=2, gamma=1.0, coef0=0.0, C=1.0, epsilon=0.001)
    return Head(
        scaling, (regressor.fit(inputs[rows], (corpus.target[rows] - low) / span),), span, low
    )


def _fit_space(judgements: Judgements, dims: int | None, seed: int) -> MeritSpace:
    return fit_obuchi(judgements, dims or 2, seed=seed)


RECIPE = Recipe(
    "obuchi",
    "Obuchi: bounded merits, second-order polynomial SVR and backward stepwise selection",
    "obuchi",
    learn,
    _fit_space,
    {"ξ+η": (1, 1), "ξ−η": (1, -1)},
    scripted_plan=scripted_plan,
)
