"""Opens SQLite or PostgreSQL, brings its tables up to date, and gives out transactions."""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import Connection, func, inspect, select, text, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import OperationalError, SQLAlchemyError

from dulcet.monitor.history import schema
from dulcet.monitor.history.engines import create_private, make_engine, parse_url, sqlite_file
from dulcet.monitor.history.errors import HistoryError, OutageError

_LOCK_KEY = int.from_bytes(b"dulcet")
_LASTING_SQLITE_FAULTS = ("SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_CANTOPEN", "SQLITE_READONLY")
_POSTGRES_NO_PRIVILEGE = "42501"
# A refused connection has no code, only its text.
_POSTGRES_REFUSAL = re.compile(r"authentication failed|no password|pg_hba|FATAL: .* does not exist")
# Alembic keeps the running migration in module globals.
_MIGRATING = threading.Lock()

_log = logging.getLogger(__name__)


class Database:
    """One database, safe to share between threads.

    Raises:
        HistoryError: From any method: the database is not one that Dulcet can use.
        OutageError: From any method: it failed, and may be tried again.
    """

    def __init__(self, address: str | None) -> None:
        self.url = parse_url(address)
        self.file = sqlite_file(self.url)
        self.place = str(self.file or "the database")
        self.insert = sqlite.insert if self.file else postgresql.insert
        self._engine = make_engine(self.url)
        self._retention_days: float | None = None
        self._is_prepared = False
        self._prepared_inode: int | None = None
        if self.file:
            create_private(self.file)

    def prepare(self, retention_days: float | None = None) -> None:
        """Make or migrate the tables, and set the retention period if one is given.

        Transactions do this again after a failure, since what comes back may be another database.
        """
        self._retention_days = retention_days or self._retention_days
        with self.connect() as connection:
            if self.file:
                # Readers never block the writer. If another process is making the same change,
                # SQLite refuses this one without waiting.
                with suppress(OperationalError):
                    connection.execute(text("PRAGMA journal_mode = WAL"))
            # In any other encoding, one speaker's name could fail a batch for ever.
            elif connection.scalar(text("SHOW server_encoding")) not in {"UTF8", "SQL_ASCII"}:
                raise HistoryError("the database must be created with the UTF8 encoding")
            if self._version(connection) != schema.VERSION:
                connection.rollback()
                self._migrate(connection)
            days = self._retention_days
            if days and days != connection.scalar(select(schema.about.c.retention_days)):
                connection.execute(update(schema.about).values(retention_days=days))
            connection.commit()
            self._is_prepared, self._prepared_inode = True, self._inode()

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """A connection to tables that are up to date, committed if the block raises nothing."""
        if self._is_prepared and self._inode() != self._prepared_inode:
            _log.warning("%s was deleted or replaced: history goes on in the new file", self.place)
            self._is_prepared = False
        if not self._is_prepared:
            self.prepare()
        with self.connect() as connection:
            yield connection
            connection.commit()

    @contextmanager
    def writing(self, *, alone: bool = False) -> Iterator[Connection]:
        """A transaction that never overlaps a migration, or one that writes `alone`."""
        with self.transaction() as connection:
            self._lock(connection, alone=alone)
            yield connection

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """A bare connection, whose failures are raised as Dulcet's own errors."""
        if self.file:
            create_private(self.file)
        inode = self._inode()
        try:
            with self._engine.connect() as connection:
                yield connection
        except SQLAlchemyError as error:
            self._is_prepared = False
            raise self._explained(error) from None
        finally:
            if is_replaced := self._inode() != inode:
                # SQLite leaves the old file's log behind, and would apply it to the new file.
                for suffix in ("-wal", "-shm"):
                    Path(f"{self.file}{suffix}").unlink(missing_ok=True)
        if is_replaced:
            raise OutageError(f"{self.place}: it was deleted or replaced while in use")

    def close(self) -> None:
        self._engine.dispose()

    def _migrate(self, connection: Connection) -> None:
        # Alembic is slow to import, and most starts do not need it.
        from dulcet.monitor.history.migrations import upgrade

        self._lock(connection, alone=True)
        # Another server may have got there first.
        version = self._version(connection)
        if version == schema.VERSION:
            return
        if version:
            _log.warning("Upgrading history from format version %d to %d", version, schema.VERSION)
        with _MIGRATING:
            upgrade(connection)

    def _version(self, connection: Connection) -> int:
        if not inspect(connection).has_table(schema.about.name):
            return 0
        version: int = connection.scalar(select(schema.about.c.version)) or 0
        if not 0 < version <= schema.VERSION:
            raise HistoryError(
                f"{self.place}: its history has format version {version}; "
                f"this Dulcet reads {schema.VERSION}"
            )
        return version

    def _lock(self, connection: Connection, *, alone: bool) -> None:
        if self.file:
            connection.execute(text("BEGIN IMMEDIATE"))
        else:
            lock = func.pg_advisory_xact_lock if alone else func.pg_advisory_xact_lock_shared
            connection.execute(select(lock(_LOCK_KEY)))

    def _inode(self) -> int | None:
        try:
            return self.file.stat().st_ino if self.file else None
        except OSError:
            return None

    def _explained(self, error: SQLAlchemyError) -> HistoryError | OutageError:
        cause = getattr(error, "orig", error)
        is_lasting = (
            getattr(cause, "sqlite_errorname", "").startswith(_LASTING_SQLITE_FAULTS)
            or getattr(cause, "sqlstate", "") == _POSTGRES_NO_PRIVILEGE
            or _POSTGRES_REFUSAL.search(str(cause))
        )
        first_line = str(cause).strip().partition("\n")[0]
        return (HistoryError if is_lasting else OutageError)(f"{self.place}: {first_line}")
