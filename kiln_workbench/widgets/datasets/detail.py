"""One dataset: what it holds, its rows, and the ways on from it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from kiln_workbench.views import html
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.context import Context
from kiln_workbench.widgets.datasets.changes import Changes, Shown
from kiln_workbench.widgets.datasets.fields import counted
from kiln_workbench.widgets.datasets.rows import RowGrid

if TYPE_CHECKING:
    from kiln_workbench.api.workbench import Workbench


class DatasetView(kit.Panel):
    def __init__(
        self, wb: Workbench, context: Context, on_changed: Callable[[], object], on_add: Callable[[], object]
    ) -> None:
        super().__init__()
        self._wb, self._context = wb, context
        self.shown: Shown | None = None
        self.changes = Changes(on_changed)
        self.rows = RowGrid(self, lambda *_: None, on_changed)
        self._title, self._counts = kit.Html(), kit.Html()
        self.add_rows = kit.button("Add rows", on_add)
        steps = [
            kit.button("Split", partial(context.go, "split")),
            kit.button("Add eval", partial(context.go, "suites")),
            kit.button("Fine-tune", partial(context.go, "train")),
        ]
        top = kit.toolbar(self._title, kit.spacer(), *(steps if context.in_app else ()))
        filters = kit.toolbar(self.rows.search, self.rows.partition, self.rows.tag, kit.spacer(), self.add_rows)
        self.set_body(kit.card(top, self._counts, self.notice, filters, self.changes, self.rows.grid))

    def show(self, name: str) -> None:
        def load(_: object) -> tuple[Shown, list[str]]:
            shown = Shown.now(self._wb.datasets[name])
            return shown, shown.dataset.tags()

        self.run(load, lambda found: self._paint(*found), key="dataset", label="Opening")

    def _paint(self, shown: Shown, tags: list[str]) -> None:
        if self.shown and self.shown.manifest == shown.manifest:
            return
        self.shown, manifest = shown, shown.manifest
        self._title.set(html.heading(manifest.name, html.badge(manifest.format), subtitle=counted(manifest.num_rows)))
        self._counts.set(html.counts_bar(**dict(manifest.split_counts)))
        self.rows.show(shown, tags)
