"""Several models' outputs side by side, an example at a time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, get_args

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.evaluation import ExampleResult
from kiln_workbench.core.generation import Prompt
from kiln_workbench.core.rows import Message
from kiln_workbench.core.schema import Model
from kiln_workbench.jobs.status import EvalRun

if TYPE_CHECKING:
    import pandas as pd

Change = Literal["improved", "regressed", "tied"]


class ExampleComparison(Model):
    """`results` has each model's, by its label. `change` is the last one's score against the first one's."""

    index: int
    messages: list[Message]
    tools: list[dict[str, Any]] | None
    results: dict[str, ExampleResult]
    change: Change | None

    @property
    def candidate(self) -> ExampleResult:
        return next(reversed(self.results.values()))

    @property
    def baseline(self) -> ExampleResult | None:
        return next(iter(self.results.values())) if len(self.results) > 1 else None

    @property
    def input(self) -> str:
        return self.candidate.input

    @property
    def target(self) -> str | None:
        return self.candidate.target


def compare_examples(
    prompts: Sequence[Prompt], runs: Sequence[EvalRun], change: Change | None
) -> list[ExampleComparison]:
    if change not in (None, *get_args(Change)):
        hint = f"Use one of {', '.join(get_args(Change))}, or None for every example."
        raise WorkbenchError("invalid_request", f"{change!r} is not a kind of change.", hint)
    kept = []
    for index, prompt in enumerate(prompts):
        results = {run.label: run.result.examples[index] for run in runs}
        before, after = runs[0].result.examples[index].score, runs[-1].result.examples[index].score
        moved: Change = "improved" if after > before else "regressed" if after < before else "tied"
        found = moved if len(runs) > 1 else None
        if change in (None, found):
            kept.append(
                ExampleComparison(
                    index=index, messages=prompt.messages, tools=prompt.tools, results=results, change=found
                )
            )
    return kept


def comparison_frame(examples: Sequence[ExampleComparison], labels: Sequence[str]) -> pd.DataFrame:
    """The last model's columns are plain, the first one's begin "baseline_", and any others' begin with its name."""
    import pandas as pd

    columns = {name: [getattr(example, name) for example in examples] for name in ("input", "target", "change")}
    for at, label in enumerate(labels):
        prefix = "" if at == len(labels) - 1 else f"{label}_" if at else "baseline_"
        for name in ("output", "outcome", "score", "cut_off"):
            columns[prefix + name] = [getattr(example.results[label], name) for example in examples]
    columns["tags"] = [example.candidate.tags for example in examples]
    return pd.DataFrame(columns, pd.Index([example.index for example in examples], name="example_index"))
