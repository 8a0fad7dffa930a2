"""A request to train, and the record of the data that admission accepted for it."""

from __future__ import annotations

from operator import not_
from typing import Any, ClassVar, Literal, Self

from pydantic import AliasChoices, Field, model_validator

from kiln_workbench.core.generation import Generation
from kiln_workbench.core.rows import Format, Level, Partition
from kiln_workbench.core.schema import Model
from kiln_workbench.core.training_config import GrpoConfig, SftConfig

CORRECTIONS = "corrections:active"
_MAX_PROVIDER_SEED = 2**31 - 1
PROVIDER_OPTIONS = {"output_name", "auto_load", "base_model", "epochs", "batch_size", "seed"}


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


class ProviderConfig(Model):
    """Fine-tune `base_model` at an OpenAI-compatible API. The address defaults to $OPENAI_BASE_URL, then OpenAI's."""

    error_code = "training_invalid_request"

    base_model: str = Field(min_length=1)
    base_url: str | None = None
    learning_rate_multiplier: float | None = Field(None, gt=0)


class _Request(Model):
    error_code = "training_invalid_request"
    row_format: ClassVar[Format]
    inline_field: ClassVar[str]

    dataset: str | None = None
    dataset_path: str | None = Field(None, min_length=1)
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
    provider: ProviderConfig | None = None

    @model_validator(mode="after")
    def _suits_the_provider(self) -> Self:
        if self.provider is None:
            return self
        if local := self.config.model_dump(exclude_defaults=True, exclude=PROVIDER_OPTIONS):
            raise ValueError(f"A provider does not take these options: {', '.join(local)}")
        if self.config.base_model not in (None, self.provider.base_model):
            raise ValueError("config.base_model differs from provider.base_model; leave it out")
        if not self.config.output_name:
            raise ValueError("A provider needs a name for the fine-tune; give config.output_name")
        if self.config.seed > _MAX_PROVIDER_SEED:
            raise ValueError(f"A provider takes a seed of at most {_MAX_PROVIDER_SEED}")
        self.config = self.config.model_copy(update={"base_model": self.provider.base_model})
        return self


class GrpoRequest(_Request):
    row_format = "grpo_groups"
    inline_field = "groups"

    groups: list[Any] | None = Field(None, min_length=1, validation_alias=AliasChoices("groups", "agentic_groups"))
    config: GrpoConfig = Field(default_factory=GrpoConfig)


TrainingRequest = SftRequest | GrpoRequest


class TrainingData(Model):
    """Which rows a job was admitted with. It never changes afterwards."""

    source: Literal["inline", "dataset_path", "named_dataset", "corrections"]
    dataset: str | None = Field(default=None, exclude_if=not_)
    split: Partition | None = Field(default=None, exclude_if=not_)
    dataset_corpus_sha256: str | None = Field(default=None, exclude_if=not_)
    split_manifest_sha256: str | None = Field(default=None, exclude_if=not_)
    admitted_corpus_sha256: str
    rows: int
