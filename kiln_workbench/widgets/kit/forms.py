"""A dropdown whose options come and go, and a section that folds away."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from typing import Any

from ipywidgets import Dropdown, VBox
from traitlets import Bool

from kiln_workbench.widgets.kit.guard import on_change
from kiln_workbench.widgets.kit.layout import button, show, stack


class Choice(Dropdown):  # type: ignore[misc]
    """`on_pick(value)` is called for a choice that the user or a script makes, and never for one that `offer` does."""

    value: Any
    options: tuple[tuple[str, Any], ...]

    def __init__(self, on_pick: Callable[[Any], object], options: Iterable[tuple[str, Any]] = ()) -> None:
        super().__init__(options=list(options))
        self._picked, self._offer_lock, self._offering = on_pick, threading.RLock(), False
        on_change(self, self._changed)

    def offer(self, options: Iterable[tuple[str, Any]], *wanted: Any) -> None:
        """Chooses the first of `wanted` that is on offer, else nothing. With none given, it keeps its choice."""
        listed = tuple(options)
        values = [value for _, value in listed]
        with self._offer_lock:
            self._offering = True
            try:
                chosen = next((value for value in wanted or (self.value, *values) if value in values), None)
                if self.options != listed:
                    self.options = listed
                self.value = chosen
            finally:
                self._offering = False

    def _changed(self, value: Any) -> None:
        with self._offer_lock:
            by_user = not self._offering
        if by_user and value is not None:
            self._picked(value)


class Fold(VBox):  # type: ignore[misc]
    """Hides its children until `unfolded` is set, or its title is clicked."""

    unfolded = Bool(False)

    def __init__(self, title: str, *children: object) -> None:
        self.title, self._inside = button(title, self._toggle, "quiet"), show(stack(*children), False)
        super().__init__([self.title, self._inside], _dom_classes=["kw-fold"])
        on_change(self, self._paint, "unfolded")

    def _toggle(self) -> None:
        self.unfolded = not self.unfolded

    def _paint(self, unfolded: bool) -> None:
        show(self._inside, unfolded)
        (self.add_class if unfolded else self.remove_class)("kw-unfolded")
