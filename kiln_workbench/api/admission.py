"""Every check that stands between a request and the queue."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from kiln_workbench.api.overlap import ShownReport, find_overlap
from kiln_workbench.api.training_rows import TrainingRows, training_rows
from kiln_workbench.core.errors import OverlapError, WorkbenchError, has_extra
from kiln_workbench.core.gate import passes_needed
from kiln_workbench.core.overlap.report import OverlapReport
from kiln_workbench.core.overlap.sources import ID_KINDS
from kiln_workbench.core.schema import checked_name
from kiln_workbench.core.training_request import CORRECTIONS, TrainingData, TrainingRequest
from kiln_workbench.models.limits import resolve_model
from kiln_workbench.store.admitted import read_admitted, write_admitted
from kiln_workbench.views import html

if TYPE_CHECKING:
    from kiln_workbench.api.adapters import Adapter
    from kiln_workbench.api.suite import Suite
    from kiln_workbench.api.workbench import Workbench


class Admission:
    """A request that passed. `passes_needed` of `observations` clear the gate; None means that no number would."""

    def __init__(self, request: TrainingRequest, rows: TrainingRows, suite: Suite | None) -> None:
        self.request, self._rows = request, rows
        self.rows, self.skipped, self.correction_ids = len(rows.train), rows.skipped, rows.correction_ids
        self.base_adapter: Adapter | None = None
        self.baseline: Adapter | None = None
        self.report: OverlapReport | None = None
        self.min_accuracy = request.post_eval and request.post_eval.min_accuracy
        self.observations = suite.observations if suite else None
        gated = suite and self.min_accuracy is not None
        self.passes_needed = passes_needed(self.observations or 0, self.min_accuracy or 0) if gated else None

    @cached_property
    def training_data(self) -> TrainingData:
        return self._rows.training_data()

    @property
    def summary(self) -> str:
        skipped = f", after skipping {len(self.skipped):,}" if self.skipped else ""
        checked = self.report.summary if self.report is not None else None
        if checked is None and self.request.post_eval:
            checked = "The eval is a train-set diagnostic: it is not checked for overlap, and cannot gate."
        admitted = f"Admitted {self.rows:,} rows of {self._rows.name}{skipped}."
        return " ".join(filter(None, [admitted, checked, self.gate_outlook]))

    @property
    def gate_outlook(self) -> str | None:
        if self.min_accuracy is None:
            return None
        observations, mark = f"{self.observations:,} independent examples", f"{self.min_accuracy:g}"
        if self.passes_needed is None:
            return f"With {observations}, the suite is too small to show an accuracy of {mark}: the gate cannot pass."
        return f"To show an accuracy of {mark}, the gate needs {self.passes_needed:,} passes of {observations}."

    def __repr__(self) -> str:
        return f"<Admission: {self.summary}>"

    def _repr_html_(self) -> str:
        hopeless = self.min_accuracy is not None and self.passes_needed is None
        return html.styled(html.note(self.summary, "warning" if hopeless else "success"))


def admitted(wb: Workbench, request: TrainingRequest, folder: Path | None) -> Admission:
    """Raises, or fills `folder`, if given, with the job's own copy of its rows and suite."""
    config, post_eval = request.config, request.post_eval
    if config.output_name is not None:
        checked_name(config.output_name, "invalid_adapter_name")
    base_adapter = wb.adapters[config.base_adapter] if config.base_adapter else None
    baseline = base_adapter
    if post_eval and post_eval.baseline is not None:
        baseline = wb.adapters[post_eval.baseline] if post_eval.baseline else None
    with training_rows(wb, request) as rows:
        suite = _suite_of(wb, request)
        request, limit = _with_model(wb, request, base_adapter)
        rows.keep_usable(request, limit)
        admission = Admission(request, rows, suite)
        admission.base_adapter, admission.baseline = base_adapter, baseline
        if suite and post_eval and post_eval.data_scope == "held-out":
            earlier = {each.job_id: each for last in (base_adapter, baseline) if last for each in last.lineage}
            admission.report = _checked(wb, request, rows, suite, list(earlier.values()))
        if folder or request.dataset in (None, CORRECTIONS):
            _ = admission.training_data  # now, while the rows are sure to be there
        if folder:
            write_admitted(folder, rows.corpus, rows.train, rows.validation, suite.stored if suite else None)
    return admission


def _suite_of(wb: Workbench, request: TrainingRequest) -> Suite | None:
    try:
        return wb.suites[request.post_eval.suite] if request.post_eval else None
    except WorkbenchError as error:
        raise WorkbenchError(request.error_code, error.message, error.hint) from None


def _with_model(wb: Workbench, request: TrainingRequest, base: Adapter | None) -> tuple[TrainingRequest, int | None]:
    """The request with its model settled, and the most tokens that a row may have, where that can be known here."""
    if getattr(request, "provider", None) or not has_extra("train"):
        return request, None
    model = resolve_model(request.config.base_model or (base.base_model if base else wb.base_model))
    if base and base.base_model != model.name:
        message = f"The adapter {base.name!r} was trained on {base.base_model}, not on {model.name}."
        raise WorkbenchError(request.error_code, message, "Leave out base_model, or base_adapter.")
    config = request.config.model_copy(update={"base_model": model.name})
    limit = min(config.max_seq_length or model.context_length, model.context_length)
    return request.model_copy(update={"config": config}), limit


def _checked(
    wb: Workbench, request: TrainingRequest, rows: TrainingRows, suite: Suite, earlier: list[Adapter]
) -> OverlapReport:
    level = request.post_eval.overlap if request.post_eval else "near"
    pairs, compared = list(find_overlap(rows.corpus, rows.train, suite.examples, level).pairs), len(rows.train)
    for adapter in earlier:
        corpus = read_admitted(adapter.data_folder, wb.compute)
        found = find_overlap(corpus, corpus.everything, suite.examples, level)
        pairs += [pair._replace(source=f"adapter {adapter.name}") for pair in found.pairs]
        compared += len(corpus)
    report = ShownReport(pairs, level, len(suite), compared)
    if report:
        sources = dict.fromkeys(f"what {pair.source} was trained on" if pair.source else rows.name for pair in pairs)
        message = f"The suite {suite.name!r} is not held out from {' or '.join(sources)}. {report.summary}"
        raise OverlapError(message, _ways_out(request, suite, report), report)
    return report


def _ways_out(request: TrainingRequest, suite: Suite, report: OverlapReport) -> str:
    named, inherited = request.dataset not in (None, CORRECTIONS), any(pair.source for pair in report.pairs)
    against = repr(request.dataset) if named and not inherited else "error.report"
    ways = [f"drop the examples with wb.suites[{suite.name!r}].without_overlap({against})"]
    if named and not inherited:
        drop_rows = f"drop the rows with wb.datasets[{request.dataset!r}].without_overlap({suite.name!r})"
        ways.insert(len(ways) if suite.dataset else 0, drop_rows)
    hint = f'Either {", or ".join(ways)}, or set data_scope to "train-set-eval" for a diagnostic with no gate.'
    if not (named and suite.dataset == request.dataset) and any(kind in report.counts for kind in ID_KINDS.values()):
        hint += " The data and the suite have different sources, so a shared group or session id may be a coincidence."
    return hint
