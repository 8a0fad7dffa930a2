"""One dataset's folder: reading its current version, and moving it to the next."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.manifest import Manifest
from kiln_workbench.core.pins import Partitions
from kiln_workbench.core.schema import checked_name
from kiln_workbench.store import journal
from kiln_workbench.store.compute import Compute
from kiln_workbench.store.files import locked, storage_errors, sync
from kiln_workbench.store.ingest import scan_file
from kiln_workbench.store.layout import ANNOTATIONS, DATA, MANIFEST
from kiln_workbench.store.rebuild import rebuild
from kiln_workbench.store.scratch import scratch
from kiln_workbench.store.snapshot import Snapshot, current_stamps, next_version, parse_annotations, write_snapshot
from kiln_workbench.store.state import State

# Given the current version and the path for any new rows, it returns the next state and what changed, in words.
Plan = Callable[[Snapshot, Path], tuple[State, str]]


class Outcome(NamedTuple):
    before: Snapshot
    state: State
    partitions: Partitions
    summary: str


class DatasetFolder:
    def __init__(self, root: Path, name: str, compute: Compute) -> None:
        self.root, self.name, self.compute = root, checked_name(name, "dataset_invalid"), compute
        self._last: Snapshot | None = None

    @property
    def path(self) -> Path:
        return self.root / "datasets" / self.name

    def require(self) -> None:
        if not self.path.is_dir():
            known = ", ".join(dataset_names(self.root)[:20])
            hint = f"The datasets are: {known}." if known else "Import one first."
            raise WorkbenchError("dataset_not_found", f"There is no dataset named {self.name!r}.", hint)

    def require_free(self) -> None:
        if self.path.exists():
            message = f"A dataset named {self.name!r} already exists."
            raise WorkbenchError("dataset_exists", message, "Choose another name, append to it, or delete it first.")

    def current(self) -> Snapshot:
        """Takes no lock unless the folder needs mending."""
        with suppress(OSError, WorkbenchError):  # a change landed between the check and the opening
            if found := self._intact():
                return found
        with self.held() as found:
            return found

    @contextmanager
    def held(self) -> Iterator[Snapshot]:
        """The current version, which stays current until the block ends."""
        with self._locked():
            journal.finish(self.path)
            if not (found := self._intact()):
                rebuild(self.path, self.compute)
                journal.finish(self.path)
                found = self._intact()
            if not found:
                raise WorkbenchError("dataset_changed", f"Something else is writing to {self.path}.", "Try again.")
            yield found

    def create(self, plan: Callable[[Path], tuple[State, str]]) -> None:
        self.require_free()
        with scratch(self.root) as staged:
            state = next_version(*plan(staged / DATA)).with_settings(name=self.name)
            write_snapshot(staged, staged, state, state.assign())
            journal.make_durable(staged)
            self._move_here(staged)

    def change(self, plan: Plan, dry_run: bool) -> Outcome:
        with self.held() as before, journal.staging(self.path) as staged:
            state, summary = plan(before, staged / DATA)
            partitions = state.assign()
            if not dry_run:
                write_snapshot(staged, self.path, next_version(state, summary), partitions, before)
                journal.commit(self.path, before.manifest.version)
        return Outcome(before, state, partitions, summary)

    def versions(self) -> list[Manifest]:
        """Newest first."""
        with self.held() as current:
            return [current.manifest, *(manifest for manifest, _ in self._history(current))]

    def old_state(self, current: Snapshot, version: int, rows: Path) -> State:
        found = {manifest.version: (manifest, files) for manifest, files in self._history(current)}
        if version not in found:
            hint = f"These can be restored: {', '.join(map(str, found))}." if found else "It has not been changed yet."
            raise WorkbenchError("version_not_found", f"{self.name!r} has no earlier version {version!r}.", hint)
        manifest, (data, annotations_file) = found[version]
        corpus = current.state.corpus
        if data:
            shutil.copyfile(data, rows)
            corpus, _ = scan_file(rows, manifest.format, self.compute, strict=False)
        annotations = parse_annotations(annotations_file.read_bytes())
        next_id = max(annotations.next_id, current.state.annotations.next_id)
        state = State(current.manifest, corpus, replace(annotations, next_id=next_id))
        return state.with_settings(split_config=manifest.split_config, split_policy=manifest.split_policy)

    def rename(self, name: str) -> None:
        target = DatasetFolder(self.root, name, self.compute)
        with self._locked():
            target._move_here(self.path)
        self.name = target.name

    def delete(self) -> None:
        with self._locked(), scratch(self.root) as trash:
            self.path.rename(trash / self.name)

    def _move_here(self, folder: Path) -> None:
        self.path.parent.mkdir(exist_ok=True)
        try:
            folder.rename(self.path)
        except OSError:
            self.require_free()
            raise
        with suppress(OSError):  # it has happened, whatever the disk says now
            sync(self.path.parent)

    def _intact(self) -> Snapshot | None:
        stamps, last = current_stamps(self.path), self._last
        if stamps is None:
            return None
        if last is None or last.stamps != stamps:
            last = self._last = Snapshot(self.path, stamps, self.compute)
        return last

    def _history(self, current: Snapshot) -> Iterator[tuple[Manifest, tuple[Path | None, Path]]]:
        """Newest first, each with its rows (None: the current ones) and annotations, as far back as rows are kept."""
        data, corpus_sha256 = None, current.manifest.corpus_sha256
        for entry in reversed(journal.history(self.path)):
            if not ((entry / MANIFEST).exists() and (entry / ANNOTATIONS).exists()):
                return
            manifest = Manifest.model_validate_json((entry / MANIFEST).read_bytes())
            if (entry / DATA).exists():
                data, corpus_sha256 = entry / DATA, manifest.corpus_sha256
            if manifest.corpus_sha256 == corpus_sha256:
                yield manifest, (data, entry / ANNOTATIONS)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self.require()
        with locked(self.root / ".locks" / f"{self.name}.dataset"):
            self.require()
            yield


def dataset_names(root: Path) -> list[str]:
    with storage_errors():
        return sorted(path.name for path in root.glob("datasets/[!.]*") if path.is_dir())
