"""What SFT and GRPO minimise, and in which order they take their rows."""

from __future__ import annotations

import random
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from kiln_workbench.core.advantages import advantages, has_equal_rewards, rewards_of
from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.rows import Row, completions_of
from kiln_workbench.core.training_config import GrpoConfig, SftConfig
from kiln_workbench.models.limits import provenance_of
from kiln_workbench.models.policy import Policy
from kiln_workbench.models.rendering import Renderer, Sample
from kiln_workbench.models.templates import UnusableRowError


class Term(NamedTuple):
    """A sample with what the loss needs to know of it."""

    sample: Sample
    advantage: float = 1.0
    recorded: list[float] | None = None


class Batch(NamedTuple):
    """The rows of one optimizer step; or, with `completion`, that one completion of the row."""

    epoch: int
    rows: list[int]
    completion: int | None = None


class Objective(ABC):
    total_steps: int
    rows_seen: int
    skipped_groups = 0

    def __init__(self, config: SftConfig | GrpoConfig, renderer: Renderer, limit: int) -> None:
        self._skips_bad_rows = config.invalid_row_policy == "skip"
        self._renderer, self._limit = renderer, limit

    @abstractmethod
    def batches(self) -> Iterator[Batch]: ...

    @abstractmethod
    def _row_terms(self, row: Row) -> list[Term]: ...

    @abstractmethod
    def _summed_loss(self, policy: Policy, terms: Sequence[Term]) -> Tensor: ...

    def terms(self, row: Row, *, lenient: bool = False) -> list[Term]:
        """Empty for a bad row that may be skipped."""
        try:
            return self._row_terms(row)
        except UnusableRowError:
            if lenient or self._skips_bad_rows:
                return []
            raise

    def backward(self, policy: Policy, terms: Sequence[Term]) -> float:
        """Adds the gradient of the mean loss per target token, and returns that loss."""
        tokens, total = _tokens(terms), 0.0
        for part in _micro_batches(policy, terms):
            loss = self._summed_loss(policy, part) / tokens
            torch.autograd.backward(loss)
            total += loss.item()
        return total


@torch.no_grad()
def validation_loss(policy: Policy, terms: Sequence[Term]) -> float:
    """Cross-entropy weighted by advantage. GRPO's own loss would not do: its value hardly depends on the model."""
    total = 0.0
    for part in _micro_batches(policy, terms):
        logprobs = policy.logprobs([term.sample for term in part])
        total -= sum(term.advantage * logprob.sum().item() for term, logprob in zip(part, logprobs, strict=True))
    return total / _tokens(terms)


class Sft(Objective):
    def __init__(self, rows: Sequence[Row], config: SftConfig, renderer: Renderer, limit: int) -> None:
        super().__init__(config, renderer, limit)
        self._config, self._count = config, len(rows)
        self.total_steps = config.epochs * -(-len(rows) // config.batch_size)
        self.rows_seen = config.epochs * len(rows)

    def batches(self) -> Iterator[Batch]:
        order, size = list(range(self._count)), self._config.batch_size
        draw = random.Random(self._config.seed)
        for epoch in range(1, self._config.epochs + 1):
            if not self._config.training_profile:
                draw.shuffle(order)
            yield from (Batch(epoch, order[start : start + size]) for start in range(0, len(order), size))

    def _row_terms(self, row: Row) -> list[Term]:
        return [Term(sample) for sample in self._renderer.samples(row, self._limit)]

    def _summed_loss(self, policy: Policy, terms: Sequence[Term]) -> Tensor:
        return -torch.cat(policy.logprobs([term.sample for term in terms])).sum()


class Grpo(Objective):
    def __init__(self, rows: Sequence[Row], config: GrpoConfig, renderer: Renderer, limit: int) -> None:
        super().__init__(config, renderer, limit)
        self._config = config
        self._groups = [
            (index, len(completions_of(row)))
            for index, row in enumerate(rows)
            if not (config.dynamic_sampling and has_equal_rewards(row))
        ]
        if not self._groups:
            raise WorkbenchError(
                config.error_code,
                "In every group all the rewards are equal, so there is nothing to learn.",
                "Sample more completions for each prompt, or use a reward that tells them apart.",
            )
        random.Random(config.seed).shuffle(self._groups)
        self.rows_seen = len(self._groups)
        self.skipped_groups = len(rows) - self.rows_seen
        self.total_steps = sum(1 for _ in self.batches())

    def batches(self) -> Iterator[Batch]:
        for index, size in self._groups:
            if self._config.loss_aggregation == "token_level":
                yield Batch(1, [index])
            else:
                yield from (Batch(1, [index], completion) for completion in range(size))

    def _row_terms(self, row: Row) -> list[Term]:
        recorded = self._config.behavior_policy == "recorded"
        samples = self._renderer.samples(row, self._limit, recorded=recorded)
        gains = advantages(rewards_of(row), self._config.advantage_mode)
        return [
            Term(sample, gain, provenance_of(completion)["logprobs"] if recorded else None)
            for sample, gain, completion in zip(samples, gains, completions_of(row), strict=True)
        ]

    def _summed_loss(self, policy: Policy, terms: Sequence[Term]) -> Tensor:
        config, samples = self._config, [term.sample for term in terms]
        has_kl = config.kl_coeff and config.kl_reference_policy.kind != "none"
        reference = torch.cat(policy.reference_logprobs(samples)) if has_kl else None
        logprobs = policy.logprobs(samples)
        loss = torch.cat([self._policy_term(*pair) for pair in zip(terms, logprobs, strict=True)])
        if reference is not None:
            drift = torch.cat(logprobs) - reference
            loss = loss + config.kl_coeff * (drift if config.kl_estimator == "k1" else torch.expm1(-drift) + drift)
        return loss.sum()

    def _policy_term(self, term: Term, logprobs: Tensor) -> Tensor:
        config = self._config
        if term.recorded is None:
            return -term.advantage * torch.exp(logprobs - logprobs.detach())
        log_ratio = logprobs - logprobs.new_tensor(term.recorded)
        if config.is_level == "sequence":
            log_ratio = log_ratio.mean().expand_as(log_ratio)
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - config.clip_epsilon, 1 + (config.clip_eps_high or config.clip_epsilon))
        return -torch.minimum(ratio * term.advantage, clipped * term.advantage)


def _tokens(terms: Sequence[Term]) -> int:
    return sum(len(term.sample.targets) for term in terms)


def _micro_batches(policy: Policy, terms: Sequence[Term]) -> Iterator[list[Term]]:
    return ([terms[index] for index in part] for part in policy.micro_batches([term.sample for term in terms]))
