"""A JSONL file with its index: rows are read by position, and what is worked out from them is remembered."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import orjson

from kiln_workbench.core.column import Column, Positions
from kiln_workbench.core.components import NO_EDGES, Components, Edges, find_components, tie_keys
from kiln_workbench.core.parallel import map_ordered
from kiln_workbench.core.row_index import RowIndex
from kiln_workbench.core.rows import Format, Level, Row, RowChunk
from kiln_workbench.store.blocks import Block, OpenFile
from kiln_workbench.store.compute import Compute
from kiln_workbench.store.files import write_blocks

Result = TypeVar("Result")
BLOCK_BYTES = 2 * 2**20


class Corpus:
    def __init__(self, file: OpenFile, row_format: Format, index: RowIndex, compute: Compute) -> None:
        self.file, self.format, self.index, self.compute = file, row_format, index, compute
        self.known_components: dict[Level, Components] = {}
        self.known_similar: dict[Level, Edges] = {}
        self.known_labels: dict[str, Column[str]] = {}

    def __len__(self) -> int:
        return len(self.index)

    @property
    def everything(self) -> Positions:
        return np.arange(len(self))

    def blocks(self, positions: Positions) -> list[Block]:
        """`positions` must ascend."""
        return self._blocks(positions + 1, *self._spans(positions))

    def lines(self, positions: Positions) -> Iterator[bytes]:
        return chain.from_iterable(block.lines() for block in self.blocks(positions))

    def rows(self, positions: Positions) -> Iterator[Row]:
        return (row for block in self.blocks(positions) for _, row in block())

    def executor(self, positions: Positions) -> Executor | None:
        return self.compute.executor(int(self.index.table["length"][positions].sum()))

    def map(self, task: Callable[[RowChunk], Result], positions: Positions) -> Iterator[Result]:
        return map_ordered(task, self.blocks(positions), self.executor(positions))

    def jsonl(self, positions: Positions) -> Iterator[bytes]:
        """Rows that already follow one another, a line feed apart, are copied as one run."""
        starts, stops = self._spans(positions)
        opens = np.ones(len(positions), bool)
        opens[1:] = (starts[1:] != stops[:-1] + 1) | (np.diff(starts // BLOCK_BYTES) != 0)
        runs = self._blocks(positions[opens] + 1, starts[opens], stops[np.roll(opens, -1)])
        return (b"\n".join([*block.lines(), b""]) for block in runs)

    def components(self, level: Level) -> Components:
        if level not in self.known_components:
            keys = tie_keys(self.index, level).values()
            self.known_components[level] = find_components(self.index, keys, self.similar(level))
        return self.known_components[level]

    def similar(self, level: Level) -> Edges:
        """The ties that the index cannot tell."""
        if level in ("declared", "prompt"):
            return NO_EDGES
        if level not in self.known_similar:
            from kiln_workbench.core.overlap.links import similar_rows

            blocks, executor = self.blocks(self.everything), self.executor(self.everything)
            self.known_similar[level] = similar_rows(blocks, level, embed=self.compute.embed, executor=executor) - 1
        return self.known_similar[level]

    def labels(self, field: str) -> Column[str]:
        """Each row's label under a `stratify_by` other than "tag"."""
        if field not in self.known_labels:
            self.known_labels[field] = Column.joined(list(self.map(partial(_labels, field), self.everything)))
        return self.known_labels[field]

    def spliced(self, path: Path, order: Positions, new: Corpus | None = None) -> Corpus:
        """Writes a corpus of these rows, in which `new`'s are numbered after ours. Each side's must ascend."""
        ours = order < len(self)
        stretches = np.split(order, np.flatnonzero(np.diff(ours)) + 1)
        copied = (
            new.jsonl(rows - len(self)) if new and rows[0] >= len(self) else self.jsonl(rows) for rows in stretches
        )
        write_blocks(path, chain.from_iterable(copied))
        parts = [self] if new is None else [self, new]
        index = RowIndex.joined([part.index for part in parts]).packed(order)
        result = Corpus(OpenFile(path), self.format, index, self.compute)
        for field in self.known_labels:
            result.known_labels[field] = Column.joined([part.labels(field) for part in parts]).take(order)
        return result

    def save_index(self, path: Path, **more: Any) -> None:
        arrays = {"table": self.index.table, **more}
        for name, column in (("groups", self.index.groups), ("sessions", self.index.sessions)):
            arrays |= column_arrays(name, column)
        np.savez(path, **arrays)

    @classmethod
    def with_saved_index(cls, file: OpenFile, row_format: Format, saved: Any, compute: Compute) -> Corpus:
        index = RowIndex(saved["table"], saved_column("groups", saved), saved_column("sessions", saved))
        return cls(file, row_format, index, compute)

    def _spans(self, positions: Positions) -> tuple[Positions, Positions]:
        starts = self.index.table["start"][positions]
        return starts, starts + self.index.table["length"][positions]

    def _blocks(self, numbers: Positions, starts: Positions, stops: Positions) -> list[Block]:
        cuts = [*np.flatnonzero(np.diff(starts // BLOCK_BYTES, prepend=-1)).tolist(), len(starts)]
        blocks = []
        for first, last in pairwise(cuts):
            rows, begins, ends = (array("q", column[first:last].tobytes()) for column in (numbers, starts, stops))
            blocks.append(Block(self.file, rows, begins, ends, self.format == "raw"))
        return blocks


def column_arrays(name: str, column: Column[Any]) -> dict[str, Any]:
    return {name: column.codes, f"{name}_values": np.frombuffer(orjson.dumps(column.values), np.uint8)}


def saved_column(name: str, saved: Any) -> Column[Any]:
    return Column(saved[name], orjson.loads(saved[f"{name}_values"].tobytes()))


def _labels(field: str, chunk: RowChunk) -> Column[str]:
    from kiln_workbench.core.stratify import label_of

    return Column.of(label_of(row, field) for _, row in chunk())
