"""One job in full, kept up to date while it runs."""

from __future__ import annotations

import time
from collections.abc import Callable

from kiln_workbench.api.job import EvalJob, Job
from kiln_workbench.api.workbench import Workbench
from kiln_workbench.jobs.status import JobDetail
from kiln_workbench.views import html
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.context import Context
from kiln_workbench.widgets.jobs import results
from kiln_workbench.widgets.jobs.cards import standing_of, subject_of, title_of
from kiln_workbench.widgets.jobs.examples import Examples

_CHART_WIDTH = 490
_REDRAW_SECONDS = 3  # drawing takes its time from the cores that are training
_LOG_CHARACTERS = 20_000
_RESULT_VIEWS, _RECORD_VIEWS = ("Examples", "Breakdown"), ("Provenance", "Log")


class Detail(kit.Panel):
    """`job` is the one on show. `update` is for one thread at a time."""

    def __init__(self, wb: Workbench, context: Context, on_change: Callable[[], object]) -> None:
        super().__init__()
        self._context, self._changed = context, on_change
        self.job: Job | EvalJob | None = None
        self._settled = False
        self._drawn: object = None
        self._drawn_at = 0.0
        self.heading, self.verdict, self.accuracy, self.loss = kit.Html(), kit.Html(), kit.Html(), kit.Html()
        self.examples, self.confirm, self.view = Examples(wb), kit.Confirm(), kit.tabs(_RECORD_VIEWS)
        self.pages = {"Examples": self.examples} | {name: kit.Html() for name in ("Breakdown", *_RECORD_VIEWS)}
        self.cancel_job = kit.button("Cancel job", self._ask_to_cancel, "danger")
        self.delete = kit.button("Delete", self._ask_to_delete, "quiet")
        self.try_adapter = kit.button("Try the adapter", lambda: context.go("adapters"), "primary")
        self.view.add_class("kw-underlined")
        kit.on_change(self.view, lambda _: self._turn_page())
        top = kit.toolbar(self.heading, kit.spacer(), self.delete, self.cancel_job, self.try_adapter)
        charts = kit.row(self.accuracy, self.loss)
        self.set_body(kit.card(top, self.notice, self.confirm, self.verdict, charts, self.view, *self.pages.values()))

    def update(self, job: Job | EvalJob) -> None:
        if job != self.job:
            self._begin(job)
        elif self._settled:
            return
        detail = job.detail if isinstance(job, Job) else job.status
        standing = html.badge(standing_of(job, detail))
        self.heading.set(html.heading(title_of(detail), standing, subtitle=subject_of(detail)))
        kit.show(self.cancel_job, not detail.finished)
        kit.show(self.delete, detail.finished)
        made_adapter = detail.finished and isinstance(job, Job) and job.adapter is not None
        kit.show(self.try_adapter, self._context.in_app and made_adapter)
        self.verdict.set(results.verdict(job, detail))
        self.pages["Provenance"].set(results.provenance(job, detail))
        self.pages["Log"].set(html.code(job.logs()[-_LOG_CHARACTERS:], block=True))
        if isinstance(job, Job) and isinstance(detail, JobDetail):
            self._draw_loss(job, detail)
        if detail.finished:
            self._show_results(job)
        self._settled = detail.finished

    def _begin(self, job: Job | EvalJob) -> None:
        self.job, self._settled, self._drawn, self._drawn_at = job, False, None, 0.0
        self.confirm.dismiss()
        self.clear_notice()
        self.accuracy.set()
        self.loss.set()
        self._offer(_RECORD_VIEWS, "Log")

    def _draw_loss(self, job: Job, detail: JobDetail) -> None:
        due = detail.finished or time.monotonic() - self._drawn_at > _REDRAW_SECONDS
        beside_accuracy = detail.post_eval_verdict is not None and not detail.error
        wanted = detail.loss_history, _CHART_WIDTH * (1 if beside_accuracy else 2)
        if due and detail.loss_history and wanted != self._drawn:
            self.loss.set(job.plot_loss(wanted[1]))
            self._drawn, self._drawn_at = wanted, time.monotonic()

    def _show_results(self, job: Job | EvalJob) -> None:
        if runs := job.runs:
            if isinstance(job, EvalJob):
                caveats = [html.note(run.caveat, "warning") for run in runs if run.caveat]
                self.verdict.set(caveats, results.scores(runs))
            self.accuracy.set(job.plot_accuracy(_CHART_WIDTH if isinstance(job, Job) else 760), results.paired(job))
            self.examples.load(job)
            self._offer((*_RESULT_VIEWS, *_RECORD_VIEWS), "Examples")
            self.pages["Breakdown"].set(results.breakdown(runs))

    def _offer(self, views: tuple[str, ...], chosen: str) -> None:
        self.view.options, self.view.value = views, chosen
        self._turn_page()

    def _turn_page(self) -> None:
        for name, page in self.pages.items():
            kit.show(page, name == self.view.value)

    def _ask_to_cancel(self) -> None:
        self._ask("A cancelled job cannot be resumed.", "Stop the job", lambda job: job.cancel())

    def _ask_to_delete(self) -> None:
        message = "The job's record, logs and results will be deleted. Any adapter that it made stays."
        self._ask(message, "Delete the job", lambda job: job.delete())

    def _ask(self, message: str, verb: str, action: Callable[[Job | EvalJob], object]) -> None:
        job = self.job
        assert job is not None
        self.confirm.ask(message, verb, lambda: self.run(lambda _: action(job), lambda _: self._changed()), danger=True)
