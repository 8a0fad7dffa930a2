"""A request to train, and the record of the data that admission accepted for it."""

from __future__ import annotations

from typing import Any, ClassVar, Literal, Self

from pydantic import AliasChoices, Field, model_validator

from kiln_workbench.core.generation import Generation
from kiln_workbench.core.rows import Format, Level, Partition
from kiln_workbench.core.schema import Model
from kiln_workbench.core.training_config import GrpoConfig, SftConfig

CORRECTIONS = "corrections:active"


class PostEval(Model):
    error_code = "training_invalid_request"

    suite: str
    data_scope: Literal["held-out", "train-set-eval"] = "held-out"
    overlap: Level = "near"
    generation: Generation | None = None
    min_accuracy: float | None = Field(None, ge=0, le=1)
    include_baseline: bool = False
    baseline: str | None = None

    @model_validator(mode="after")
    def _diagnostics_do_not_gate(self) -> Self:
        if self.data_scope == "train-set-eval" and self.min_accuracy is not None:
            raise ValueError("min_accuracy cannot gate a train-set-eval diagnostic; drop it, or use a held-out suite")
        return self


class _Request(Model):
    error_code = "training_invalid_request"
    row_format: ClassVar[Format]
    inline_field: ClassVar[str]

    dataset: str | None = None
    dataset_path: str | None = None
    dataset_split: Partition | None = None
    post_eval: PostEval | None = None

    @property
    def inline_rows(self) -> list[Any] | None:
        rows: list[Any] | None = getattr(self, self.inline_field)
        return rows

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(source is not None for source in (self.dataset, self.dataset_path, self.inline_rows)) != 1:
            raise ValueError(f"Give exactly one of dataset, dataset_path and {self.inline_field}")
        if self.dataset_split and self.dataset in (None, CORRECTIONS):
            raise ValueError("dataset_split needs a registered dataset; other data has no partitions")
        return self


class SftRequest(_Request):
    row_format = "sft_chat"
    inline_field = "examples"

    examples: list[Any] | None = Field(None, min_length=1)
    config: SftConfig = Field(default_factory=SftConfig)


class GrpoRequest(_Request):
    row_format = "grpo_groups"
    inline_field = "groups"

    groups: list[Any] | None = Field(None, min_length=1, validation_alias=AliasChoices("groups", "agentic_groups"))
    config: GrpoConfig = Field(default_factory=GrpoConfig)


TrainingRequest = SftRequest | GrpoRequest


class TrainingData(Model):
    """Which rows a job was admitted with. It never changes afterwards."""

    source: Literal["inline", "dataset_path", "named_dataset", "corrections"]
    dataset: str | None = None
    split: Partition | None = None
    dataset_corpus_sha256: str | None = None
    split_manifest_sha256: str | None = None
    admitted_corpus_sha256: str
    rows: int
