"""Rebuilding a folder that Kiln wrote, that was copied or renamed, or whose files were changed by hand."""

from __future__ import annotations

import warnings
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from kiln_workbench.core.annotations import Annotations
from kiln_workbench.core.column import NONE, Positions
from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.manifest import KILN_POLICY, MANIFEST_VERSION, Manifest
from kiln_workbench.core.pins import FREE
from kiln_workbench.core.row_index import short_digests
from kiln_workbench.store import journal
from kiln_workbench.store.compute import Compute
from kiln_workbench.store.files import check_version
from kiln_workbench.store.ingest import scan_file
from kiln_workbench.store.kiln_files import StoredSplit, read_split
from kiln_workbench.store.layout import ANNOTATIONS, DATA, HISTORY, MANIFEST, PARTITION_FILES, SOURCES, STAMPS
from kiln_workbench.store.snapshot import next_version, parse_annotations, write_snapshot
from kiln_workbench.store.state import State


def rebuild(folder: Path, compute: Compute) -> None:
    """Needs the dataset's lock."""
    if not (folder / DATA).is_file():
        raise _lost(folder, DATA, "rows")
    split = read_split(folder)
    manifest = _read_manifest(folder, split)
    if split and split.sha256 != manifest.split_manifest_sha256:
        split = None
    corpus, tags = scan_file(folder / DATA, manifest.format, compute, strict=False)
    edited = manifest.corpus_sha256 not in ("", corpus.index.corpus_digests()["corpus_sha256"])
    state, annotations = State(manifest, corpus, Annotations.fresh(tags)), _read_annotations(folder, manifest)
    old_positions = _matched(state, split) if edited else corpus.everything
    if annotations:
        state = replace(
            state, annotations=_carried_over(folder, state, annotations, old_positions, edited and not split)
        )
    if edited or not manifest.version:
        state = next_version(state, f"{DATA} was changed by hand" if edited else "Opened a folder that Kiln wrote")
    if split and _same_settings(split, manifest) and not (edited and state.link == "declared"):
        # Kiln breaks ties at random, so even equal settings need not give the split that it stored.
        before = np.append(split.partitions, np.int8(FREE))[old_positions]
        state = state if np.array_equal(state.assign(), before) else state.holding(before)
    with journal.staging(folder) as staged:
        write_snapshot(staged, folder, state, state.assign())
        journal.commit(folder, manifest.version if edited else None, (*SOURCES, *PARTITION_FILES))
    if edited:
        warnings.warn(
            f"{folder / DATA} was changed by hand: it had {manifest.num_rows:,} rows and has {len(corpus):,}. "
            f"The rows as they were are in the partition files in {folder / HISTORY / str(manifest.version)}.",
            stacklevel=2,
        )


def _read_manifest(folder: Path, split: StoredSplit | None) -> Manifest:
    written = (_read_object(folder / STAMPS) or {}).get("manifest")
    found = _read_object(folder / MANIFEST)
    if not found or "format" not in found:
        if not written:
            raise _lost(folder, MANIFEST, "split settings")
        warnings.warn(f"{folder / MANIFEST} was lost, and has been put back from its copy.", stacklevel=2)
        found = written
    check_version(found.get("schema_version", 1), MANIFEST_VERSION, str(folder / MANIFEST))
    spare = written or ({"split_config": split.config, "split_policy": split.policy or KILN_POLICY} if split else {})
    manifest = Manifest.parse({**spare, **found, "name": folder.name})
    if manifest.schema_version == MANIFEST_VERSION and "split_config" not in manifest.model_fields_set:
        raise _lost(folder, MANIFEST, "split settings")
    return manifest


def _read_object(path: Path) -> dict[str, Any] | None:
    with suppress(FileNotFoundError, ValueError):
        found = orjson.loads(path.read_bytes())
        return found if isinstance(found, dict) else None
    return None


def _read_annotations(folder: Path, manifest: Manifest) -> Annotations | None:
    try:
        return parse_annotations((folder / ANNOTATIONS).read_bytes())
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        if manifest.has_annotations:
            raise _lost(folder, ANNOTATIONS, "tags and pins") from None
        return None


def _same_settings(split: StoredSplit, manifest: Manifest) -> bool:
    stored = Manifest.parse(
        {"format": "raw", "split_config": split.config, "split_policy": split.policy or KILN_POLICY}
    )
    return (stored.split_config, stored.split_policy) == (manifest.split_config, manifest.split_policy)


def _matched(state: State, split: StoredSplit | None) -> Positions:
    """Where each row was before the file was changed, or NONE."""
    was_at: dict[int, deque[int]] = defaultdict(deque)
    for position, content in enumerate(split.contents if split else ()):
        was_at[content].append(position)
    contents = short_digests(state.corpus.index.table["content"]).tolist()
    positions = np.array([was_at[content].popleft() if was_at[content] else NONE for content in contents])
    if split and len(split.contents) == len(positions):
        edited_in_place = (positions == NONE) & ~np.isin(state.corpus.everything, positions)
        positions[edited_in_place] = state.corpus.everything[edited_in_place]
    return positions


def _carried_over(folder: Path, state: State, old: Annotations, positions: Positions, unmatched: bool) -> Annotations:
    if len(old.ids) != state.manifest.num_rows or unmatched or positions.max() >= len(old.ids):
        if old.any_set:
            raise _lost(folder, ANNOTATIONS, "tags and pins, and no longer matches the rows")
        return state.annotations
    return old.extended(state.annotations).take(
        np.where(positions == NONE, len(old.ids) + np.arange(len(positions)), positions)
    )


def _lost(folder: Path, name: str, holds: str) -> WorkbenchError:
    return WorkbenchError(
        "dataset_damaged",
        f"{folder / name} is missing or damaged. It holds the dataset's {holds}.",
        f"Put it back from a backup or from {folder / HISTORY}, or import what is left as a new dataset.",
    )
