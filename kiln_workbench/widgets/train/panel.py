"""Setting up a job. Admission runs on every change, so its answer is known before Submit."""

from __future__ import annotations

from functools import partial
from typing import Any

from kiln_workbench.api.admission import Admission
from kiln_workbench.api.dataset import Dataset
from kiln_workbench.api.job import Job
from kiln_workbench.api.overlap import free_name
from kiln_workbench.api.workbench import Workbench
from kiln_workbench.core.errors import BadRowsError, OverlapError, WorkbenchError
from kiln_workbench.views import html
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.context import Context
from kiln_workbench.widgets.train.evaluation import DIAGNOSTIC, EvaluationForm
from kiln_workbench.widgets.train.outlook import leaving, outlook
from kiln_workbench.widgets.train.refusal import Refusal, UnusableRows
from kiln_workbench.widgets.train.row_view import RowView
from kiln_workbench.widgets.train.sampling import SamplingForm
from kiln_workbench.widgets.train.training import TrainingForm

Request = dict[str, Any]


class TrainPanel(kit.Panel):
    """`request` is the form as keywords of `wb.train`. `admission` or `refused` is the answer on show, and `job` the
    last one submitted."""

    def __init__(self, wb: Workbench | None = None, *, context: Context | None = None) -> None:
        super().__init__()
        self.wb, self.context = wb, context = wb or Workbench(), context or Context()
        self.admission: Admission | None = None
        self.refused: WorkbenchError | None = None
        self.job: Job | None = None
        self._judged: Request = {}
        self.training = TrainingForm(wb, context, self.refresh)
        self.evaluation = EvaluationForm(wb, context, self.refresh, self._make_suite)
        self.answer, self.confirm = kit.Html(), kit.Confirm()
        self.refusal = Refusal(self._copy_dataset, self._copy_suite, self._diagnose)
        self.unusable = UnusableRows(self._skip_rows)
        self.row_view = RowView(wb, lambda: (self.training.data, self.training.model))
        self.sampling = SamplingForm(wb, context, self._sampled)
        self.row_fold = kit.Fold("A row as the model will see it", self.row_view)
        self.sampling_fold = kit.Fold("Make reward groups for GRPO", self.sampling)
        placing = kit.row(self.training.place_field, self.evaluation.overlap_field)
        self.advanced = kit.Fold("Advanced options", placing, self.training.hosted, self.training.options)
        self.submit = kit.button("Submit", self._ask_to_submit, "primary", disabled=True)

        self._outcome = kit.stack(self.answer, self.refusal, self.unusable)
        about = "Checked as you choose. Nothing is queued until you submit."
        checked = kit.card(
            self.confirm, self.notice, self._outcome, title="Admission", subtitle=about, actions=[self.submit]
        )
        folds = kit.card(self.advanced, self.row_fold, self.sampling_fold).add_class("kw-folds")
        self._main = kit.stack(kit.row(self.training, self.evaluation), folds, checked)
        start = kit.button("Import a dataset", lambda: context.go("datasets"), "primary") if context.in_app else None
        advice = html.empty("Nothing to train on yet", "Import a dataset, or load the sample.")
        self._empty = kit.stack(advice, start).add_class("kw-centred")
        self.set_body(kit.show(self._empty, False), self._main)
        kit.on_change(self.row_fold, lambda _: self._refresh_row(), "unfolded")
        context.observe(self._follow, ("dataset", "suite", "corrections", "base_adapter"))
        if not context.in_app:
            self.refresh()

    @property
    def request(self) -> Request:
        request = self.training.request()
        return request | {"post_eval": self.evaluation.post_eval(request["config"].get("base_adapter", ""))}

    def refresh(self) -> None:
        self.confirm.dismiss()
        kit.fade(self._outcome)
        self.run(lambda _: self._refresh_forms(), lambda _: self._check(), key="forms")

    def _follow(self, _: object) -> None:
        self.submit.disabled = True
        if self.context.shows("train"):
            self.refresh()

    def _refresh_forms(self) -> None:
        self.training.refresh()
        self.evaluation.refresh()
        self.sampling.refresh()
        data = self.training.data
        kit.show(self._empty, not data)
        kit.show(self._main, bool(data))
        kit.show(self.row_fold, not self.training.at_provider)
        kit.show(self.sampling_fold, not self.context.corrections)
        self._refresh_row()

    def _refresh_row(self) -> None:
        if self.training.data and self.row_fold.unfolded:
            self.row_view.refresh()

    def _check(self) -> None:
        request, complete = self.request, self.training.data and not self._missing()

        def admit(_: object) -> Admission | WorkbenchError | None:
            try:
                self.training.check_options(request["config"])
                return self.wb.admit(**request) if complete else None
            except WorkbenchError as error:
                return error

        self.run(admit, partial(self._show, request), key="admission", label="Checking admission")

    def _missing(self) -> str | None:
        if self.training.at_provider and not self.training.provider_model.value.strip():
            return "Name the provider's model."
        return "Make or choose a suite to judge the adapter on." if self.evaluation.lacks_suite else None

    def _show(self, request: Request, found: Admission | WorkbenchError | None) -> None:
        self._judged = request
        self.admission = found if isinstance(found, Admission) else None
        self.refused = found if isinstance(found, WorkbenchError) else None
        self.answer.set()
        if isinstance(found, OverlapError):
            dataset = None if self.context.corrections else request["dataset"]
            self.refusal.set(found, self.wb.suites[request["post_eval"]["suite"]], dataset)
        elif isinstance(found, BadRowsError):
            self.unusable.set(
                found, can_skip="invalid_row_policy" not in request["config"] and "provider" not in request
            )
        elif isinstance(found, WorkbenchError):
            self.answer.set(html.error(found))
        else:
            self.answer.set(outlook(self.wb, found) if found else html.note(self._missing()))
        kit.show(self.refusal, isinstance(found, OverlapError))
        kit.show(self.unusable, isinstance(found, BadRowsError))
        kit.fade(self._outcome, False)
        self.submit.disabled = self.admission is None

    def _make_suite(self) -> None:
        name, partition = self.context.dataset, self.evaluation.partition

        def work(_: object) -> None:
            free = free_name(f"{name}-{partition}", self.wb.suites)
            self.evaluation.use(name, self.wb.datasets[name].synthesize(free, source_split=partition).name)

        self.run(work, lambda _: self.refresh(), label="Making the suite", disable=[self.evaluation.make_suite])

    def _copy_dataset(self) -> None:
        name, judged = self._judged["dataset"], self._judged["post_eval"]

        def work(_: object) -> Dataset:
            return self.wb.datasets[name].without_overlap(judged["suite"], level=judged["overlap"])

        def use(copy: Dataset) -> None:
            self.evaluation.use(copy.name, judged["suite"])
            self.notify(f"{copy.manifest.change}, as {copy.name}.", "info")

        self.run(work, use, label="Copying the dataset", disable=self.refusal.ways_out.children)

    def _copy_suite(self) -> None:
        name, judged, report = self._judged["dataset"], self._judged["post_eval"], self.refusal.report
        assert report is not None
        against = report if self.context.corrections or any(pair.source for pair in report.pairs) else name

        def work(_: object) -> None:
            copy = self.wb.suites[judged["suite"]].without_overlap(against, level=judged["overlap"])
            self.evaluation.use(self.context.dataset, copy.name)
            self.notify(f"Made {copy.name}: {copy.definition.description}", "info")

        self.run(work, label="Copying the suite", disable=self.refusal.ways_out.children)

    def _diagnose(self) -> None:
        self.evaluation.mode.value = DIAGNOSTIC

    def _skip_rows(self) -> None:
        self.training.options.controls["invalid_row_policy"].value = "skip"

    def _sampled(self, groups: Dataset) -> None:
        self.sampling_fold.unfolded = False
        self.context.dataset = groups.name
        self.notify(f"Made {groups.name} with {len(groups):,} reward groups, and chose it for training.", "info")

    def _ask_to_submit(self) -> None:
        request = self.request
        if provider := request.get("provider"):
            warning = leaving(provider["base_url"], request["post_eval"] is not None)
            self.confirm.ask(f"{warning} That cannot be taken back.", "Send and train", lambda: self._submit(request))
        else:
            self._submit(request)

    def _submit(self, request: Request) -> None:
        def work(_: object) -> Job | OverlapError | BadRowsError:
            try:
                return self.wb.train(**request)
            except (OverlapError, BadRowsError) as refusal:  # the data has changed since it was checked
                return refusal

        def submitted(outcome: Job | WorkbenchError) -> None:
            if isinstance(outcome, WorkbenchError):
                self._show(request, outcome)
                return
            self.job, self.training.name.value = outcome, ""
            if self.context.in_app:
                self.context.go("jobs", job=outcome.id)
            else:
                self.notify(f"Queued as {outcome.id}.", hint="JobsPanel, or this panel's `job`, follows it.")
                self.refresh()

        self.run(work, submitted, label="Submitting", disable=[self.submit])
