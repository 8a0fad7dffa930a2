"""The choices about how a file is read, folded away until they are wanted or needed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ipywidgets import Checkbox, Dropdown, GridBox, Text, VBox

from kiln_workbench.importers.options import FIELDS
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.datasets.fields import any_or_one

_FIRST_FIELDS = ("input", "output", "system", "group_id", "session_id")
_DELIMITERS = [("Detect", ""), ("Comma", ","), ("Semicolon", ";"), ("Tab", "\t"), ("Bar", "|")]


class ReadingOptions(kit.Fold):
    def __init__(self, on_changed: Callable[[], object]) -> None:
        self.columns = {name: kit.Choice(lambda _: on_changed()) for name in (*_FIRST_FIELDS, *FIELDS)}
        self.settings = {
            "template": Text(placeholder="{title}: {body}", continuous_update=False),
            "system_prompt": Text(continuous_update=False),
            "sheet": Text(continuous_update=False),
            "format": Dropdown(options=any_or_one("Detect", ("sft_chat", "grpo_groups", "raw"))),
            "delimiter": Dropdown(options=_DELIMITERS),
        }
        self.quotes = Checkbox(True, description="Quotation marks enclose the cells of a CSV file", indent=False)
        mapping = [kit.field(f"Column for {name}", choice) for name, choice in self.columns.items()]
        settings = [kit.field(name.replace("_", " ").capitalize(), control) for name, control in self.settings.items()]
        first, rest = mapping[: len(_FIRST_FIELDS)], mapping[len(_FIRST_FIELDS) :]
        more = kit.Fold("More options", _side_by_side([*settings, *rest]), self.quotes)
        super().__init__("Columns and reading options", _side_by_side(first), more)
        for control in (*self.settings.values(), self.quotes):
            kit.on_change(control, lambda _: on_changed())
        self.offer_columns(())

    @property
    def options(self) -> dict[str, Any]:
        columns = {name: choice.value for name, choice in self.columns.items() if choice.value}
        settings = {name: control.value for name, control in self.settings.items() if control.value}
        return settings | {"columns": columns, "quotes": self.quotes.value}

    def offer_columns(self, found: Sequence[str]) -> None:
        for choice in self.columns.values():
            choice.offer(any_or_one("Detect", found))

    def reset(self) -> None:
        self.offer_columns(())
        for control in self.settings.values():
            control.value = ""
        self.quotes.value, self.unfolded = True, False


def _side_by_side(fields: Sequence[VBox]) -> GridBox:
    return GridBox(fields).add_class("kw-fields")
