"""Scoring the base model and adapters on a suite, without training."""

from __future__ import annotations

from typing import Any

from kiln_workbench.api.job import EvalJob
from kiln_workbench.api.workbench import Workbench
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.choices import model_options
from kiln_workbench.widgets.context import Context


class EvaluationForm(kit.Panel):
    """`job` is the last one that it queued. Of the models ticked, the oldest is the baseline."""

    def __init__(self, wb: Workbench, context: Context) -> None:
        super().__init__()
        self._wb, self._context = wb, context
        self.job: EvalJob | None = None
        self._options: list[tuple[str, str]] = []
        self.models = kit.Grid([kit.Column("label", "Model")], self._fetch, key="key", selectable=True, page_size=6)
        self.submit = kit.button("Evaluate", self._submit, disabled=True)
        kit.on_change(self.models, self._count_changed, "selected_count")
        self.set_body(self.models, self.submit, self.notice)

    def refresh(self) -> None:
        options = model_options(self._wb)
        if options != self._options:
            self._options = options
            self.models.reload()
            self.models.select([""])

    def _fetch(self, offset: int, limit: int) -> tuple[list[dict[str, Any]], int]:
        rows = [{"label": label, "key": key} for label, key in self._options]
        return rows[offset : offset + limit], len(rows)

    def _count_changed(self, count: int) -> None:
        self.submit.disabled, self.submit.description = not count, f"Compare the {count}" if count > 1 else "Evaluate"

    def _submit(self) -> None:
        suite, ticked = self._context.suite, set(self.models.selected_keys())

        def work(_: object) -> EvalJob:
            base, *newest_first = (key for _, key in self._options)
            return self._wb.compare(suite, [key for key in (base, *reversed(newest_first)) if key in ticked])

        self.run(work, self._queued, label="Queueing", disable=[self.submit])

    def _queued(self, job: EvalJob) -> None:
        self.job = job
        if self._context.in_app:
            self._context.go("jobs", job=job.id)
        else:
            self.notify(f"Queued as {job.id}.", hint="JobsPanel, or this form's `job`, shows the results.")
