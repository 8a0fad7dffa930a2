"""Where a model runs: its device, threads and memory."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from loky import cpu_count
from transformers import AutoModelForCausalLM
from transformers.utils import logging

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.models.limits import ModelInfo
from kiln_workbench.models.rendering import pretrained

_LEAST_WORKING_BYTES = 2**30
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "cannot allocate memory", "not enough memory", "bad_alloc")


def choose_device(name: str) -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        name = next(kind for kind in present if present[kind])
    if not present.get(name):
        raise WorkbenchError(
            "device_unavailable",
            f"torch finds no {name!r} device on this machine.",
            'Use device "auto", or install a build of torch for your GPU.',
        )
    return torch.device(name)


def default_threads() -> int:
    """Half of the cores: torch's threads wait for each other, so one that loses its core stalls them all."""
    return max(1, min(int(cpu_count()) // 2, 16))


@contextmanager
def computing(threads: int) -> Iterator[None]:
    """Uses this many threads, and reports running out of memory as the user's to mend."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not any(words in str(error).lower() for words in _OUT_OF_MEMORY):
            raise
        raise WorkbenchError(
            "out_of_memory",
            "The model ran out of memory.",
            "Use a smaller base_model, leave out the longest rows with max_seq_length and invalid_row_policy "
            '"skip", or close other programs.',
        ) from error
    finally:
        torch.set_num_threads(before)


def load_model(info: ModelInfo, device: torch.device) -> Any:
    """Frozen, with dropout off. Half precision is kept for CUDA, since most CPUs are slower in it."""
    half = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    showed_bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        model = pretrained(AutoModelForCausalLM, info, dtype=torch.bfloat16 if half else torch.float32)
    finally:
        if showed_bars:
            logging.enable_progress_bar()
    return model.to(device).requires_grad_(False).eval()


def working_bytes(model: Any) -> int:
    """How much memory one batch may take beside the weights. It is the same on every run, so batches are too."""
    weights = int(model.get_memory_footprint())
    if model.device.type == "cuda":
        return max(
            _LEAST_WORKING_BYTES, int(torch.cuda.get_device_properties(model.device).total_memory - weights) // 3
        )
    return max(_LEAST_WORKING_BYTES, weights // 3)
