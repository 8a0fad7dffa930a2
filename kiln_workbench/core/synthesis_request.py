"""What to make a suite from, and the account of what became of each row."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from kiln_workbench.core.generation import Generation
from kiln_workbench.core.rows import Level, Partition
from kiln_workbench.core.schema import Model, Seed
from kiln_workbench.core.scoring import Scorer
from kiln_workbench.core.strategies import Strategy
from kiln_workbench.core.suite import Aggregation, Tool

Reason = Literal["no_target", "strategy_match", "prompt_too_long", "target_too_long", "duplicate", "overlap"]


class AutoDetect(Model):
    kind: Literal["auto_detect"] = "auto_detect"


class Fixed(Model):
    kind: Literal["fixed"] = "fixed"
    scorer: Scorer


class Judged(Model):
    kind: Literal["judge"] = "judge"
    judge_adapter: str | None = None


class Sampling(Model):
    max_examples: int | None = Field(default=None, ge=1)
    max_prompt_chars: int = Field(default=32768, ge=1)
    max_target_chars: int = Field(default=4096, ge=1)
    dedupe: bool = True
    seed: Seed | None = None


class SynthesisRequest(Model):
    error_code = "dataset_invalid"

    suite_name: str
    description: str | None = None
    source_split: Partition = "holdout"
    strategy: Strategy = "final_assistant"
    scorer: Annotated[AutoDetect | Fixed | Judged, Field(discriminator="kind")] = Field(default_factory=AutoDetect)
    generation: Generation | None = None
    aggregation: Aggregation = Field(default_factory=Aggregation)
    sampling: Sampling = Field(default_factory=Sampling)
    system_prompt: str | None = None
    strip_system_prompt: bool = False
    suite_tools: list[Tool] | None = None
    overlap: Level = "near"
    head_n: int = Field(default=5, ge=1)
    force: bool = False
    run_against: list[str] = Field(default_factory=list)

    @field_validator("scorer", mode="before")
    @classmethod
    def _bare_scorer_is_fixed(cls, scorer: Any) -> Any:
        if isinstance(scorer, str):
            scorer = {"kind": scorer}
        kind = scorer.get("kind") if isinstance(scorer, dict) else getattr(scorer, "kind", None)
        return scorer if kind in ("auto_detect", "fixed", "judge") else {"kind": "fixed", "scorer": scorer}


class SynthesisStats(Model):
    """`examples_generated` and the histogram count what was left after every skip, before `max_examples`."""

    trajectories_seen: int
    trajectories_used: int
    examples_generated: int
    skipped_no_target: int
    skipped_prompt_too_long: int
    skipped_target_too_long: int
    skipped_duplicate: int
    skipped_strategy_match: int
    skipped_overlap: int
    sample_kept: int
    effective_seed: Seed
    auto_scorer_histogram: dict[str, int]


class LeftOut(Model):
    """A row or turn that gave no example. For an overlap, the other fields name the train row that it is related to."""

    row_number: int
    reason: Reason
    prompt: str
    target: str | None
    train_row_number: int | None = None
    train_text: str | None = None
    kind: str | None = None
    score: float | None = None
