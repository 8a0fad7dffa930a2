"""Training jobs side by side."""

from __future__ import annotations

from typing import Any

from kiln_workbench.api.workbench import Workbench
from kiln_workbench.views import html
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.jobs.cards import standing_of

_MOST_PLOTTED = 6
_CHART_WIDTH = 490
_COLUMNS = [
    kit.Column("adapter_name", "Adapter"),
    kit.Column("outcome", "Outcome", "badge", 120),
    kit.Column("dataset", "Data"),
    kit.Column("suite", "Suite"),
    kit.Column("epochs", "Epochs", "number", 70),
    kit.Column("learning_rate", "Rate", "number", 80),
    kit.Column("validation_loss", "Val. loss", "number", 80),
    kit.Column("accuracy", "Accuracy", "number", 85),
]
_FORMATS = {"learning_rate": "g", "validation_loss": ".3f", "accuracy": ".1%"}


class Comparing(kit.Panel):
    """With none ticked, it plots the newest few."""

    def __init__(self, wb: Workbench) -> None:
        super().__init__()
        self._wb, self.charts = wb, kit.Html()
        self.grid = kit.Grid(_COLUMNS, self._fetch, key="job_id", selectable=True, page_size=8)
        kit.on_change(self.grid, lambda _: self._draw(), "selected_count")
        self.set_body(self.grid, self.charts)

    def refresh(self) -> None:
        self.grid.reload(keep_place=True)
        self._draw()

    def _fetch(self, offset: int, limit: int) -> tuple[list[dict[str, Any]], int]:
        rows = self._wb.jobs.summaries()
        for row in (page := rows[offset : offset + limit]):
            job = self._wb.jobs[row["job_id"]]
            row["outcome"] = standing_of(job, job.status)
            row |= {name: format(row[name], spec) for name, spec in _FORMATS.items() if row[name] is not None}
        return page, len(rows)

    def _draw(self) -> None:
        self.run(lambda _: self._plots(), self.charts.set, key="charts")

    def _plots(self) -> list[object]:
        jobs, ticked = self._wb.jobs, set(self.grid.selected_keys())
        chosen = [job for job in jobs if job.id in ticked or not ticked][:_MOST_PLOTTED]
        suites = {plan.suite_sha256 for job in chosen if (plan := job.record.evaluation) and job.record.evaluated}
        accuracy = [jobs.plot_accuracy(chosen, _CHART_WIDTH)] if suites else []
        mixed = "These jobs were scored on different suites, so their accuracies cannot be compared."
        return [
            html.muted(f"The newest {_MOST_PLOTTED} of those ticked are plotted.")
            if len(ticked) > _MOST_PLOTTED
            else None,
            html.note(mixed, "warning") if len(suites) > 1 else None,
            html.columns(*accuracy, jobs.plot(chosen, _CHART_WIDTH)),
        ]
