"""What is kept beside the rows, under ids that survive edits."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kiln_workbench.core.column import NONE, Column, Positions
from kiln_workbench.core.pins import Label, Partitions
from kiln_workbench.core.rows import PARTITIONS, Partition

ANNOTATIONS_VERSION = 1
Tags = tuple[str, ...]
_COLUMNS = ("tags", "labels", "held", "sources")


@dataclass(frozen=True)
class Annotations:
    ids: NDArray[np.int64]
    next_id: int
    tags: Column[Tags]
    labels: Column[Label]
    held: Column[Partition]  # automatic pins
    sources: Column[str]

    @classmethod
    def fresh(cls, tags: Column[Tags], label: Label | None = None, source: str | None = None) -> Annotations:
        count = len(tags)
        labels, sources = Column.filled(count, label), Column.filled(count, source)
        return cls(np.arange(1, count + 1), count + 1, tags, labels, Column.filled(count), sources)

    def extended(self, new: Annotations) -> Annotations:
        ids = np.concatenate([self.ids, self.next_id + np.arange(len(new.ids))])
        columns = {name: Column.joined([getattr(self, name), getattr(new, name)]) for name in _COLUMNS}
        return Annotations(ids, self.next_id + len(new.ids), **columns)

    def take(self, positions: Positions) -> Annotations:
        columns = {name: getattr(self, name).take(positions) for name in _COLUMNS}
        return Annotations(self.ids[positions], self.next_id, **columns)

    def holding(self, held: Partitions) -> Annotations:
        return replace(self, held=Column(held.astype(np.int32), list(PARTITIONS)))

    def held_partitions(self) -> Partitions:
        return np.array([*map(PARTITIONS.index, self.held.values), NONE], np.int8)[self.held.codes]

    def positions_of(self, ids: NDArray[np.int64]) -> Positions:
        """Where each id is now, or -1 if its row is gone."""
        lookup = np.full(self.next_id + 1, NONE)
        lookup[self.ids] = np.arange(len(self.ids))
        return lookup[np.clip(ids, 0, self.next_id)]

    @property
    def any_pinned(self) -> bool:
        return bool((self.labels.codes != NONE).any() or (self.held.codes != NONE).any())

    @property
    def any_set(self) -> bool:
        return self.any_pinned or bool((self.tags.codes != NONE).any())

    def to_json(self) -> dict[str, Any]:
        columns = {
            name: [{"value": value, "ids": _runs(self.ids[rows])} for value, rows in getattr(self, name).groups()]
            for name in _COLUMNS
        }
        return {"version": ANNOTATIONS_VERSION, "next_id": self.next_id, "ids": _runs(self.ids), **columns}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Annotations:
        ids, next_id = _unrolled(stored["ids"]), stored["next_id"]
        columns: dict[str, Column[Any]] = {}
        for name in _COLUMNS:
            code_of_id = np.full(next_id, NONE, np.int32)
            for code, entry in enumerate(stored[name]):
                code_of_id[_unrolled(entry["ids"])] = code
            values = [tuple(entry["value"]) if name == "tags" else entry["value"] for entry in stored[name]]
            columns[name] = Column(code_of_id[ids], values)
        return cls(ids, next_id, **columns)


def _runs(ids: NDArray[np.int64]) -> list[int]:
    """Consecutive ids as first, count, first, count..."""
    starts = np.flatnonzero(np.diff(ids, prepend=NONE) != 1)
    runs: list[int] = np.stack([ids[starts], np.diff(starts, append=len(ids))], axis=1).ravel().tolist()
    return runs


def _unrolled(runs: list[int]) -> NDArray[np.int64]:
    firsts, counts = np.array(runs, np.int64).reshape(-1, 2).T
    ids: NDArray[np.int64] = np.repeat(firsts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
    return ids
