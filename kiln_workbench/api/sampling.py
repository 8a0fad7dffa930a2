"""Making reward groups for GRPO: several completions of each train prompt, each with its reward."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import Field

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.generation import Completion, Generate, Generation, Prompt
from kiln_workbench.core.identity import declared_id
from kiln_workbench.core.rows import Progress, Row
from kiln_workbench.core.schema import Model, checked_name
from kiln_workbench.core.scoring import ScorerFunction, score
from kiln_workbench.core.suite import PROVENANCE_KEY, Example, SuiteDefinition, overridden
from kiln_workbench.core.synthesis import SynthesisRequest, synthesize
from kiln_workbench.jobs.evaluating import judge_by, judge_names, load_arm
from kiln_workbench.models.limits import resolve_model

if TYPE_CHECKING:
    from kiln_workbench.api.dataset import Dataset
    from kiln_workbench.api.workbench import Workbench

# A faulty reward shows after this many prompts, not after all of them.
_PROMPTS_AT_ONCE = 64


class _Options(Model):
    k: int = Field(ge=2, le=128)
    max_prompts: int | None = Field(ge=1)


class _Source(NamedTuple):
    row: Row
    identity: dict[str, Any]
    example: Example
    prompt: Prompt


def sample_groups(
    wb: Workbench,
    dataset: str,
    name: str,
    *,
    k: int = 4,
    reward: ScorerFunction | Model | Mapping[str, Any] | str = "auto_detect",
    adapter: str | None = None,
    generation: Generation | Mapping[str, Any] | None = None,
    max_prompts: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Dataset:
    """`reward` is a scorer, or a function of the output and the example that gives any finite number."""
    options, name = _Options.parse({"k": k, "max_prompts": max_prompts}), checked_name(name, "dataset_invalid")
    if name in wb.datasets:
        raise WorkbenchError("dataset_exists", f"The dataset {name!r} already exists.", "Choose another name.")
    items = list(islice(wb.datasets[dataset].rows(split="train"), options.max_prompts))
    rows = {item.row_number: (item.row, {**item.identity, "row_number": item.row_number}) for item in items}
    request = SynthesisRequest.parse({"suite_name": name, "scorer": "auto_detect" if callable(reward) else reward})
    suite, _, left_out = synthesize(rows.values(), request, dataset=None)
    unscorable = set() if suite is None or callable(reward) else set(suite.unscorable())
    if suite is None or len(unscorable) == len(suite.examples):
        message = f"No train row of {dataset!r} has a prompt with an answer to reward against."
        raise WorkbenchError("dataset_invalid", message, "Give the rows a reference answer, or pass a function.")
    for left in left_out:
        del rows[left.row_number]

    sampling = overridden(Generation.parse({"temperature": 1.0}), Generation.parse(generation or {}))
    if not sampling.temperature:
        raise WorkbenchError("invalid_request", "At temperature 0 a group's completions are equal.", "Raise it.")
    sampling = overridden(suite.generation, sampling).model_copy(update={"n": options.k})
    sources = [
        _Source(*kept, example, prompt._replace(generation=sampling))
        for at, (kept, example, prompt) in enumerate(zip(rows.values(), suite.examples, suite.prompts(), strict=True))
        if at not in unscorable
    ]
    arm, rewarded = wb.adapters.arm(adapter), _rewarder(wb, suite, reward)
    policy = {
        "base_model": arm.base_model,
        "model_revision": arm.endpoint.model if arm.endpoint else resolve_model(arm.base_model).revision,
        "adapter_job_id": arm.adapter_id,
        "generation": sampling.model_dump(mode="json"),
    }
    sampled = _sampled(load_arm(wb.root, arm, threads=threads), sources, progress)
    groups = [_group(dataset, source, completions, rewarded, policy) for source, completions in sampled]
    origin = {"source": "sampled", "dataset": dataset, "split": "train", "skipped_rows": len(items) - len(groups)}
    return wb.datasets.create(name, groups, origin=origin | policy)


def _sampled(
    model: Generate, sources: Sequence[_Source], progress: Progress | None
) -> Iterator[tuple[_Source, list[Completion]]]:
    for start in range(0, len(sources), _PROMPTS_AT_ONCE):
        some = sources[start : start + _PROMPTS_AT_ONCE]

        def report(share: float, done: int = start, count: int = len(some)) -> None:
            if progress:
                progress((done + share * count) / len(sources))

        yield from zip(some, model([source.prompt for source in some], report), strict=True)


def _rewarder(wb: Workbench, suite: SuiteDefinition, reward: object) -> ScorerFunction:
    if callable(reward):
        return reward
    judge = judge_by(wb.root, {name: wb.adapters.arm(name) for name in judge_names(suite)})
    return lambda output, example: score(suite.scorer_for(example), example, output, judge=judge).score


def _group(
    dataset: str, source: _Source, completions: list[Completion], rewarded: ScorerFunction, policy: dict[str, Any]
) -> Row:
    def scored(completion: Completion) -> dict[str, Any]:
        recorded = {field: value for field, value in completion._asdict().items() if value and field != "text"}
        value = _finite(lambda: rewarded(completion.text, source.example), source.identity["row_number"])
        return {"text": completion.text, "reward": value, "provenance": recorded}

    group = {
        "messages": source.prompt.messages,
        "tools": source.prompt.tools,
        "completions": [scored(completion) for completion in completions],
        "reference": source.example.target,
        **{field: declared_id(source.row, field) for field in ("group_id", "session_id")},
        "provenance": {
            PROVENANCE_KEY: {"dataset": dataset, "source_split": "train", "row": source.identity},
            **policy,
        },
    }
    return {key: value for key, value in group.items() if value is not None}


def _finite(reward: Callable[[], float], row_number: int) -> float:
    hint = "A reward function takes the output and the example, and returns a finite number."
    try:
        value = float(reward())
    except WorkbenchError:
        raise
    except Exception as error:  # the user's code, on a model's arbitrary output
        raise WorkbenchError("invalid_request", f"The reward failed on row {row_number}: {error!r}", hint) from error
    if not math.isfinite(value):
        raise WorkbenchError("invalid_request", f"The reward for row {row_number} is {value}.", hint)
    return value
