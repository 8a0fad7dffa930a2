"""The log-probabilities that a model in training gives to target tokens, in bounded memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.utils.checkpoint import checkpoint
from transformers.modeling_layers import GradientCheckpointingLayer

from kiln_workbench.models.attention import TreeAttention, enable_fast_path, hidden_states
from kiln_workbench.models.kernels import linear
from kiln_workbench.models.prefix_tree import PrefixTree, packs
from kiln_workbench.models.rendering import Sample
from kiln_workbench.models.runtime import working_bytes

_MOST_TOKENS = 8192
_LOGITS_AT_ONCE = 8_000_000  # a little under the 32 MiB from which glibc maps fresh pages for every request


class Policy:
    """A PEFT model. `token_budget` is how many tokens' activations fit in its working memory."""

    def __init__(self, adapted: Any) -> None:
        self.adapted = adapted
        self._model = model = adapted.get_base_model()
        self.fast = enable_fast_path(model)
        config = model.config.get_text_config()
        inner = getattr(config, "intermediate_size", None) or 4 * config.hidden_size
        token_bytes = config.num_hidden_layers * (8 * config.hidden_size + 4 * inner) * model.dtype.itemsize
        self.token_budget: int = max(1, min(_MOST_TOKENS, working_bytes(model) // token_bytes))
        layers = (module for module in model.modules() if isinstance(module, GradientCheckpointingLayer))
        self._layers = [(layer, layer.forward) for layer in layers]
        self._head = model.get_output_embeddings()
        self._head_is_last = self.fast or self._logits_come_straight_from_head()

    def micro_batches(self, samples: Sequence[Sample]) -> Iterator[list[int]]:
        if self.fast:
            return packs([sample.ids[:-1] for sample in samples], self.token_budget)
        return ([index] for index in range(len(samples)))

    def logprobs(self, samples: Sequence[Sample]) -> list[Tensor]:
        """For one micro-batch: each sample's log-probability at each of its targets."""
        if not self.fast:
            return [self._plain_logprobs(sample) for sample in samples]
        tree = PrefixTree([sample.ids[:-1] for sample in samples])
        self._recompute_layers_for(len(tree.ids))
        hidden = hidden_states(self._model, [tree.ids], [tree.positions], TreeAttention(tree, self._model.device))[0]
        before = [path[at - 1] for path, sample in zip(tree.paths, samples, strict=True) for at in sample.targets]
        logprobs = self._read_off(hidden[before], [sample.ids[at] for sample in samples for at in sample.targets])
        return list(torch.split(logprobs, [len(sample.targets) for sample in samples]))

    def reference_logprobs(self, samples: Sequence[Sample]) -> list[Tensor]:
        with torch.no_grad(), self.adapted.disable_adapter():
            return self.logprobs(samples)

    def _plain_logprobs(self, sample: Sample) -> Tensor:
        self._recompute_layers_for(len(sample.ids))
        before, tokens = [at - 1 for at in sample.targets], [sample.ids[at] for at in sample.targets]
        if self._head_is_last:
            return self._read_off(self._plain_pass(sample.ids[:-1], [0])[0][before], tokens)
        logits = self._plain_pass(sample.ids[:-1], before)[1]
        return -cross_entropy(logits.float(), torch.tensor(tokens, device=logits.device), reduction="none")

    def _plain_pass(self, ids: list[int], scored: list[int]) -> tuple[Tensor, Tensor]:
        """The model's own forward pass: every last hidden state, and the logits at the `scored` positions alone."""
        hidden = []

        def narrow(_: Any, inputs: tuple[Tensor]) -> Tensor:
            hidden.append(inputs[0][0])
            return inputs[0][:, scored]

        with self._head.register_forward_pre_hook(narrow):
            logits = self._model(torch.tensor([ids], device=self._model.device), use_cache=False).logits[0]
        return hidden[0], logits

    @torch.no_grad()
    def _logits_come_straight_from_head(self) -> bool:
        """Some models scale or cap them afterwards."""
        hidden, logits = self._plain_pass([3, 4], [0, 1])
        return type(self._head) is torch.nn.Linear and torch.equal(self._head(hidden).float(), logits.float())

    def _read_off(self, hidden: Tensor, tokens: list[int]) -> Tensor:
        chosen = torch.tensor(tokens, device=hidden.device)
        logprobs: Tensor = _TargetLogprobs.apply(hidden, chosen, self._head)  # type: ignore[no-untyped-call]
        return logprobs

    def _recompute_layers_for(self, tokens: int) -> None:
        """Layers whose activations would not fit are run again in the backward pass."""
        kept = len(self._layers) * self.token_budget // tokens
        for depth, (layer, forward) in enumerate(reversed(self._layers)):
            layer.forward = forward if depth < kept else partial(checkpoint, forward, use_reentrant=False)


class _TargetLogprobs(torch.autograd.Function):
    """The output layer is frozen, so each gradient is known at once and no logits need be kept."""

    @staticmethod
    def forward(ctx: Any, hidden: Tensor, tokens: Tensor, head: Any) -> Tensor:
        logprobs, slopes = [], []
        rows = max(128, _LOGITS_AT_ONCE // len(head.weight))
        for states, chosen in zip(torch.split(hidden, rows), torch.split(tokens, rows), strict=True):
            scores = linear(states, head.weight, head.bias).float()
            torch.log_softmax(scores, dim=1, out=scores)
            logprobs.append(scores.gather(1, chosen[:, None])[:, 0])
            if ctx.needs_input_grad[0]:
                slopes.append(head.weight[chosen] - linear(scores.exp_().to(hidden.dtype), head.weight.T))
        if slopes:
            ctx.save_for_backward(torch.cat(slopes))
        return torch.cat(logprobs)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        (slopes,) = ctx.saved_tensors
        return (gradients[0][:, None] * slopes).to(slopes.dtype), None, None
