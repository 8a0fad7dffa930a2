"""The SQLite file that holds jobs, adapters and corrections, so that one transaction can change all three."""

from __future__ import annotations

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.store.files import check_version, storage_errors

_BUSY_SECONDS = 60
# Entry n takes the file from version n to n + 1. Never edit one that has been released.
_MIGRATIONS = [
    (
        """CREATE TABLE jobs (
            number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE NOT NULL, trains INTEGER NOT NULL,
            finished INTEGER NOT NULL, needs_key INTEGER NOT NULL, record TEXT NOT NULL)""",
        "CREATE INDEX unfinished_jobs ON jobs (finished, number)",
        "CREATE TABLE gates (job_id TEXT PRIMARY KEY, suite_sha256 TEXT NOT NULL)",
        "CREATE TABLE adapters (job_id TEXT PRIMARY KEY, deleted INTEGER NOT NULL DEFAULT 0, record TEXT NOT NULL)",
        "CREATE TABLE adapter_names (name TEXT PRIMARY KEY, job_id TEXT NOT NULL)",
        "CREATE TABLE active_adapter (job_id TEXT NOT NULL)",
        "CREATE TABLE corrections (id TEXT PRIMARY KEY, prompt TEXT NOT NULL, trained_into TEXT, record TEXT NOT NULL)",
        "CREATE INDEX corrections_by_prompt ON corrections (prompt)",
    ),
]


def now_ms() -> int:
    return time.time_ns() // 1_000_000


class Database:
    """It keeps SQLite's rollback journal, since a write-ahead log does not work on a network filesystem."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.path = root / "jobs" / "queue.sqlite"
        self._thread = threading.local()

    def read(self, sql: str, *values: object) -> list[Any]:
        """Creates nothing: a workspace with no file yet has no rows."""
        if connection := getattr(self._thread, "connection", None):
            return list(connection.execute(sql, values))
        if not self.path.exists():
            return []
        with self._connected("rw") as connection:
            if self._version(connection) == len(_MIGRATIONS):
                return connection.execute(sql, values).fetchall()
        with self.transaction():
            return self.read(sql, *values)

    def write(self, sql: str, *values: object) -> None:
        with self.transaction():
            self.read(sql, *values)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Excludes other writers. One inside another joins it."""
        if getattr(self._thread, "connection", None):
            yield
            return
        with storage_errors():
            self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._connected("rwc") as connection:
            connection.execute("BEGIN IMMEDIATE")
            self._migrate(connection)
            self._thread.connection = connection
            try:
                yield
            finally:
                self._thread.connection = None
            connection.execute("COMMIT")

    @contextmanager
    def _connected(self, mode: str) -> Iterator[sqlite3.Connection]:
        address = f"{self.path.absolute().as_uri()}?mode={mode}"
        try:
            with closing(sqlite3.connect(address, _BUSY_SECONDS, isolation_level=None, uri=True)) as connection:
                yield connection
        except sqlite3.DatabaseError as error:
            raise WorkbenchError(
                "storage_error",
                f"{self.path} could not be read or written: {error}.",
                "Free some disk space or check the file's permissions. If it is damaged, restore it from a backup.",
            ) from error

    def _version(self, connection: sqlite3.Connection) -> int:
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
        check_version(version, len(_MIGRATIONS), "The job queue")
        return version

    def _migrate(self, connection: sqlite3.Connection) -> None:
        for version in range(self._version(connection), len(_MIGRATIONS)):
            for statement in _MIGRATIONS[version]:
                connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {version + 1}")
