"""How often the organiser's page says "Reached" too soon, for simulated panels.

The page is looked at after every few answers, as an impatient organiser would. A stop is false
if panels that are given the same trials of new voices agree with each other less than the goal.

    python benchmarks/stopping.py [RUNS]
"""

import sys
from bisect import bisect_left
from dataclasses import replace

import numpy as np

from dulcet.listening.design import Clip, Design, DesignSettings, Listener
from dulcet.listening.plan import GOAL
from dulcet.listening.progress import as_ratings, goal_reached
from dulcet.listening.schedule import BalancedSchedule
from dulcet.training.analysis import label_reliability
from dulcet.training.labels import build_labels

LIMIT = 0.05
LOOKS_PER_LISTENER = 4
RETESTED_VOICES = 1500
# Mode, voices, trials for each listener, the correlation between two listeners, and a number
# of listeners by which the true reliability has passed the goal, so that no later stop is false.
CASES = [
    ("rating", 6, 60, 0.6, 5),
    ("rating", 12, 60, 0.3, 13),
    ("rating", 12, 60, 0.5, 6),
    ("rating", 12, 60, 0.65, 4),
    ("rating", 30, 60, 0.45, 7),
    ("rating", 40, 20, 0.6, 8),
    ("pairs", 12, 20, 0.7, 8),
]


def make_design(mode, voices, trials):
    clips = tuple(Clip(f"v{n}", f"s{n}", {}, "", 1, "", 0) for n in range(voices))
    return Design(DesignSettings(mode), trials, clips, {}, "")


def taste(appeal, agreement, random):
    """One listener's liking for each voice."""
    return random.normal(agreement**0.5 * appeal, (1 - agreement) ** 0.5)


def answered(trial, liking):
    felt = liking[list(trial.clips)]
    answer = felt.argmax() + 1 if len(felt) > 1 else np.clip(round(4 + 1.4 * felt[0]), 1, 7)
    return replace(trial, answer=int(answer))


def run_until_reached(design, agreement, most, random):
    """The listeners when the page first says so. They come one after another, up to `most`."""
    appeal, listeners = random.normal(size=len(design.clips)), []
    schedule, heard = BalancedSchedule(design, [], seed=int(random.integers(2**32))), []
    step = max(schedule.length // LOOKS_PER_LISTENER, 1)
    while len(listeners) < most:
        listeners.append(listener := Listener(f"l{len(listeners)}", "", len(listeners)))
        heard.append(np.zeros(len(appeal), dtype=np.intp))
        liking = taste(appeal, agreement, random)
        for number in range(1, schedule.length + 1):
            listener.trials.append(trial := answered(schedule.next_trial(listener), liking))
            schedule.note(trial)
            heard[-1][list(trial.clips)] = 1
            is_looking = number % step == 0 or number == schedule.length
            if is_looking and goal_reached(
                label_reliability(as_ratings(design, listeners)), sum(heard)
            ):
                return listeners
    return None


def true_reliability(design, listeners, agreement, random):
    """The correlation between two panels that get these trials, pooled over sets of voices."""

    def labels(appeal):
        panel = [
            replace(each, trials=[answered(trial, liking) for trial in each.trials])
            for each in listeners
            for liking in [taste(appeal, agreement, random)]
        ]
        found = build_labels(as_ratings(design, panel), "mean", standardise=True)
        return np.array(list(found.values())) - np.mean(list(found.values()))

    appeals = random.normal(size=(RETESTED_VOICES // len(design.clips), len(design.clips)))
    return np.corrcoef(np.hstack([[labels(each), labels(each)] for each in appeals]))[0, 1]


def false_stops(mode, voices, trials, agreement, most, runs):
    """How many of `runs` panels stop too soon."""
    design, random = make_design(mode, voices, trials), np.random.default_rng(0)
    stops = filter(None, (run_until_reached(design, agreement, most, random) for _ in range(runs)))
    stops = sorted(stops, key=lambda panel: sum(len(each.trials) for each in panel))
    # Reliability grows with the answers, so the false stops are the earliest.
    return bisect_left(
        stops, True, key=lambda panel: true_reliability(design, panel, agreement, random) >= GOAL
    )


def main(runs=200):
    worst = 0.0
    for case in CASES:
        count = false_stops(*case, runs)
        worst = max(worst, count / runs)
        print(
            "{}, {} voices, {} trials, agreement {}:".format(*case),
            f"{count} of {runs}",
            flush=True,
        )
    return worst >= LIMIT


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
