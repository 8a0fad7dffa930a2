"""A model's completions on a suite, scored and summed up."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any, Self

from kiln_workbench.core.gate import wilson
from kiln_workbench.core.generation import Completion
from kiln_workbench.core.labels import Confusion, confusion_of
from kiln_workbench.core.rows import input_of
from kiln_workbench.core.schema import Model
from kiln_workbench.core.scoring import Judge, Score, ScorerFunction, measures_wording, score
from kiln_workbench.core.scoring.kinds import PASS_MARK, Outcome
from kiln_workbench.core.suite import Aggregation, SuiteDefinition

if TYPE_CHECKING:
    import pandas as pd


class ScoredOutput(Model):
    text: str
    cut_off: bool
    outcome: Outcome
    score: float
    detail: str


class ExampleResult(Model):
    """`output` and `detail` are those of the first completion that has the example's outcome."""

    id: str
    input: str
    target: str | None
    tags: list[str]
    output: str
    outcome: Outcome
    score: float
    detail: str
    cut_off: bool
    completions: list[ScoredOutput]


class Accuracy(Model):
    """Passes over all examples, unweighted, with a 95% Wilson interval."""

    num_examples: int
    num_pass: int
    accuracy: float
    accuracy_lower_bound: float
    accuracy_upper_bound: float

    @classmethod
    def over(cls, results: Sequence[ExampleResult], /, **others: Any) -> Self:
        passes = sum(result.outcome == "pass" for result in results)
        lower, upper = wilson(passes, len(results))
        return cls(
            num_examples=len(results),
            num_pass=passes,
            accuracy=passes / len(results),
            accuracy_lower_bound=lower,
            accuracy_upper_bound=upper,
            **others,
        )


class EvalResult(Accuracy):
    suite_name: str
    suite_hash: str
    aggregation: Aggregation
    num_fail: int
    num_invalid: int
    num_error: int
    num_cut_off: int
    mean_score: float
    wording_match: bool
    by_tag: dict[str, Accuracy]
    macro_f1: float | None
    confusion: Confusion | None
    examples: list[ExampleResult]

    def __str__(self) -> str:
        measure = "Wording match" if self.wording_match else "Accuracy"
        parts = [
            f"{measure} {self.accuracy:.1%} on {self.suite_name}: {self.num_pass:,} of {self.num_examples:,},"
            f" 95% interval {self.accuracy_lower_bound:.1%} to {self.accuracy_upper_bound:.1%}"
        ]
        parts += [] if self.macro_f1 is None else [f"macro-F1 {self.macro_f1:.3f}"]
        parts += [f"{self.num_cut_off:,} cut off at max_tokens"] if self.num_cut_off else []
        parts += [f"{self.num_error:,} could not be scored"] if self.num_error else []
        return "; ".join(parts)

    def __repr__(self) -> str:
        return f"<{self}>"

    def to_pandas(self) -> pd.DataFrame:
        import pandas as pd

        records = [example.model_dump(exclude={"completions"}) for example in self.examples]
        return pd.DataFrame(records).rename_axis("example_index")


def evaluate(
    definition: SuiteDefinition,
    completions: Sequence[Sequence[Completion]],
    *,
    judge: Judge | None = None,
    functions: Mapping[str, ScorerFunction] | None = None,
) -> EvalResult:
    results = []
    for example, given in zip(definition.examples, completions, strict=True):
        if len(given) != definition.aggregation.completions:
            raise ValueError(f"Expected {definition.aggregation.completions} completions an example, got {len(given)}")
        scorer = definition.scorer_for(example)
        scores = [score(scorer, example, completion.text, judge=judge, functions=functions) for completion in given]
        outputs = [
            ScoredOutput(text=completion.text, cut_off=completion.cut_off, **scored._asdict())
            for completion, scored in zip(given, scores, strict=True)
        ]
        outcome, value = _aggregate(definition.aggregation, scores)
        shown = next((output for output in outputs if output.outcome == outcome), outputs[0])
        results.append(
            ExampleResult(
                id=example.resolved_id,
                input=input_of({"messages": example.messages}),
                target=example.target,
                tags=example.tags,
                output=shown.text,
                outcome=outcome,
                score=value,
                detail=shown.detail,
                cut_off=any(output.cut_off for output in outputs),
                completions=outputs,
            )
        )
    return _summed_up(definition, results)


def _aggregate(aggregation: Aggregation, scores: Sequence[Score]) -> tuple[Outcome, float]:
    if aggregation.kind == "single":
        return scores[0].outcome, scores[0].score
    passes = sum(scored.outcome == "pass" for scored in scores)
    if aggregation.kind == "mean_at_k":
        value = fmean(scored.score for scored in scores)
    else:
        value = float(passes > (0 if aggregation.kind == "pass_at_k" else len(scores) / 2))
    if value >= PASS_MARK:
        return "pass", value
    outcomes = {scored.outcome for scored in scores}
    return "error" if outcomes == {"error"} else "invalid" if outcomes == {"invalid"} else "fail", value


def _summed_up(definition: SuiteDefinition, results: list[ExampleResult]) -> EvalResult:
    tagged = defaultdict(list)
    for result in results:
        for tag in set(result.tags):
            tagged[tag].append(result)
    outcomes = Counter(result.outcome for result in results)
    confusion = confusion_of(definition, [(result.output, result.outcome == "pass") for result in results])
    worded = (measures_wording(definition.scorer_for(example), example.target) for example in definition.examples)
    return EvalResult.over(
        results,
        suite_name=definition.name,
        suite_hash=definition.content_sha256,
        aggregation=definition.aggregation,
        num_fail=outcomes["fail"],
        num_invalid=outcomes["invalid"],
        num_error=outcomes["error"],
        num_cut_off=sum(result.cut_off for result in results),
        mean_score=fmean(result.score for result in results),
        wording_match=confusion is None and any(worded),
        by_tag={tag: Accuracy.over(tagged[tag]) for tag in sorted(tagged)},
        macro_f1=confusion.macro_f1 if confusion else None,
        confusion=confusion,
        examples=results,
    )
