"""Folders for work in progress, on the workspace's own disk so that a rename can publish them."""

from __future__ import annotations

import shutil
import socket
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import getpid, kill
from pathlib import Path

from kiln_workbench.store.files import storage_errors


@contextmanager
def scratch(root: Path) -> Iterator[Path]:
    parent, host = root / ".scratch", socket.gethostname()
    folder = parent / f"{host}_{getpid()}_{uuid.uuid4().hex}"
    with storage_errors():
        try:
            folder.mkdir(parents=True)
            _sweep(parent, host)
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _sweep(parent: Path, host: str) -> None:
    """Removes what killed processes left."""
    for folder in parent.glob(f"{host}_*_*"):
        try:
            with suppress(PermissionError, ValueError):
                kill(int(folder.name.rsplit("_", 2)[1]), 0)
        except ProcessLookupError:
            shutil.rmtree(folder, ignore_errors=True)
