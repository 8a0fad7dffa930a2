"""One version of a dataset on disk: writing it, and reading it undisturbed by later changes."""

from __future__ import annotations

import getpass
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from kiln_workbench.core.annotations import ANNOTATIONS_VERSION, Annotations
from kiln_workbench.core.column import Positions
from kiln_workbench.core.components import Components
from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.manifest import MANIFEST_VERSION, STATS_ROWS, DatasetStats, Manifest
from kiln_workbench.core.pins import Partitions
from kiln_workbench.core.rows import PARTITIONS, Partition
from kiln_workbench.core.splitting import count_rows
from kiln_workbench.store import journal
from kiln_workbench.store.blocks import OpenFile, stamp_of
from kiln_workbench.store.compute import Compute
from kiln_workbench.store.corpus import Corpus, column_arrays, saved_column
from kiln_workbench.store.files import check_version, write_blocks
from kiln_workbench.store.kiln_files import write_kiln_files
from kiln_workbench.store.layout import (
    ANNOTATIONS,
    DATA,
    DERIVED,
    INDEX,
    MANIFEST,
    SOURCES,
    SPLIT,
    STAMPS,
    STAMPS_VERSION,
)
from kiln_workbench.store.state import State


class Snapshot:
    """It holds its files open and reads them on first need, so opening costs the same at any size."""

    def __init__(self, folder: Path, stamps: dict[str, Any], compute: Compute) -> None:
        self.stamps, self.manifest, self._compute = stamps, Manifest.parse(stamps["manifest"]), compute
        opened = (DATA, ANNOTATIONS, INDEX, SPLIT)
        self.files = {name: OpenFile(folder / name, tuple(stamps["files"][name])) for name in opened}

    @cached_property
    def state(self) -> State:
        saved, policy = self._saved, self.manifest.split_policy
        corpus = Corpus.with_saved_index(self.files[DATA], self.manifest.format, saved, self._compute)
        corpus.known_components[policy.link] = Components(saved["components"], saved["key_rows"])
        corpus.known_similar[policy.link] = saved["similar"]
        if policy.stratify_by and "labels" in saved:
            corpus.known_labels[policy.stratify_by] = saved_column("labels", saved)
        annotations = self.files[ANNOTATIONS]
        return State(self.manifest, corpus, parse_annotations(annotations.read(0, annotations.size)))

    @cached_property
    def partitions(self) -> Partitions:
        return np.asarray(self._saved["partitions"], np.int8)

    @cached_property
    def _saved(self) -> Any:
        return np.load(self.files[INDEX].handle)

    def positions(self, split: Partition | None) -> Positions:
        if split is None:
            return np.arange(self.manifest.num_rows)
        if split not in PARTITIONS:
            raise WorkbenchError("dataset_invalid", f"{split!r} is not a partition.", f"Use {', '.join(PARTITIONS)}.")
        return np.flatnonzero(self.partitions == PARTITIONS.index(split))

    def filled(self, split: Partition) -> Positions:
        """A partition to train on or make a suite from. No other ever stands in for an empty one."""
        if len(positions := self.positions(split)):
            return positions
        labels, hint = self.state.annotations.labels.used(), "Resplit with a larger share for it, or add rows."
        if "both" in labels:
            hint = "Rows labelled Both are trained on. Label them Optimize, or make a diagnostic suite from train."
        elif labels:
            hint = "Labels pin the rows elsewhere. Change or clear some of them."
        elif self.manifest.num_components == 1:
            hint = "All its rows are tied into one component, which cannot be split. Add independent rows."
        raise WorkbenchError("dataset_invalid", f"The {split} partition of {self.manifest.name!r} is empty.", hint)


