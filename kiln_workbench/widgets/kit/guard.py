"""Sends a callback's exception to the panel around its widget. Left alone, Jupyter would only log it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ipywidgets import Widget

if TYPE_CHECKING:
    from kiln_workbench.widgets.kit.panel import Panel

open_panels: set[Panel] = set()


def descendants(widget: Widget) -> list[Widget]:
    return [widget, *(inner for child in getattr(widget, "children", ()) for inner in descendants(child))]


@contextmanager
def guard(widget: Widget, source: object = None) -> Iterator[None]:
    """The error goes away when the same `source` next succeeds."""
    try:
        yield
    except Exception as error:
        around = [panel for panel in list(open_panels) if widget in descendants(panel)]
        if not around:
            raise
        min(around, key=lambda panel: len(descendants(panel))).show_error(error, source)
    else:
        for panel in list(open_panels):
            panel.clear_error_from(source)


def on_change(widget: Widget, handler: Callable[[Any], object], name: str = "value") -> None:
    """Like `observe`, but the handler gets the new value, and its errors show."""

    def changed(change: Any) -> None:
        with guard(widget, handler):
            handler(change.new)

    widget.observe(changed, name)
