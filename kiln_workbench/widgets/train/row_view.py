"""A training row as the model will see it."""

from __future__ import annotations

from collections.abc import Callable

from kiln_workbench.api.workbench import Workbench
from kiln_workbench.core.training_request import CORRECTIONS
from kiln_workbench.models.rendering import Renderer, Segment
from kiln_workbench.views import html
from kiln_workbench.widgets import kit


class RowView(kit.Panel):
    """`chosen` gives the data and the model. `segments` is the row on show."""

    def __init__(self, wb: Workbench, chosen: Callable[[], tuple[str, str]]) -> None:
        super().__init__()
        self._wb, self._chosen, self._at = wb, chosen, 0
        self.segments: list[Segment] = []
        self.place, self.mask = kit.Html(), kit.Html()
        self.previous = kit.button("Previous row", lambda: self._step(-1))
        self.next = kit.button("Next row", lambda: self._step(1))
        self.set_body(kit.toolbar(self.place, kit.spacer(), self.previous, self.next), self.notice, self.mask)

    def refresh(self) -> None:
        data, model = self._chosen()
        self.run(lambda _: self._render(data, model), key="row", label="Reading the model's tokenizer")

    def _step(self, rows: int) -> None:
        self._at += rows
        self.refresh()

    def _render(self, data: str, model: str) -> None:
        if data == CORRECTIONS:
            waiting = self._wb.corrections.active()
            name, row = "A correction", waiting[self._at % len(waiting)].row
        else:
            dataset = self._wb.datasets[data]
            numbers = dataset.folder.current().filled("train") + 1
            item = dataset.item(int(numbers[self._at % len(numbers)]))
            name, row = f"Row {item.row_number}", item.row
        try:
            self.segments = Renderer.load(model).segments(row)
        except Exception:
            self.place.set(html.muted(name))
            self.mask.set()
            raise
        tokens = sum(segment.tokens for segment in self.segments)
        taught = sum(segment.tokens for segment in self.segments if segment.supervised)
        self.place.set(html.muted(f"{name}: {tokens:,} tokens, {taught:,} of them trained on"))
        self.mask.set(html.loss_mask((segment.text, segment.supervised) for segment in self.segments))
