"""How jobs look in a notebook."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from kiln_workbench.core.evaluation import EvalResult
from kiln_workbench.core.gate import GateEvidence
from kiln_workbench.core.wording import counted
from kiln_workbench.jobs.status import EvalRun, JobDetail, Status
from kiln_workbench.store.job_files import LossPoint
from kiln_workbench.views import html
from kiln_workbench.views.theme import TONES

if TYPE_CHECKING:
    from kiln_workbench.api.job import EvalJob, Job
    from kiln_workbench.views.figure import Chart


def headline(status: Status, verdict: str | None) -> str:
    if status.finished:
        return verdict or status.error or status.state
    return f"{status.phase}, {status.phase_progress:.0%}" if status.phase_progress else status.phase


def loss_chart(histories: Mapping[str, Sequence[LossPoint]], width: int) -> Chart:
    from kiln_workbench.views import charts

    train = {name: [(point.step, point.loss) for point in points] for name, points in histories.items()}
    validation = {
        name: [(point.step, point.validation_loss) for point in points if point.validation_loss is not None]
        for name, points in histories.items()
    }
    return charts.loss_curves(train, validation, width)


def results_chart(results: Mapping[str, EvalResult], threshold: float | None, width: int) -> Chart:
    from kiln_workbench.views import charts

    bars = [
        charts.Accuracy(name, result.accuracy, result.accuracy_lower_bound, result.accuracy_upper_bound)
        for name, result in results.items()
    ]
    return charts.accuracies(bars, threshold, width)


def accuracy_chart(runs: Sequence[EvalRun], gate: GateEvidence | None, width: int) -> Chart:
    """With a gate it shows the gate's own figures, which count components, so that chart and verdict agree."""
    from kiln_workbench.views import charts

    if gate is None:
        return results_chart({run.label: run.result for run in runs}, None, width)
    bars = [
        charts.Accuracy(
            run.label, *(getattr(gate, f"{side}_accuracy{end}") for end in ("", "_lower_bound", "_upper_bound"))
        )
        for side, run in (("baseline", runs[0]), ("candidate", runs[-1]))
    ]
    return charts.accuracies(bars, gate.minimum_accuracy, width)


def jobs_table(rows: Sequence[Mapping[str, Any]]) -> object:
    cells = [
        (
            row["adapter_name"],
            html.badge(row["gate_outcome"] or row["state"]),
            row["dataset"],
            row["rows"],
            row["suite"],
            _percent(row["baseline_accuracy"]),
            _percent(row["accuracy"]),
            html.code(row["job_id"]),
        )
        for row in rows
    ]
    return html.table(["Adapter", "Outcome", "Data", "Rows", "Suite", "Baseline", "Accuracy", "Job"], cells)


def job_html(job: Job) -> str:
    detail = job.detail
    outcome, verdict, data = detail.gate_outcome, detail.post_eval_verdict, detail.training_data
    source = f"{data.dataset} ({data.split})" if data.split else data.dataset or data.source
    digests = {name: html.code(value) for name, value in data if name.endswith("sha256") and value}
    return html.styled(
        html.heading(
            detail.adapter_name,
            html.badge(detail.state),
            html.badge(outcome) if outcome else None,
            subtitle=f"{detail.job_type.upper()} of {detail.base_model} on {data.rows:,} rows of {source}",
        ),
        _standing(detail),
        html.note(verdict, TONES.get(outcome or "", "info"), gate_count(detail))
        if verdict and not detail.error
        else None,
        job.plot_accuracy() if verdict and not detail.error else None,
        job.plot_loss() if detail.loss_history else None,
        html.details(
            "Provenance", html.facts({"job_id": html.code(job.id), "seed": str(detail.effective_seed), **digests})
        ),
    )


def eval_html(job: EvalJob) -> str:
    detail = job.detail
    cells = [
        (run.label, _percent(run.result.accuracy), run.result.num_pass, run.result.macro_f1, run.result.num_cut_off)
        for run in detail.runs
    ]
    measure = "Wording match" if any(run.result.wording_match for run in detail.runs) else "Accuracy"
    return html.styled(
        html.heading(f"Evaluation on {detail.suite_name}", html.badge(detail.state), subtitle=job.id),
        _standing(detail),
        [html.note(run.caveat, "warning") for run in detail.runs if run.caveat],
        [html.table(["Model", measure, "Passed", "Macro-F1", "Cut off"], cells), job.plot_accuracy()]
        if cells
        else None,
    )


def _standing(status: Status) -> object:
    if status.error:
        return html.note(status.error, "error", status.error_hint)
    return None if status.finished else [html.muted(status.phase), html.progress(status.phase_progress)]


def gate_count(detail: JobDetail) -> str | None:
    count = detail.earlier_gates
    if not count:
        return None if count is None else "This is the first gate that this suite has judged."
    return f"This suite had already judged {counted(count, 'gate')}; each makes it less of an unseen test."


def _percent(share: float | None) -> str | None:
    return None if share is None else f"{share:.1%}"
