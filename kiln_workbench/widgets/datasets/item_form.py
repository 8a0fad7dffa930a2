"""The fields in which a row is edited."""

from __future__ import annotations

from typing import Any

import orjson
from ipywidgets import Text, Textarea, VBox

from kiln_workbench.api.items import Item
from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.rows import Format, Row
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.datasets.fields import LabelField


class ItemForm(VBox):  # type: ignore[misc]
    def __init__(self) -> None:
        self.mode = kit.tabs(["Text", "JSON"])
        self.input, self.output, self.context = Textarea(rows=3), Textarea(rows=3), Textarea(rows=2)
        self.json, self.tags, self.label = Textarea(rows=14), Text(placeholder="billing, hard"), LabelField()
        self._output = kit.field("Output", self.output)
        self._texts = kit.stack(kit.field("Input", self.input), self._output, kit.field("Context", self.context))
        self._whole = kit.field("The whole row", self.json.add_class("kw-json"))
        self._content = kit.stack(self.mode, self._texts, kit.show(self._whole, False))
        self._filled: dict[str, Any] = {}
        super().__init__([self._content, kit.row(self.label, kit.field("Tags", self.tags))], _dom_classes=["kw-stack"])
        kit.on_change(self.mode, self._switch)

    def fill(self, item: Item, row_format: Format) -> None:
        self.input.value, self.output.value, self.context.value = item.input, item.output, item.context
        self.json.value, self.tags.value, self.label.value = as_json(item.row), ", ".join(item.tags), item.label
        self.mode.value = "Text"
        self._filled = self._values("input", "output", "context", "json", "tags", "label")
        kit.show(self._output, row_format == "sft_chat")
        kit.show(self._content, row_format != "raw")

    @property
    def touched(self) -> bool:
        return self._values(*self._filled) != self._filled

    def edits(self) -> dict[str, Any]:
        """Keywords for `Dataset.edit`. A field that was not touched is left out, so it cannot be changed by mistake."""
        content = ("input", "output", "context") if self.mode.value == "Text" else ("json",)
        values = self._values(*content, "tags", "label")
        edits = {name: value for name, value in values.items() if value != self._filled[name]}
        if "tags" in edits:
            edits["tags"] = edits["tags"].split(",")
        if "json" in edits:
            edits["row"] = _parsed(edits.pop("json"))
        return edits

    def _values(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name).value for name in names}

    def _switch(self, mode: str) -> None:
        kit.show(self._texts, mode == "Text")
        kit.show(self._whole, mode == "JSON")


def as_json(row: Row) -> str:
    return orjson.dumps(row, option=orjson.OPT_INDENT_2).decode()


def _parsed(text: str) -> Any:
    try:
        return orjson.loads(text) or {}
    except orjson.JSONDecodeError as error:
        raise WorkbenchError("dataset_invalid", f"The row is not JSON: {error}.", "Mend it and save again.") from None
