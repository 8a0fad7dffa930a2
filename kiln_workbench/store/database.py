"""The SQLite file that holds jobs, adapters and corrections, so that one transaction can change all three."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kiln_workbench.store.files import storage_errors
from kiln_workbench.store.sqlite_files import begin_migrated, connected, pending

_WHAT = "The job queue"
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
        with connected(self.path, "rw") as connection:
            if not pending(connection, _MIGRATIONS, _WHAT):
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
        with connected(self.path, "rwc") as connection:
            begin_migrated(connection, _MIGRATIONS, _WHAT)
            self._thread.connection = connection
            try:
                yield
            finally:
                self._thread.connection = None
            connection.execute("COMMIT")
