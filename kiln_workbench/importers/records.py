"""What every kind of source is first read into: numbered records, not yet rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.rows import MAX_DEPTH, MAX_ROW_BYTES

TOO_LARGE = f"the row is larger than {MAX_ROW_BYTES >> 20} MiB"
TOO_DEEP = f"the row is nested more than {MAX_DEPTH} levels deep"
UNPACKED_FLOOR = 2**30
UNPACKED_RATIO = 200


class RowError(Exception):
    """One record is unusable. Its text is the cause."""


class LostPlaceError(RowError):
    """After this record nobody can tell where the next begins, so skipping it is no remedy."""


# Where it is, its value or a RowError, and its JSON text if it has one.
Record = tuple[int, Any, str | None]
# Whether these names could be the header of a table that we can import.
HeaderTest = Callable[[list[str]], bool]


@dataclass
class Records:
    container: str
    items: Iterator[Record]
    unit: str = "line"
    # A table's header. JSON records each have their own keys.
    columns: list[str] | None = None
    notes: list[str] = field(default_factory=list)
    # The share that is done once the record with this number is read.
    share: Callable[[int], float] = lambda number: 0.0


def invalid(message: str, hint: str) -> WorkbenchError:
    return WorkbenchError("dataset_invalid", message, hint)


def check_unpacked_size(label: str, unpacked: int, packed: int) -> None:
    limit = max(UNPACKED_FLOOR, UNPACKED_RATIO * packed)
    if unpacked > limit:
        raise invalid(
            f"{label} unpacks to more than {limit >> 20:,} MiB, the limit for a compressed file of its size.",
            "If the file is sound, save it as uncompressed JSONL or CSV and import that.",
        )
