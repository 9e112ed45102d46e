from dataclasses import replace

import numpy as np
import pytest

from benchmarks.stopping import false_stops
from dulcet.listening import progress
from dulcet.listening.design import Listener, Trial
from dulcet.listening.plan import make_plan
from tests.listening.helpers import make_design
from tests.listening.test_schedule import sit


def measure_progress(design, listeners):
    sexes = {clip.voice: clip.groups["sex"] for clip in design.clips}
    return progress.measure_progress(design, listeners, sexes)


def panel(design, count, noise):
    """Listeners who hear each voice's true appeal with some noise."""
    random = np.random.default_rng(0)
    appeal = random.normal(size=len(design.clips))

    def answered(trial):
        felt = random.normal(appeal[list(trial.clips)], noise)
        answer = felt.argmax() + 1 if len(felt) > 1 else np.clip(round(4 + felt[0]), 1, 7)
        return replace(trial, answer=int(answer))

    return [replace(each, trials=list(map(answered, each.trials))) for each in sit(design, count)]


@pytest.mark.parametrize("mode", ["rating", "pairs", "triplets"])
def test_the_judgements_said_to_be_missing_bring_reliability_to_about_the_goal(mode):
    design = make_design(60, mode)
    early = measure_progress(design, panel(design, 6, noise=1.3))
    assert early.reliability.mean < 0.78 and not early.at_best
    needed = round((early.judgements + early.more_judgements) / 66)
    late = measure_progress(design, panel(design, needed, noise=1.3))
    assert late.reliability.mean == pytest.approx(0.8, abs=0.1)


def test_listeners_who_guess_are_promised_nothing():
    design = make_design(40)
    progress = measure_progress(design, panel(design, 4, noise=100))
    assert progress.at_best
    assert progress.more_judgements is None or progress.more_judgements > progress.judgements


def test_a_panel_too_small_to_show_its_agreement_is_told_the_least_that_is_missing():
    design = make_design(60, "pairs")
    early = measure_progress(design, panel(design, 4, noise=1.3))
    assert early.at_best and early.more_judgements > 0
    least = round((early.judgements + early.more_judgements) / 66)
    assert measure_progress(design, panel(design, least, noise=1.3)).reliability.mean < 0.8


def test_a_reliable_panel_needs_no_more():
    design = make_design(40)
    progress = measure_progress(design, panel(design, 4, noise=0.2))
    assert (progress.more_judgements, progress.coverage) == (0, [0, 0, 0, 0, 40])
    assert all(each.consistent == each.repeats == 4 for each in progress.listeners)
    assert all(each.agreement > 0.8 for each in progress.listeners)


def test_always_pressing_one_key_is_not_consistent():
    design = make_design(12, "pairs")
    (figures,) = measure_progress(design, sit(design, 1)).listeners
    assert (figures.repeats, figures.consistent) == (6, 0)


def test_one_answer_shows_coverage_but_no_reliability():
    listener = Listener("anna", "", 0, [Trial(1, (0,), answer=4), Trial(2, (1,))])
    progress = measure_progress(make_design(5), [listener])
    assert (progress.judgements, progress.coverage, progress.reliability) == (1, [4, 1], None)


def test_the_goal_is_not_reached_while_any_voice_lacks_a_second_listener():
    design = make_design(12)

    def rating(name, count):
        trials = [Trial(n + 1, (n,), answer=1 + n * 3 % 7) for n in range(count)]
        return Listener(name, "", count, trials)

    for rated_twice in (5, 11):
        early = measure_progress(design, [rating("a", 12), rating("b", rated_twice)])
        assert early.reliability.mean > 0.8
        assert not early.reached and early.more_judgements >= 12 - rated_twice
    assert measure_progress(design, [rating("a", 12), replace(rating("b", 12), place=0)]).reached


def test_a_panel_that_is_watched_all_the_time_seldom_stops_too_soon():
    assert false_stops("rating", 12, 60, 0.5, most=6, runs=60) <= 2


@pytest.mark.parametrize(("mode", "trials"), [("rating", 60), ("rating", 20), ("pairs", 30)])
def test_the_planned_listeners_reach_the_goal_without_many_to_spare(mode, trials):
    design = make_design(40, mode, trials)
    plan = make_plan(design, 40)
    spread = np.random.default_rng(0).normal(size=40).std()
    # This noise makes two listeners correlate as the plan assumes.
    reliability = measure_progress(
        design, panel(design, plan.listeners, noise=1.6 * spread)
    ).reliability
    assert reliability.interval[0] == pytest.approx(0.8, abs=0.07)


@pytest.mark.parametrize(
    ("speakers", "prospects"),
    [(4, "cannot yield"), (30, "are unlikely"), (100, "may yield"), (200, "are likely")],
)
def test_the_plan_gives_minutes_and_the_prospects_of_a_model(speakers, prospects):
    plan = make_plan(make_design(speakers), speakers)
    assert plan.minutes == {4: 1, 30: 3}.get(speakers, 6)
    assert prospects in plan.sentences()[1]
    assert (plan.listeners is None) == (speakers < 5)
