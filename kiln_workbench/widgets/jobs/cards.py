"""A job at a glance."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean

from markupsafe import Markup

from kiln_workbench.api.job import EvalJob, Job
from kiln_workbench.api.job_views import headline
from kiln_workbench.jobs.records import BASE_LABEL
from kiln_workbench.jobs.status import EvalStatus, JobStatus
from kiln_workbench.views import html

_SPARK_POINTS = 60


def title_of(status: JobStatus | EvalStatus) -> str:
    return status.adapter_name if isinstance(status, JobStatus) else f"Evaluation on {status.suite_name}"


def standing_of(job: Job | EvalJob, status: JobStatus | EvalStatus) -> str:
    """One word. A training job's state is `completed` while its evaluation still runs, which would mislead here."""
    if not status.finished:
        return "queued" if status.state == "queued" else "running"
    if status.error:
        return status.phase.lower()
    if job.is_diagnostic if isinstance(job, Job) else _saw_its_suite(job):
        return "diagnostic"
    return getattr(status, "gate_outcome", None) or status.state


def subject_of(status: JobStatus | EvalStatus) -> Markup:
    if isinstance(status, EvalStatus):
        return html.muted(", ".join(adapter or BASE_LABEL for adapter in status.adapters))
    data = status.training_data
    partition = html.badge(data.split) if data.split else None
    return html.inline(html.muted(data.dataset or data.source), partition, html.muted(f"{data.rows:,} rows"))


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def card(job: Job | EvalJob, status: JobStatus | EvalStatus) -> list[object]:
    losses = [point.loss for point in job.loss_history] if isinstance(job, Job) else []
    if status.finished:
        scores = " → ".join(f"{share:.1%}" for share in _accuracies(job))
        took = html.muted(duration(status.elapsed_secs)) if status.elapsed_secs else None
        foot = [html.inline(html.el("b", scores) if scores else None, took)]
    else:
        foot = [html.progress(status.phase_progress), html.muted(headline(status, None))]
    return [
        html.heading(title_of(status), html.badge(standing_of(job, status))),
        subject_of(status),
        _spark(losses),
        foot,
    ]


def _saw_its_suite(job: EvalJob) -> bool:
    return any(arm.seen_examples for arm in job.record.arms)


def _accuracies(job: Job | EvalJob) -> list[float]:
    """A gate's own figures count components, as its verdict does."""
    evaluated = job.record.evaluated
    if evaluated and evaluated.gate:
        return [evaluated.gate.baseline_accuracy, evaluated.gate.candidate_accuracy]
    return evaluated.accuracies if evaluated else []


def _spark(losses: Sequence[float]) -> Markup:
    stride = len(losses) // _SPARK_POINTS + 1
    means = [fmean(losses[at : at + stride]) for at in range(0, len(losses), stride)]
    low, high = min(means, default=0), max(means, default=0)
    points = (
        f"{at / max(len(means) - 1, 1) * 100:.1f},{(high - mean) / (high - low or 1) * 100:.1f}"
        for at, mean in enumerate(means)
    )
    line = html.el("polyline", points=" ".join(points))
    return html.el("svg", line, cls="kw-spark", viewBox="0 0 100 100", preserveAspectRatio="none", aria_label="Loss")
