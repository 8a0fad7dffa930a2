"""The corrections that people have written, and the way to train on them."""

from __future__ import annotations

from typing import Any

from kiln_workbench.api.workbench import Workbench
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.context import Context

_COLUMNS = [
    kit.Column("user", "Prompt"),
    kit.Column("original", "Was", width=200),
    kit.Column("ideal", "Should be", width=200),
    kit.Column("standing", "Standing", "badge", 110),
]


class CorrectionList(kit.Panel):
    def __init__(self, wb: Workbench, context: Context) -> None:
        super().__init__()
        self._wb, self._in_app, self.confirm = wb, context.in_app, kit.Confirm()
        empty = "None yet. Open a wrong output of a job or a log, and correct it there."
        self.grid = kit.Grid(_COLUMNS, self._fetch, key="id", selectable=True, page_size=8, empty=empty)
        self.remove = kit.show(kit.button("Remove", self._ask_to_remove, "danger"), False)
        self.train = kit.show(kit.button("Train on them", lambda: context.go("train", corrections=True)), False)
        kit.on_change(self.grid, lambda count: kit.show(self.remove, count > 0), "selected_count")
        about = {"title": "Corrections", "subtitle": "Better answers, waiting until a job trains on them"}
        self.set_body(kit.card(self.notice, self.confirm, self.grid, actions=[self.remove, self.train], **about))

    def refresh(self) -> None:
        self.grid.reload()

    def _fetch(self, offset: int, limit: int) -> tuple[list[dict[str, Any]], int]:
        newest_first = list(self._wb.corrections)[::-1]
        kit.show(self.train, self._in_app and any(not each.trained_into for each in newest_first))
        rows = [
            {name: getattr(each, name) for name in ("id", "user", "original", "ideal")}
            | {"standing": "trained on" if each.trained_into else "waiting"}
            for each in newest_first[offset : offset + limit]
        ]
        return rows, len(newest_first)

    def _ask_to_remove(self) -> None:
        chosen = self.grid.selected_keys()

        def remove() -> None:
            self.run(lambda _: list(map(self._wb.corrections.remove, chosen)), lambda _: self.refresh())

        self.confirm.ask(f"This deletes the {len(chosen):,} ticked for good.", "Delete", remove, danger=True)
