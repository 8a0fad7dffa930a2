"""Opening and migrating the workspace's SQLite files."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.store.files import check_version

# Entry n takes a file from version n to n + 1. Never edit one that has been released.
Migrations = Sequence[Sequence[str]]
_BUSY_SECONDS = 60


@contextmanager
def connected(path: Path, mode: Literal["rw", "rwc", "memory"]) -> Iterator[sqlite3.Connection]:
    """It keeps SQLite's rollback journal, since a write-ahead log does not work on a network filesystem."""
    address = f"{path.absolute().as_uri()}?mode={mode}"
    try:
        with closing(sqlite3.connect(address, _BUSY_SECONDS, isolation_level=None, uri=True)) as connection:
            yield connection
    except sqlite3.DatabaseError as error:
        raise WorkbenchError(
            "storage_error",
            f"{path} could not be read or written: {error}.",
            "Free some disk space or check the file's permissions. If it is damaged, restore it from a backup.",
        ) from error


def pending(connection: sqlite3.Connection, migrations: Migrations, what: str) -> range:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    check_version(version, len(migrations), what)
    return range(version, len(migrations))


def begin_migrated(connection: sqlite3.Connection, migrations: Migrations, what: str) -> None:
    """Opens a transaction that excludes other writers, in which the file is at the latest version."""
    connection.execute("BEGIN IMMEDIATE")
    for version in pending(connection, migrations, what):
        for statement in migrations[version]:
            connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {version + 1}")
