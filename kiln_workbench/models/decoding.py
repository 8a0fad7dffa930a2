"""Running a model token by token. `choose` takes each live row's logits, and gives its next token or None to end it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig, LogitsProcessorList, StoppingCriteriaList

from kiln_workbench.models.attention import TreeAttention, hidden_states
from kiln_workbench.models.prefix_tree import PrefixTree, shared_length

Choose = Callable[[list[int], Tensor], list[int | None]]


def decode_fast(model: Any, prompts: list[list[int]], most_tokens: int, choose: Choose) -> None:
    """The prompts must be sorted."""
    tree = PrefixTree(prompts)
    cache = _Cache(tree, shared_length(prompts[0], prompts[-1]), most_tokens, model.device)
    hidden = hidden_states(model, [tree.ids], [tree.positions], cache.fill)[0, [path[-1] for path in tree.paths]]
    live = list(range(len(prompts)))
    for written in range(most_tokens):
        tokens = choose(live, model.get_output_embeddings()(hidden))
        kept = [at for at, token in enumerate(tokens) if token is not None]
        if not kept:
            return
        live = [live[at] for at in kept]
        cache.advance(kept)
        ids = [[token] for token in tokens if token is not None]
        hidden = hidden_states(model, ids, [[len(prompts[row]) + written] for row in live], cache.attend)[:, 0]


class _Cache:
    """Keys and values: the prefix that every row shares is held once, and the rest of each row is right-aligned."""

    def __init__(self, tree: PrefixTree, shared: int, room: int, device: torch.device) -> None:
        self._tree_attention = TreeAttention(tree, device)
        self._shared = shared
        self._used = max(map(len, tree.paths)) - shared
        self._sources = torch.tensor(
            [[-1] * (self._used + shared - len(path)) + path[shared:] for path in tree.paths], device=device
        ).long()
        self._is_padding = torch.nn.functional.pad(self._sources < 0, (0, room))[:, None, None]
        self._prefixes: list[tuple[Tensor, ...]] = []
        self._rows: list[tuple[Tensor, ...]] = []

    def fill(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        self._prefixes.append(tuple(part[0, :, : self._shared].contiguous() for part in (key, value)))
        self._rows.append(tuple(self._spread(part[0]) for part in (key, value)))
        return self._tree_attention(layer, query, key, value, scale)

    def advance(self, kept: list[int]) -> None:
        """Drops the rows that have ended, and makes room for one more token in the rest."""
        if len(kept) < len(self._is_padding):
            self._is_padding = self._is_padding[kept]
            index = torch.tensor(kept, device=self._is_padding.device)
            for parts in self._rows:
                for part in parts:
                    part[: len(kept), :, : self._used] = part[:, :, : self._used].index_select(0, index)
        self._used += 1

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        count, heads, _, width = key.shape
        prefix_keys, prefix_values = self._prefixes[layer]
        keys, values = (part[:count, :, : self._used] for part in self._rows[layer])
        keys[:, :, -1:], values[:, :, -1:] = key, value
        queries = query.reshape(count, heads, -1, width) * scale
        own_scores = (queries @ keys.mT).masked_fill_(self._is_padding[..., : self._used], -torch.inf)
        scores = torch.cat([torch.einsum("bhgw,htw->bhgt", queries, prefix_keys), own_scores], dim=-1)
        on_prefix, on_own = scores.float().softmax(-1).to(query.dtype).tensor_split([self._shared], dim=-1)
        attended = torch.einsum("bhgt,htw->bhgw", on_prefix, prefix_values) + on_own @ values
        return attended.reshape(query.shape)

    def _spread(self, packed: Tensor) -> Tensor:
        rows = packed.new_empty(len(self._sources), len(packed), self._is_padding.shape[-1], packed.shape[-1])
        rows[:, :, : self._used] = packed[:, self._sources].transpose(0, 1)
        return rows


def decode_plain(model: Any, prompts: list[list[int]], most_tokens: int, choose: Choose) -> None:
    """Through the model's own `generate`, which knows its cache. Every row runs until the last one ends."""
    width = max(map(len, prompts))
    ids = torch.tensor([[-1] * (width - len(prompt)) + prompt for prompt in prompts], device=model.device)
    live = list(range(len(prompts)))

    def force_choice(_: Tensor, logits: Tensor) -> Tensor:
        going = {row: token for row, token in zip(live, choose(live, logits[live]), strict=True) if token is not None}
        live[:] = going
        forced = torch.zeros_like(logits)
        forced[live, list(going.values())] = 1
        return forced

    # The model's own settings, such as a repetition penalty, would change the logits before we see them.
    model.generation_config = GenerationConfig(max_new_tokens=most_tokens, do_sample=False, pad_token_id=0)
    model.generate(
        ids.clamp(min=0),
        attention_mask=(ids >= 0).long(),
        logits_processor=LogitsProcessorList([force_choice]),
        stopping_criteria=StoppingCriteriaList([lambda *_, **__: torch.full((len(ids),), not live, device=ids.device)]),
    )
