"""Measure alerts on real speech: python benchmarks/alerts.py [MODEL...]

The exit status is 1 if steady speech raises one alert or more per hour of speech.
"""

import sys
from collections import Counter
from itertools import permutations
from pathlib import Path

import numpy as np
from harness import DATA

# The simulated shifts are shared with the tests.
sys.path.insert(0, str(Path(__file__).parents[1]))

from dulcet.monitor.scale import Scale
from dulcet.stream.scorer import Scorer
from tests.monitor import shifts

POOLED_HOURS = 100
TRIALS = 20


def measure(model):
    """Print the figures, and return the higher of the two rates of false alerts."""
    scorer, rng = Scorer(model), np.random.default_rng(0)
    scale, speakers = Scale.of(scorer.card), shifts.read_speakers(scorer, DATA)
    regulars = [clips for clips in speakers if len(clips) > 2]
    print(f"{model}: {len(speakers)} speakers, {len(regulars)} with three clips or more")

    hours = [shifts.alerts_raised(scale, shifts.own_words(clips, rng)) for clips in speakers]
    own = sum(hours, Counter())
    print(f"  an hour of each one's own clips: {own.total() / len(hours):.2f} alerts an hour")
    for kind, count in own.most_common():
        who = sum(kind in hour for hour in hours)
        print(f"    {kind}: {count / len(hours):.3f}, from {who} speakers")
    print(f"    the most for one speaker: {max(hour.total() for hour in hours)}")

    pooled = shifts.everyones_ups_and_downs(speakers)
    shift = shifts.own_words(pooled, rng, POOLED_HOURS * shifts.HOUR)
    drops = shifts.alerts_raised(scale, shift)["drop"] / POOLED_HOURS
    print(f"  pooled deviations, {POOLED_HOURS} hours: {drops:.2f} false drops an hour")

    for size in (1, 2, 3):
        delays = np.array(
            [
                shifts.seconds_to_notice(scale, clips, size * scale.spread, rng)
                for clips in regulars * TRIALS
            ]
        )
        noticed = delays[np.isfinite(delays)]
        print(
            f"  a drop of {size} SD: {len(noticed) / len(delays):.0%} noticed in two minutes, "
            f"after a median {np.median(noticed):.0f} s of speech"
        )
    measure_between_calls(scorer, rng)
    return max(own.total() / len(hours), drops)


def measure_between_calls(scorer, rng):
    scale, readers = Scale.of(scorer.card), shifts.read_occasions(scorer, DATA)
    pairs = [pair for chapters in readers for pair in permutations(chapters, 2)]
    print(f"  a call from another chapter ({len(readers)} readers, {len(pairs)} ordered pairs)")
    for size in (0, 2, 3):
        raised = [
            shifts.drops_on_another_occasion(scale, usual, other, size * scale.spread, rng)
            for usual, other in pairs * TRIALS
        ]
        print(f"    lowered by {size} SD: {np.mean(raised):.1%} raise a drop")


if __name__ == "__main__":
    sys.exit(int(max(measure(model) for model in sys.argv[1:] or ["native", "standard"]) >= 1))
