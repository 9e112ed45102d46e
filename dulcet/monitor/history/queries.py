"""What is asked of history. Models and channels are never averaged together."""

import math
from collections import defaultdict
from collections.abc import Collection
from datetime import date, timedelta

from sqlalchemy import ColumnElement, Connection, func, literal_column, select, tuple_

from dulcet.monitor.history.schema import alerts, calls, models, scores
from dulcet.monitor.history.store import DAY_MS, Row
from dulcet.monitor.rules import Reading
from dulcet.monitor.scale import Scale

PAGE_ROWS = 200
_EXPORT_ROWS = 250
_EPOCH = date(1970, 1, 1)


def earlier_readings(
    connection: Connection, speaker: str, channel: int, model: str, before_ms: int, count: int
) -> list[Reading]:
    """The speaker's latest utterances before a time, oldest first."""
    query = (
        select(*(scores.c[name] for name in Reading._fields if name in scores.c))
        .where(scores.c.speaker == speaker, scores.c.channel == channel)
        .where(scores.c.model == model, scores.c.time_ms < before_ms)
        .order_by(scores.c.time_ms.desc(), scores.c.utterance.desc())
        .limit(count)
    )
    return [Reading(*row) for row in reversed(connection.execute(query).all())]


def find_speakers(connection: Connection, search: str) -> list[Row]:
    """The speakers whose names contain `search`, the most recently heard first."""
    last = func.max(calls.c.time_ms).label("time_ms")
    query = (
        select(calls.c.speaker, func.count(calls.c.stream.distinct()).label("calls"), last)
        .where(calls.c.speaker.icontains(search, autoescape=True))
        .group_by(calls.c.speaker)
        .order_by(last.desc())
        .limit(PAGE_ROWS)
    )
    return [dict(row) for row in connection.execute(query).mappings()]


def latest_calls(
    connection: Connection, speaker: str | None, count: int, without: Collection[str] = ()
) -> list[Row]:
    """Calls, the latest first, each with its standing and the kinds of alert that it raised."""
    query = select(calls).where(calls.c.stream.not_in(without))
    query = query.order_by(calls.c.time_ms.desc()).limit(count)
    if speaker is not None:
        query = query.where(calls.c.speaker == speaker)
    rows = connection.execute(query).mappings().all()
    kinds = defaultdict(list)
    raised = select(alerts.c.stream, alerts.c.channel, alerts.c.kind).distinct()
    for stream, channel, kind in connection.execute(
        raised.where(alerts.c.stream.in_([row["stream"] for row in rows]))
    ):
        kinds[stream, channel].append(kind)
    scales = _scales(connection)
    return [
        _judged(dict(row), scales[row["model"]]) | {"alerts": kinds[row["stream"], row["channel"]]}
        for row in rows
    ]


def latest_alerts(connection: Connection, count: int) -> list[Row]:
    query = select(alerts).order_by(alerts.c.time_ms.desc()).limit(count)
    return [dict(row) for row in connection.execute(query).mappings()]


def days(connection: Connection, speaker: str, utc_offset_minutes: int) -> list[Row]:
    """The speaker's days, the latest first, weighted by speech time as a call's score is."""
    seconds, value = scores.c.speech_seconds, scores.c.likability
    query = (
        select(
            ((scores.c.time_ms + utc_offset_minutes * 60_000) // DAY_MS).label("day"),
            scores.c.model,
            scores.c.channel,
            func.count(scores.c.stream.distinct()).label("calls"),
            func.count().label("utterances"),
            func.sum(seconds).label("speech_seconds"),
            (func.sum(seconds * value) / func.sum(seconds)).label("likability"),
            func.sum(seconds * value * value).label("squares"),
        )
        .where(scores.c.speaker == speaker)
        .group_by(literal_column("day"), scores.c.model, scores.c.channel)
        .order_by(literal_column("day").desc(), scores.c.model, scores.c.channel)
    )
    rows = connection.execute(query).mappings().all()
    scales = _scales(connection)
    return [_day(dict(row), scales[row["model"]]) for row in rows]


def export_page(
    connection: Connection, what: str, speaker: str | None, after: Row | None
) -> list[Row]:
    """The next few rows of `calls` or `scores`, in order of time. Empty at the end."""
    table = calls if what == "calls" else scores
    # A running call's `time_ms` moves, so by that order the call could be met twice.
    order = [calls.c.started_ms if what == "calls" else scores.c.time_ms, *table.primary_key]
    conditions: list[ColumnElement[bool]] = []
    if speaker is not None:
        conditions.append(table.c.speaker == speaker)
    if after is not None:
        conditions.append(tuple_(*order) > tuple(after[column.name] for column in order))
    query = select(table).where(*conditions).order_by(*order).limit(_EXPORT_ROWS)
    rows = connection.execute(query).mappings().all()
    scales = _scales(connection)
    if what == "calls":
        return [_judged(dict(row), scales[row["model"]]) for row in rows]
    return [{**row, "model_name": scales[row["model"]].name} for row in map(dict, rows)]


def _day(row: Row, scale: Scale) -> Row:
    seconds = row["speech_seconds"]
    scatter = max(row.pop("squares") - seconds * row["likability"] ** 2, 0)
    stderr = math.sqrt(scale.variance(scatter, row["utterances"]) / seconds)
    day = _EPOCH + timedelta(days=int(row["day"]))
    return _judged(row | {"day": day.isoformat(), "stderr": stderr}, scale)


def _judged(row: Row, scale: Scale) -> Row:
    standing = scale.standing(row["likability"], row["stderr"], row["speech_seconds"])
    return row | {"model_name": scale.name, "standing": standing}


def _scales(connection: Connection) -> dict[str, Scale]:
    return {
        row.id: Scale(row.id, row.name, row.noise, tuple(row.percentiles))
        for row in connection.execute(select(models))
    }
