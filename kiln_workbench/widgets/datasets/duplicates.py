"""Finding rows that repeat another, and removing them once they have been seen."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from ipywidgets import Dropdown

from kiln_workbench.core.wording import counted
from kiln_workbench.views import html
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.datasets.changes import Changes, Shown
from kiln_workbench.widgets.datasets.rows import Rows

if TYPE_CHECKING:
    from kiln_workbench.api.duplicates import Duplicates

_LEVELS = [
    ("Same row", "declared"),
    ("Same prompt", "prompt"),
    ("Nearly the same prompt", "near"),
    ("Paraphrase (loads a model)", "paraphrase"),
]
_COLUMNS = [
    kit.Column("row_number", "Remove", "number", 82),
    kit.Column("input", "Input"),
    kit.Column("output", "Output", width=130),
    kit.Column("kept", "Keep", "number", 82),
    kit.Column("kept_input", "Input"),
    kit.Column("kept_output", "Output", width=130),
]


class DuplicatesForm(kit.Panel):
    def __init__(self, chosen: Callable[[], Rows], changes: Changes, on_done: Callable[[], object]) -> None:
        super().__init__()
        self._chosen, self._changes, self._done = chosen, changes, on_done
        self._found: tuple[Shown, Duplicates, list[tuple[int, int]]] | None = None
        self.level, self.summary = Dropdown(options=_LEVELS, value="near"), kit.Html()
        self.grid = kit.Grid(_COLUMNS, self._fetch, key="row_number", on_open=self._show_pair, page_size=6)
        self.remove, self._pair = kit.button("", self._remove, "primary"), kit.Html()
        kit.on_change(self.level, lambda _: self.search())
        self.set_body(kit.toolbar(self.level, self.summary, kit.spacer(), self.remove), self.grid, self._pair)
        self.reset()

    def reset(self) -> None:
        self._found = self.grid.value = None
        self.summary.set()
        self._pair.set()
        for part in (self.grid, self.remove):
            kit.show(part, False)

    def search(self) -> None:
        (shown, numbers), level = self._chosen(), self.level.value

        def find(_: object) -> Duplicates:
            self._changes.require_current(shown)
            return shown.dataset.duplicates(level, numbers)

        def paint(found: Duplicates) -> None:
            self._found = shown, found, list(found.kept_for.items())
            self.summary.set(f"{counted(len(found), 'repeat')} among {counted(len(numbers))}.")
            self.remove.description = f"Remove {counted(len(found))}"
            for part in (self.grid, self.remove):
                kit.show(part, bool(found))
            self.grid.reload()

        self.reset()
        self.run(find, paint, key="find", label="Comparing rows")

    def _fetch(self, offset: int, limit: int) -> tuple[list[dict[str, object]], int]:
        if not self._found or not (page := self._found[2][offset : offset + limit]):
            return [], 0
        shown, _, pairs = self._found
        self._changes.require_current(shown)
        items = {item.row_number: item for item in shown.dataset.items(number for pair in page for number in pair)}
        return [
            {"row_number": repeat, "input": items[repeat].input, "output": items[repeat].output}
            | {"kept": kept, "kept_input": items[kept].input, "kept_output": items[kept].output}
            | {"items": (items[repeat], items[kept])}
            for repeat, kept in page
        ], len(pairs)

    def _show_pair(self, row: kit.GridRow) -> None:
        repeat, kept = (
            (f"{verb} row {item.row_number:,} ({item.split})", html.conversation(item.row["messages"]))
            for verb, item in zip(("Remove", "Keep"), row["items"], strict=True)
        )
        self._pair.set(html.side_by_side(repeat, kept))

    def _remove(self) -> None:
        if self._found:
            shown, found, _ = self._found
            remove = partial(shown.dataset.remove, found.kept_for)
            self._changes.make(shown, remove, "Remove and move them", then=self._done, disable=[self.remove])
