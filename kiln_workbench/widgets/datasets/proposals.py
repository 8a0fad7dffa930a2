"""Asking a model to relabel rows or write more, and going through what it proposes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from ipywidgets import BoundedIntText, Dropdown, Text

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.rows import Progress
from kiln_workbench.core.wording import counted
from kiln_workbench.views import html
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.datasets.changes import Changes, Shown
from kiln_workbench.widgets.datasets.rows import Rows

if TYPE_CHECKING:
    from kiln_workbench.api.proposals import Proposal
    from kiln_workbench.api.workbench import Workbench

ENDPOINT = "/endpoint"  # no adapter's name has a slash
_EXAMPLES = {
    "Relabel": "Answer with the intent, in snake_case",
    "Generate": "Optional. By default, it rewords each input",
}
_MEANINGS = {
    "Relabel": "Accepted rows are tagged model-labelled.",
    "Generate": "Each new row keeps its source's answer and stays in its partition. It is tagged model-labelled.",
}


class ProposalForm(kit.Panel):
    """`proposal` is what the model last suggested, until that is accepted or discarded."""

    def __init__(
        self,
        wb: Workbench,
        kind: Literal["Relabel", "Generate"],
        selected: Callable[[], Rows],
        changes: Changes,
        on_done: Callable[[], object],
    ) -> None:
        super().__init__()
        self._wb, self._kind, self._selected, self._changes, self._done = wb, kind, selected, changes, on_done
        self.proposal: Proposal | None = None
        self._shown: Shown | None = None
        # By dataset, so that looking at another one loses no replies.
        self._waiting: dict[str, Proposal] = {}
        self.instruction = Text(placeholder=_EXAMPLES[kind])
        self.field = Dropdown(options=[("Output", "output"), ("Input", "input")])
        self.count, self.author = BoundedIntText(2, min=1, max=20), kit.Choice(self._show_endpoint)
        self.model, self.base_url = Text(placeholder="gpt-4o-mini"), Text(placeholder="OPENAI_BASE_URL, else OpenAI")
        self.ask = kit.button("Ask the model", self._ask, "primary")
        self.accept, self.discard = kit.button("", self._accept, "primary"), kit.button("Discard", self._drop, "quiet")
        titles = ("Now", "Proposed") if kind == "Relabel" else ("Source", "New input")
        columns = [kit.Column("row_number", "Row", "number", 82), *map(kit.Column, ("before", "after"), titles)]
        self.grid = kit.Grid(columns, self._fetch, key="index", on_open=self._show_pair, selectable=True, page_size=8)
        self.summary, self._pair = kit.Html(), kit.Html()
        what = kit.field("Field", self.field) if kind == "Relabel" else kit.field("New rows for each", self.count)
        self._endpoint = kit.row(
            kit.field("Model name", self.model, "The selected rows are sent to this endpoint."),
            kit.field("Base URL", self.base_url, "The key in OPENAI_API_KEY is sent with them."),
        )
        self._request = kit.stack(
            kit.row(
                kit.field("Instruction", self.instruction), what, kit.field("Model", self.author), weights=[3, 1, 2]
            ),
            self._endpoint,
            kit.toolbar(html.muted("Nothing changes until you accept. ", _MEANINGS[kind]), kit.spacer(), self.ask),
        )
        decision = kit.toolbar(self.summary, kit.spacer(), self.discard, self.accept)
        self._review = kit.stack(decision, self.grid, self._pair)
        kit.on_change(self.grid, lambda _: self._name_accept(), "selected_count")
        self.set_body(self._request, self._review)
        self._show_endpoint("")
        self._set(None)

    def refresh(self) -> None:
        adapters = [(f"Adapter {adapter.reference}", adapter.reference) for adapter in self._wb.adapters]
        local = (f"{self._wb.base_model.rpartition('/')[2]} (local)", "")
        self.author.offer([local, *adapters, ("An OpenAI-compatible endpoint", ENDPOINT)])

    def show(self, shown: Shown) -> None:
        self._shown = shown
        if (waiting := self._waiting.get(shown.dataset_key)) is not self.proposal:
            self._set(waiting)

    def _drop(self) -> None:
        self._waiting = {key: each for key, each in self._waiting.items() if each is not self.proposal}
        self._set(None)

    def _show_endpoint(self, author: str) -> None:
        kit.show(self._endpoint, author == ENDPOINT)

    def _author(self) -> dict[str, Any]:
        if self.author.value != ENDPOINT:
            return {"adapter": self.author.value or None}
        if not self.model.value.strip():
            raise WorkbenchError("invalid_request", "The model has no name.", "Give its name at the endpoint.")
        return {"model": self.model.value.strip(), "base_url": self.base_url.value.strip() or None}

    def _ask(self) -> None:
        (shown, numbers), instruction, author = self._selected(), self.instruction.value, self._author()
        if self._kind == "Relabel":
            request = partial(shown.dataset.relabel, numbers, instruction, field=self.field.value)
        else:
            request = partial(shown.dataset.generate, numbers, self.count.value, instruction)

        def work(progress: Progress) -> Proposal:
            self._changes.require_current(shown)
            progress(0)
            return request(progress=progress, **author)

        self.run(
            work, partial(self._received, shown), label=f"Asking about {counted(len(numbers))}", disable=[self.ask]
        )

    def _received(self, asked: Shown, proposal: Proposal) -> None:
        if proposal:
            self._waiting[asked.dataset_key] = proposal
            self.show(self._shown or asked)
        else:
            self.notify("The model proposed nothing new.", "info", "Try another instruction, or a larger model.")

    def _set(self, proposal: Proposal | None) -> None:
        self.proposal, self.grid.value = proposal, None
        self._pair.set()
        if proposal:
            silent = f"Nothing new for {counted(len(proposal.unanswered))}. " if proposal.unanswered else ""
            title = f"{counted(len(proposal), 'suggestion')} from {proposal.author}"
            self.summary.set(html.heading(title, subtitle=f"{silent}Click one to read it all; untick any to drop."))
            self.grid.reload()
            self.grid.select_all()
        kit.show(self._request, proposal is None)
        kit.show(self._review, proposal is not None)

    def _fetch(self, offset: int, limit: int) -> tuple[list[dict[str, Any]], int]:
        suggestions = self.proposal.suggestions if self.proposal else []
        page = enumerate(suggestions[offset : offset + limit], offset)
        return [suggestion._asdict() | {"index": index} for index, suggestion in page], len(suggestions)

    def _show_pair(self, row: kit.GridRow) -> None:
        before, after = ((column.title, html.text(row[column.field])) for column in self.grid.columns[1:])
        self._pair.set(html.side_by_side(before, after))

    def _name_accept(self) -> None:
        self.accept.description = f"Accept {self.grid.selected_count:,}"
        self.accept.disabled = not self.grid.selected_count

    def _accept(self) -> None:
        def accepted() -> None:
            self._drop()
            self._done()

        if self.proposal and self._shown:
            accept = partial(self.proposal.accept, self.grid.selected_keys())
            self._changes.make(self._shown, accept, "Accept and move them", then=accepted, disable=[self.accept])
