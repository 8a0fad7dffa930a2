"""A long list of rich things, a few at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ipywidgets import VBox

from kiln_workbench.views import html
from kiln_workbench.widgets.kit.layout import Html, button, show, spacer, toolbar


class Pages(VBox):  # type: ignore[misc]
    """`render` turns a page of items into HTML. `shown` is the page in view."""

    def __init__(self, noun: str, render: Callable[[Sequence[Any]], object], size: int) -> None:
        self._noun, self._render, self._size = noun, render, size
        self._items: Sequence[Any] = ()
        self.shown: Sequence[Any] = ()
        self._offset = 0
        self.place, self.page = Html(), Html()
        self.previous = button("Previous", lambda: self._turn_to(self._offset - size))
        self.next = button("Next", lambda: self._turn_to(self._offset + size))
        self._pager = toolbar(self.place, spacer(), self.previous, self.next)
        super().__init__([self.page, self._pager], _dom_classes=["kw-stack"])

    def set(self, items: Sequence[Any]) -> None:
        self._items = items
        show(self._pager, len(items) > self._size)
        self._turn_to(0)

    def _turn_to(self, offset: int) -> None:
        total = len(self._items)
        self._offset, self.shown = offset, self._items[offset : offset + self._size]
        self.previous.disabled, self.next.disabled = offset == 0, offset + self._size >= total
        self.place.set(html.muted(f"{self._noun} {offset + 1:,}–{offset + len(self.shown):,} of {total:,}"))
        self.page.set(self._render(self.shown))
