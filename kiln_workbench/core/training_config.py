"""How an adapter is trained: the `config` of a training request."""

from __future__ import annotations

from typing import Literal, Self

from pydantic import Field, model_validator

from kiln_workbench.core.schema import Model, Seed

DEFAULT_BASE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SFT_RATE = 1e-3
ONLINE_SFT_RATE = 3e-4
GRPO_RATE = 1e-4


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

    @model_validator(mode="after")
    def _online_means_one_row_a_step(self) -> Self:
        if self.training_profile:
            if self.batch_size != 1 and "batch_size" in self.model_fields_set:
                raise ValueError(f"{self.training_profile} takes one row a step; leave out batch_size, or the profile")
            self.batch_size = 1
        return self

    @property
    def rate(self) -> float:
        return self.learning_rate or (ONLINE_SFT_RATE if self.training_profile else SFT_RATE)


class KlReferencePolicy(Model):
    kind: Literal["base_per_step", "none"] = "base_per_step"


class GrpoConfig(TrainingConfig):
    behavior_policy: Literal["current", "no_importance_correction", "recorded"] = "current"
    advantage_mode: Literal["dr_grpo", "vanilla"] = "dr_grpo"
    dynamic_sampling: bool = True
    loss_aggregation: Literal["token_level", "per_sample"] = "token_level"
    kl_coeff: float = Field(0.1, ge=0)
    # Not Kiln's k1, whose gradient lowers every supplied completion, the best included.
    kl_estimator: Literal["k1", "k3"] = "k3"
    kl_reference_policy: KlReferencePolicy = Field(default_factory=KlReferencePolicy)
    clip_epsilon: float = Field(0.2, gt=0, lt=1)
    clip_eps_high: float | None = Field(None, gt=0)
    is_level: Literal["token", "sequence"] = "token"

    @property
    def rate(self) -> float:
        return self.learning_rate or GRPO_RATE
