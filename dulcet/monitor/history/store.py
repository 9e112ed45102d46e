"""Changes to history: writing calls, naming their talkers, and expiry."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import cache
from typing import Any

import msgspec
from sqlalchemy import Connection, Table, bindparam, delete, select, tuple_

from dulcet.monitor.history import schema
from dulcet.monitor.history.batch import Batch, CallRows
from dulcet.monitor.history.database import Database
from dulcet.monitor.history.naming import ChannelAndTalker, Row, named_talker, with_name

DAY_MS = 86_400_000
_EXPIRY_BATCH = 5000
# However short the retention period, an erasure must outlast the calls that were open.
_LEAST_ERASURE_MS = 7 * DAY_MS

# Building a statement costs more than running it, so those of every batch are built once.
_SCALE = select(schema.models.c.scale).where(schema.models.c.id == bindparam("id"))
_ERASURES = select(schema.erased).where(schema.erased.c.time_ms >= bindparam("since_ms"))
_PICKS = select(schema.calls.c.stream, schema.calls.c.channel, schema.calls.c.talker).where(
    schema.calls.c.stream.in_(bindparam("streams")), schema.calls.c.named_by == "supervisor"
)


class Store(Database):
    """A database that holds history. Every change is safe to repeat when its outcome is unknown."""

    def write(self, batch: Batch, *, replacing: Collection[str] = ()) -> set[str]:
        """Write all of a batch or none. A supervisor's choice of talker is kept.

        Args:
            replacing: Streams whose stored rows are deleted first.

        Returns:
            The streams that were left out because their speakers have been erased.
        """
        with self.writing() as connection:
            erased = _erased_streams(connection, batch.calls)
            calls = {stream: call for stream, call in batch.calls.items() if stream not in erased}
            if not calls:
                return erased
            picks = _picks(connection, calls)
            for table in schema.PERSONAL if replacing else ():
                connection.execute(delete(table).where(table.c.stream.in_(replacing)))
            # A call is listed on channel 0 until it is known which channel is heard.
            if moved := [stream for stream, call in calls.items() if call.channels[0]["channel"]]:
                key = schema.calls.c
                unheard = key.stream.in_(moved), key.channel == 0, key.seconds == 0
                connection.execute(delete(schema.calls).where(*unheard))
            channels = [
                row
                for stream, call in calls.items()
                for row in (
                    with_name(call.channels, picks[stream], "supervisor")
                    if stream in picks
                    else call.channels
                )
            ]
            self._put_model(connection, batch.model)
            self._add(connection, schema.scores, [r for c in calls.values() for r in c.scores])
            self._add(connection, schema.skips, [r for c in calls.values() for r in c.skips])
            self._put(connection, schema.alerts, [r for c in calls.values() for r in c.alerts])
            self._put(connection, schema.calls, channels)
        return erased

    def pick_talker(self, stream: str, named: ChannelAndTalker | None) -> bool:
        """Give a call's name to one talker, or to none. False if there is no such talker."""
        with self.writing(alone=True) as connection:
            query = select(schema.calls).where(schema.calls.c.stream == stream).order_by("channel")
            channels = [dict(row) for row in connection.execute(query).mappings()]
            renamed = with_name(channels, named, "supervisor") if channels else []
            if not renamed or named_talker(renamed) != named:
                return False
            self._put(connection, schema.calls, renamed)
        return True

    def retention_days(self) -> float:
        with self.transaction() as connection:
            return float(connection.execute(select(schema.about.c.retention_days)).scalar_one())

    def expire(self) -> bool:
        """Delete a batch of what is past the retention period. True if more may be left."""
        now_ms = round(1000 * time.time())
        cutoff = round(now_ms - self.retention_days() * DAY_MS)
        cutoffs = dict.fromkeys(schema.PERSONAL, cutoff)
        cutoffs[schema.erased] = min(cutoff, now_ms - _LEAST_ERASURE_MS)
        deleted = []
        with self.writing() as connection:
            for table, before in cutoffs.items():
                key = list(table.primary_key)
                old = select(*key).where(table.c.time_ms < before).limit(_EXPIRY_BATCH)
                result = connection.execute(delete(table).where(tuple_(*key).in_(old)))
                deleted.append(result.rowcount)
        return _EXPIRY_BATCH in deleted

    def end_session(self, session: str, expires_ms: int) -> None:
        """Note a dashboard session that was signed out, until its cookie expires anyway."""
        table = schema.ended_sessions
        with self.writing() as connection:
            connection.execute(delete(table).where(table.c.expires_ms < round(1000 * time.time())))
            self._add(connection, table, [{"id": session, "expires_ms": expires_ms}])

    def ended_sessions(self) -> dict[str, int]:
        """When each session that was signed out would have expired."""
        with self.transaction() as connection:
            rows = connection.execute(select(schema.ended_sessions))
            return {row.id: row.expires_ms for row in rows}

    def _put_model(self, connection: Connection, model: Row) -> None:
        """A card can gain figures while its network stays the same."""
        stored = connection.scalar(_SCALE, {"id": model["id"]})
        if msgspec.json.encode(stored) != msgspec.json.encode(model["scale"]):
            upsert = self.insert(schema.models).on_conflict_do_update(
                index_elements=["id"], set_=model
            )
            connection.execute(upsert, model)

    def _add(self, connection: Connection, table: Table, rows: Sequence[Row]) -> None:
        if rows:
            connection.execute(_adding(self.insert, table), rows)

    def _put(self, connection: Connection, table: Table, rows: Sequence[Row]) -> None:
        key = [column.name for column in table.primary_key]
        if latest := {tuple(row[name] for name in key): row for row in rows}:
            connection.execute(_overwriting(self.insert, table), list(latest.values()))


@cache
def _adding(insert: Callable[[Table], Any], table: Table) -> Any:
    return insert(table).on_conflict_do_nothing()


@cache
def _overwriting(insert: Callable[[Table], Any], table: Table) -> Any:
    """Adds rows or overwrites them, but never with older ones from a queue written twice."""
    key, adding = table.primary_key.columns, insert(table)
    return adding.on_conflict_do_update(
        index_elements=list(key),
        set_={column.name: column for column in adding.excluded if column.name not in key},
        where=adding.excluded.time_ms >= table.c.time_ms,
    )


def name_hash(connection: Connection, speaker: str) -> str:
    """What stands for an erased speaker's name."""
    return _salted(connection.execute(select(schema.about.c.salt)).scalar_one(), speaker)


def _salted(salt: str, speaker: str) -> str:
    return hashlib.sha256((salt + speaker).encode()).hexdigest()


def _erased_streams(connection: Connection, calls: dict[str, CallRows]) -> set[str]:
    earliest = min((call.received_ms for call in calls.values()), default=0)
    rows = connection.execute(_ERASURES, {"since_ms": earliest})
    erasures = {row.name_hash: row.time_ms for row in rows}
    if not erasures:
        return set()
    salt = connection.execute(select(schema.about.c.salt)).scalar_one()
    return {
        stream
        for stream, call in calls.items()
        if call.received_ms <= erasures.get(_salted(salt, call.speaker), -1)
    }


def _picks(connection: Connection, streams: Collection[str]) -> dict[str, ChannelAndTalker | None]:
    picked = defaultdict(list)
    for row in connection.execute(_PICKS, {"streams": list(streams)}).mappings():
        picked[row["stream"]].append(dict(row))
    return {stream: named_talker(channels) for stream, channels in picked.items()}
