"""A dataset's last versions, any of which can be brought back."""

from __future__ import annotations

from functools import partial

from kiln_workbench.core.wording import counted
from kiln_workbench.views import html
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.datasets.changes import Changes, Shown
from kiln_workbench.widgets.datasets.fields import local_time

_COLUMNS = [
    kit.Column("version", "Version", "number", 70),
    kit.Column("change", "Change"),
    kit.Column("rows", "Rows", "number", 90),
    kit.Column("counts", "Train, validation, holdout", "counts", 250),
    kit.Column("updated", "When", width=140),
]


class Versions(kit.Panel):
    def __init__(self, changes: Changes) -> None:
        super().__init__()
        self._changes = changes
        self._shown: Shown | None = None
        self.grid = kit.Grid(_COLUMNS, self._fetch, key="version", on_open=self._ask, empty="Loading…")
        self.set_body(self.grid, html.muted("Click an earlier version to restore its rows, tags, labels and split."))

    def show(self, shown: Shown) -> None:
        self._shown, self.grid.value = shown, shown.manifest.version
        self.grid.reload()

    def _fetch(self, offset: int, limit: int) -> tuple[list[dict[str, object]], int]:
        versions = self._shown.dataset.versions() if self._shown else []
        return [
            {
                "version": each.version,
                "change": each.change,
                "rows": each.num_rows,
                "counts": list(dict(each.split_counts).values()),
                "updated": local_time(each.updated_at),
            }
            for each in versions[offset : offset + limit]
        ], len(versions)

    def _ask(self, row: kit.GridRow) -> None:
        shown, version = self._shown, row["version"]
        self._changes.reset()
        if shown and version != shown.manifest.version:
            question = f"Go back to version {version}, with {counted(row['rows'])}?"
            self._changes.make(shown, partial(shown.dataset.restore, version), "Restore", question=question)
