"""Writes that happen whole or not at all, and the locks around them."""

from __future__ import annotations

import os
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from kiln_workbench.core.errors import WorkbenchError


@contextmanager
def storage_errors() -> Iterator[None]:
    """Reports a full or read-only disk as the user's to mend."""
    try:
        yield
    except OSError as error:
        raise WorkbenchError(
            "storage_error",
            f"The workspace could not be read or written: {error}.",
            "Free some disk space or check the folder's permissions, then try again.",
        ) from error


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Excludes other threads and processes. It is not re-entrant, and the system frees it if we die."""
    with storage_errors(), FileLock(path):
        yield


@contextmanager
def alongside(work: Callable[[], object]) -> Iterator[None]:
    """Does work that mostly waits on the disk while the block runs."""
    with ThreadPoolExecutor(1) as thread:
        done = thread.submit(work)
        yield
        done.result()


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_blocks(path: Path, blocks: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines(blocks)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a draft to write, which takes the path's place only if the block ends well."""
    draft = path.parent / f".{uuid.uuid4().hex}.draft"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield draft
        sync(draft)
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
    with suppress(OSError):  # it has happened, whatever the disk says now
        sync(path.parent)


def write_atomically(path: Path, data: bytes) -> None:
    with storage_errors(), replacing(path) as draft:
        write_blocks(draft, [data])


def check_version(found: object, newest: int, what: str) -> None:
    if not isinstance(found, int) or found > newest:
        raise WorkbenchError(
            "unsupported_version",
            f"{what} has format version {found}; this release reads up to version {newest}.",
            "Upgrade Kiln Workbench. Nothing was changed.",
        )
