"""Cross-validation by speaker, with the whole recipe run afresh inside each fold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dulcet.models.card import LIKABILITY
from dulcet.training.arrays import Float64s, Mask
from dulcet.training.fitting.corpus import Corpus
from dulcet.training.fitting.predictor import Fitted, Learner
from dulcet.training.fitting.responses import Responses
from dulcet.training.recipes.parts import Fit, Head
from dulcet.training.tables.ids import positions

# The shares of a fold's training speakers, in quarters, at which the learning curve is taken.
_CURVE_QUARTERS = (1, 2)
_MIN_CURVE_SPEAKERS = 6


@dataclass(frozen=True, eq=False)
class Fold:
    """What one fold's model made of the voices that it did not hear. Arrays cover those voices.

    Labels and likabilities are given about `centre`, the fold's mean training label. Left in,
    that mean would move against the held-out labels and bias every correlation downwards.

    Attributes:
        labels: NaN for a voice without one.
        likability, attractiveness: Predictions, by condition.
        merits, directions: Predicted merits, and each listener's direction.
        candidates: Each candidate's likability.
        development: Each candidate's (labels, predictions) on the voices that tuned it.
        curve: By quarters used: (training speakers, likability).
        traits: Each trait's (labels, predictions), about its mean training label.
    """

    held: Mask
    centre: float
    labels: Float64s
    likability: Mapping[str, Float64s]
    attractiveness: Mapping[str, Float64s]
    merits: Float64s
    directions: Float64s
    chosen: str
    candidates: Mapping[str, Float64s]
    development: Mapping[str, tuple[Float64s, Float64s]]
    curve: Mapping[int, tuple[int, Float64s]]
    traits: Mapping[str, tuple[Float64s, Float64s]]


def run_fold(learner: Learner, corpus: Corpus, responses: Responses, held: Mask) -> Fold:
    """Train without the `held` voices and anything said of them, then score them."""
    training, tested = corpus.only(~held), corpus.only(held)
    fitted = learner.fit(training, responses)
    fit = fitted.fits[LIKABILITY]
    centre = float(fit.corpus.target.mean())
    scores = {condition: tested.scores(fitted.predictor, condition) for condition in corpus.rows}
    clean = tested.scores(fitted.predictor)
    learnt_from = responses.only(training.voices)
    curve = _smaller_fits(learner, fit.corpus, tested)
    return Fold(
        held=held,
        centre=centre,
        labels=responses.likability(tested.voices, learnt_from) - centre,
        likability={name: each[:, 0] - centre for name, each in scores.items()},
        attractiveness={name: each[:, 1:] @ fitted.consensus for name, each in scores.items()},
        merits=clean[:, 1:],
        directions=fitted.directions(responses.judgements.listeners),
        chosen=fit.chosen,
        candidates={name: tested.scores(c.head) - centre for name, c in fit.candidates.items()},
        development={
            name: (fit.corpus.target - centre, each.tuning - centre)
            for name, each in fit.candidates.items()
        },
        curve={**curve, 4: (fit.corpus.speaker_count, clean[:, 0] - centre)},
        traits={
            name: (
                responses.trait(name, tested.voices, learnt_from) - mean,
                tested.scores(each.best.head) - mean,
            )
            for name, each in fitted.traits.items()
            for mean in [each.corpus.target.mean()]
        },
    )


def retest_likability(
    learner: Learner, corpus: Corpus, responses: Responses, held: Mask
) -> tuple[Float64s, Float64s]:
    """A `Fold`'s labels and clean likability alone, which take a fraction of its time."""
    training, tested = corpus.only(~held), corpus.only(held)
    learnt_from = responses.only(training.voices)
    fit = learner.learn(training, learnt_from.likability(training.voices), LIKABILITY)
    centre = fit.corpus.target.mean()
    labels = responses.likability(tested.voices, learnt_from)
    return labels - centre, tested.scores(fit.best.head) - centre


def pooled(folds: Sequence[Fold], parts: Sequence[Float64s]) -> Float64s:
    """One value for each voice of the corpus, from one array for each fold."""
    whole = np.empty(len(folds[0].held))
    for fold, part in zip(folds, parts, strict=True):
        whole[fold.held] = part
    return whole


def unheard_outputs(fitted: Fitted, corpus: Corpus, held: Mask) -> Float64s:
    """What the final model would give the `held` voices' utterances, had it not heard them.

    The columns are the predictor's, then the traits.
    It scores its own training voices with too much spread, and the folds' models have other
    settings. So it is refitted without those voices, with its settings and labels as they are.
    """
    tested = corpus.only(held)
    rest, features = corpus.only(~held), tested.clean.features

    def refit(fit: Fit) -> Head:
        target = np.append(fit.corpus.target, np.nan)[positions(rest.voices, fit.corpus.voices)]
        return fit.best.refit(rest.labelled(target))

    predictor = replace(fitted.predictor, heads=tuple(map(refit, fitted.fits.values())))
    traits = (refit(fit)(features) for fit in fitted.traits.values())
    return np.column_stack([predictor(features), *traits])


def _smaller_fits(
    learner: Learner, training: Corpus, tested: Corpus
) -> dict[int, tuple[int, Float64s]]:
    quarters = training.folds(4, learner.seed + 1)
    curve = {}
    for count in _CURVE_QUARTERS:
        part = training.only(np.any(quarters[:count], axis=0))
        if part.speaker_count >= _MIN_CURVE_SPEAKERS:
            head = learner.recipe.learn(part, learner.seed).best.head
            curve[count] = part.speaker_count, tested.scores(head) - part.target.mean()
    return curve
