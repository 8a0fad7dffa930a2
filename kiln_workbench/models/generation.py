"""A model on this machine, with or without an adapter, that answers prompts."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor

from kiln_workbench.core.generation import Completion, Prompt
from kiln_workbench.core.rows import Progress
from kiln_workbench.models.attention import enable_fast_path
from kiln_workbench.models.decoding import decode_fast, decode_plain
from kiln_workbench.models.limits import resolve_model
from kiln_workbench.models.lora import load_adapter
from kiln_workbench.models.prefix_tree import shared_length
from kiln_workbench.models.rendering import Renderer
from kiln_workbench.models.runtime import choose_device, computing, default_threads, load_model, working_bytes
from kiln_workbench.models.sampling import Draft

_MOST_ROWS_FAST = 64
_MOST_ROWS_PLAIN = 16
_PROMPTS_SORTED_AT_ONCE = 2048


class LocalModel:
    """A prompt that leaves no room in the model's context gets an empty completion that is `cut_off`."""

    def __init__(
        self, base_model: str, adapter: Path | None = None, *, device: str = "auto", threads: int | None = None
    ) -> None:
        self._info = resolve_model(base_model)
        self._renderer = Renderer.load(base_model)
        self._threads = threads or default_threads()
        self._busy = threading.Lock()
        with computing(self._threads):
            model = load_model(self._info, choose_device(device))
            if adapter and model.dtype == torch.float32:
                model = load_adapter(model, adapter).merge_and_unload()
            elif adapter:  # merging into half precision would round a small change away
                model = load_adapter(model, adapter).get_base_model()
        self._model, self._fast = model, enable_fast_path(model)
        config = model.config.get_text_config()
        heads = getattr(config, "num_attention_heads", 1)
        width = getattr(config, "head_dim", None) or config.hidden_size // heads
        heads = getattr(config, "num_key_value_heads", None) or heads
        token_bytes = 2 * config.num_hidden_layers * heads * width * model.dtype.itemsize
        self._cache_tokens = working_bytes(model) // token_bytes

    def __call__(self, prompts: Sequence[Prompt], progress: Progress | None = None) -> list[list[Completion]]:
        total = sum(prompt.generation.n for prompt in prompts)
        ended = 0

        def report(newly_ended: int) -> None:
            nonlocal ended
            ended += newly_ended
            if progress:
                progress(ended / total)

        completions = []
        with self._busy, computing(self._threads), torch.no_grad():
            for start in range(0, len(prompts), _PROMPTS_SORTED_AT_ONCE):
                groups = [self._drafts(prompt) for prompt in prompts[start : start + _PROMPTS_SORTED_AT_ONCE]]
                fitting = [draft for group in groups for draft in group if draft.most_tokens > 0]
                report(sum(map(len, groups)) - len(fitting))
                for batch in self._batches(fitting):
                    self._write(batch, report)
                completions += [[draft.completion() for draft in group] for group in groups]
        return completions

    def _drafts(self, prompt: Prompt) -> list[Draft]:
        generation, context_length = prompt.generation, self._info.context_length
        rendered = self._renderer.prompt(prompt.messages, prompt.tools, generation.chat_template_kwargs)
        return [Draft(rendered, generation, number, context_length, self._renderer) for number in range(generation.n)]

    def _batches(self, drafts: list[Draft]) -> Iterator[list[Draft]]:
        """Sorted so as to share prefixes on the fast path, and to need little padding on the plain one."""
        batch: list[Draft] = []
        for draft in sorted(drafts, key=lambda draft: (0 if self._fast else len(draft.prompt), draft.prompt)):
            if batch and not self._fits([*batch, draft]):
                yield batch
                batch = []
            batch.append(draft)
        if batch:
            yield batch

    def _fits(self, batch: list[Draft]) -> bool:
        width = max(len(draft.prompt) for draft in batch) + max(draft.most_tokens for draft in batch)
        if self._fast:
            width -= shared_length(batch[0].prompt, batch[-1].prompt)
        elif width > self._info.context_length:
            return False
        most_rows = _MOST_ROWS_FAST if self._fast else _MOST_ROWS_PLAIN
        return len(batch) <= most_rows and len(batch) * width <= self._cache_tokens

    def _write(self, batch: list[Draft], report: Callable[[int], None]) -> None:
        def choose(live: list[int], logits: Tensor) -> list[int | None]:
            tokens = [batch[row].write(scores) for row, scores in zip(live, logits.float().cpu(), strict=True)]
            report(tokens.count(None))
            return tokens

        decode = decode_fast if self._fast else decode_plain
        decode(self._model, [draft.prompt for draft in batch], max(draft.most_tokens for draft in batch), choose)
