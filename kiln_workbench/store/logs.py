"""The workspace's logs, in one SQLite file."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

import orjson

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.rows import message_text
from kiln_workbench.importers.log_files import LogEntry
from kiln_workbench.importers.log_filter import LogFilter, feedback_matches
from kiln_workbench.store.files import storage_errors
from kiln_workbench.store.sqlite_files import begin_migrated, connected, pending

_WHAT = "The log store"
# An ISO time in UTC sorts as text, and an entry with none sorts first.
_MIGRATIONS = [
    (
        """CREATE TABLE logs (
            id TEXT UNIQUE NOT NULL, time TEXT, model TEXT, feedback TEXT NOT NULL, session_id TEXT,
            row BLOB NOT NULL, folded_text TEXT NOT NULL)""",
        "CREATE INDEX logs_by_time ON logs (time)",
    ),
]
_ADD = """
    INSERT INTO logs VALUES (?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (id) DO UPDATE SET feedback = excluded.feedback, row = excluded.row
    WHERE excluded.feedback NOT IN ('null', feedback)
"""


class LogStore:
    def __init__(self, root: Path) -> None:
        self.path = root / "logs" / "logs.sqlite"

    def add(self, entries: Iterable[LogEntry]) -> tuple[int, int]:
        """Stores all of them or none, and returns how many were new and how many had new feedback."""
        with storage_errors():
            self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._connected(create=True) as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            before = self._count(connection, LogFilter())
            changed = connection.executemany(_ADD, map(_stored, entries)).rowcount
            added = self._count(connection, LogFilter()) - before
        return added, changed - added

    def count(self, wanted: LogFilter) -> int:
        with self._connected() as connection:
            return self._count(connection, wanted)

    def entries(self, wanted: LogFilter, offset: int = 0, limit: int | None = None) -> Iterator[LogEntry]:
        """Oldest first."""
        where, values = _where(wanted)
        columns = "id, time, model, feedback, session_id, row"
        query = f"SELECT {columns} FROM logs WHERE {where} ORDER BY time, rowid LIMIT ? OFFSET ?"
        with self._connected() as connection:
            found = connection.execute(query, [*values, -1 if limit is None else limit, offset])
            for entry_id, time, model, feedback, session_id, row in found:
                moment = datetime.fromisoformat(time) if time else None
                yield LogEntry(entry_id, moment, model, orjson.loads(feedback), session_id, orjson.loads(row))

    def require(self, wanted: LogFilter) -> None:
        """Raises if one of the filter's ids is not among the entries that it matches."""
        where, values = _where(wanted)
        with self._connected() as connection:
            found = {entry_id for (entry_id,) in connection.execute(f"SELECT id FROM logs WHERE {where}", values)}
        if missing := [entry_id for entry_id in wanted.ids or () if entry_id not in found]:
            hint = "Take ids from logs.filter(...).to_pandas()."
            raise WorkbenchError("log_not_found", f"There is no log entry {missing[0]!r} here.", hint)

    def models(self) -> list[str]:
        with self._connected() as connection:
            found = connection.execute("SELECT DISTINCT model FROM logs WHERE model IS NOT NULL ORDER BY model")
            return [model for (model,) in found]

    def delete(self, wanted: LogFilter) -> int:
        where, values = _where(wanted)
        with self._connected() as connection:
            connection.execute("PRAGMA secure_delete = ON")  # logs are deleted for what they say
            return connection.execute(f"DELETE FROM logs WHERE {where}", values).rowcount

    def _count(self, connection: sqlite3.Connection, wanted: LogFilter) -> int:
        where, values = _where(wanted)
        return int(connection.execute(f"SELECT count(*) FROM logs WHERE {where}", values).fetchone()[0])

    @contextmanager
    def _connected(self, create: bool = False) -> Iterator[sqlite3.Connection]:
        """Reading creates nothing: until there is a file, an empty database stands for it."""
        with connected(self.path, "rwc" if create or self.path.exists() else "memory") as connection:
            if pending(connection, _MIGRATIONS, _WHAT):
                begin_migrated(connection, _MIGRATIONS, _WHAT)
                connection.execute("COMMIT")
            connection.create_function("feedback_matches", 2, _matches, deterministic=True)
            yield connection


@lru_cache(maxsize=4096)
def _matches(feedback: str, wanted: str) -> bool:
    return feedback_matches(orjson.loads(feedback), wanted)


def _stored(entry: LogEntry) -> tuple[Any, ...]:
    text = "\n".join(map(message_text, entry.row["messages"])).casefold()
    feedback = orjson.dumps(entry.feedback).decode()
    return entry.id, _iso(entry.time), entry.model, feedback, entry.session_id, orjson.dumps(entry.row), text


def _iso(time: datetime | None) -> str | None:
    return time.isoformat(timespec="microseconds") if time else None


def _where(wanted: LogFilter) -> tuple[str, list[Any]]:
    conditions = {
        "time >= ?": _iso(wanted.since),
        "time <= ?": _iso(wanted.until),
        "model = ?": wanted.model,
        "feedback_matches(feedback, ?)": wanted.feedback,
        "instr(folded_text, ?)": wanted.text and wanted.text.casefold(),
        "id IN (SELECT value FROM json_each(?))": None if wanted.ids is None else orjson.dumps(wanted.ids).decode(),
    }
    given = {condition: value for condition, value in conditions.items() if value is not None}
    return " AND ".join(given) or "1", list(given.values())
