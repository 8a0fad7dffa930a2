"""Putting a LoRA adapter on a model, new or saved."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from safetensors import SafetensorError
from transformers.pytorch_utils import Conv1D

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.training_config import TrainingConfig

_ADAPTER_FILES = ("adapter_config.json", "adapter_model.safetensors")


def load_adapter(model: Any, folder: Path, *, trainable: bool = False) -> Any:
    hint = "Use the base model that the adapter was trained on, or train the adapter again."
    for name in _ADAPTER_FILES:
        if not (folder / name).is_file():  # PEFT would look for it on the hub
            raise WorkbenchError("adapter_invalid", f"The adapter in {folder} has no {name}.", hint)
    try:
        return PeftModel.from_pretrained(model, str(folder), is_trainable=trainable).eval()
    except (ValueError, RuntimeError, SafetensorError) as error:
        if isinstance(error, RuntimeError) and "size mismatch" not in str(error):
            raise
        message = f"The adapter in {folder} is damaged, or does not fit {model.name_or_path}."
        raise WorkbenchError("adapter_invalid", message, hint) from error


def trainable_adapter(model: Any, config: TrainingConfig, base_adapter: Path | None) -> Any:
    if base_adapter:
        adapted = load_adapter(model, base_adapter, trainable=True)
        _check_same_shape(config, adapted.peft_config["default"])
        return adapted
    lora = LoraConfig(
        task_type="CAUSAL_LM",
        r=config.lora_rank,
        lora_alpha=config.lora_alpha,
        target_modules="all-linear",
        fan_in_fan_out=any(isinstance(module, Conv1D) for module in model.modules()),
    )
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(config.seed)
        try:
            return get_peft_model(model, lora).eval()
        except ValueError as error:
            message = f"LoRA cannot be put on all the linear layers of {model.name_or_path}: {error}"
            raise WorkbenchError(config.error_code, message, "Use a transformer as base_model.") from error


def _check_same_shape(config: TrainingConfig, saved: Any) -> None:
    for field, kept in (("lora_rank", saved.r), ("lora_alpha", saved.lora_alpha)):
        if getattr(config, field) not in (kept, TrainingConfig.model_fields[field].default):
            raise WorkbenchError(
                config.error_code,
                f"base_adapter has {field} {kept:g}, which training cannot change.",
                f"Leave out {field}, or leave out base_adapter.",
            )
