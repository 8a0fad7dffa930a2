"""What training has made: choose the adapter in use, try it, or carry on from it."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from typing import Any

from ipywidgets import Textarea

from kiln_workbench.api.adapters import Adapter
from kiln_workbench.api.workbench import Workbench
from kiln_workbench.views import html
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.adapters.corrections import CorrectionList
from kiln_workbench.widgets.context import Context

_COLUMNS = [
    kit.Column("name", "Adapter"),
    kit.Column("standing", "Standing", "badge", 230),
    kit.Column("dataset", "Trained on"),
    kit.Column("base_model", "Base model"),
    kit.Column("created", "Made", width=140),
]


class AdaptersPanel(kit.Panel):
    """`adapter` is the chosen one, which is that of `context.job` if it made one."""

    def __init__(self, wb: Workbench | None = None, *, context: Context | None = None) -> None:
        super().__init__()
        self.wb, self.context = wb or Workbench(), context or Context()
        self.adapter: Adapter | None = None
        empty = "No adapters yet. A training job makes one."
        self.grid = kit.Grid(_COLUMNS, self._fetch, key="job_id", on_open=self._open, page_size=6, empty=empty)
        self.in_use, self.about, self.receipt, self.answer = kit.Html(), kit.Html(), kit.Html(), kit.Html()
        self.confirm, self.corrections = kit.Confirm(), CorrectionList(self.wb, self.context)
        self.system, self.prompt = Textarea(rows=2, placeholder="None"), Textarea(rows=3)
        self.ask = kit.button("Answer", self._try, "primary")
        self.activate = kit.button("Activate", lambda: self._change(Adapter.activate))
        self.deactivate = kit.button("Deactivate", lambda: self._change(lambda _: self.wb.adapters.activate(None)))
        self.carry_on = kit.button("Continue training", self._continue)
        self.delete = kit.button("Delete", self._ask_to_delete, "quiet")
        actions = kit.toolbar(self.activate, self.deactivate, self.carry_on, kit.spacer(), self.delete)
        asking = kit.field("System prompt", self.system), kit.field("Prompt", self.prompt), self.ask, self.answer
        chosen = kit.card(self.about, self.receipt, actions, self.confirm), kit.card(*asking, title="Try a prompt")
        self._chosen = kit.show(kit.row(*chosen), False)
        self.set_body(kit.card(self.in_use, self.grid), self.notice, self._chosen, self.corrections)
        if not self.context.in_app:
            self.refresh()

    def refresh(self) -> None:
        self.grid.reload(keep_place=True)
        self.corrections.refresh()
        self.run(lambda _: self._show(), key="adapter", live=True)

    def _fetch(self, offset: int, limit: int) -> tuple[list[dict[str, Any]], int]:
        adapters = list(self.wb.adapters)
        rows = [
            adapter.summary()
            | {
                "standing": adapter.standing,
                "dataset": adapter.training_data.dataset or adapter.training_data.source,
                "created": f"{datetime.fromtimestamp(adapter.created_unix_ms / 1000):%Y-%m-%d %H:%M}",
            }
            for adapter in adapters[offset : offset + limit]
        ]
        return rows, len(adapters)

    def _open(self, row: Any) -> None:
        self.context.job = row["job_id"]
        self.refresh()

    def _show(self) -> None:
        adapters, active = self.wb.adapters, self.wb.adapters.active
        adapter = adapters[self.context.job] if self.context.job in adapters else active or next(iter(adapters), None)
        self.in_use.set(html.heading("Adapters", subtitle=f"In use: {active.name if active else 'the base model'}"))
        changed, self.adapter = adapter != self.adapter, adapter
        if adapter:
            self.grid.value = adapter.job_id
            self.about.set(adapter.view())
            kit.show(self.activate, adapter != active)
            kit.show(self.deactivate, adapter == active)
            kit.show(self.carry_on, self.context.in_app and not adapter.endpoint)
        kit.show(self._chosen, adapter is not None)
        if adapter and changed:
            self.confirm.dismiss()
            self.answer.set()
            self.receipt.set(html.details("Receipt", html.json_block(adapter.receipt)))
            self.system.value = adapter.system_prompt or ""

    def _change(self, action: Callable[[Adapter], object]) -> None:
        if adapter := self.adapter:
            self.run(lambda _: action(adapter), lambda _: self.refresh())

    def _ask_to_delete(self) -> None:
        message = "Its weights will be deleted for good. Its job's results stay."
        self.confirm.ask(message, "Delete the adapter", lambda: self._change(Adapter.delete), danger=True)

    def _continue(self) -> None:
        if self.adapter:
            self.context.go("train", base_adapter=self.adapter.reference)

    def _try(self) -> None:
        adapter, said = self.adapter, {"system": self.system.value, "user": self.prompt.value}
        assert adapter is not None
        messages = [{"role": role, "content": text} for role, text in said.items() if text.strip()]

        def show(text: str) -> None:
            if adapter == self.adapter:
                self.answer.set(html.conversation([{"role": "assistant", "content": text}]))

        asked = messages if said["user"].strip() else ""
        self.run(lambda _: adapter.generate(asked), show, label=f"Asking {adapter.name}", disable=[self.ask])
