"""Renaming a dataset, and deleting one, whole or damaged."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from ipywidgets import Text

from kiln_workbench.views import html
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.datasets.changes import Changes, Shown

if TYPE_CHECKING:
    from kiln_workbench.api.workbench import Workbench


class Managing(kit.Panel):
    """`on_done` gets the new name, or "" after a deletion."""

    def __init__(self, wb: Workbench, changes: Changes, on_done: Callable[[str], object]) -> None:
        super().__init__()
        self._wb, self._changes, self._done = wb, changes, on_done
        self._name = ""
        self._shown: Shown | None = None
        self.new_name, self.confirm = Text(), kit.Confirm()
        self.rename = kit.button("Rename", self._ask_name, "quiet")
        self.delete = kit.button("Delete dataset", self._ask_delete, "quiet")
        self.save = kit.button("Save name", self._rename, "primary")
        cancel = kit.button("Cancel", self._fold, "quiet")
        self._naming = kit.toolbar(kit.field("New name", self.new_name), self.save, cancel).add_class("kw-tray")
        self.set_body(self._naming, self.confirm)
        self._fold()

    def show(self, name: str, shown: Shown | None) -> None:
        self._shown = shown
        if name != self._name:
            self._name = name
            self._fold()

    def _fold(self) -> None:
        self.clear_notice()
        self.confirm.dismiss()
        kit.show(self, False)

    def _ask_name(self) -> None:
        self._fold()
        self.new_name.value = self._name
        kit.show(self._naming)
        kit.show(self)

    def _rename(self) -> None:
        name, new_name = self._name, self.new_name.value.strip()

        def rename(_: object) -> str:
            dataset = self._wb.datasets[name]
            if new_name != name:
                dataset.rename(new_name)
            return dataset.name

        self.run(rename, self._finish, label="Renaming", disable=[self.save])

    def _ask_delete(self) -> None:
        name, shown = self._name, self._shown

        def delete(_: object) -> str:
            if shown:
                self._changes.require_current(shown)
            self._wb.datasets.delete(name)
            return ""

        question = html.el("b", f"Delete {name} and all its versions? ")
        message = html.el("div", question, "This cannot be undone. Its suites, jobs and adapters stay.")
        self.confirm.ask(message, "Delete for good", lambda: self.run(delete, self._finish, label="Deleting"), True)
        kit.show(self._naming, False)
        kit.show(self)

    def _finish(self, name: str) -> None:
        self._fold()
        self._done(name)
