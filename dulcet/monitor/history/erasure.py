"""Erases a speaker: their rows, what those leave in the tables' files, and the queue on disk."""

import time
from dataclasses import dataclass

from sqlalchemy import Text, delete, func, select, text, update

from dulcet.monitor.history import schema
from dulcet.monitor.history.disk_queue import DiskQueue
from dulcet.monitor.history.errors import HistoryError, OutageError
from dulcet.monitor.history.store import Store, name_hash

# How long another program's transaction is waited for.
PATIENCE_SECONDS = 15.0


@dataclass(frozen=True)
class Erasure:
    """What was erased.

    Attributes:
        queued_calls: Calls that were waiting on disk.
        was_unfinished: An earlier erasure had deleted the rows, and failed to clean the files.
    """

    calls: int
    scores: int
    alerts: int
    queued_calls: int
    was_unfinished: bool


def erase(store: Store, speaker: str) -> Erasure:
    """Erase all that is held on `speaker`, and keep out their calls that are open or queued.

    Raises:
        OutageError, HistoryError: Something may be left, and it is safe to try again.
    """
    queue, erased = DiskQueue(store.url), schema.erased
    with store.writing(alone=True) as connection:
        hashed = name_hash(connection, speaker)
        is_theirs = erased.c.name_hash == hashed
        was_unfinished = connection.scalar(select(erased.c.is_finished).where(is_theirs)) is False
        streams = func.count(schema.calls.c.stream.distinct())
        calls = connection.scalar(select(streams).where(schema.calls.c.speaker == speaker)) or 0
        counts = {
            table: connection.execute(delete(table).where(table.c.speaker == speaker)).rowcount
            for table in schema.PERSONAL
        }
        connection.execute(delete(erased).where(is_theirs))
        note = {"name_hash": hashed, "time_ms": time.time_ns() // 10**6, "is_finished": False}
        connection.execute(erased.insert(), note)
    queued_calls = queue.erase(speaker)
    try:
        (_rewrite_sqlite if store.file else _rewrite_postgres)(store)
    except (OutageError, HistoryError) as error:
        raise type(error)(
            f"the rows are deleted, but the database's files may still hold them ({error}): "
            "put that right and run this again"
        ) from None
    with store.writing() as connection:
        connection.execute(update(erased).where(is_theirs).values(is_finished=True))
    return Erasure(
        calls, counts[schema.scores], counts[schema.alerts], queued_calls, was_unfinished
    )


def _rewrite_sqlite(store: Store) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    with store.connect() as connection:
        connection.execute(text(f"PRAGMA busy_timeout = {round(1000 * PATIENCE_SECONDS)}"))
        # Deleted rows are overwritten, but not the copies left when pages were split or merged.
        connection.execute(text("VACUUM"))
        # The log still holds the old pages. While another process checkpoints, this does not wait.
        while connection.scalar(text("PRAGMA wal_checkpoint(TRUNCATE)")):
            if time.monotonic() > deadline:
                raise OutageError("another program has a transaction open")
            time.sleep(0.1)


def _rewrite_postgres(store: Store) -> None:
    """Copy each table's live rows to new files.

    VACUUM FULL would copy deleted rows too, while any older transaction is open. Changing a
    column's values does not, and it also drops that column's statistics.
    """
    patience = f"{round(1000 * PATIENCE_SECONDS)}ms"
    for table in schema.PERSONAL:
        changes = ", ".join(
            f'ALTER COLUMN "{column.name}" TYPE text USING "{column.name}" || \'\''
            for column in table.columns
            if isinstance(column.type, Text)
        )
        with store.transaction() as connection:
            connection.execute(select(func.set_config("lock_timeout", patience, True)))
            connection.execute(text(f"ALTER TABLE {table.name} {changes}"))
            connection.execute(text(f"ANALYZE {table.name}"))
    with store.connect() as connection:
        # The old statistics. PostgreSQL passes over this unless the user owns the database.
        connection.execution_options(isolation_level="AUTOCOMMIT")
        connection.execute(text("VACUUM (FULL, SKIP_LOCKED) pg_catalog.pg_statistic"))
