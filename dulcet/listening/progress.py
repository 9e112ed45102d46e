"""What the organiser needs to know: coverage, consistency, reliability and the work left."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dulcet.listening.design import Design, Listener, Trial
from dulcet.training.analysis import Reliability, label_reliability, listener_agreement
from dulcet.training.analysis.reliability import ratings_needed, spearman_brown
from dulcet.training.arrays import Indices
from dulcet.training.tables import Ratings

GOAL = 0.8


@dataclass(frozen=True)
class ListenerProgress:
    """One listener's figures.

    Attributes:
        consistent: Of their `repeats`, those with the same choice, or a rating within one point.
        agreement: The correlation of their judgements with the other listeners' mean.
    """

    name: str
    answered: int
    repeats: int
    consistent: int
    agreement: float | None


@dataclass(frozen=True)
class Progress:
    """A test so far.

    Attributes:
        coverage: How many voices have been judged by no listener, by one, by two and so on.
        reliability: Of the voices' means; None until two listeners have five voices in common.
        more_judgements: Roughly how many would bring it to `GOAL`; None if there is no telling.
        at_best: The listeners' agreement may yet be chance, so `more_judgements` takes the top
            of its interval, and is a least number rather than an estimate.
    """

    judgements: int
    coverage: list[int]
    listeners: list[ListenerProgress]
    reliability: Reliability | None
    more_judgements: int | None
    at_best: bool


def measure_progress(design: Design, listeners: Sequence[Listener]) -> Progress:
    """The figures. Comparisons count as ratings of 1 for a win and 0 for a loss."""
    rows = [(listener, *row) for listener in listeners for row in _values(design, listener)]
    reliability, agreement = None, {}
    judges: Counter[int] = Counter(clip for _, clip in {(row[0].name, row[1]) for row in rows})
    if rows:
        ratings = Ratings.of(
            [design.clips[clip].voice for _, clip, _ in rows],
            [listener.name for listener, *_ in rows],
            [value for *_, value in rows],
        )
        # As `dulcet train` will: within the blocks, or else within each sex.
        column = design.settings.blocks or "sex"
        groups = {clip.voice: clip.groups.get(column, "") for clip in design.clips}
        reliability = label_reliability(ratings, groups=groups)
        figures = listener_agreement(ratings, groups=groups)
        agreement = {each.listener: each.agreement_with_others for each in figures}
    counts = np.array([judges[clip] for clip in range(len(design.clips))])
    judgements = sum(len(listener.answered) for listener in listeners)
    return Progress(
        judgements,
        np.bincount(counts).tolist(),
        [_listener_progress(each, agreement.get(each.name)) for each in listeners],
        reliability,
        _more_judgements(reliability, counts, judgements) if reliability else None,
        at_best=reliability is not None and reliability.ratings_needed[GOAL] is None,
    )


def _values(design: Design, listener: Listener) -> Iterator[tuple[int, float]]:
    for trial in listener.answered:
        if design.settings.mode == "rating":
            yield trial.clips[0], trial.answer or 0
        else:
            yield from ((clip, place == 0) for place, clip in enumerate(trial.ranked))


def _more_judgements(reliability: Reliability, counts: Indices, judgements: int) -> int | None:
    needed, best = reliability.ratings_needed[GOAL], reliability.interval[1]
    if needed and reliability.mean >= GOAL and counts.all():
        return 0
    if needed is None:
        if not 0 < best < GOAL:
            return None
        needed = ratings_needed(spearman_brown(best, 1 / reliability.ratings_per_voice), GOAL)
    return math.ceil(int((needed - counts).clip(0).sum()) * judgements / int(counts.sum()))


def _listener_progress(listener: Listener, agreement: float | None) -> ListenerProgress:
    answered = listener.answered
    repeats = [_agree(trial, answered[trial.repeats - 1]) for trial in answered if trial.repeats]
    return ListenerProgress(listener.name, len(answered), len(repeats), sum(repeats), agreement)


def _agree(repeat: Trial, original: Trial) -> bool:
    assert repeat.answer and original.answer
    if len(repeat.clips) == 1:
        return abs(repeat.answer - original.answer) <= 1
    return repeat.ranked[0] == original.ranked[0]
