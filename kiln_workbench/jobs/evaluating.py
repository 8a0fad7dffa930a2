"""The evaluation stage: every arm answers the job's own copy of the suite, and the gate, if any, gives its verdict."""

from __future__ import annotations

import gc
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from kiln_workbench.core.errors import require_extra
from kiln_workbench.core.evaluation import evaluate
from kiln_workbench.core.gate import judge_gate
from kiln_workbench.core.generation import Completion, Generate, Generation, Prompt
from kiln_workbench.core.scoring import Judge
from kiln_workbench.core.scoring.kinds import LlmJudge
from kiln_workbench.core.suite import SuiteDefinition
from kiln_workbench.jobs.records import Arm, Evaluated, JobRecord
from kiln_workbench.jobs.reporter import Reporter
from kiln_workbench.jobs.training import changed_since_admission
from kiln_workbench.models.endpoint import EndpointModel
from kiln_workbench.models.limits import resolve_model
from kiln_workbench.store.job_files import JobFiles
from kiln_workbench.store.output_cache import OutputCache
from kiln_workbench.store.suites import StoredSuite


def load_arm(root: Path, arm: Arm, **placement: Any) -> Generate:
    """`placement` is a local model's `device` and `threads`."""
    if arm.endpoint:
        return EndpointModel(arm.endpoint.model, arm.endpoint.base_url)
    require_extra("train")
    from kiln_workbench.models.generation import LocalModel

    gc.collect()  # an earlier model holds its memory until its cycles are collected
    return LocalModel(arm.base_model, JobFiles(root, arm.adapter_id).adapter if arm.adapter_id else None, **placement)


def judge_names(suite: SuiteDefinition) -> set[str]:
    """The adapters that the suite's scorers ask; "" is the base model."""
    return {scorer.judge_adapter or "" for scorer in suite.scorers() if isinstance(scorer, LlmJudge)}


def judge_by(
    root: Path, judges: Mapping[str, Arm], check: Callable[[], None] = lambda: None, **placement: Any
) -> Judge:
    """Loads each judge when it is first asked. `check` may raise, to stop."""
    model = cache(lambda name: load_arm(root, judges[name], **placement))

    def judge(adapter: str | None, question: str) -> str:
        check()
        return model(adapter or "")([Prompt([{"role": "user", "content": question}], Generation.parse({}))])[0][0].text

    return judge


def evaluate_arms(record: JobRecord, reporter: Reporter) -> Evaluated:
    plan, files = record.evaluation, reporter.files
    assert plan is not None
    suite = StoredSuite.read(files.suite)
    if suite.definition.content_sha256 != plan.suite_sha256:
        raise changed_since_admission("suite")
    request = record.training.request if record.training else None
    placement = request.config.model_dump(include={"device", "threads"}) if request else {}
    prompts, functions = suite.definition.prompts(plan.generation), suite.functions()
    judge, results = judge_by(files.root, plan.judges, reporter.check, **placement), []
    for at, arm in enumerate(plan.arms):
        reporter.begin(f"Evaluating {arm.adapter_name or 'the base model'}", at)
        completions = _answers(arm, prompts, reporter, placement)
        results.append(evaluate(suite.definition, completions, judge=judge, functions=functions))
        files.write_result(at, results[-1])
        reporter.log(f"{results[-1]}.")
    accuracies = [result.accuracy for result in results]
    if request is None or plan.min_accuracy is None:
        sentences = [f"{arm.label}: {result}." for arm, result in zip(plan.arms, results, strict=True)]
        sentences += [arm.caveat for arm in plan.arms if arm.caveat]
        if request and request.post_eval and request.post_eval.data_scope == "train-set-eval":
            sentences.insert(0, "A train-set diagnostic, which says nothing of unseen data.")
        return Evaluated(accuracies=accuracies, verdict=" ".join(sentences))
    gate = judge_gate(
        results[-1],
        results[0],
        suite.components,
        min_accuracy=plan.min_accuracy,
        auto_load=request.config.auto_load,
        eval_job_id=record.id,
        effective_generation_hash=suite.definition.generation_sha256(plan.generation),
        candidate_adapter=plan.arms[-1].label,
        baseline_adapter=plan.arms[0].adapter_name,
    )
    return Evaluated(accuracies=accuracies, verdict=gate.verdict, gate=gate)


def _answers(
    arm: Arm, prompts: Sequence[Prompt], reporter: Reporter, placement: dict[str, Any]
) -> list[list[Completion]]:
    root = reporter.files.root
    if arm.endpoint:  # a provider can change the model behind a name, so nothing is cached
        return load_arm(root, arm)(prompts, reporter.progress)
    revision = resolve_model(arm.base_model).revision
    if arm.adapter_id and JobFiles(root, arm.adapter_id).receipt()["model_revision"] != revision:
        reporter.log(f"Warning: {arm.base_model} has changed since {arm.label} was trained on it.")
    outputs = OutputCache(root, arm.base_model, revision, arm.adapter_id)
    known = outputs.find(prompts)
    missing = [prompt for prompt, found in zip(prompts, known, strict=True) if found is None]
    if len(missing) < len(prompts):
        reporter.log(f"Reusing {len(prompts) - len(missing):,} of {len(prompts):,} outputs from earlier jobs.")
    fresh = load_arm(root, arm, **placement)(missing, reporter.progress) if missing else []
    if fresh:
        reporter.check()
        outputs.save(missing, fresh)
    remaining = iter(fresh)
    return [found or next(remaining) for found in known]
