"""The grid of a dataset's rows, and its filters."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from ipywidgets import Text

from kiln_workbench.api.items import Item
from kiln_workbench.core.column import Positions
from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.rows import PARTITIONS
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.datasets.changes import Changes, Shown
from kiln_workbench.widgets.datasets.fields import any_or_one

_BESIDE_AN_ITEM = [
    kit.Column("row_number", "Row", "number", 82),
    kit.Column("split", "Partition", "badge", 92),
    kit.Column("input", "Input"),
]
_COLUMNS = [
    *_BESIDE_AN_ITEM,
    kit.Column("output", "Output"),
    kit.Column("marks", "Label and tags", "badge", 140),
]


class Rows(NamedTuple):
    """Row numbers, with the version that they belong to."""

    shown: Shown
    numbers: Positions


class RowGrid:
    """`found` holds the rows that pass the filters. Only a page of them is ever read."""

    def __init__(self, panel: kit.Panel, changes: Changes, on_open: Callable[[Shown, int], object]) -> None:
        self._panel, self._changes, self._opened = panel, changes, on_open
        self._shown: Shown | None = None
        self.found: Rows | None = None
        self.search, self.tag = Text(placeholder="Search rows"), kit.Choice(lambda _: self._find(keep_page=False))
        self.partition = kit.tabs([("All", ""), *((name, name) for name in PARTITIONS)])
        self.grid = kit.Grid(
            _COLUMNS,
            self._fetch,
            key="row_number",
            on_open=self._open,
            selectable=True,
            empty="Loading…",
        )
        for control in (self.search, self.partition):
            kit.on_change(control, lambda _: self._find(keep_page=False))

    def show(self, shown: Shown, tags: list[str]) -> None:
        same = self._shown is not None and self._shown.manifest.name == shown.manifest.name
        self._shown = None
        self.grid.clear_selection()
        if not same:
            self.search.value = self.partition.value = ""
        self.tag.offer(any_or_one("Any tag", tags), self.tag.value if same else "", "")
        kit.show(self.tag, bool(tags))
        self._shown = shown
        self._find(keep_page=same)

    def mark_open(self, row_number: int | None) -> None:
        self.grid.columns = _COLUMNS if row_number is None else _BESIDE_AN_ITEM
        self.grid.value = row_number

    def chosen(self, or_all: bool = True) -> Rows:
        """The selected rows or, with none selected, all that pass the filters."""
        assert self.found
        (shown, numbers), (all_matching, marked) = self.found, self.grid.selection
        if all_matching or marked:
            numbers = numbers[np.isin(numbers, list(marked), invert=all_matching)]
        elif not or_all:
            raise WorkbenchError("invalid_request", "No row is selected.", "Tick some rows in the grid below.")
        return Rows(shown, numbers)

    def _open(self, row: kit.GridRow) -> None:
        self.grid.value = None  # it is marked once its item shows, and the columns change with it
        self._opened(row["shown"], row["row_number"])

    def _find(self, keep_page: bool) -> None:
        if not (shown := self._shown):
            return
        split, text, tag = self.partition.value or None, self.search.value.strip(), self.tag.value

        def list_them(numbers: Positions) -> None:
            self.grid.clear_selection()
            self.found, self.grid.empty = Rows(shown, numbers), "No row passes these filters."
            self.grid.reload(keep_place=keep_page)
            self._changes.caught_up(shown)

        find = shown.dataset.find
        self._panel.run(lambda _: find(split=split, text=text, tag=tag), list_them, key="find", label="Finding rows")

    def _fetch(self, offset: int, limit: int) -> tuple[list[dict[str, object]], int]:
        assert self.found
        shown, numbers = self.found
        if not shown.is_current():
            self._changes.on_changed()
            return list(map(dict, self.grid.rows)), len(numbers)
        page = numbers[offset : offset + limit]
        return [_cells(shown, item) for item in (shown.dataset.items(page) if len(page) else ())], len(numbers)


def _cells(shown: Shown, item: Item) -> dict[str, object]:
    named = {name: getattr(item, name) for name in ("row_number", "split", "input", "output")}
    return named | {"marks": [item.label, *item.tags], "shown": shown}
