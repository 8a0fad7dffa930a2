"""What can be done to many rows at once."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ipywidgets import Dropdown, Text, VBox, Widget

from kiln_workbench.core.wording import counted
from kiln_workbench.views import html
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.datasets.changes import Changes, Shown
from kiln_workbench.widgets.datasets.duplicates import DuplicatesForm
from kiln_workbench.widgets.datasets.fields import LabelField
from kiln_workbench.widgets.datasets.proposals import ProposalForm
from kiln_workbench.widgets.datasets.rows import RowGrid, Rows

if TYPE_CHECKING:
    from kiln_workbench.api.change import Change
    from kiln_workbench.api.workbench import Workbench

_NEED_A_SELECTION = ("Tag", "Label", "Relabel", "Generate", "Delete")
_EXPORTS = [("JSONL, as stored", "jsonl"), ("CSV", "csv"), ("Parquet", "parquet")]


class BulkActions(VBox):  # type: ignore[misc]
    """A line of `buttons`, by name, each of which opens its form."""

    def __init__(self, wb: Workbench, rows: RowGrid, changes: Changes) -> None:
        self._rows, self._changes = rows, changes
        self.tags, self.label, self.format = Text(placeholder="billing, hard"), LabelField(), Dropdown(options=_EXPORTS)
        self.add_tags = kit.button("Add tags", partial(self._tag, "add"), "primary")
        self.remove_tags = kit.button("Remove tags", partial(self._tag, "remove"))
        self.apply_label = kit.button("Apply label", self._pin, "primary")
        self.download = kit.Download("Download", self.export)
        self.duplicates = DuplicatesForm(rows.chosen, changes, self.fold)
        self.relabel = ProposalForm(wb, "Relabel", self._selected, changes, self.fold)
        self.generate = ProposalForm(wb, "Generate", self._selected, changes, self.fold)
        self._forms: dict[str, Widget] = {
            "Tag": kit.toolbar(kit.field("Tags, with commas between", self.tags), self.add_tags, self.remove_tags),
            "Label": kit.toolbar(self.label, self.apply_label).add_class("kw-hinted"),
            "Relabel": self.relabel,
            "Generate": self.generate,
            "Find duplicates": self.duplicates,
            "Export": kit.toolbar(kit.field("Format", self.format), self.download),
        }
        self.buttons = {name: kit.button(name, partial(self._toggle, name), "quiet") for name in self._forms}
        self.buttons["Delete"] = kit.button("Delete", self._delete, "quiet")
        self._scope, self._unfolded = kit.Html(), ""
        self._tray = kit.stack(*self._forms.values()).add_class("kw-tray")
        bar = kit.toolbar(self._scope, kit.spacer(), *self.buttons.values()).add_class("kw-actions")
        super().__init__([bar, self._tray], _dom_classes=["kw-stack"])
        for name in ("selected_count", "total"):
            kit.on_change(rows.grid, lambda _: self._paint(), name)
        self._paint()

    def fold(self) -> None:
        self._unfolded = ""
        self._paint()

    def show(self, shown: Shown) -> None:
        self.relabel.show(shown)
        self.generate.show(shown)
        self.duplicates.reset()
        if self._unfolded == "Find duplicates":
            self._unfolded = ""
        self._paint()

    def _toggle(self, name: str) -> None:
        self._unfolded = "" if name == self._unfolded else name
        self._changes.reset()
        self._paint()
        if self._unfolded == "Find duplicates":
            self.duplicates.search()
        elif isinstance(form := self._forms.get(self._unfolded), ProposalForm):
            form.refresh()

    def _paint(self) -> None:
        selected, total = self._rows.grid.selected_count, self._rows.grid.total
        scope = html.el("b", f"{counted(selected)} selected") if selected else html.muted(counted(total))
        self._scope.set(scope)
        for name, button in self.buttons.items():
            # A proposal stays within reach whatever is selected, since it may have taken long to make.
            waiting = getattr(self._forms.get(name), "proposal", None) is not None or name == self._unfolded
            button.disabled = not (waiting or (selected if name in _NEED_A_SELECTION else total))
            button.tooltip = "Select some rows first" if button.disabled else ""
            (button.add_class if name == self._unfolded else button.remove_class)("kw-pressed")
        for name, form in self._forms.items():
            kit.show(form, name == self._unfolded)
        kit.show(self._tray, bool(self._unfolded))

    def _selected(self) -> Rows:
        return self._rows.chosen(or_all=False)

    def _make(self, method: str, verb: str, question: str | None = None, **arguments: Any) -> None:
        shown, numbers = self._selected()
        change: Callable[..., Change] = partial(getattr(shown.dataset, method), numbers, **arguments)
        self._changes.make(shown, change, verb, question=question, then=self.fold)

    def _tag(self, how: str) -> None:
        if self.tags.value.strip(", "):
            self._make("tag", "Change the tags", **{how: self.tags.value.split(",")})
        else:
            self.tags.focus()

    def _pin(self) -> None:
        self._make("pin", "Label and move them", label=self.label.value)

    def _delete(self) -> None:
        rows = counted(self._rows.grid.selected_count)
        self.fold()
        self._make("remove", f"Delete {rows}", f"Delete {rows}?")

    def export(self, folder: Path) -> Path:
        shown, numbers = self._rows.chosen()
        self._changes.require_current(shown)
        path = folder / f"{shown.manifest.name}.{self.format.value}"
        shown.dataset.export(path, rows=numbers)
        return path
