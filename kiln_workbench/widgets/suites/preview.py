"""Examples, and the rows that gave none, to page through."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ipywidgets import VBox

from kiln_workbench.api.suite import why_left_out
from kiln_workbench.core.rows import input_of
from kiln_workbench.core.scoring import Scorer, describe_scorer
from kiln_workbench.core.suite import Example
from kiln_workbench.core.synthesis import LeftOut
from kiln_workbench.views import html
from kiln_workbench.widgets import kit

_EXAMPLE_COLUMNS = [
    kit.Column("prompt", "Prompt"),
    kit.Column("target", "Target", width=110),
    kit.Column("scorer", "Passes with", width=230),
]
_LEFT_OUT_COLUMNS = [kit.Column("row", "Row", "number", 70), kit.Column("prompt", "Prompt"), kit.Column("why", "Why")]


class ExampleBrowser(VBox):  # type: ignore[misc]
    """A click on a line shows it in full."""

    def __init__(self, title: str, page_size: int) -> None:
        self._title = title
        self.examples: Sequence[Example] = ()
        self.left_out: Sequence[LeftOut] = ()
        self._default_scorer: Scorer | None = None
        self.view, self.opened = kit.tabs([]), kit.Html()
        self.grid = kit.Grid(_EXAMPLE_COLUMNS, self._fetch, key="at", on_open=self._open, page_size=page_size)
        kit.on_change(self.view, lambda _: self._list())
        super().__init__([kit.show(self.view, False), self.grid, self.opened], _dom_classes=["kw-stack"])

    def set(self, examples: Sequence[Example], default_scorer: Scorer | None, left_out: Sequence[LeftOut]) -> None:
        self.examples, self._default_scorer, self.left_out = examples, default_scorer, left_out
        self.view.options = [(self._title, "examples"), (f"Left out {len(left_out):,}", "left out")]
        self.view.value = "left out" if left_out and not examples else "examples"
        kit.show(self.view, bool(left_out))
        self._list()

    def _list(self) -> None:
        self.grid.columns = _LEFT_OUT_COLUMNS if self.view.value == "left out" else _EXAMPLE_COLUMNS
        self.grid.value = None
        self.opened.set()
        self.grid.reload()

    def _fetch(self, offset: int, limit: int) -> tuple[list[dict[str, Any]], int]:
        listed: Sequence[Example | LeftOut] = self.left_out if self.view.value == "left out" else self.examples
        page = enumerate(listed[offset : offset + limit], offset)
        return [{"at": at, "item": item, **self._cells(item)} for at, item in page], len(listed)

    def _cells(self, item: Example | LeftOut) -> dict[str, Any]:
        if isinstance(item, LeftOut):
            return {"row": item.row_number, "prompt": item.prompt, "why": why_left_out(item)}
        scorer = item.scorer or self._default_scorer
        asked = input_of({"messages": item.messages})
        return {"prompt": asked, "target": item.target, "scorer": describe_scorer(scorer) if scorer else None}

    def _open(self, row: Any) -> None:
        item = row["item"]
        if isinstance(item, LeftOut):
            halves = (f"Row {item.row_number}", html.text(item.prompt)), ("Why it is left out", html.text(row["why"]))
            self.opened.set(html.side_by_side(*halves))
        else:
            turns = [*item.messages, {"role": "target", "content": item.target or ""}]
            self.opened.set(html.conversation(turns), html.muted(f"An output passes with {row['scorer']}."))
