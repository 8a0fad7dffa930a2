"""One completion as it is written: which token comes next, and when it ends."""

from __future__ import annotations

import random

import numpy as np
import torch
from torch import Tensor

from kiln_workbench.core.generation import Completion, Generation
from kiln_workbench.models.rendering import RenderedPrompt, Renderer


class Draft:
    """Its random numbers depend on the seed, the prompt and `number` alone, never on the batch."""

    def __init__(
        self, prompt: RenderedPrompt, generation: Generation, number: int, context_length: int, renderer: Renderer
    ) -> None:
        self.prompt = prompt.ids
        self.most_tokens = min(generation.max_tokens, context_length - len(prompt.ids))
        self._opening, self._generation, self._renderer = prompt.opening, generation, renderer
        self._random = (
            random.Random(f"{generation.seed or 0} {number} {prompt.ids}") if generation.temperature else None
        )
        self._stops = [stop for stop in generation.stop if stop]
        self._tokens: list[int] = []
        self._logprobs: list[float] = []
        self._stopped = False

    def write(self, logits: Tensor) -> int | None:
        """The next token to feed the model, or None if this one was the last."""
        if self._random:
            token = _sample(logits, self._generation, self._random.random())
            self._logprobs.append(logits.log_softmax(0)[token].item())
        else:
            token = int(logits.numpy().argmax())
        self._tokens.append(token)
        self._stopped = token in self._renderer.stop_ids or self._reached_stop_string()
        return None if self._stopped or len(self._tokens) == self.most_tokens else token

    def completion(self) -> Completion:
        text = self._renderer.answer_text(self._tokens)
        end = min((text.find(stop) for stop in self._stops if stop in text), default=len(text))
        completion = Completion(self._opening + text[:end], cut_off=not self._stopped)
        return completion._replace(token_ids=self._tokens, logprobs=self._logprobs) if self._random else completion

    def _reached_stop_string(self) -> bool:
        return any(stop in self._renderer.decode(self._tokens[-len(stop.encode()) - 1 :]) for stop in self._stops)


def _sample(logits: Tensor, generation: Generation, uniform: float) -> int:
    tokens = torch.arange(len(logits))
    if generation.top_k or generation.top_p < 1:
        logits, tokens = logits.topk(min(generation.top_k or len(logits), len(logits)))
    totals = ((logits - logits.max()).double() / generation.temperature).exp().cumsum(0).numpy()
    last = np.searchsorted(totals, generation.top_p * totals[-1])
    return int(tokens[int(np.searchsorted(totals, (1 - uniform) * totals[last]))])
