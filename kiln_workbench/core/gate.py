"""Whether an adapter has earned its place: a Wilson bound on its accuracy, and a sign test against its baseline."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np

from kiln_workbench.core.schema import Model
from kiln_workbench.core.suite import Aggregation

if TYPE_CHECKING:
    from kiln_workbench.core.evaluation import EvalResult, ExampleResult

GateOutcome = Literal["promoted", "kept", "inconclusive", "regression", "demoted", "error"]
MIN_OBSERVATIONS = 20
ALPHA = 0.05
_Z = 1.959963984540054


class GateEvidence(Model):
    """Counts and accuracies are over components, except `scored_examples`."""

    policy_version: str = "paired_wilson_components_v1"
    suite_policy: str = "single_versioned_suite"
    eval_job_id: str
    suite_name: str
    suite_hash: str
    effective_generation_hash: str
    baseline_adapter: str | None = None
    candidate_adapter: str
    aggregation: Aggregation
    minimum_paired_examples: int = MIN_OBSERVATIONS
    scored_examples: int
    paired_examples: int
    improved: int
    regressed: int
    tied: int
    exact_sign_test_p_value: float
    exact_sign_test_alpha: float = ALPHA
    baseline_accuracy: float
    baseline_accuracy_lower_bound: float
    baseline_accuracy_upper_bound: float
    candidate_accuracy: float
    candidate_accuracy_lower_bound: float
    candidate_accuracy_upper_bound: float
    accuracy_confidence_level: float = 1 - ALPHA
    minimum_accuracy: float
    outcome: GateOutcome
    verdict: str


def wilson(passes: int, total: int) -> tuple[float, float]:
    """The 95% Wilson interval of a share."""
    if not total:
        return 0.0, 1.0
    centre, scale = passes + _Z**2 / 2, total + _Z**2
    spread = _Z * math.sqrt(passes * (total - passes) / total + _Z**2 / 4)
    return (centre - spread) / scale if passes else 0.0, (centre + spread) / scale if passes < total else 1.0


def sign_test(improved: int, regressed: int) -> float:
    """The exact two-sided p-value."""
    from scipy.special import bdtr

    changed = improved + regressed
    return min(1.0, 2 * float(bdtr(min(improved, regressed), changed, 0.5))) if changed else 1.0


def passes_needed(observations: int, min_accuracy: float) -> int | None:
    """The fewest passes that clear `min_accuracy`, or None if the suite is too small for any number to."""
    counts = range(observations + 1)
    needed = bisect_left(counts, True, key=lambda passes: _reaches(wilson(passes, observations)[0], min_accuracy))
    return needed if observations >= max(needed, MIN_OBSERVATIONS) else None


def judge_gate(
    candidate: EvalResult,
    baseline: EvalResult,
    components: Sequence[int],
    *,
    min_accuracy: float,
    auto_load: bool,
    eval_job_id: str,
    effective_generation_hash: str,
    candidate_adapter: str,
    baseline_adapter: str | None = None,
) -> GateEvidence:
    """`components[i]` is example i's component. Each is one observation, which passes if most of its examples do."""
    problem = _comparison_problem(candidate, baseline, components)
    passes, scores = _observe([] if problem else candidate.examples, components)
    baseline_passes, baseline_scores = _observe([] if problem else baseline.examples, components)
    total = len(scores)
    improved = sum(new > old for new, old in zip(scores, baseline_scores, strict=True))
    regressed = sum(new < old for new, old in zip(scores, baseline_scores, strict=True))
    p_value = sign_test(improved, regressed)
    lower, upper = wilson(passes, total)
    baseline_lower, baseline_upper = wilson(baseline_passes, total)

    outcome: GateOutcome
    bar, rival = f"{min_accuracy * 100:g}%", baseline_adapter or "the base model"
    result = f"{candidate_adapter} passed {passes:,} of {total:,} independent examples"
    interval = f"{result} ({passes / max(total, 1):.1%}, 95% interval {lower:.1%} to {upper:.1%})"
    if problem:
        outcome, reason = "error", problem
    elif total < MIN_OBSERVATIONS:
        outcome, reason = "inconclusive", f"{result}, but a gate needs at least {MIN_OBSERVATIONS}"
    elif regressed > improved and p_value < ALPHA:
        changes = f"worse than {rival} on {regressed:,} and better on {improved:,} (p = {p_value:.2g})"
        outcome, reason = "regression", f"{interval}, and did {changes}"
    elif not _reaches(upper, min_accuracy):
        outcome, reason = "demoted", f"{interval}, clearly below {bar}"
    elif not _reaches(lower, min_accuracy):
        needed = passes_needed(total, min_accuracy)
        lack = f"it takes {needed:,} passes" if needed else "this suite is too small"
        outcome, reason = "inconclusive", f"{interval}, and {lack} to show {bar}"
    else:
        outcome = "promoted" if auto_load else "kept"
        reason = f"{interval}, which clears {bar}; {rival} passed {baseline_passes:,}"
    caveat = " Some of these scores measure wording, not correctness." if candidate.wording_match else ""

    return GateEvidence(
        eval_job_id=eval_job_id,
        suite_name=candidate.suite_name,
        suite_hash=candidate.suite_hash,
        effective_generation_hash=effective_generation_hash,
        baseline_adapter=baseline_adapter,
        candidate_adapter=candidate_adapter,
        aggregation=candidate.aggregation,
        scored_examples=len(candidate.examples),
        paired_examples=total,
        improved=improved,
        regressed=regressed,
        tied=total - improved - regressed,
        exact_sign_test_p_value=p_value,
        baseline_accuracy=baseline_passes / max(total, 1),
        baseline_accuracy_lower_bound=baseline_lower,
        baseline_accuracy_upper_bound=baseline_upper,
        candidate_accuracy=passes / max(total, 1),
        candidate_accuracy_lower_bound=lower,
        candidate_accuracy_upper_bound=upper,
        minimum_accuracy=min_accuracy,
        outcome=outcome,
        verdict=f"{outcome.capitalize()}: {reason}.{caveat}",
    )


def _reaches(bound: float, min_accuracy: float) -> bool:
    # Kiln compares 32-bit floats; doing the same gives its verdict at the boundary.
    return bool(np.float32(bound) >= np.float32(min_accuracy))


def _comparison_problem(candidate: EvalResult, baseline: EvalResult, components: Sequence[int]) -> str | None:
    ids, baseline_ids = ([example.id for example in arm.examples] for arm in (candidate, baseline))
    if candidate.suite_hash != baseline.suite_hash or ids != baseline_ids or len(components) != len(ids):
        return "the adapter and its baseline were not scored on the same examples"
    if all(example.outcome == "error" for example in candidate.examples):
        return f"no example could be scored ({candidate.examples[0].detail})"
    return None


def _observe(examples: Sequence[ExampleResult], components: Sequence[int]) -> tuple[int, list[float]]:
    """How many components pass, and the mean score of each."""
    members = defaultdict(list)
    for at, example in enumerate(examples):
        members[components[at]].append(example)
    passes = sum(2 * sum(example.outcome == "pass" for example in group) > len(group) for group in members.values())
    return passes, [math.fsum(example.score for example in group) / len(group) for group in members.values()]
