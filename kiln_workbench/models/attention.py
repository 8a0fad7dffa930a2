"""The fast path: a model's own layers, run over a prefix tree by an attention function of ours."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from kiln_workbench.models.kernels import use_quick_layers
from kiln_workbench.models.prefix_tree import PrefixTree

# (layer, query, key, value, scale) -> output. Each tensor is (batch, heads, tokens, width).
Attend = Callable[[int, Tensor, Tensor, Tensor, float], Tensor]

# In these, tokens meet only in plain causal attention, and the logits are one linear map of the last hidden state.
FAST_MODEL_TYPES = ("llama", "mistral", "qwen2", "qwen3", "smollm3", "gemma", "olmo2")
_ROPE_OF_FIXED_SCALE = ("default", "linear", "llama3", "yarn")
_SHORT_PREFIX = 0.2
_NAME = "kiln_workbench"


def enable_fast_path(model: Any) -> bool:
    """If the model suits it. From then on the model can only be run by `hidden_states`."""
    config = model.config
    suits = (
        config.model_type in FAST_MODEL_TYPES
        and not getattr(config, "sliding_window", None)
        and not getattr(config, "use_bidirectional_attention", False)
        and config.rope_parameters.get("rope_type") in _ROPE_OF_FIXED_SCALE
        and type(model.get_output_embeddings()) is torch.nn.Linear
    )
    if suits:
        AttentionInterface.register(_NAME, _attention)
        model.set_attn_implementation(_NAME)
        use_quick_layers(model)
    return suits


def hidden_states(model: Any, ids: list[list[int]], positions: list[list[int]], attend: Attend) -> Tensor:
    input_ids, position_ids = torch.tensor(ids, device=model.device), torch.tensor(positions, device=model.device)
    hidden: Tensor = model.model(input_ids, position_ids=position_ids, use_cache=False, attend=attend)[0]
    return hidden


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, _mask: None, *, scaling: float, attend: Attend, **_: Any
) -> tuple[Tensor, None]:
    return attend(module.layer_idx, query, key, value, scaling).transpose(1, 2), None


class TreeAttention:
    """Each sequence's own tokens attend along its path, so the cost grows with the rows, not with their square."""

    def __init__(self, tree: PrefixTree, device: torch.device) -> None:
        self._branches: list[tuple[Tensor, Tensor | None]] = []
        self._sizes = []
        for path, shared in zip(tree.paths, tree.shared, strict=True):
            if own := len(path) - shared:
                mask = None
                if _SHORT_PREFIX * own < shared:
                    mask = torch.ones(own, len(path), dtype=torch.bool, device=device).tril(shared)
                self._branches.append((torch.tensor(path, device=device), mask))
                self._sizes.append(own)

    def __call__(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        outputs = []
        for queries, (path, mask) in zip(torch.split(query, self._sizes, dim=2), self._branches, strict=True):
            own = queries.shape[2]
            if mask is None and own < len(path):  # blank queries for a short prefix let the causal kernel run
                queries = torch.nn.functional.pad(queries, (0, 0, len(path) - own, 0))
            keys, values = key.index_select(2, path), value.index_select(2, path)
            attended = scaled_dot_product_attention(
                queries, keys, values, mask, is_causal=mask is None, scale=scale, enable_gqa=True
            )
            outputs.append(attended[:, :, -own:].transpose(1, 2))
        return (torch.cat(outputs, dim=1) if len(outputs) > 1 else outputs[0]).transpose(1, 2)
