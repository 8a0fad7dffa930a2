"""Training a LoRA adapter by SFT or GRPO."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import torch

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.rows import Row
from kiln_workbench.core.schema import Model
from kiln_workbench.core.training_config import DEFAULT_BASE_MODEL, GrpoConfig, SftConfig
from kiln_workbench.models.checkpoints import Checkpoints, saving
from kiln_workbench.models.limits import resolve_model
from kiln_workbench.models.lora import trainable_adapter
from kiln_workbench.models.objectives import Batch, Grpo, Objective, Sft, Term, validation_loss
from kiln_workbench.models.policy import Policy
from kiln_workbench.models.rendering import Renderer
from kiln_workbench.models.runtime import choose_device, computing, default_threads, load_model

_LIBRARIES = ("torch", "transformers", "peft", "tokenizers")
_WARM_UP_SHARE = 0.05
_MOST_GRADIENT_NORM = 1.0


class Step(NamedTuple):
    """`step` and `epoch` count from 1."""

    step: int
    total_steps: int
    epoch: int
    loss: float
    validation_loss: float | None = None


class TrainingResult(Model):
    steps: int
    final_loss: float
    final_validation_loss: float | None
    learning_rate: float
    lora_rank: int
    lora_alpha: float
    device: str
    threads: int
    fast_path: bool
    model_revision: str
    skipped_groups: int
    skipped_rows: int
    resumed_from_step: int | None
    library_versions: dict[str, str]


@dataclass
class _Progress:
    step: int = 0
    loss: float | None = None
    validation_loss: float | None = None
    skipped_rows: int = 0


def train(
    rows: Sequence[Row],
    validation_rows: Sequence[Row],
    config: SftConfig | GrpoConfig,
    *,
    output: Path,
    checkpoints: Path,
    base_adapter: Path | None,
    on_step: Callable[[Step], None],
) -> TrainingResult:
    """Saves a PEFT adapter in `output`, going on from the run's checkpoint if it has one. `on_step` may raise."""
    info = resolve_model(config.base_model or DEFAULT_BASE_MODEL)
    device, threads = choose_device(config.device), config.threads or default_threads()
    renderer, limit = Renderer.load(info.name), min(config.max_seq_length or info.context_length, info.context_length)
    objective = (
        Sft(rows, config, renderer, limit) if isinstance(config, SftConfig) else Grpo(rows, config, renderer, limit)
    )
    with computing(threads):
        policy = Policy(trainable_adapter(load_model(info, device), config, base_adapter))
        descent = _Descent(policy, objective, config)
        validation = _Validation(validation_rows, objective)
        run = f"{info} {len(rows)} {config.model_dump_json()}"
        saved = Checkpoints(checkpoints, run, config.checkpoint_interval, descent.optimizer)
        progress = _Progress(**saved.restore())
        resumed_from = progress.step
        terms_of = lru_cache(maxsize=1)(lambda index: objective.terms(rows[index]))
        for step, batch in islice(enumerate(objective.batches(), 1), resumed_from, None):
            progress.step = step
            if terms := _terms(terms_of, batch, progress):
                progress.loss = descent.step(step, terms)
            if validating := validation.is_due(step):
                progress.validation_loss = _finite(validation_loss(policy, validation.terms), step, config)
            if progress.loss is not None:
                validated = progress.validation_loss if validating else None
                on_step(Step(step, objective.total_steps, batch.epoch, progress.loss, validated))
            if saved.is_due(step):
                saved.save(asdict(progress))
        if progress.loss is None:
            raise WorkbenchError(config.error_code, "No row can be trained on.", "Look at a row as the model sees it.")
        with saving("adapter"):
            policy.adapted.save_pretrained(str(output), save_embedding_layers=False)
            (output / "README.md").unlink(missing_ok=True)  # PEFT's blank model card
    lora = policy.adapted.peft_config["default"]
    return TrainingResult(
        steps=progress.step,
        final_loss=progress.loss,
        final_validation_loss=progress.validation_loss,
        learning_rate=config.rate,
        lora_rank=lora.r,
        lora_alpha=lora.lora_alpha,
        device=device.type,
        threads=threads,
        fast_path=policy.fast,
        model_revision=info.revision,
        skipped_groups=objective.skipped_groups,
        skipped_rows=progress.skipped_rows,
        resumed_from_step=resumed_from or None,
        library_versions={name: version(name) for name in _LIBRARIES},
    )


class _Descent:
    def __init__(self, policy: Policy, objective: Objective, config: SftConfig | GrpoConfig) -> None:
        self._policy, self._objective, self._config = policy, objective, config
        self._online = isinstance(config, SftConfig) and config.training_profile is not None
        self._weights = [weight for weight in policy.adapted.parameters() if weight.requires_grad]
        self.optimizer = torch.optim.AdamW(self._weights, lr=config.rate, weight_decay=0.0, fused=True)

    def step(self, number: int, terms: list[Term]) -> float:
        loss = _finite(self._objective.backward(self._policy, terms), number, self._config)
        most_norm = math.inf if self._online else _MOST_GRADIENT_NORM
        _finite(torch.nn.utils.clip_grad_norm_(self._weights, most_norm).item(), number, self._config)
        share = 1.0 if self._online else _rate_share(number, self._objective.total_steps)
        self.optimizer.param_groups[0]["lr"] = self._config.rate * share
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss


class _Validation:
    """A fixed sample, scored at even intervals and at the end. It reads about a fifth as many rows as training."""

    def __init__(self, rows: Sequence[Row], objective: Objective) -> None:
        allowance = objective.rows_seen // 5
        size = min(len(rows), max(8, min(allowance // 5, 256)))
        chosen = random.Random(0).sample(range(len(rows)), size)
        self.terms = [term for index in chosen for term in objective.terms(rows[index], lenient=True)]
        times = max(2, min(allowance // size, 20)) if self.terms else 0
        self._steps = {math.ceil(objective.total_steps * turn / times) for turn in range(1, times + 1)}

    def is_due(self, step: int) -> bool:
        return step in self._steps


def _terms(terms_of: Callable[[int], list[Term]], batch: Batch, progress: _Progress) -> list[Term]:
    by_row = [terms_of(index) for index in batch.rows]
    if batch.epoch == 1 and not batch.completion:
        progress.skipped_rows += by_row.count([])
    terms = [term for row_terms in by_row for term in row_terms]
    return terms if batch.completion is None else terms[batch.completion : batch.completion + 1]


def _rate_share(step: int, total_steps: int) -> float:
    warm_up = math.ceil(total_steps * _WARM_UP_SHARE)
    return min(step / warm_up, (total_steps + 1 - step) / (total_steps + 1 - warm_up))


def _finite(value: float, step: int, config: SftConfig | GrpoConfig) -> float:
    if not math.isfinite(value):
        raise WorkbenchError(
            "training_diverged",
            f"The loss or its gradient stopped being a finite number at step {step:,}.",
            f"Lower learning_rate, which was {config.rate:g}. For GRPO, also look for huge rewards.",
        )
    return value
