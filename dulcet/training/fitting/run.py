"""A whole training run: the folds, the final model and their figures."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from dulcet.training.arrays import Float64s
from dulcet.training.figures import Accuracy
from dulcet.training.fitting.corpus import Corpus
from dulcet.training.fitting.predictor import Fitted, Learner
from dulcet.training.fitting.results import HeldOut, Results, summarise
from dulcet.training.fitting.sources import Source
from dulcet.training.fitting.targets import Targets
from dulcet.training.fitting.validation import Fold, retest_likability, run_fold, unheard_outputs
from dulcet.training.parallel import run_all

FOLDS = 5


@dataclass(frozen=True, eq=False)
class Run:
    """Everything that the output folder is made from.

    Attributes:
        unheard: For each clean utterance, what `final` would give had it not heard the speaker.
    """

    learner: Learner
    source: Source
    opinions: Targets
    final: Fitted
    held_out: HeldOut
    unheard: Float64s
    results: Results


def run_training(
    learner: Learner, source: Source, opinions: Targets, folds: int = FOLDS, splits: int = 1
) -> Run:
    """Cross-validate the learner, then fit it to every voice. The seed fixes the outcome.

    The likability figures are the mean over `splits` different dealings into folds.
    """
    corpus = source.corpus
    opinions = opinions.only(corpus.voices)
    if opinions.judgements.comparisons and (message := opinions.judgements.disconnection()):
        warnings.warn(message, stacklevel=2)
    masks = corpus.folds(folds, learner.seed)
    # One thread each keeps sums in one order, and so results alike on any number of cores.
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # a set number of passes is meant
        jobs: list[Callable[[], Fitted | Fold]] = [partial(learner.fit, corpus, opinions)]
        jobs += [partial(run_fold, learner, corpus, opinions, held) for held in masks]
        final, *rest = run_all("Cross-validating", jobs)
        assert isinstance(final, Fitted)
        tested = [each for each in rest if isinstance(each, Fold)]
        parts = run_all(
            "Setting the scale", [partial(unheard_outputs, final, corpus, held) for held in masks]
        )
        unheard = np.empty((len(corpus.clean.voice), 1 + len(final.consensus)))
        for held, part in zip(masks, parts, strict=True):
            unheard[held[corpus.clean.voice]] = part
        results = summarise(learner, source, opinions, tested, final)
        retests = (_retest(learner, corpus, opinions, folds, split) for split in range(1, splits))
        others = [accuracy for accuracy in retests if accuracy]
    results = replace(results, likability=results.likability.averaged_with(others), splits=splits)
    return Run(learner, source, opinions, final, HeldOut.of(tested), unheard, results)


def _retest(
    learner: Learner, corpus: Corpus, opinions: Targets, folds: int, split: int
) -> Accuracy | None:
    masks = corpus.folds(folds, learner.seed + split)
    jobs = [partial(retest_likability, learner, corpus, opinions, held) for held in masks]
    labels, scores = np.hstack(run_all(f"Testing on split {split + 1}", jobs))
    speakers = np.concatenate([corpus.speakers[held] for held in masks])
    return Accuracy.measure(labels, scores, speakers, cross_validated=True)
