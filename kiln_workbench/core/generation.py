"""What is asked of a model, and what comes back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from pydantic import Field, field_validator

from kiln_workbench.core.rows import MAX_DEPTH, Message, Progress, too_deep
from kiln_workbench.core.schema import Model, Seed


class Generation(Model):
    temperature: float = Field(0.0, ge=0)
    top_p: float = Field(1.0, gt=0, le=1)
    top_k: int = Field(0, ge=0)
    max_tokens: int = Field(256, ge=1)
    n: int = Field(1, ge=1, le=128)
    stop: list[str] = Field(default_factory=list)
    seed: Seed | None = None
    chat_template_kwargs: dict[str, Any] | None = None

    @field_validator("chat_template_kwargs")
    @classmethod
    def _can_be_read_back(cls, options: dict[str, Any] | None) -> dict[str, Any] | None:
        if too_deep(options):
            raise ValueError(f"must not be nested more than {MAX_DEPTH} levels deep")
        return options


class Prompt(NamedTuple):
    messages: list[Message]
    generation: Generation
    tools: list[dict[str, Any]] | None = None


class Completion(NamedTuple):
    text: str
    cut_off: bool = False
    token_ids: list[int] | None = None
    logprobs: list[float] | None = None


class Generate(Protocol):
    """A model, local or remote: `generation.n` completions for each prompt, in order."""

    def __call__(self, prompts: Sequence[Prompt], progress: Progress | None = None) -> list[list[Completion]]: ...
