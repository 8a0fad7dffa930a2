"""Changing a dataset. Each change is one version, made whole or not at all."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypedDict, Unpack

import numpy as np

from kiln_workbench.api.change import Change
from kiln_workbench.api.dataset_reader import DatasetReader
from kiln_workbench.api.items import RowNumbers, positions_of, positions_of_ids
from kiln_workbench.core.annotations import Annotations
from kiln_workbench.core.edits import edited_row, refuse_raw
from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.pins import checked_label
from kiln_workbench.core.rows import Progress, Row, with_tags
from kiln_workbench.core.wording import counted
from kiln_workbench.importers.options import ImportOptions, Source
from kiln_workbench.importers.reading import manual_row
from kiln_workbench.store import changes
from kiln_workbench.store.dataset_folder import Plan
from kiln_workbench.store.ingest import Ingested, ingest
from kiln_workbench.store.snapshot import Snapshot
from kiln_workbench.store.state import State

KEEP: Any = object()
_NO_ROWS = np.empty(0, np.int64)


class Guard(TypedDict, total=False):
    dry_run: bool  # report what would change, and write nothing
    if_version: int | None  # refuse if the dataset is no longer at this version


class DatasetEditor(DatasetReader):
    def resplit(self, *, dry_run: bool = False, if_version: int | None = None, **settings: Any) -> Change:
        """Takes `seed`, `train_percent`, `validation_percent`, `link` and `stratify_by`. Those left out are kept."""

        def plan(old: Snapshot, _: Path) -> tuple[State, str]:
            state = changes.resplit(old.state, settings)
            config = state.manifest.split_config
            return state, f"Resplit {'/'.join(map(str, config.percents))} with seed {config.seed}, link {state.link}"

        return self._change(plan, dry_run=dry_run, if_version=if_version)

    def append(
        self,
        source: Source,
        *,
        label: str | None = None,
        filename: str | None = None,
        progress: Progress | None = None,
        dry_run: bool = False,
        if_version: int | None = None,
        **options: Any,
    ) -> Change:
        """Takes the sources and reading options of `datasets.create`."""
        pin, reports = checked_label(label), []

        def plan(old: Snapshot, path: Path) -> tuple[State, str]:
            corpus, tags, report = self._ingest(old, source, path, options, filename, progress)
            reports.append(report)
            added = Annotations.fresh(tags, pin, report.source)
            return changes.spliced(old, path, _NO_ROWS, corpus, added), f"Appended {report.summary}"

        change = self._change(plan, dry_run=dry_run, if_version=if_version)
        change.import_report = reports[0]
        return change

    def add(
        self,
        input: Any,
        output: Any = None,
        *,
        context: Any = None,
        label: str | None = None,
        tags: Iterable[str] = (),
        **guard: Unpack[Guard],
    ) -> Change:
        """Adds one item. The input is text, or JSON: messages, messages with tools, or prompt variables."""
        row = with_tags(manual_row(input, output, context), _tag_list(tags))
        return self.append([row], label=label, filename="typed by hand", **guard)

    def copy_rows(
        self,
        dataset: str,
        rows: RowNumbers = (),
        *,
        ids: Iterable[int] | None = None,
        label: str | None = None,
        **guard: Unpack[Guard],
    ) -> Change:
        """Appends rows of another dataset, with their tags: those with these numbers, or else with these `ids`."""
        source = self._wb.datasets[dataset]
        if source.manifest.format == "raw":
            raise WorkbenchError("dataset_invalid", "Raw rows cannot be copied.", "Export them, and append the file.")
        items = source.items(rows) if ids is None else source.items_by_id(ids)
        copied = [with_tags(item.row, item.tags) for item in items]
        return self.append(copied, label=label, filename=f"dataset {dataset}", **guard)

    def edit(
        self,
        row_number: int,
        *,
        input: str | None = None,
        output: str | None = None,
        context: str | None = None,
        row: Row | None = None,
        label: str | None = KEEP,
        tags: Iterable[str] | None = None,
        **guard: Unpack[Guard],
    ) -> Change:
        """Replaces the last user turn, the last answer, the system message, the whole row, the label or the tags."""

        def plan(old: Snapshot, path: Path) -> tuple[State, str]:
            state, positions = old.state, positions_of(old, row_number)
            stored = next(state.corpus.rows(positions))
            if (new := edited_row(stored if row is None else row, input, output, context)) != stored:
                state = self._rewritten(old, path, {row_number: new})
            if label is not KEEP:
                state = changes.labelled(state, positions, checked_label(label))
            if tags is not None:
                state = changes.tagged(state, positions, _tag_list(tags), None)
            return state, f"Edited row {row_number}"

        return self._change(plan, **guard)

    def remove(self, rows: RowNumbers = (), *, ids: Iterable[int] | None = None, **guard: Unpack[Guard]) -> Change:
        def plan(old: Snapshot, path: Path) -> tuple[State, str]:
            positions = positions_of(old, rows) if ids is None else positions_of_ids(old, ids)
            return changes.without(old, path, positions), f"Removed {counted(len(positions))}"

        return self._change(plan, **guard)

    def pin(self, rows: RowNumbers, label: str | None, **guard: Unpack[Guard]) -> Change:
        """Labels rows "training", "evaluation", "optimize" or "both"; None clears. Their components follow."""
        pin = checked_label(label)

        def plan(old: Snapshot, _: Path) -> tuple[State, str]:
            positions = positions_of(old, rows)
            return changes.labelled(old.state, positions, pin), f"Labelled {counted(len(positions))} {pin or 'none'}"

        return self._change(plan, **guard)

    def tag(
        self, rows: RowNumbers, add: Iterable[str] = (), remove: Iterable[str] = (), **guard: Unpack[Guard]
    ) -> Change:
        """Never moves a row."""

        def plan(old: Snapshot, _: Path) -> tuple[State, str]:
            positions = positions_of(old, rows)
            state = changes.tagged(old.state, positions, _tag_list(add), _tag_list(remove))
            return state, f"Changed the tags of {counted(len(positions))}"

        return self._change(plan, **guard)

    def restore(self, version: int, **guard: Unpack[Guard]) -> Change:
        """Brings back an earlier version's rows, tags, pins and split, as a new version."""
        return self._change(
            lambda old, path: (self.folder.old_state(old, version, path), f"Restored version {version}"), **guard
        )

    def rewrite(
        self, edits: Mapping[int, Row], added: list[Row], *, tag: str, source: str, **guard: Unpack[Guard]
    ) -> Change:
        """Replaces rows by number and appends others in one version. `tag` goes on the new, else on the edited."""

        def plan(old: Snapshot, path: Path) -> tuple[State, str]:
            state = self._rewritten(old, path, edits, added, source)
            marked = state.corpus.everything[-len(added) :] if added else positions_of(old, edits)
            return changes.tagged(state, marked, [tag], []), f"Accepted {counted(len(marked))} from {source}"

        return self._change(plan, **guard)

    def rename(self, name: str) -> None:
        """Suites and jobs that came from it keep the old name in their records."""
        self.folder.rename(name)

    def delete(self) -> None:
        """Its suites, jobs and adapters stay: each has its own copy of what it needs."""
        self._wb.datasets.delete(self.name)

    def _change(self, plan: Plan, dry_run: bool = False, if_version: int | None = None) -> Change:
        def guarded(old: Snapshot, path: Path) -> tuple[State, str]:
            if if_version not in (None, old.manifest.version):
                message = f"{self.name!r} has changed since version {if_version} ({old.manifest.change})."
                raise WorkbenchError("dataset_changed", message, "Nothing was done. Look at it again, then retry.")
            return plan(old, path)

        return Change(self._wb, self.folder.change(guarded, dry_run), dry_run)

    def _rewritten(
        self, old: Snapshot, path: Path, edits: Mapping[int, Row], added: Iterable[Row] = (), source: str | None = None
    ) -> State:
        refuse_raw(old.manifest.format)
        positions = positions_of(old, edits) if edits else _NO_ROWS
        rows = [*(edits[position + 1] for position in positions.tolist()), *added]
        corpus, tags, _ = self._ingest(old, rows, path, {}, "The edit")
        new = Annotations.fresh(tags.take(corpus.everything[len(edits) :]), source=source)
        return changes.spliced(old, path, positions, corpus, new)

    def _ingest(
        self,
        old: Snapshot,
        source: Source,
        path: Path,
        options: dict[str, Any],
        filename: str | None,
        progress: Progress | None = None,
    ) -> Ingested:
        wanted = old.manifest.format
        reading = ImportOptions.parse({"format": wanted} | options if wanted == "raw" else options)
        # Beside the staged files but not among them, so that the commit leaves it out.
        incoming = path.parent / "incoming"
        incoming.mkdir()
        found = ingest(source, reading, incoming / path.name, self.folder.compute, filename=filename, progress=progress)
        if found.corpus.format != wanted:
            message = f"{self.name!r} holds {wanted} rows, and these are {found.corpus.format}."
            raise WorkbenchError("dataset_invalid", message, "Import them as a dataset of their own.")
        return found


def _tag_list(tags: Iterable[str]) -> list[str]:
    return [name for tag in ([tags] if isinstance(tags, str) else tags) if (name := str(tag).strip())]
