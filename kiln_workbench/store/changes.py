"""The ways in which a dataset changes. Each takes the current version and returns the next state."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kiln_workbench.core.annotations import Annotations
from kiln_workbench.core.column import Column, Positions
from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.manifest import changed_split
from kiln_workbench.core.pins import FREE, Label, Partitions, refuse_pull_from_train
from kiln_workbench.store.corpus import Corpus
from kiln_workbench.store.snapshot import Snapshot
from kiln_workbench.store.state import State


def partitions_before(old: Snapshot, annotations: Annotations) -> Partitions:
    """Where each of the annotated rows was; FREE for a new one."""
    return np.append(old.partitions, np.int8(FREE))[old.state.annotations.positions_of(annotations.ids)]


def resplit(state: State, settings: dict[str, Any]) -> State:
    config, policy = changed_split(state.manifest.split_config, state.manifest.split_policy, settings)
    state.check_stratifiable(policy.stratify_by)
    return _released(state.with_settings(split_config=config, split_policy=policy))


def spliced(old: Snapshot, path: Path, edited: Positions, new: Corpus, added: Annotations | None = None) -> State:
    """The first rows of `new` replace those at `edited`, which ascend, and the rest are appended as `added`."""
    state, count = old.state, len(old.state.corpus)
    order = np.concatenate([state.corpus.everything, count + np.arange(len(edited), len(new))])
    order[edited] = count + np.arange(len(edited))
    annotations = state.annotations.extended(added) if added else state.annotations
    return _settled(old, State(state.manifest, state.corpus.spliced(path, order, new), annotations))


def without(old: Snapshot, path: Path, removed: Positions) -> State:
    return _settled(old, _remaining(old.state, path, removed))


def copy_without(old: Snapshot, path: Path, removed: Positions) -> State:
    """Every row that is left stays in its partition, at any link level."""
    state = _remaining(old.state, path, removed)
    return state.holding(partitions_before(old, state.annotations))


def labelled(state: State, positions: Positions, label: Label | None) -> State:
    """Only the components of these rows may move."""
    labels = state.annotations.labels.replaced(positions, Column.filled(len(positions), label))
    changed = positions[labels.codes[positions] != state.annotations.labels.codes[positions]]
    wanted = state.assign()
    wanted[state.components.touching(changed)[state.components.of_row]] = FREE
    return replace(state, annotations=replace(state.annotations, labels=labels)).holding(wanted)


def tagged(state: State, positions: Positions, add: Iterable[str], remove: Iterable[str] | None) -> State:
    """`remove=None` takes off all the tags that the rows had."""
    chosen = state.annotations.tags.take(positions)
    before = Column(chosen.codes + 1, [(), *chosen.values])
    after = before.mapped(
        tuple(sorted({*add, *(() if remove is None else set(tags).difference(remove))})) or None
        for tags in before.values
    )
    annotations = replace(state.annotations, tags=state.annotations.tags.replaced(positions, after))
    return replace(state, annotations=annotations).holding(state.assign())


def _remaining(state: State, path: Path, removed: Positions) -> State:
    kept = np.delete(state.corpus.everything, removed)
    if not len(kept):
        raise WorkbenchError("dataset_invalid", "That would leave no rows.", "Delete the dataset instead.")
    return State(state.manifest, state.corpus.spliced(path, kept), state.annotations.take(kept))


def _released(state: State) -> State:
    return replace(state, annotations=state.annotations.holding(np.full(len(state.corpus), FREE, np.int8)))


def _settled(old: Snapshot, state: State) -> State:
    """At `declared` rows go where Kiln would put them. Above it, only a resplit reshuffles."""
    if state.link == "declared":
        return _released(state)
    before = partitions_before(old, state.annotations)
    refuse_pull_from_train(state.components, before, state.annotations.labels)
    return state.holding(before)
