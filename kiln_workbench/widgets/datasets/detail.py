"""One dataset: what it holds, its rows, its versions, and the ways on from it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.manifest import Manifest
from kiln_workbench.core.wording import counted
from kiln_workbench.views import html
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.context import Context
from kiln_workbench.widgets.datasets.bulk import BulkActions
from kiln_workbench.widgets.datasets.changes import Changes, Shown
from kiln_workbench.widgets.datasets.item import ItemView
from kiln_workbench.widgets.datasets.managing import Managing
from kiln_workbench.widgets.datasets.next_steps import NextSteps
from kiln_workbench.widgets.datasets.rows import RowGrid
from kiln_workbench.widgets.datasets.versions import Versions

if TYPE_CHECKING:
    from kiln_workbench.api.workbench import Workbench


class DatasetView(kit.Panel):
    """`shown` is the dataset and version on the page, or None for a dataset that does not open."""

    def __init__(
        self, wb: Workbench, context: Context, on_changed: Callable[[], object], on_add: Callable[[], object]
    ) -> None:
        super().__init__()
        self._wb, self._context, self._changed = wb, context, on_changed
        self.shown: Shown | None = None
        self.changes = Changes(on_changed)
        self.item = ItemView(self.changes, lambda row_number: self.rows.mark_open(row_number))
        self.rows = RowGrid(self, self.changes, self.item.turn_to)
        self.bulk, self.versions = BulkActions(wb, self.rows, self.changes), Versions(self.changes)
        self.steps, self.managing = NextSteps(context, self.changes), Managing(wb, self.changes, self._managed)
        self.title, self._counts, self.damage = kit.Html(), kit.Html(), kit.Html()
        self.add_rows, self.tab = kit.button("Add rows", on_add), kit.tabs(["Rows", "Versions"])
        self._filter_bar = kit.toolbar(self.rows.search, self.rows.partition, self.rows.tag).add_class("kw-filters")
        self._rows = kit.row(self.rows.grid, self.item)
        self._body = kit.stack(
            self._counts,
            self.steps.offer,
            kit.toolbar(self._filter_bar, kit.spacer(), self.tab, self.add_rows),
            self.bulk,
            self.changes,
            self._rows,
            self.versions,
        )
        manage = self.managing.rename, self.managing.delete
        top = kit.toolbar(self.title, kit.spacer(), *manage, *self.steps.buttons).add_class("kw-top")
        self.set_body(kit.card(top, self.notice, self.managing, self.damage, self._body))
        kit.on_change(self.tab, self._switch)
        self._switch("Rows")
        self._show_body(False)

    def show(self, name: str) -> None:
        def load(_: object) -> tuple[Shown, list[str], int] | WorkbenchError:
            try:
                shown = Shown.now(self._wb.datasets[name])
                return shown, shown.dataset.tags(), shown.dataset.label_counts().get("both", 0)
            except WorkbenchError as error:
                return error

        def paint(found: tuple[Shown, list[str], int] | WorkbenchError) -> None:
            if isinstance(found, WorkbenchError):
                self.shown = None
                self.title.set(html.heading(name, html.badge("does not open", "error")))
                self.damage.set(html.error(found))
            elif not self.shown or self.shown.manifest != found[0].manifest:
                self._paint(*found)
            self.managing.show(name, self.shown)
            self._show_body(self.shown is not None)

        self.run(load, paint, key="dataset", label="Opening")

    def _paint(self, shown: Shown, tags: list[str], labelled_both: int) -> None:
        before, manifest = self.shown, shown.manifest
        self.shown = shown
        if before and before.dataset_key == shown.dataset_key:
            self.item.follow(shown)
        else:
            self.tab.value = "Rows"
            self.item.hide()
            self.bulk.fold()
        if not before or before.manifest.name != manifest.name:
            self.changes.reset()
        self.damage.set()
        self.title.set(html.heading(manifest.name, html.badge(manifest.format), subtitle=_about(manifest)))
        self._counts.set(html.counts_bar(**dict(manifest.split_counts)))
        self.steps.show(shown, labelled_both)
        self.bulk.show(shown)
        self.rows.show(shown, tags)
        self._switch(self.tab.value)

    def _show_body(self, opens: bool) -> None:
        for part in (self._body, self.managing.rename, *self.steps.buttons):
            kit.show(part, opens)

    def _switch(self, tab: str) -> None:
        for part in (self._filter_bar, self.bulk, self._rows):
            kit.show(part, tab == "Rows")
        kit.show(self.versions, tab == "Versions")
        if self.shown and tab == "Versions":
            self.versions.show(self.shown)

    def _managed(self, name: str) -> None:
        self._context.dataset = name
        self._changed()


def _about(manifest: Manifest) -> str:
    from_logs = (manifest.origin or {}).get("source") == "logs"
    sizes = f"{counted(manifest.num_rows)} in {counted(manifest.num_components, 'component')}"
    return " · ".join(filter(None, [sizes, "saved from logs" if from_logs else None, manifest.description]))
