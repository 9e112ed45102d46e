"""A whole training run: the folds, the final model and their figures."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from dulcet.models.card import LIKABILITY, MERIT
from dulcet.models.uncertainty import Agreement
from dulcet.training.arrays import Float64s, Mask
from dulcet.training.figures import Accuracy
from dulcet.training.fitting.corpus import Corpus
from dulcet.training.fitting.doubt import (
    ChanceBin,
    fit_agreement,
    measure_noise,
    reliability_curve,
    standard_errors,
)
from dulcet.training.fitting.predictor import Fitted, Learner
from dulcet.training.fitting.responses import Responses
from dulcet.training.fitting.results import HeldOut, Results, summarise
from dulcet.training.fitting.sources import Source
from dulcet.training.fitting.validation import Fold, retest_likability, run_fold, unheard_outputs
from dulcet.training.parallel import run_all

FOLDS = 5


@dataclass(frozen=True, eq=False)
class Run:
    """Everything that the output folder is made from.

    Attributes:
        unheard: By output (likability, merit and each trait), what `final` would give each clean
            utterance had it not heard the speaker.
        agreement: What the chance above typical is worked out from, if the model beat chance.
    """

    learner: Learner
    source: Source
    responses: Responses
    final: Fitted
    held_out: HeldOut
    unheard: Mapping[str, Float64s]
    agreement: Agreement | None
    results: Results


def run_training(
    learner: Learner, source: Source, responses: Responses, folds: int = FOLDS, splits: int = 1
) -> Run:
    """Cross-validate the learner, then fit it to every voice. The seed fixes the outcome.

    The likability figures are the mean over `splits` repeats of the cross-validation.
    """
    corpus = source.corpus
    responses = responses.only(corpus.voices)
    if responses.judgements.comparisons and (message := responses.judgements.disconnection()):
        warnings.warn(message, stacklevel=2)
    masks = corpus.folds(folds, learner.seed)
    # One thread each keeps sums in one order, and so results alike on any number of cores.
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # a set number of passes is meant
        jobs: list[Callable[[], Fitted | Fold]] = [partial(learner.fit, corpus, responses)]
        jobs += [partial(run_fold, learner, corpus, responses, held) for held in masks]
        final, *rest = run_all("Cross-validating", jobs)
        assert isinstance(final, Fitted)
        tested = [each for each in rest if isinstance(each, Fold)]
        unheard = _unheard(final, corpus, masks)
        results = summarise(learner, source, responses, tested, final)
        retests = (_retest(learner, corpus, responses, folds, split) for split in range(1, splits))
        others = [accuracy for accuracy in retests if accuracy]
    results = replace(results, likability=results.likability.averaged_with(others), splits=splits)
    held_out = HeldOut.of(tested)
    agreement: Agreement | None = None
    curve: tuple[ChanceBin, ...] = ()
    if results.likability.better_than_chance:
        agreement, curve = _agreement(source, held_out, unheard[LIKABILITY], masks)
    # A trait that does not beat chance is not output.
    kept = {n: fit for n, fit in final.traits.items() if results.traits[n].is_output}
    final, results = replace(final, traits=kept), replace(results, reliability_curve=curve)
    return Run(learner, source, responses, final, held_out, unheard, agreement, results)


def _unheard(final: Fitted, corpus: Corpus, masks: Sequence[Mask]) -> dict[str, Float64s]:
    jobs = [partial(unheard_outputs, final, corpus, held) for held in masks]
    first_trait = 1 + len(final.consensus)
    outputs = np.empty((len(corpus.clean.voice), first_trait + len(final.traits)))
    for held, part in zip(masks, run_all("Setting the scale", jobs), strict=True):
        outputs[held[corpus.clean.voice]] = part
    traits = dict(zip(final.traits, outputs[:, first_trait:].T, strict=True))
    return {LIKABILITY: outputs[:, 0], MERIT: outputs[:, 1:first_trait], **traits}


def _agreement(
    source: Source, held_out: HeldOut, unheard: Float64s, masks: Sequence[Mask]
) -> tuple[Agreement, tuple[ChanceBin, ...]]:
    corpus, known = source.corpus, np.isfinite(held_out.labels)
    final = corpus.clean.means(unheard, len(corpus))
    stderrs = standard_errors(corpus, measure_noise(corpus, source.occasions, unheard))
    # Only the folds' scores are wholly held out, so they are put on the final model's scale.
    scores = held_out.likability - np.median(held_out.likability)
    scores = np.median(final) + scores * final.std() / scores.std()
    sample = held_out.labels[known], scores[known], stderrs[known]
    return fit_agreement(*sample), reliability_curve(*sample, [held[known] for held in masks])


def _retest(
    learner: Learner, corpus: Corpus, responses: Responses, folds: int, split: int
) -> Accuracy | None:
    masks = corpus.folds(folds, learner.seed + split)
    jobs = [partial(retest_likability, learner, corpus, responses, held) for held in masks]
    labels, scores = np.hstack(run_all(f"Testing on split {split + 1}", jobs))
    speakers = np.concatenate([corpus.speakers[held] for held in masks])
    return Accuracy.measure(labels, scores, speakers, cross_validated=True)
