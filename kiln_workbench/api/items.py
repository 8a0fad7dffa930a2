"""A dataset's rows, as people look at them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kiln_workbench.core.column import Positions
from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.pins import Label
from kiln_workbench.core.rows import PARTITIONS, Partition, Row, context_of, input_of, output_of
from kiln_workbench.core.scan import parse_line
from kiln_workbench.store.snapshot import Snapshot
from kiln_workbench.views import html

RowNumbers = int | Iterable[int]
FRAME_COLUMNS = [
    *("row_number", "split", "component", "input", "output", "tags", "context", "label", "source"),
    *("group_id", "session_id", "content_sha256", "messages", "metadata"),
]


@dataclass(frozen=True, repr=False)
class Item:
    """`row_number` counts from 1 and shifts when earlier rows are removed; `id` never changes."""

    row_number: int
    id: int
    row: Row
    split: Partition
    component: int
    identity: dict[str, Any]
    tags: list[str]
    label: Label | None
    held: bool  # whether an automatic pin keeps it in its partition until the next resplit
    source: str | None
    raw: bool

    @property
    def stored(self) -> Any:
        """`row`, but for a raw dataset, where that only wraps the line: then the line's JSON value, or its text."""
        return parse_line(self.row["messages"][0]["content"].encode(), True) if self.raw else self.row

    @property
    def input(self) -> str:
        return input_of(self.row)

    @property
    def output(self) -> str:
        return output_of(self.row)

    @property
    def context(self) -> str:
        return context_of(self.row)

    def cells(self) -> list[Any]:
        """Under FRAME_COLUMNS."""
        found = self.identity | {"messages": self.row["messages"], "metadata": self.row.get("metadata")}
        return [getattr(self, name, found.get(name)) for name in FRAME_COLUMNS]

    def __repr__(self) -> str:
        return f"<Item {self.row_number} ({self.split}): {self.input[:60]!r} -> {self.output[:40]!r}>"

    def _repr_html_(self) -> str:
        about = {"Component": str(self.component), "Label": self.label, "Tags": ", ".join(self.tags) or None}
        return html.styled(
            html.heading(f"Row {self.row_number}", html.badge(self.split)),
            html.conversation(self.row["messages"]),
            html.facts(about | {"Source": self.source}),
        )


def items_at(snapshot: Snapshot, positions: Positions) -> Iterator[Item]:
    state = snapshot.state
    notes, component_of = state.annotations, state.components.of_row
    for position, row in zip(positions.tolist(), state.corpus.rows(positions), strict=True):
        yield Item(
            row_number=position + 1,
            id=int(notes.ids[position]),
            row=row,
            split=PARTITIONS[snapshot.partitions[position]],
            component=int(component_of[position]),
            identity=state.corpus.index.identity(position, state.link),
            tags=list(notes.tags[position] or ()),
            label=notes.labels[position],
            held=notes.held[position] is not None,
            source=notes.sources[position],
            raw=state.corpus.format == "raw",
        )


def positions_of(snapshot: Snapshot, rows: RowNumbers) -> Positions:
    """Ascending and without repeats."""
    given = rows if isinstance(rows, np.ndarray) else np.array(list(rows) if isinstance(rows, Iterable) else [rows])
    count = snapshot.manifest.num_rows
    if not given.size or given.dtype.kind not in "iu" or given.ndim != 1:
        raise WorkbenchError("dataset_invalid", "No row numbers were given.", "Give whole numbers, counted from 1.")
    if (outside := given[(given < 1) | (given > count)]).size:
        raise WorkbenchError("row_not_found", f"There is no row {outside[0]}.", f"Rows run from 1 to {count:,}.")
    chosen = np.zeros(count, bool)
    chosen[given - 1] = True
    return np.flatnonzero(chosen)


def positions_of_ids(snapshot: Snapshot, ids: Iterable[int]) -> Positions:
    """Ascending and without repeats."""
    known, wanted = snapshot.state.annotations.ids, set(ids)
    if missing := wanted.difference(known.tolist()):
        message = f"{snapshot.manifest.name!r} has no row with the id {min(missing)}."
        raise WorkbenchError("row_not_found", message, "It may have been removed. An id is not a row number.")
    return np.flatnonzero(np.isin(known, list(wanted)))
