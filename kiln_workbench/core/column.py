"""A value for each row, held as small codes into a table of the distinct values."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

Value = TypeVar("Value", bound=Hashable)
Positions = NDArray[np.int64]  # of rows, counted from 0
NONE = -1


@dataclass(frozen=True)
class Column(Generic[Value]):
    codes: NDArray[np.int32]
    values: list[Value]

    @classmethod
    def filled(cls, length: int, value: Value | None = None) -> Column[Value]:
        return cls(np.full(length, NONE if value is None else 0, np.int32), [] if value is None else [value])

    @classmethod
    def of(cls, values: Iterable[Value | None]) -> Column[Value]:
        table: dict[Value, int] = {}
        codes = [NONE if value is None else table.setdefault(value, len(table)) for value in values]
        return cls(np.array(codes, np.int32), list(table))

    @classmethod
    def sparse(cls, length: int, by_position: Mapping[int, Value]) -> Column[Value]:
        return cls.filled(length).replaced(np.array(list(by_position), np.int64), cls.of(by_position.values()))

    @classmethod
    def joined(cls, columns: Sequence[Column[Value]]) -> Column[Value]:
        table: dict[Value, int] = {}
        parts = []
        for column in columns:
            recoded = [table.setdefault(value, len(table)) for value in column.values]
            parts.append(np.array([*recoded, NONE], np.int32)[column.codes])
        return cls(np.concatenate(parts), list(table))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, position: int) -> Value | None:
        code = int(self.codes[position])
        return None if code == NONE else self.values[code]

    def take(self, positions: Positions) -> Column[Value]:
        return Column(self.codes[positions], self.values)

    def replaced(self, positions: Positions, new: Column[Value]) -> Column[Value]:
        both = Column.joined([self, new])
        codes = both.codes[: len(self)]
        codes[positions] = both.codes[len(self) :]
        return Column(codes, both.values)

    def mapped(self, new_values: Iterable[Any]) -> Column[Any]:
        """Each distinct value swapped for the new one at its index; equal ones merge, and None clears."""
        recoded: Column[Any] = Column.of([*new_values, None])
        return Column(recoded.codes[self.codes], recoded.values)

    def where(self, wanted: Iterable[Value]) -> NDArray[np.bool_]:
        chosen = set(wanted)
        return np.array([*(value in chosen for value in self.values), False])[self.codes]

    def used(self) -> list[Value]:
        return [self.values[code] for code in np.flatnonzero(np.bincount(self.codes + 1)[1:]).tolist()]

    def groups(self) -> list[tuple[Value, Positions]]:
        order = np.argsort(self.codes, kind="stable")
        bounds = np.searchsorted(self.codes[order], np.arange(len(self.values) + 1)).tolist()
        spans = zip(self.values, bounds, bounds[1:], strict=False)
        return [(value, order[start:stop]) for value, start, stop in spans if stop > start]
