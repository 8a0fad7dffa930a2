"""What a job found, and what it rests on, as static HTML."""

from __future__ import annotations

from collections.abc import Sequence

from markupsafe import Markup

from kiln_workbench.api.job import EvalJob, Job
from kiln_workbench.api.job_views import gate_count, headline
from kiln_workbench.core.evaluation import Accuracy
from kiln_workbench.core.labels import OTHER
from kiln_workbench.jobs.status import EvalRun, EvalStatus, JobDetail
from kiln_workbench.views import html
from kiln_workbench.views.theme import TONES
from kiln_workbench.widgets.jobs.cards import duration, standing_of

_MOST_TAGS = 100


def verdict(job: Job | EvalJob, detail: JobDetail | EvalStatus) -> object:
    if not detail.finished:
        needs = None
        if isinstance(detail, JobDetail) and detail.passes_needed:
            needs = f" · the gate needs {detail.passes_needed:,} passes of {detail.observations:,}"
        line = html.muted(headline(detail, None), f" · {duration(detail.elapsed_secs)}", needs)
        return [html.progress(detail.phase_progress or None), line]
    if detail.error:
        return html.note(detail.error, "info" if detail.failure_code == "cancelled" else "error", detail.error_hint)
    evaluated = job.record.evaluated
    if not isinstance(detail, JobDetail):
        return None
    if evaluated is None:
        return html.note("Trained, with no evaluation.", "info", "Score the adapter on a suite in the Suites panel.")
    standing = standing_of(job, detail)
    tone = "info" if standing == "completed" else TONES[standing]
    return html.note(evaluated.verdict, tone, gate_count(detail))


def paired(job: Job | EvalJob) -> Markup | None:
    gate = evaluated.gate if (evaluated := job.record.evaluated) else None
    if gate is None:
        return None
    return html.tiles(
        html.tile("Improved", gate.improved, f"of {gate.paired_examples:,} independent"),
        html.tile("Regressed", gate.regressed, "on the baseline"),
        html.tile("Sign test", f"{gate.exact_sign_test_p_value:.2g}", "two-sided p"),
    )


def scores(runs: Sequence[EvalRun]) -> Markup:
    measure = "Wording match" if any(run.result.wording_match for run in runs) else "Accuracy"
    columns: dict[str, list[object]] = {
        "Model": [run.label for run in runs],
        measure: [_share(run.result) for run in runs],
        "Macro-F1": [None if run.result.macro_f1 is None else f"{run.result.macro_f1:.3f}" for run in runs],
        "Cut off at max_tokens": [run.result.num_cut_off for run in runs],
        "No answer found": [run.result.num_invalid for run in runs],
        "Not scored": [run.result.num_error for run in runs],
    }
    shown = {title: cells for title, cells in columns.items() if any(cell is not None for cell in cells)}
    return html.table(list(shown), zip(*shown.values(), strict=True))


def breakdown(runs: Sequence[EvalRun]) -> list[object]:
    """The tags on which the last model does worst come first."""
    last = runs[-1].result
    tags = sorted(last.by_tag, key=lambda tag: last.by_tag[tag].accuracy)
    rows = ([tag, *(_share(run.result.by_tag[tag]) for run in runs)] for tag in tags[:_MOST_TAGS])
    some = f"The worst {_MOST_TAGS} of {len(tags):,}" if len(tags) > _MOST_TAGS else None
    parts: list[object] = [scores(runs)]
    if tags:
        parts += [html.heading("By tag", subtitle=some), html.table(["Tag", *(run.label for run in runs)], rows)]
    if confusion := last.confusion:
        from kiln_workbench.views import charts

        labels, counts = confusion.labels, [row[:-1] for row in confusion.counts]
        if any(row[-1] for row in confusion.counts):
            labels, counts = [*labels, OTHER], [*confusion.counts, [0] * (len(labels) + 1)]
        parts += [html.heading("Confusion matrix", subtitle=runs[-1].label), charts.confusion_matrix(labels, counts)]
    return parts


def provenance(job: Job | EvalJob, detail: JobDetail | EvalStatus) -> list[object]:
    record = job.record
    facts: dict[str, object] = {"job_id": job.id, "seed": str(detail.effective_seed)}
    if isinstance(detail, JobDetail):
        facts |= {"base_model": detail.base_model, **dict(detail.training_data), "adapter_path": detail.adapter_path}
    if record.evaluation:
        facts |= {"suite": record.evaluation.suite_name, "suite_hash": record.evaluation.suite_sha256}
    gate = record.evaluated.gate if record.evaluated else None
    if gate:
        facts["effective_generation_hash"] = gate.effective_generation_hash
    folded = {
        "Request": getattr(detail, "replay_request", None),
        "Receipt": getattr(detail, "train_receipt", None),
        "Gate evidence": gate.model_dump(mode="json") if gate else None,
    }
    return [
        html.facts({name: html.code(value) for name, value in facts.items() if value is not None}),
        [html.details(title, html.json_block(value)) for title, value in folded.items() if value],
    ]


def _share(result: Accuracy) -> Markup:
    return html.inline(f"{result.accuracy:.1%}", html.muted(f"{result.num_pass:,} of {result.num_examples:,}"))
