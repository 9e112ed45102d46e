from collections import Counter
from dataclasses import replace
from itertools import groupby

import pytest

from dulcet.listening.design import Listener
from dulcet.listening.schedule import BalancedSchedule
from tests.listening.helpers import make_design


def sit(design, count, listeners=None):
    """Everyone's trials, given out in turn as if they all listened at once."""
    listeners = listeners or [Listener(f"l{place}", "", place) for place in range(count)]
    schedule = BalancedSchedule(design, listeners, seed=0)
    while waiting := [each for each in listeners if len(each.trials) < schedule.length]:
        for listener in waiting:
            listener.trials.append(replace(schedule.next_trial(listener), answer=1))
            schedule.note(listener.trials[-1])
    return listeners


def fresh(listener):
    return [trial.clips for trial in listener.trials if not trial.repeats]


def test_each_listener_rates_every_voice_once_in_an_order_of_their_own():
    listeners = sit(make_design(20), 4)
    assert all(sorted(fresh(each)) == [(clip,) for clip in range(20)] for each in listeners)
    assert len({tuple(fresh(each)) for each in listeners}) == 4


def test_listeners_who_each_hear_a_part_cover_the_voices_evenly():
    listeners = sit(make_design(50, trials=20), 5)
    heard = Counter(clips for each in listeners for clips in fresh(each))
    # At the very end, the voice most in need may be one that the listener has already rated.
    voices_by_count = Counter(heard.values())
    assert len(heard) == 50 and voices_by_count[2] >= 48 and max(voices_by_count) <= 3


@pytest.mark.parametrize("mode", ["pairs", "triplets"])
def test_comparisons_balance_voices_and_positions_and_are_not_asked_twice(mode):
    listeners = sit(make_design(12, mode, trials=36), 4)
    for listener in listeners:
        heard = Counter(clip for clips in fresh(listener) for clip in clips)
        assert max(heard.values()) - min(heard.values()) <= 2
        assert len({frozenset(clips) for clips in fresh(listener)}) == 36
    placed = Counter(
        place for each in listeners for trial in each.trials for place in enumerate(trial.clips)
    )
    for clip in range(12):
        counts = [placed[position, clip] for position in range(len(fresh(listeners[0])[0]))]
        assert max(counts) - min(counts) <= 4


def test_a_few_trials_come_again_later_with_every_clip_moved():
    (listener,) = sit(make_design(12, "triplets", trials=40), 1)
    repeats = [trial for trial in listener.trials if trial.repeats]
    assert len({trial.repeats for trial in repeats}) == 4
    for repeat in repeats:
        original = listener.trials[repeat.repeats - 1]
        assert repeat.number - original.number > 3
        assert set(repeat.clips) == set(original.clips)
        assert all(a != b for a, b in zip(repeat.clips, original.clips, strict=True))


def test_blocks_keep_groups_apart_and_take_turns_to_come_first():
    orders = []
    for listener in sit(make_design(12, "pairs", trials=20, blocks="sex"), 2):
        groups = [{clip % 2 for clip in trial.clips} for trial in listener.trials]
        orders.append([group for group, _ in groupby(groups)])
    assert orders == [[{0}, {1}], [{1}, {0}]]


@pytest.mark.parametrize(("voices", "mode"), [(1, "rating"), (2, "pairs"), (3, "triplets")])
def test_the_smallest_test_is_one_trial_and_its_repeat(voices, mode):
    (listener,) = sit(make_design(voices, mode), 1)
    assert [trial.repeats for trial in listener.trials] == [None, 1]


def test_more_trials_on_resuming_bring_only_new_voices():
    listeners = sit(make_design(40, trials=10, blocks="sex"), 2)
    for listener in sit(make_design(40, trials=30, blocks="sex"), 2, listeners):
        assert len(set(fresh(listener))) == 30
        assert len(listener.trials) == 33
