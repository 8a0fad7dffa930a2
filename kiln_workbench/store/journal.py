"""Replacing several files of a folder as one step, and keeping the sources that were replaced.

New files are written to a staging folder. Renaming that folder is the commit. What follows is only renames, which
need no disk space, and whoever next takes the lock finishes them if we die. All of this needs the dataset's lock.
"""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kiln_workbench.store.files import sync
from kiln_workbench.store.layout import HISTORY, SOURCES, STAMPS

VERSIONS_KEPT = 10
_STAGING, _COMMITTED = ".staging", ".committed"


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    staged = folder / _STAGING
    shutil.rmtree(staged, ignore_errors=True)
    try:
        staged.mkdir()
        yield staged
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def make_durable(staged: Path) -> None:
    """The rest can be rebuilt, so only the sources wait for the disk."""
    for name in (*SOURCES, STAMPS):
        if (staged / name).exists():
            sync(staged / name)
    sync(staged)


def commit(folder: Path, replaced_version: int | None, kept: tuple[str, ...] = SOURCES) -> None:
    """With a version, those of the `kept` files that are being replaced go to the history under it."""
    staged = folder / _STAGING
    if replaced_version is not None:
        entry = staged / HISTORY / str(replaced_version)
        entry.mkdir(parents=True)
        (folder / HISTORY).mkdir(exist_ok=True)
        for name in kept:
            if (staged / name).exists():
                (entry / f"{name}.wanted").touch()
    make_durable(staged)
    staged.rename(folder / _COMMITTED)
    # The change has now happened. Reporting a failure would invite the user to make it twice.
    with suppress(OSError):
        sync(folder)
        finish(folder)


def is_unfinished(folder: Path) -> bool:
    return (folder / _COMMITTED).exists()


def finish(folder: Path) -> None:
    committed = folder / _COMMITTED
    if not committed.exists():
        return
    for entry in committed.glob(f"{HISTORY}/*"):
        for marker in entry.glob("*.wanted"):
            with suppress(FileNotFoundError):
                (folder / marker.stem).rename(entry / marker.stem)
            marker.unlink()
        shutil.rmtree(folder / HISTORY / entry.name, ignore_errors=True)
        entry.rename(folder / HISTORY / entry.name)
    for file in sorted(committed.iterdir(), key=lambda file: file.name == STAMPS):
        if file.is_file():
            file.replace(folder / file.name)
    sync(folder)
    shutil.rmtree(committed)
    for entry in history(folder)[:-VERSIONS_KEPT]:
        shutil.rmtree(entry)


def history(folder: Path) -> list[Path]:
    """Oldest first. An entry lacks data.jsonl if the next version had the same rows."""
    entries = (entry for entry in folder.glob(f"{HISTORY}/*") if entry.name.isdigit())
    return sorted(entries, key=lambda entry: int(entry.name))
