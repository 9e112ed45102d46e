"""A speaker's calls added up by day, and days into longer periods. Models are never mixed.

A call counts on the day that it began, in the reader's time zone. Each day is one occasion.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, tzinfo
from typing import Self

from sqlalchemy import Connection, func, select

from dulcet.models.uncertainty import Noise
from dulcet.monitor.history.naming import Row
from dulcet.monitor.history.queries import AVERAGED_CHANNEL, stored_scales
from dulcet.monitor.history.schema import calls

_WEIGHTED = calls.c.speech_seconds * calls.c.likability
SUMS = (
    func.sum(calls.c.utterances),
    func.sum(calls.c.speech_seconds),
    func.sum(_WEIGHTED),
    func.sum(_WEIGHTED * calls.c.likability + calls.c.scatter),
)
"""Over a group of calls, the fields of a `Day`."""


@dataclass
class Day:
    """One speaker's utterances on one day. `total` and `squares` are weighted by speech time."""

    utterances: int = 0
    seconds: float = 0.0
    total: float = 0.0
    squares: float = 0.0

    def add(self, utterances: int, seconds: float, total: float, squares: float) -> None:
        self.utterances += utterances
        self.seconds += seconds
        self.total += total
        self.squares += squares

    @property
    def mean(self) -> float:
        return self.total / self.seconds

    @property
    def scatter(self) -> float:
        return max(self.squares - self.total * self.mean, 0.0)


@dataclass(frozen=True)
class Estimate:
    """A speaker's likability over one or more days."""

    likability: float
    stderr: float
    speech_seconds: float

    @classmethod
    def over(cls, days: Sequence[Day], noise: Noise) -> Self:
        seconds = sum(day.seconds for day in days)
        stderr = noise.stderr(
            seconds,
            scatter=sum(day.scatter for day in days),
            repeats=sum(day.utterances - 1 for day in days),
            occasions=seconds**2 / sum(day.seconds**2 for day in days),
        )
        return cls(sum(day.total for day in days) / seconds, stderr, seconds)


def observed_noise(periods: Sequence[Sequence[Day]], noise: Noise) -> Noise:
    """`noise`, with more variation between occasions if these speakers' own days show more.

    This is the method-of-moments estimate for unequal groups, pooled over the periods.
    """
    excess = weight = 0.0
    for days in periods:
        if len(days) < 2:
            continue
        seconds = sum(day.seconds for day in days)
        mean = sum(day.total for day in days) / seconds
        within = noise.second_variance(
            sum(day.scatter for day in days), sum(day.utterances - 1 for day in days)
        )
        between = sum(day.seconds * (day.mean - mean) ** 2 for day in days)
        excess += between - (len(days) - 1) * within
        weight += seconds - sum(day.seconds**2 for day in days) / seconds
    observed = math.sqrt(max(excess, 0) / weight) if weight else 0.0
    return Noise(noise.second, max(noise.occasion, observed))


def speaker_days(connection: Connection, speaker: str, zone: tzinfo) -> list[Row]:
    """The speaker's days, the latest first, weighted by speech time as a call's score is."""
    key = (calls.c.started_ms, calls.c.stream, calls.c.model, AVERAGED_CHANNEL)
    query = select(*key, *SUMS).where(calls.c.speaker == speaker, calls.c.talker.is_not(None))
    days: dict[tuple[date, str, int], Day] = defaultdict(Day)
    counts: dict[tuple[date, str, int], int] = defaultdict(int)
    for started_ms, _, model, channel, *sums in connection.execute(
        query.group_by(*key).order_by(calls.c.started_ms.desc(), AVERAGED_CHANNEL)
    ):
        group = (day_of(started_ms, zone), model, channel)
        days[group].add(*sums)
        counts[group] += 1
    scales, rows = stored_scales(connection), []
    for (day, model, channel), totals in days.items():
        estimate = Estimate.over([totals], scales[model].noise_model)
        rows.append(
            vars(estimate)
            | {"day": day.isoformat(), "speaker": speaker, "channel": channel}
            | {"model": model, "model_name": scales[model].name}
            | {"calls": counts[day, model, channel], "utterances": totals.utterances}
            | {"standing": scales[model].standing(**vars(estimate))}
        )
    return rows


def day_of(time_ms: int, zone: tzinfo) -> date:
    return datetime.fromtimestamp(time_ms // 1000, zone).date()


def midnight_ms(day: date, zone: tzinfo) -> int:
    """When `day` begins."""
    return 1000 * round(datetime.combine(day, time(), zone).timestamp())
