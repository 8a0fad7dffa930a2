"""Reading part of a JSONL file, here or in a worker process. Workers import this, so it imports little."""

from __future__ import annotations

import os
import weakref
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.rows import Format, Row
from kiln_workbench.core.scan import Scan, parse_line, scan_block

Stamp = tuple[int, int]
_PIECE_BYTES = 2**20


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns


class OpenFile:
    """A file as it was when opened, even after it is replaced. Another process reopens it by its path."""

    def __init__(self, path: Path, expected: Stamp | None = None) -> None:
        self.path, self.handle = path, path.open("rb")
        weakref.finalize(self, self.handle.close)
        self.stamp = stamp_of(os.fstat(self.handle.fileno()))
        if expected not in (None, self.stamp):
            raise WorkbenchError("dataset_changed", "The dataset changed while it was being read.", "Try again.")

    @property
    def size(self) -> int:
        return self.stamp[0]

    def read(self, start: int, stop: int) -> bytes:
        return os.pread(self.handle.fileno(), stop - start, start)

    def pieces(self) -> Iterator[bytes]:
        return (self.read(start, start + _PIECE_BYTES) for start in range(0, self.size, _PIECE_BYTES))

    def __reduce__(self) -> tuple[Any, ...]:
        return _Unopened, (self.path, self.stamp)


class _Unopened(NamedTuple):
    """Opens late: an error while unpickling would break the whole pool."""

    path: Path
    stamp: Stamp

    def read(self, start: int, stop: int) -> bytes:
        return OpenFile(self.path, self.stamp).read(start, stop)


@dataclass(frozen=True)
class Block:
    """Some rows that lie close together. Calling it parses them, which makes it a RowChunk."""

    file: OpenFile
    numbers: array[int]
    starts: array[int]
    stops: array[int]
    raw: bool

    def lines(self) -> list[bytes]:
        first = self.starts[0]
        data = self.file.read(first, self.stops[-1])
        return [data[start - first : stop - first] for start, stop in zip(self.starts, self.stops, strict=True)]

    def __call__(self) -> Iterator[tuple[int, Row]]:
        return zip(self.numbers, map(_as_chat if self.raw else parse_line, self.lines()), strict=True)


def _as_chat(line: bytes) -> Row:
    """A raw row has no shape of its own, so it is shown as one thing said."""
    return {"messages": [{"role": "user", "content": line.decode()}]}


def scan_span(file: OpenFile, row_format: Format, strict: bool, span: tuple[int, int]) -> Scan:
    return scan_block(file.read(*span), span[0], row_format, strict)