def current_stamps(folder: Path) -> dict[str, Any] | None:
    """The record of what we last wrote, if every file still matches it."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        stamps: dict[str, Any] = orjson.loads((folder / STAMPS).read_bytes())
        files = {name: list(stamp_of((folder / name).stat())) for name in (*SOURCES, *DERIVED)}
        ours = stamps["version"] == STAMPS_VERSION and stamps["manifest"]["name"] == folder.name
        if ours and files == stamps["files"] and not journal.is_unfinished(folder):
            return stamps
    return None


def parse_annotations(data: bytes) -> Annotations:
    stored = orjson.loads(data)
    check_version(stored["version"], ANNOTATIONS_VERSION, ANNOTATIONS)
    return Annotations.from_json(stored)


def next_version(state: State, change: str) -> State:
    now = datetime.now(UTC).isoformat()
    if not state.manifest.created_at:
        state = state.with_settings(created_at=now)
        with suppress(KeyError, OSError):  # a container's user may have no name
            state = state.with_settings(creator=getpass.getuser())
    return state.with_settings(version=state.manifest.version + 1, change=change, updated_at=now)


def write_snapshot(
    staged: Path, folder: Path, state: State, partitions: Partitions, previous: Snapshot | None = None
) -> Manifest:
    """Writes to `staged` the files that differ from those of `previous`, in `folder`. The rows are already written."""
    manifest = _described(state, partitions, previous)
    if previous is None or not _same_split(state, partitions, previous):
        pinned = state.annotations.any_pinned
        manifest.split_manifest_sha256 = write_kiln_files(staged, manifest, state.corpus, partitions, pinned)
        _save_index(staged / INDEX, state, partitions)
    wire = manifest.model_dump(mode="json")
    write_blocks(staged / MANIFEST, [orjson.dumps(wire, option=orjson.OPT_INDENT_2)])
    write_blocks(staged / ANNOTATIONS, [orjson.dumps(state.annotations.to_json())])
    homes = {name: staged if (staged / name).exists() else folder for name in (*SOURCES, *DERIVED)}
    files = {name: stamp_of((home / name).stat()) for name, home in homes.items()}
    write_blocks(staged / STAMPS, [orjson.dumps({"version": STAMPS_VERSION, "files": files, "manifest": wire})])
    return manifest


def _same_split(state: State, partitions: Partitions, previous: Snapshot) -> bool:
    old = previous.state
    return (
        state.corpus is old.corpus
        and state.manifest.split_config == old.manifest.split_config
        and state.manifest.split_policy == old.manifest.split_policy
        and state.annotations.any_pinned == old.annotations.any_pinned
        and np.array_equal(partitions, previous.partitions)
    )


def _described(state: State, partitions: Partitions, previous: Snapshot | None) -> Manifest:
    corpus, ids = state.corpus, state.corpus.index.ids(state.link)
    head = corpus.everything[: STATS_ROWS if corpus.format != "raw" else 0]
    digests = [each.corpus.index.table["content"][:STATS_ROWS] for each in (state, previous.state)] if previous else []
    same_head = previous and np.array_equal(digests[0], digests[1])
    return state.manifest.model_copy(
        update={
            "schema_version": MANIFEST_VERSION,
            "num_rows": len(corpus),
            "size_bytes": corpus.file.size,
            **corpus.index.corpus_digests(),
            "split_counts": count_rows(partitions),
            "num_groups": len(ids["group_id"].used()),
            "num_sessions": len(ids["session_id"].used()),
            "num_components": len(state.components),
            "has_annotations": state.annotations.any_set,
            "stats": previous.manifest.stats if previous and same_head else DatasetStats.of(list(corpus.rows(head))),
        }
    )


def _save_index(path: Path, state: State, partitions: Partitions) -> None:
    corpus, by = state.corpus, state.manifest.split_policy.stratify_by
    corpus.save_index(
        path,
        partitions=partitions,
        components=state.components.of_row,
        key_rows=state.components.key_rows,
        similar=corpus.similar(state.link),
        **(column_arrays("labels", corpus.labels(by)) if by and by != "tag" else {}),
    )
