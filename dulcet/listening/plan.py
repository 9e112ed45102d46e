"""What a test will take in listeners and minutes, and whether its speakers can yield a model."""

import math
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from dulcet.listening.design import CLIPS_PER_TRIAL, Design
from dulcet.listening.schedule import BalancedSchedule
from dulcet.training.analysis.reliability import MIN_SHARED_VOICES, feldt_interval
from dulcet.training.fitting.sources import MIN_SPEAKERS

GOAL = 0.8
MIN_LISTENERS_PER_VOICE = 2
# The correlation between two listeners' likability ratings in CocoNut-Humoresque.
TYPICAL_AGREEMENT = 0.27
# See "Plan" in docs/listening-test.md for where these two come from.
SPEAKERS_FOR_AN_EVEN_CHANCE = 80
SPEAKERS_FOR_A_GOOD_CHANCE = 150
_SECONDS_PER_ANSWER = 3.0
_MOST_LISTENERS_PER_VOICE = 10_000


@dataclass(frozen=True)
class Plan:
    """A test's cost if its listeners agree as is typical.

    Attributes:
        listeners: How many would reach `GOAL`; None if the clips are too few to show it.
        minutes: For each of them.
    """

    speakers: int
    listeners: int | None
    minutes: int

    def sentences(self) -> list[str]:
        """The cost, then the prospects of a model."""
        cost = f"Each listener needs about {self.minutes} minute{'s' * (self.minutes != 1)}. "
        if self.listeners is None:
            cost += f"Reliability cannot be measured on fewer than {MIN_SHARED_VOICES} clips."
        else:
            cost += (
                f"Plan for about {self.listeners:,} listeners ({self.listeners * self.minutes:,} "
                f"minutes in all) to be sure of a reliability of {GOAL}; fewer if they agree well."
            )
        return [cost, self._prospects()]

    def _prospects(self) -> str:
        these = f"{self.speakers} speaker{'s' * (self.speakers != 1)}"
        aim = f"aim for {SPEAKERS_FOR_A_GOOD_CHANCE}"
        if self.speakers < MIN_SPEAKERS:
            return f"{these} cannot yield a model: training needs {MIN_SPEAKERS}; {aim}."
        if self.speakers < SPEAKERS_FOR_AN_EVEN_CHANCE:
            return (
                f"{these} are unlikely to yield a model that beats chance, however many people "
                f"listen: {aim}. The test will still rank these voices."
            )
        if self.speakers < SPEAKERS_FOR_A_GOOD_CHANCE:
            return f"{these} may yield a model that beats chance; to be safer, {aim}."
        return f"{these} are likely to yield a model that beats chance."


def make_plan(design: Design, speakers: int) -> Plan:
    """The plan for a test of this many speakers."""
    size, voices = CLIPS_PER_TRIAL[design.settings.mode], len(design.clips)
    schedule = BalancedSchedule(design, [])
    seconds = size * fmean(clip.seconds for clip in design.clips)
    seconds += _SECONDS_PER_ANSWER * len(design.settings.questions)
    # A win also depends on the other voice, and says only which was better.
    agreement = TYPICAL_AGREEMENT if size == 1 else math.asin(TYPICAL_AGREEMENT / 2) * 2 / math.pi
    heard_by_each = schedule.distinct_trials * size / voices
    if heard_by_each > 1:  # hearing a voice again averages out the other voices, but not taste
        taste = math.asin(1 / 2) * 2 / math.pi
        agreement /= taste + (1 - taste) / heard_by_each
    per_voice = listeners_to_be_sure(agreement, voices)
    listeners = per_voice and math.ceil(per_voice / min(heard_by_each, 1))
    return Plan(speakers, listeners, math.ceil(schedule.length * seconds / 60))


def listeners_to_be_sure(single: float, voices: int) -> int | None:
    """The listeners per voice at which the whole interval of the reliability should clear `GOAL`.

    Args:
        single: The correlation between two listeners.
    """
    if voices < MIN_SHARED_VOICES:
        return None
    counts = np.unique(
        np.geomspace(MIN_LISTENERS_PER_VOICE, _MOST_LISTENERS_PER_VOICE, 400).round()
    )
    enough = (int(n) for n in counts if feldt_interval(single, voices - 1, n, n)[0] >= GOAL)
    return next(enough, None)
