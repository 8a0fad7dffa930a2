"""Every scorer's settings, as they are written in a suite."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple, Self

import regex
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from kiln_workbench.core.schema import Model

Outcome = Literal["pass", "fail", "invalid", "error"]
Share = Annotated[float, Field(ge=0, le=1)]
PASS_MARK = 0.5
_JUDGE_TEMPLATE = (
    "Question:\n{question}\n\nReference answer:\n{target}\n\nAnswer to grade:\n{answer}\n\n"
    "How correct is the answer to grade? Reply with one number from 0 (wrong) to 1 (right)."
)


class Score(NamedTuple):
    """`invalid` means that the output held no answer; `error`, that the scorer could not run."""

    outcome: Outcome
    score: float
    detail: str = ""

    @classmethod
    def of(cls, passed: bool, why_not: str) -> Score:
        return cls("pass", 1.0) if passed else cls("fail", 0.0, why_not)

    @classmethod
    def against(cls, mark: float, value: float, measure: str) -> Score:
        return cls("pass" if value >= mark else "fail", value, f"{measure} {value:.2f}; {mark:g} passes")


def _compilable(pattern: str) -> str:
    try:
        regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


Pattern = Annotated[str, AfterValidator(_compilable)]


class ExactMatch(Model):
    kind: Literal["exact_match"] = "exact_match"
    case_sensitive: bool = True
    strip_whitespace: bool = True


class Contains(Model):
    kind: Literal["contains"] = "contains"
    phrases: list[str]
    mode: Literal["any", "all", "none"] = "any"
    case_sensitive: bool = True


class Regex(Model):
    kind: Literal["regex"] = "regex"
    pattern: Pattern
    capture_group: int | None = Field(default=None, ge=0)
    case_sensitive: bool = True

    @model_validator(mode="after")
    def _group_exists(self) -> Self:
        if (self.capture_group or 0) > regex.compile(self.pattern).groups:
            raise ValueError(f"the pattern has no group {self.capture_group}")
        return self


class JsonValidity(Model):
    kind: Literal["json_validity"] = "json_validity"
    require_object: bool = False
    required_paths: list[Annotated[str, Field(pattern="^(/|$)")]] = Field(default_factory=list)


class MultipleChoice(Model):
    kind: Literal["multiple_choice"] = "multiple_choice"
    choices: list[str] = Field(default_factory=lambda: list("ABCD"))


class NumericTolerance(Model):
    kind: Literal["numeric_tolerance"] = "numeric_tolerance"
    atol: float = Field(default=0.0, ge=0)
    rtol: float = Field(default=0.0, ge=0)
    integer_only: bool = False


class MarkedAnswer(Model):
    kind: Literal["marked_answer"] = "marked_answer"


class TokenF1(Model):
    kind: Literal["token_f1"] = "token_f1"
    min_f1: Share = 0.6
    require_numbers: bool = True


class NameMatch(Model):
    kind: Literal["exact", "case_insensitive"] = "case_insensitive"


class NameOneOf(Model):
    kind: Literal["one_of"] = "one_of"
    allowed: list[str]


class Arguments(Model):
    kind: Literal["auto", "keys_only", "structural"] = "auto"


class PerKey(Model):
    kind: Literal["per_key"] = "per_key"
    scorers: dict[str, Scorer]
    extra_key_penalty: Share = 0.0


class Weights(Model):
    name: float = Field(default=0.4, ge=0)
    structure: float = Field(default=0.3, ge=0)
    content: float = Field(default=0.3, ge=0)

    @model_validator(mode="after")
    def _not_all_zero(self) -> Self:
        if not (self.name or self.structure or self.content):
            raise ValueError("at least one weight must be above 0")
        return self


class ToolCall(Model):
    kind: Literal["tool_call"] = "tool_call"
    name_match: NameMatch | NameOneOf = Field(default_factory=NameMatch, discriminator="kind")
    args: Arguments | PerKey = Field(default_factory=Arguments, discriminator="kind")
    weights: Weights | None = None
    require_xml_format: bool = False
    min_score: Share = 0.8


class AnyBlock(Model):
    kind: Literal["any_block"] = "any_block"


class ExactBlock(Model):
    kind: Literal["exact_block"] = "exact_block"
    strip_comments: bool = False


class TokenSimilarity(Model):
    kind: Literal["token_similarity"] = "token_similarity"
    min_jaccard: Share = 0.6


class LineCoverage(Model):
    kind: Literal["line_coverage"] = "line_coverage"
    min_coverage: Share = 0.7


class Code(Model):
    kind: Literal["code"] = "code"
    language: str | None = None
    style: AnyBlock | ExactBlock | TokenSimilarity | LineCoverage = Field(
        default_factory=TokenSimilarity, discriminator="kind"
    )


class LlmJudge(Model):
    kind: Literal["llm_judge"] = "llm_judge"
    judge_adapter: str | None = None
    template: str = Field(default=_JUDGE_TEMPLATE, pattern=r"\{answer\}")
    score_regex: Pattern = r"(-?\d*\.?\d+)"


class Function(Model):
    kind: Literal["function"] = "function"
    name: str = Field(min_length=1)


class Combined(Model):
    kind: Literal["all", "any"]
    scorers: list[Scorer]


def _refuse_execution(scorer: Any) -> Any:
    if isinstance(scorer, dict) and scorer.get("kind") == "python_doctest":
        raise ValueError("python_doctest is not supported, because model output is never run; use the code scorer")
    return scorer


# These need only the output and a target.
Plain = (
    ExactMatch
    | Contains
    | Regex
    | TokenF1
    | MultipleChoice
    | NumericTolerance
    | MarkedAnswer
    | JsonValidity
    | Code
    | ToolCall
)
Scorer = Annotated[
    Plain | LlmJudge | Function | Combined, Field(discriminator="kind"), BeforeValidator(_refuse_execution)
]


def parts_of(scorer: Scorer) -> Iterator[Scorer]:
    """A scorer and all those inside it."""
    yield scorer
    if isinstance(scorer, Combined):
        yield from (part for inner in scorer.scorers for part in parts_of(inner))
    elif isinstance(scorer, ToolCall) and isinstance(scorer.args, PerKey):
        yield from (part for inner in scorer.args.scorers.values() for part in parts_of(inner))


def needs_target(scorer: Scorer) -> bool:
    match scorer:
        case Contains() | JsonValidity() | LlmJudge() | Function() | Regex(capture_group=None) | Code(style=AnyBlock()):
            return False
        case Combined():
            return any(map(needs_target, scorer.scorers))
    return True
