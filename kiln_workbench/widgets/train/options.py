"""The options of a training config that few jobs need. Their kinds and defaults come from the config itself."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any, Literal, get_args, get_origin

from ipywidgets import Dropdown, GridBox, Text, Widget

from kiln_workbench.core.training_config import GrpoConfig, SftConfig
from kiln_workbench.widgets import kit

_LABELS = {
    "learning_rate": "Learning rate",
    "batch_size": "Batch size",
    "lora_rank": "LoRA rank",
    "lora_alpha": "LoRA alpha",
    "seed": "Seed",
    "max_seq_length": "Most tokens in a row",
    "invalid_row_policy": "On an unusable row",
    "auto_load": "Activate on success",
    "device": "Device",
    "threads": "Threads",
    "checkpoint_interval": "Steps between checkpoints",
    "behavior_policy": "Behaviour policy",
    "advantage_mode": "Advantages",
    "loss_aggregation": "Loss aggregation",
    "kl_coeff": "KL coefficient",
    "kl_estimator": "KL estimator",
    "clip_epsilon": "Clip epsilon",
}
_FIELDS = SftConfig.model_fields | GrpoConfig.model_fields


class ConfigOptions(GridBox):  # type: ignore[misc]
    """`controls` has one for each option, under its name in the config. A blank one means the default."""

    def __init__(self, on_change: Callable[[], object]) -> None:
        self.controls = {name: _control(name) for name in _LABELS}
        self._fields = {name: kit.field(label, self.controls[name]) for name, label in _LABELS.items()}
        for control in self.controls.values():
            kit.on_change(control, lambda _: on_change())
        super().__init__(list(self._fields.values()), _dom_classes=["kw-fields"])

    def offer(self, names: Collection[str], learning_rate: float) -> None:
        self.controls["learning_rate"].placeholder = f"{learning_rate:g}"
        for name, field in self._fields.items():
            kit.show(field, name in names)

    def values(self, names: Collection[str]) -> dict[str, Any]:
        given = {name: control.value for name, control in self.controls.items() if name in names}
        given = {name: value.strip() if isinstance(value, str) else value for name, value in given.items()}
        return {name: value for name, value in given.items() if value not in ("", _FIELDS[name].default)}


def _control(name: str) -> Widget:
    field = _FIELDS[name]
    if field.annotation is bool:
        return Dropdown(options=[("yes", True), ("no", False)], value=field.default)
    if get_origin(field.annotation) is Literal:
        return Dropdown(options=get_args(field.annotation), value=field.default)
    return Text(placeholder="Automatic" if field.default is None else f"{field.default:g}", continuous_update=False)
