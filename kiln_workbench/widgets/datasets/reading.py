"""The choices about how a file is read, folded away until they are wanted or needed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ipywidgets import Checkbox, Dropdown, GridBox, Text, VBox

from kiln_workbench.importers.options import FIELDS
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.datasets.fields import offer

_FIRST_FIELDS = ("input", "output", "system", "group_id", "session_id")
_FORMATS = [("Detect", ""), ("sft_chat", "sft_chat"), ("grpo_groups", "grpo_groups"), ("raw", "raw")]
_DELIMITERS = [("Detect", ""), ("Comma", ","), ("Semicolon", ";"), ("Tab", "\t"), ("Bar", "|")]


class ReadingOptions(VBox):  # type: ignore[misc]
    def __init__(self, on_changed: Callable[[], object]) -> None:
        self.columns = {name: Dropdown() for name in (*_FIRST_FIELDS, *FIELDS)}
        self.template = Text(placeholder="{title}: {body}", continuous_update=False)
        self.system_prompt, self.sheet = Text(continuous_update=False), Text(continuous_update=False)
        self.format, self.delimiter = Dropdown(options=_FORMATS), Dropdown(options=_DELIMITERS)
        self.quotes = Checkbox(True, description="Quotation marks enclose a CSV cell", indent=False)
        self._settings = {
            "template": self.template,
            "system_prompt": self.system_prompt,
            "sheet": self.sheet,
            "format": self.format,
            "delimiter": self.delimiter,
        }
        mapping = [kit.field(f"Column for {name}", dropdown) for name, dropdown in self.columns.items()]
        titles = ("Input template", "System prompt", "Sheet", "Format", "Delimiter")
        settings = [kit.field(title, control) for title, control in zip(titles, self._settings.values(), strict=True)]
        self._first = _fields(mapping[: len(_FIRST_FIELDS)])
        self._rest = kit.stack(_fields([*mapping[len(_FIRST_FIELDS) :], *settings]), self.quotes)
        self._more = kit.button("More options", lambda: self._unfold(True, True), "quiet")
        self.unfold = kit.button("Change how it is read", lambda: self._unfold(True, False), "quiet")
        super().__init__([self._first, self._rest, self._more, self.unfold], _dom_classes=["kw-stack"])
        self._resetting = False
        self.reset()
        for control in (*self.columns.values(), *self._settings.values(), self.quotes):
            kit.on_change(control, lambda _: self._resetting or on_changed())

    @property
    def options(self) -> dict[str, Any]:
        columns = {name: dropdown.value for name, dropdown in self.columns.items() if dropdown.value}
        settings = {name: control.value for name, control in self._settings.items() if control.value}
        return settings | {"columns": columns, "quotes": self.quotes.value}

    def offer_columns(self, found: Sequence[str]) -> None:
        self._resetting = True
        for dropdown in self.columns.values():
            offer(dropdown, "Detect", found)
        self._resetting = False

    def ask_for_columns(self) -> None:
        kit.show(self._first)
        kit.show(self.unfold, False)
        kit.show(self._more, "kw-unseen" in self._rest._dom_classes)

    def reset(self) -> None:
        self.offer_columns(())
        self._resetting = True
        for control in self._settings.values():
            control.value = ""
        self.quotes.value, self._resetting = True, False
        self._unfold(False, False)

    def _unfold(self, first: bool, rest: bool) -> None:
        for part, shown in ((self.unfold, not first), (self._first, first), (self._more, first and not rest)):
            kit.show(part, shown)
        kit.show(self._rest, rest)


def _fields(fields: Sequence[VBox]) -> GridBox:
    return GridBox(fields).add_class("kw-fields")
