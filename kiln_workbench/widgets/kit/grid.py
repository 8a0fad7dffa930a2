"""A table whose rows, and selection, stay in the kernel. The page is sent one screenful of text."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from traitlets import Any as AnyTrait
from traitlets import Dict, Int, Unicode

from kiln_workbench.views.theme import TONES
from kiln_workbench.widgets.kit.bridge import Bridge, script
from kiln_workbench.widgets.kit.guard import guard
from kiln_workbench.widgets.kit.lane import Lane

GridRow = Mapping[str, Any]
Fetch = Callable[[int, int], tuple[Sequence[GridRow], int]]

_CELL_CHARACTERS = 300
_KEYS_AT_ONCE = 10_000


class Column(NamedTuple):
    """`badge` takes a word or a list of words, and `counts` three numbers. Columns with no width share the rest."""

    field: str
    title: str
    kind: Literal["text", "number", "code", "badge", "counts"] = "text"
    width: int | None = None


class Grid(Bridge):
    """Pages through `fetch(offset, limit) -> (rows, total)`, off the kernel's thread, from the first `reload()` on.

    `key` names the field that tells rows apart. `rows` is the page on show, and `value` the key of the open row.
    """

    _esm = script("grid")
    _page = Dict().tag(sync=True)
    empty = Unicode().tag(sync=True)
    value = AnyTrait()
    total = Int()
    selected_count = Int()

    def __init__(
        self,
        columns: Sequence[Column],
        fetch: Fetch,
        *,
        key: str,
        on_open: Callable[[GridRow], object] | None = None,
        selectable: bool = False,
        page_size: int = 12,
        empty: str = "Nothing to show.",
    ) -> None:
        super().__init__(empty=empty)
        self.columns, self.fetch, self.page_size = columns, fetch, page_size
        self.rows: Sequence[GridRow] = ()
        self.offset = 0
        self._key, self._opened, self._selectable = key, on_open, selectable
        # With all that match selected, the marked rows are the exceptions.
        self._all_matching = False
        self._marked: set[Hashable] = set()
        self._lane, self._lock = Lane(), threading.RLock()
        self._wanted = object()
        self.observe(lambda _: self._paint(), "value")

    def reload(self, keep_place: bool = False) -> None:
        """Fetches again. The page and selection start afresh, as a new filter needs, unless `keep_place`."""
        if not keep_place:
            self.offset = 0
            self.clear_selection()
        self.go_to(self.offset)

    def go_to(self, offset: int) -> None:
        self._wanted = request = object()

        def load() -> None:
            if self._wanted is not request:
                return
            with guard(self, self):
                start = max(offset, 0)
                rows, total = self.fetch(start, self.page_size)
                if start and start >= total:
                    start = max(total - 1, 0) // self.page_size * self.page_size
                    rows, total = self.fetch(start, self.page_size)
                if self._wanted is request:
                    self.rows, self.offset, self.total = rows, start, total
                    self._paint()

        self._lane.add(load)

    def choose(self, key: Hashable) -> None:
        """As a click on that row of this page. Setting `value` only highlights it."""
        row = next(row for row in self.rows if row[self._key] == key)
        self.value = key
        if self._opened:
            self._opened(row)

    def select(self, keys: Sequence[Hashable], selected: bool = True) -> None:
        self._marked = self._marked - set(keys) if selected == self._all_matching else self._marked | set(keys)
        self._paint()

    def select_all(self) -> None:
        self._all_matching, self._marked = True, set()
        self._paint()

    def clear_selection(self) -> None:
        self._all_matching, self._marked = False, set()
        self._paint()

    @property
    def selection(self) -> tuple[bool, set[Any]]:
        """Whether all that match are selected, and the marked keys, which are then the exceptions."""
        return self._all_matching, self._marked

    def selected_keys(self) -> list[Any]:
        """With all that match selected this fetches every row, so call it in background work."""
        marked: set[Any] = self._marked
        if not self._all_matching:
            return sorted(marked)
        pages = (self.fetch(offset, _KEYS_AT_ONCE)[0] for offset in range(0, self.total, _KEYS_AT_ONCE))
        return [row[self._key] for page in pages for row in page if row[self._key] not in marked]

    def _paint(self) -> None:
        with self._lock:
            count = max(self.total - len(self._marked), 0) if self._all_matching else len(self._marked)
            self._page = {
                "columns": [column._asdict() for column in self.columns],
                "rows": [self._shown(row) for row in self.rows],
                "offset": self.offset,
                "size": self.page_size,
                "total": self.total,
                "selectable": self._selectable,
                "selected": count,
            }
        self.selected_count = count

    def _shown(self, row: GridRow) -> dict[str, Any]:
        key = row[self._key]
        return {
            "key": str(key),
            "open": key == self.value,
            "selected": (key in self._marked) != self._all_matching,
            "cells": [_cell(row.get(column.field), column.kind) for column in self.columns],
        }

    def _keys_on_page(self, written: Sequence[str]) -> list[Hashable]:
        return [row[self._key] for row in self.rows if str(row[self._key]) in written]

    def _on_page(self, offset: int) -> None:
        self.go_to(offset)

    def _on_open(self, key: str) -> None:
        for found in self._keys_on_page([key]):
            self.choose(found)

    def _on_select(self, keys: list[str], selected: bool) -> None:
        self.select(self._keys_on_page(keys), selected)

    def _on_select_all(self) -> None:
        self.select_all()

    def _on_clear(self) -> None:
        self.clear_selection()


def _cell(value: Any, kind: str) -> object:
    """Numbers travel as text, because JavaScript would round a long id."""
    if value is None:
        return None
    if kind == "counts":
        return [int(count) for count in value]
    if kind == "badge":
        return [[word, TONES.get(word, "info")] for word in ([value] if isinstance(value, str) else value) if word]
    text = f"{value:,}" if kind == "number" and isinstance(value, int) else str(value)
    return text if len(text) <= _CELL_CHARACTERS else f"{text[:_CELL_CHARACTERS]}…"
