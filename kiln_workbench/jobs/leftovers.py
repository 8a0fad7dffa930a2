"""Removing the folders that nothing refers to any more, even when the process that should have has died."""

from __future__ import annotations

import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from filelock import FileLock, Timeout

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.store.adapters import AdapterStore
from kiln_workbench.store.database import Database
from kiln_workbench.store.files import locked, storage_errors
from kiln_workbench.store.job_files import JobFiles
from kiln_workbench.store.output_cache import forget_outputs


class Leftovers:
    """Only a job that has a marker is ever tidied, so losing the database cannot cost the adapters too."""

    def __init__(self, database: Database, adapters: AdapterStore) -> None:
        self._database, self._adapters = database, adapters
        self._markers = database.root / "jobs" / "changing"
        self._guard = database.root / "jobs" / "changing.lock"

    @contextmanager
    def tidying(self, *job_ids: str) -> Iterator[None]:
        """Wraps a change to these jobs. What it leaves unneeded goes when it ends, or at a later sweep if we die."""
        try:
            with ExitStack() as held:
                with storage_errors():
                    self._markers.mkdir(parents=True, exist_ok=True)
                with locked(self._guard):  # or a sweep could find a marker before it is held
                    for job_id in job_ids:
                        marker = FileLock(self._markers / f"{job_id}.{uuid.uuid4().hex}")
                        held.enter_context(marker)
                yield
        finally:
            self.sweep()

    def sweep(self) -> None:
        """Never fails: what it cannot remove keeps its marker, for next time."""
        with suppress(WorkbenchError):
            for marker in list(self._markers.glob("*")):
                with locked(self._guard), suppress(Timeout):
                    with FileLock(marker, timeout=0):
                        self._tidy(JobFiles(self._database.root, marker.stem))
                    marker.unlink(missing_ok=True)

    def _tidy(self, files: JobFiles) -> None:
        rows = self._database.read("SELECT finished FROM jobs WHERE id = ?", files.job_id)
        if rows and not rows[0][0]:
            return
        unneeded = [files.checkpoints if rows else files.folder]
        if not self._adapters.find(files.job_id):
            unneeded.append(files.adapter)
            forget_outputs(files.root, files.job_id)
        if not rows and not self._adapters.is_in_a_lineage(files.job_id):
            unneeded.append(files.data)
        for folder in unneeded:
            with suppress(FileNotFoundError):
                shutil.rmtree(folder)
