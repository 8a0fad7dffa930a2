"""Boxes, buttons and text, made of stock widgets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal

from ipywidgets import HTML, Box, Button, HBox, ToggleButtons, VBox, Widget

from kiln_workbench.views import html
from kiln_workbench.widgets.kit.guard import guard


class Html(HTML):  # type: ignore[misc]
    """Shows fragments from `views.html`, and charts; plain text is escaped. With nothing to show, it takes no room."""

    def __init__(self, *fragments: object) -> None:
        super().__init__()
        self.add_class("kw-html")
        self.set(*fragments)

    def set(self, *fragments: object) -> None:
        self.value = str(html.flow(*fragments)) if any(fragments) else ""


def show(widget: Widget, shown: bool = True) -> Widget:
    (widget.remove_class if shown else widget.add_class)("kw-unseen")
    return widget


def fade(widget: Widget, faded: bool = True) -> None:
    """Marks what is out of date while its successor is worked out."""
    (widget.add_class if faded else widget.remove_class)("kw-faded")


def as_widgets(children: Sequence[object]) -> list[Widget]:
    return [child if isinstance(child, Widget) else Html(child) for child in children if child is not None]


def stack(*children: object) -> VBox:
    return VBox(as_widgets(children)).add_class("kw-stack")


def card(*children: object, title: object = None, subtitle: object = None, actions: Sequence[Widget] = ()) -> VBox:
    heading = html.heading(title, subtitle=subtitle) if title else None
    top = toolbar(heading, spacer(), *actions) if actions else heading
    return VBox(as_widgets([top, *children])).add_class("kw-card")


def row(*children: object, weights: Sequence[int] | None = None) -> HBox:
    """Columns of equal or weighted width, which wrap on a narrow page."""
    columns = as_widgets(children)
    for column, weight in zip(columns, weights or [1] * len(columns), strict=True):
        column.layout.flex = f"{weight} 1 {weight * 120}px"
    return HBox(columns).add_class("kw-row")


def toolbar(*children: object) -> HBox:
    """Things at their natural width. What follows a `spacer()` goes to the right."""
    return HBox(as_widgets(children)).add_class("kw-toolbar")


def spacer() -> Box:
    return Box(layout={"flex": "1", "display": "flex"})


def field(label: str, control: Widget, hint: object = None) -> VBox:
    parts = [html.el("div", label, cls="kw-label"), control, html.muted(hint) if hint else None]
    return VBox(as_widgets(parts)).add_class("kw-field")


def button(
    text: str,
    on_click: Callable[[], object],
    kind: Literal["plain", "primary", "quiet", "danger"] = "plain",
    **traits: Any,
) -> Button:
    made = Button(description=text, **traits).add_class("kw-button").add_class(f"kw-{kind}")

    def clicked(_: Button) -> None:
        # The second half of a double click can arrive before the page learns that the button is disabled.
        if not made.disabled:
            with guard(made, on_click):
                on_click()

    made.on_click(clicked)
    return made


def tabs(options: Sequence[str] | Sequence[tuple[str, Any]], **traits: Any) -> ToggleButtons:
    return ToggleButtons(options=options, **traits).add_class("kw-tabs")


class Confirm(HBox):  # type: ignore[misc]
    """A bar that is hidden until `ask` says what is about to happen."""

    def __init__(self) -> None:
        self._action: Callable[[], object] | None = None
        self.message, self.yes = Html(), button("", self.accept, "primary")
        super().__init__([self.message, button("Cancel", self.dismiss, "quiet"), self.yes])
        self.add_class("kw-confirm")
        self.dismiss()

    @property
    def asking(self) -> bool:
        return self._action is not None

    def ask(self, message: object, verb: str, action: Callable[[], object], danger: bool = False) -> None:
        self._action, self.yes.description = action, verb
        self.yes.remove_class("kw-primary" if danger else "kw-danger").add_class(
            "kw-danger" if danger else "kw-primary"
        )
        self.message.set(message)
        show(self)

    def accept(self) -> None:
        action = self._action
        self.dismiss()
        if action:
            action()

    def dismiss(self) -> None:
        self._action = None
        show(self, False)
