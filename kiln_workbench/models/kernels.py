"""Quicker linear layers on a CPU: the same float32 sums, through oneDNN, with LoRA added in place."""

from __future__ import annotations

import os
import platform
from typing import Any

import torch
from peft.tuners.lora import Linear as LoraLinear
from torch import Tensor

# torch's default for float32 is MKL, which leaves the widest instructions of some x86 processors unused.
_HAS_ONEDNN = platform.machine().lower() in ("x86_64", "amd64") and hasattr(torch.ops.mkldnn, "_linear_pointwise")
_LEAST_WIDTH = 256  # below this, setting up a kernel costs more than it saves

# Two caches keep a compiled kernel for each shape. Our shapes change at every step, so at their usual 1,024 entries
# they would fill over half a gigabyte with kernels that are never used again.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "96")
os.environ.setdefault("LRU_CACHE_CAPACITY", "96")


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`, for where no gradient is recorded."""
    if _HAS_ONEDNN and weight.is_cpu and weight.dtype == torch.float32 and max(weight.shape) >= _LEAST_WIDTH:
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs.contiguous(), weight, bias, "none", [], "")
        return outputs
    return torch.nn.functional.linear(inputs, weight, bias)


class _LoraProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, down: Tensor, up: Tensor, base: Any, scale: float) -> Tensor:
        rows = inputs.reshape(-1, inputs.shape[-1])
        narrow = linear(rows, down).mul_(scale)
        ctx.save_for_backward(rows, narrow, down, up)
        ctx.weight, ctx.scale = base.weight, scale
        outputs = linear(inputs, base.weight, base.bias).contiguous()
        outputs.view(len(rows), -1).addmm_(narrow, up.T)
        return outputs

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        rows, narrow, down, up = ctx.saved_tensors
        by_output = gradients[0].reshape(len(rows), -1).contiguous()
        by_narrow = linear(by_output, up.T).mul_(ctx.scale)
        by_down, by_up = linear(by_narrow.T, rows.T), linear(narrow.T, by_output.T).T
        by_input = None
        if ctx.needs_input_grad[0]:
            by_input = linear(by_output, ctx.weight.T).addmm_(by_narrow, down).view(*gradients[0].shape[:-1], -1)
        return by_input, by_down, by_up.contiguous(), None, None


class _QuickLora(LoraLinear):  # type: ignore[misc]
    def forward(self, inputs: Tensor) -> Any:
        if self.disable_adapters:
            return linear(inputs, self.base_layer.weight, self.base_layer.bias)
        down, up = self.lora_A["default"].weight, self.lora_B["default"].weight
        scale = self.scaling["default"]
        return _LoraProduct.apply(inputs, down, up, self.base_layer, scale)  # type: ignore[no-untyped-call]


class _QuickLinear(torch.nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        return super().forward(inputs) if torch.is_grad_enabled() else linear(inputs, self.weight, self.bias)


def use_quick_layers(model: Any) -> None:
    if model.device.type != "cpu":
        return
    for module in model.modules():
        if type(module) is LoraLinear and not module.lora_variant and not any(module.lora_bias.values()):
            module.__class__ = _QuickLora
        elif type(module) is torch.nn.Linear:
            module.__class__ = _QuickLinear
