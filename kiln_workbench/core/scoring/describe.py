"""What a scorer does, for people."""

from __future__ import annotations

from typing import assert_never

from kiln_workbench.core.scoring import kinds
from kiln_workbench.core.scoring.text import words

_SENTENCE_WORDS = 7
_ARGUMENT_RULES = {
    "auto": "similar arguments",
    "keys_only": "the same argument names",
    "structural": "equal arguments",
    "per_key": "arguments scored one by one",
}


def describe_scorer(scorer: kinds.Scorer) -> str:
    """One line that completes "An output passes with ..."."""
    match scorer:
        case kinds.ExactMatch():
            return "the target's exact text" + ("" if scorer.case_sensitive else ", in any case")
        case kinds.Contains():
            return f"{scorer.mode} of the phrases {', '.join(map(repr, scorer.phrases))}"
        case kinds.Regex():
            group = "" if scorer.capture_group is None else f" whose group {scorer.capture_group} is the target"
            return f"a match for {scorer.pattern!r}{group}"
        case kinds.TokenF1():
            numbers = ", and all of its numbers" if scorer.require_numbers else ""
            return f"wording like the target's (token F1 of {scorer.min_f1:g} or more){numbers}"
        case kinds.MultipleChoice():
            return f"the target's choice among {', '.join(scorer.choices)}"
        case kinds.NumericTolerance():
            margins = [f"{scorer.atol:g}"] * bool(scorer.atol) + [f"{scorer.rtol * 100:g}%"] * bool(scorer.rtol)
            return f"a last number {'within ' + ' plus '.join(margins) + ' of' if margins else 'equal to'} the target"
        case kinds.MarkedAnswer():
            return "the target's final answer, whatever the working"
        case kinds.JsonValidity():
            paths = f" with {', '.join(scorer.required_paths)}" if scorer.required_paths else ""
            return f"{'a JSON object' if scorer.require_object else 'JSON'}{paths}, equal to the target if there is one"
        case kinds.Code():
            return _describe_code(scorer)
        case kinds.ToolCall():
            mark = f", scoring {scorer.min_score:g} or more" if scorer.min_score < 1 else ""
            return f"the target's tool calls and {_ARGUMENT_RULES[scorer.args.kind]}{mark}"
        case kinds.LlmJudge():
            return f"a grade of {kinds.PASS_MARK} or more from {scorer.judge_adapter or 'the base model'}"
        case kinds.Function():
            return f"true, or {kinds.PASS_MARK} or more, from the function {scorer.name}"
        case kinds.Combined():
            return f"{scorer.kind} of: {'; '.join(map(describe_scorer, scorer.scorers))}"
    assert_never(scorer)


def measures_wording(scorer: kinds.Scorer, target: str | None) -> bool:
    """Whether a right answer in other words could fail, or a wrong one in the same words pass."""
    match scorer:
        case kinds.Combined():
            return any(measures_wording(inner, target) for inner in scorer.scorers)
        case kinds.ExactMatch():
            return len(words(target or "")) >= _SENTENCE_WORDS
        case kinds.Code():
            return not isinstance(scorer.style, kinds.AnyBlock)
    return isinstance(scorer, kinds.TokenF1)


def _describe_code(scorer: kinds.Code) -> str:
    code = f"{scorer.language} code" if scorer.language else "code"
    match scorer.style:
        case kinds.AnyBlock():
            return f"any fenced block of {code}"
        case kinds.ExactBlock(strip_comments=strip_comments):
            return f"the target's {code}, line for line" + (", comments aside" if strip_comments else "")
        case kinds.TokenSimilarity(min_jaccard=mark):
            return f"{code} that shares {mark:.0%} of its tokens with the target"
        case kinds.LineCoverage(min_coverage=mark):
            return f"{code} that holds {mark:.0%} of the target's lines"
    assert_never(scorer.style)
