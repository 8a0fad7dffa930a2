"""How an adapter is trained: the `config` of a training request."""

from __future__ import annotations

from typing import Literal, Self

from pydantic import Field, model_validator

from kiln_workbench.core.schema import Model, Seed

DEFAULT_BASE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Optimizer(Model):
    kind: Literal["adam_w"] = "adam_w"


class TrainingConfig(Model):
    error_code = "training_invalid_request"

    output_name: str | None = None
    auto_load: bool = True
    base_model: str | None = None
    base_adapter: str | None = None
    lora_rank: int = Field(16, ge=1, le=1024)
    lora_alpha: float = Field(32, gt=0)
    allow_high_lora_scale: bool = False
    learning_rate: float | None = Field(None, gt=0)
    optimizer: Optimizer = Field(default_factory=Optimizer)
    seed: Seed = 0
    checkpoint_interval: int | None = Field(None, ge=1)
    max_seq_length: int | None = Field(None, ge=8)
    invalid_row_policy: Literal["fail", "skip"] = "fail"
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    threads: int | None = Field(None, ge=1)

    @model_validator(mode="after")
    def _check_lora_scale(self) -> Self:
        if self.lora_alpha / self.lora_rank > 2 and not self.allow_high_lora_scale:
            raise ValueError("lora_alpha is more than twice lora_rank; lower it, or set allow_high_lora_scale")
        return self


class SftConfig(TrainingConfig):
    epochs: int = Field(3, ge=1)
    batch_size: int = Field(8, ge=1)
    training_profile: Literal["native_online_lora_v1"] | None = None


class GrpoConfig(TrainingConfig):
    kl_coeff: float = Field(0.1, ge=0)
    behavior_policy: Literal["current", "no_importance_correction", "recorded"] = "current"
