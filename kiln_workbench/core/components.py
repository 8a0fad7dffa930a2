"""Which rows are tied together, and by what."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kiln_workbench.core.column import Positions
from kiln_workbench.core.overlap.links import prompt_keys
from kiln_workbench.core.row_index import Digests, RowIndex, short_digests
from kiln_workbench.core.rows import Level

Edges = NDArray[np.int64]  # pairs of positions
Keys = NDArray[Any]  # one number a row: equal ones are tied, and 0 ties nothing
NO_EDGES: Edges = np.empty((0, 2), np.int64)

SAME_ROW, SAME_PROMPT, SIMILAR = "same row", "same prompt", "similar prompt"
SAME_ID = {"group_id": "same group", "session_id": "same session"}


@dataclass(frozen=True)
class Components:
    """Components are numbered in the order of their keys, so their numbers do not depend on row order."""

    of_row: NDArray[np.int32]
    key_rows: Positions  # the row of each that has the smallest normalized digest

    def __len__(self) -> int:
        return len(self.key_rows)

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        return np.bincount(self.of_row, minlength=len(self))

    def keys(self, index: RowIndex) -> Digests:
        digests: Digests = index.table["normalized"][self.key_rows]
        return digests

    def touching(self, rows: NDArray[Any]) -> NDArray[np.bool_]:
        """Which components hold any of these rows, given as positions or as a mask."""
        touched = np.zeros(len(self), bool)
        touched[self.of_row[rows]] = True
        return touched


def content_keys(index: RowIndex, level: Level) -> dict[str, Keys]:
    keys: dict[str, Keys] = {SAME_ROW: short_digests(index.table["normalized"])}
    if level != "declared":
        keys[SAME_PROMPT] = prompt_keys(index.table["system"], index.table["question"])
    return keys


def tie_keys(index: RowIndex, level: Level) -> dict[str, Keys]:
    return content_keys(index, level) | {SAME_ID[field]: ids.codes + 1 for field, ids in index.ids(level).items()}


def find_components(index: RowIndex, keys: Iterable[Keys], similar: Edges) -> Components:
    by_digest = np.argsort(short_digests(index.table["normalized"]))
    rank = np.empty_like(by_digest)
    rank[by_digest] = np.arange(len(index))
    lowest = lowest_connected(len(index), rank[np.concatenate([*map(equal_key_edges, keys), similar])])
    is_key = lowest == np.arange(len(index))
    return Components((np.cumsum(is_key) - 1).astype(np.int32)[lowest[rank]], by_digest[is_key])


def equal_key_edges(keys: Keys) -> Edges:
    keyed = np.flatnonzero(keys)
    order = keyed[np.argsort(keys[keyed])]
    ordered = keys[order]
    repeats = np.flatnonzero(ordered[1:] == ordered[:-1])
    return np.stack([order[repeats], order[repeats + 1]], axis=1)


def lowest_connected(count: int, edges: Edges) -> Positions:
    """For each node, the lowest one that it is connected to.

    SciPy can do this, but takes longer to import than this takes on 100,000 rows.
    """
    root = np.arange(count)
    low, high = edges.min(axis=1), edges.max(axis=1)
    while len(low):
        np.minimum.at(root, high, low)
        while not np.array_equal(higher_up := root[root], root):
            root = higher_up
        left, right = root[low], root[high]
        apart = left != right
        low, high = np.minimum(left, right)[apart], np.maximum(left, right)[apart]
    return root
