"""What an admitted request can expect."""

from __future__ import annotations

from kiln_workbench.api.admission import Admission
from kiln_workbench.api.workbench import Workbench
from kiln_workbench.core.training_request import SftRequest
from kiln_workbench.models.endpoint import resolve_base_url
from kiln_workbench.views import html

_SKIPPED_LISTED = 20


def outlook(wb: Workbench, admission: Admission) -> list[object]:
    request, skipped, post_eval = admission.request, admission.skipped, admission.request.post_eval
    tiles = [html.tile("Rows admitted", admission.rows, f"{len(skipped):,} skipped" if skipped else "none skipped")]
    hopeless = admission.min_accuracy is not None and admission.passes_needed is None
    if post_eval:
        overlap = "not checked for overlap" if admission.report is None else f"no overlap at {post_eval.overlap}"
        tiles.append(html.tile("Independent examples", admission.observations, overlap))
    if post_eval and admission.min_accuracy is not None:
        needed = "Too few" if hopeless else f"{admission.passes_needed:,} of {admission.observations:,}"
        tiles.append(html.tile("Passes needed", needed, f"to show {admission.min_accuracy:.0%}"))
        tiles.append(html.tile("Gates judged", wb.jobs.gates_judged(post_eval.suite), "by this suite so far"))
    advice = "Give the holdout a larger share and make the suite again, or lower the minimum." if hopeless else None
    provider = request.provider if isinstance(request, SftRequest) else None
    listed = html.table(["Row", "Why"], ((str(line), cause) for line, cause in skipped[:_SKIPPED_LISTED]))
    return [
        html.note(admission.summary, "warning" if hopeless else "success", advice),
        html.note(leaving(provider.base_url, post_eval is not None), "warning") if provider else None,
        html.tiles(*tiles),
        html.details("The first rows that are skipped", listed) if skipped else None,
    ]


def leaving(base_url: str | None, evaluated: bool) -> str:
    prompts = ", and the suite's prompts," * evaluated
    return f"The admitted rows{prompts} will leave this machine for {resolve_base_url(base_url)}."
