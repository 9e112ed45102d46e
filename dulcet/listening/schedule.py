"""Which trial comes next: random, but balanced over clips, partners and positions."""

import math
import random
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations, permutations
from typing import Protocol

from dulcet.listening.design import CLIPS_PER_TRIAL, Design, Listener, Trial

_REPEAT_SHARE, _FEWEST_REPEATS = 0.1, 2
# A repeat that came sooner than this would test memory rather than taste.
_REPEAT_GAP = 3


class Schedule(Protocol):
    """Decides a listener's trials. `length` is how many each listener gets."""

    length: int

    def next_trial(self, listener: Listener) -> Trial: ...

    def note(self, trial: Trial) -> None:
        """Take account of a trial that has been given out."""


class _Counts:
    """How often each clip, set of clips and position of a clip has come up."""

    def __init__(self, trials: Iterable[Trial] = ()) -> None:
        self.clips: Counter[int] = Counter()
        self.sets: Counter[frozenset[int]] = Counter()
        self.positions: Counter[tuple[int, int]] = Counter()
        for trial in trials:
            self.add(trial)

    def add(self, trial: Trial) -> None:
        self.positions.update(enumerate(trial.clips))
        if trial.repeats is None:
            self.clips.update(trial.clips)
            self.sets.update(
                {frozenset(trial.clips), *map(frozenset, combinations(trial.clips, 2))}
            )

    def pair_count(self, clip: int, others: Sequence[int]) -> int:
        return sum(self.sets[frozenset((clip, other))] for other in others)

    def position_count(self, order: Sequence[int]) -> int:
        return sum(self.positions[placed] for placed in enumerate(order))


class BalancedSchedule:
    """Gives each listener what they, and then the whole panel, have heard least.

    Trials are drawn as they are needed, so the panel stays balanced when people drop out.
    """

    def __init__(
        self, design: Design, listeners: Iterable[Listener], *, seed: int | None = None
    ) -> None:
        self._size = CLIPS_PER_TRIAL[design.settings.mode]
        self._blocks = list(design.blocks().values())
        possible = [math.comb(len(block), self._size) for block in self._blocks]
        self._fresh = _apportion(design.trials, [len(block) for block in self._blocks], possible)
        repeats = max(round(_REPEAT_SHARE * sum(self._fresh)), _FEWEST_REPEATS)
        self._repeats = _apportion(repeats, self._fresh, self._fresh)
        self.distinct_trials = sum(self._fresh)
        self.length = self.distinct_trials + sum(self._repeats)
        self._panel = _Counts(trial for listener in listeners for trial in listener.trials)
        self._random = random.Random(seed)

    def note(self, trial: Trial) -> None:
        self._panel.add(trial)

    def next_trial(self, listener: Listener) -> Trial:
        number = len(listener.trials) + 1
        # Each listener starts one block further on.
        for step in range(len(self._blocks)):
            index = (listener.place + step) % len(self._blocks)
            block = set(self._blocks[index])
            given = [trial for trial in listener.trials if trial.clips[0] in block]
            repeated = {trial.repeats for trial in given if trial.repeats}
            fresh_due = max(self._fresh[index] - len(given) + len(repeated), 0)
            repeats_due = max(self._repeats[index] - len(repeated), 0)
            if fresh_due or repeats_due:
                break
        once = [trial for trial in given if not trial.repeats and trial.number not in repeated]
        old = [trial for trial in once if number - trial.number > _REPEAT_GAP]
        if not fresh_due or (old and self._random.randrange(fresh_due + repeats_due) < repeats_due):
            original = self._random.choice(old or once[:1])
            # Every clip moves, so that always pressing one key does not look consistent.
            return Trial(number, (*original.clips[1:], original.clips[0]), original.number)
        return Trial(number, self._least_heard(block, _Counts(given)))

    def _least_heard(self, block: set[int], own: _Counts) -> tuple[int, ...]:
        chosen: list[int] = []

        def exposure(clip: int) -> tuple[float, ...]:
            return (
                own.sets[frozenset([*chosen, clip])] if len(chosen) + 1 == self._size else 0,
                own.clips[clip],
                own.pair_count(clip, chosen),
                self._panel.clips[clip],
                self._panel.pair_count(clip, chosen),
                self._random.random(),
            )

        while len(chosen) < self._size:
            chosen.append(min(block.difference(chosen), key=exposure))
        return min(
            permutations(chosen),
            key=lambda order: (
                own.position_count(order),
                self._panel.position_count(order),
                self._random.random(),
            ),
        )


def _apportion(total: int, weights: Sequence[int], limits: Sequence[int]) -> list[int]:
    """`total` in proportion to `weights`, as far as `limits` allow."""
    shares = [0] * len(weights)
    for _ in range(min(total, sum(limits))):
        room = (index for index, limit in enumerate(limits) if shares[index] < limit)
        shares[max(room, key=lambda index: weights[index] / (2 * shares[index] + 1))] += 1
    return shares
