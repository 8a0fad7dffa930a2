"""Applies any scorer to one output."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from statistics import fmean
from typing import TYPE_CHECKING, assert_never

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.rows import message_text
from kiln_workbench.core.scoring import answers, kinds, text
from kiln_workbench.core.scoring.code import code
from kiln_workbench.core.scoring.json_values import json_validity
from kiln_workbench.core.scoring.kinds import PASS_MARK, Score, Scorer
from kiln_workbench.core.scoring.tool_calls import tool_call
from kiln_workbench.core.targets import without_reasoning

if TYPE_CHECKING:
    from kiln_workbench.core.suite import Example

# Takes an adapter's name (None is the base model) and a prompt, and returns the reply.
Judge = Callable[[str | None, str], str]
ScorerFunction = Callable[[str, "Example"], bool | float]


def score(
    scorer: Scorer,
    example: Example,
    output: str,
    *,
    judge: Judge | None = None,
    functions: Mapping[str, ScorerFunction] | None = None,
) -> Score:
    try:
        return _Marking(example, judge, functions or {}).score(scorer, output)
    except TimeoutError:
        return Score("error", 0.0, "the scorer took too long on this output")


@dataclass(frozen=True)
class _Marking:
    example: Example
    judge: Judge | None
    functions: Mapping[str, ScorerFunction]

    def score(self, scorer: Scorer, output: str) -> Score:
        if isinstance(scorer, kinds.Combined):
            return _combine(scorer, [self.score(inner, output) for inner in scorer.scorers])
        if isinstance(scorer, kinds.Function):
            return self._call(scorer, output)
        target = self.example.target
        if target is None and kinds.needs_target(scorer):
            return Score("error", 0.0, f"{scorer.kind} needs a target, and the example has none")
        answer: str | None = output
        # A target with nothing after its reasoning is about the tags themselves, so they stay on both sides.
        if not target or (without_reasoning(target) or "").strip():
            answer, target = without_reasoning(output), target and without_reasoning(target)
        if answer is None:
            return Score("invalid", 0.0, "<think> is never closed")
        if isinstance(scorer, kinds.LlmJudge):
            return self._ask(scorer, answer, target or "")
        scores = [self._compare(scorer, answer, accepted) for accepted in (target, *self.example.aliases)]
        return max(scores, key=lambda scored: (scored.outcome == "pass", scored.score))

    def _compare(self, scorer: kinds.Plain, answer: str, accepted: str | None) -> Score:
        target = accepted or ""
        match scorer:
            case kinds.ExactMatch():
                return text.exact_match(scorer, answer, target)
            case kinds.Contains():
                return text.contains(scorer, answer)
            case kinds.Regex():
                return text.pattern_match(scorer, answer, target)
            case kinds.TokenF1():
                return text.token_f1(scorer, answer, target)
            case kinds.MultipleChoice():
                return answers.multiple_choice(scorer, answer, target)
            case kinds.NumericTolerance():
                return answers.numeric(scorer, answer, target)
            case kinds.MarkedAnswer():
                return answers.marked_answer(answer, target)
            case kinds.JsonValidity():
                return json_validity(scorer, answer, accepted)
            case kinds.Code():
                return code(scorer, answer, target)
            case kinds.ToolCall():
                return tool_call(scorer, answer, target, self._score_argument)
        assert_never(scorer)

    def _score_argument(self, scorer: Scorer, given: str, wanted: str) -> Score:
        example = self.example.model_copy(update={"target": wanted, "aliases": []})
        return replace(self, example=example).score(scorer, given)

    def _call(self, scorer: kinds.Function, output: str) -> Score:
        if scorer.name not in self.functions:
            raise WorkbenchError(
                "eval_invalid_request",
                f"The suite is scored by the Python function {scorer.name!r}, which is not available.",
                "Create the suite again from Python, passing the function as its scorer.",
            )
        try:
            returned = self.functions[scorer.name](output, self.example)
            value = float(returned)
        except Exception as error:  # the user's code, on a model's arbitrary output
            return Score("error", 0.0, f"{scorer.name} failed: {type(error).__name__}: {error}")
        if not 0 <= value <= 1:
            return Score("error", 0.0, f"{scorer.name} returned {returned!r}, not a bool or a number from 0 to 1")
        return Score.against(PASS_MARK, value, f"{scorer.name} gave")

    def _ask(self, scorer: kinds.LlmJudge, answer: str, target: str) -> Score:
        if self.judge is None:
            raise WorkbenchError(
                "eval_invalid_request", "llm_judge needs a model, and none is loaded.", "Run the suite as an eval job."
            )
        question = "\n\n".join(map(message_text, self.example.messages))
        fields = {"question": question, "target": target, "answer": answer}
        prompt = re.sub(r"\{(question|target|answer)\}", lambda slot: fields[slot[1]], scorer.template)
        reply = without_reasoning(self.judge(scorer.judge_adapter, prompt)) or ""
        found = text.search(scorer.score_regex, reply)
        numbers = answers.numbers_in(found[found.lastindex or 0]) if found else []
        if not numbers or not 0 <= numbers[0] <= 1:
            return Score("error", 0.0, f"the judge gave no score from 0 to 1: {reply[:80]!r}")
        return Score.against(PASS_MARK, float(numbers[0]), "the judge gave")


def _combine(scorer: kinds.Combined, scores: list[Score]) -> Score:
    if not scores:
        return Score("invalid", 0.0, f"{scorer.kind} has no scorers")
    passed = [scored for scored in scores if scored.outcome == "pass"]
    others = [scored for scored in scores if scored.outcome != "pass"]
    if scorer.kind == "all":
        return (others or passed)[0]._replace(score=fmean(scored.score for scored in scores))
    return (passed or others)[0]._replace(score=max(scored.score for scored in scores))
