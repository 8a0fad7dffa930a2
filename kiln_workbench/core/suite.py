"""A suite: examples, how to prompt a model with them, and how to score what it says."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal, Self

import orjson
from pydantic import AfterValidator, Field, ValidationError, field_serializer, field_validator, model_validator

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.generation import Generation, Prompt
from kiln_workbench.core.rows import Message, Partition, messages_of, row_problem
from kiln_workbench.core.schema import Model, describe_invalid
from kiln_workbench.core.scoring.kinds import Scorer, needs_target, parts_of

PROVENANCE_KEY = "kiln_dataset_provenance"
Digest = Annotated[str, Field(pattern="^sha256:[0-9a-f]{64}$")]


def _absent(value: object) -> bool:
    return value is None or value == []


def _named(tool: dict[str, Any]) -> dict[str, Any]:
    function = tool.get("function")
    name = (function.get("name") if isinstance(function, dict) else None) or tool.get("name")
    if not isinstance(name, str) or not name.strip():
        raise ValueError('a tool needs a "function.name" or a "name"')
    return tool


Tool = Annotated[dict[str, Any], AfterValidator(_named)]


class SourceRow(Model):
    row_number: int = Field(ge=1)
    content_sha256: Digest
    normalized_sha256: Digest
    group_id: str | None = Field(default=None, exclude_if=_absent)
    session_id: str | None = Field(default=None, exclude_if=_absent)


class Provenance(Model):
    dataset: str
    source_split: Partition
    row: SourceRow


class Example(Model):
    error_code = "eval_invalid_request"

    id: str | None = Field(default=None, pattern=r"\S", exclude_if=_absent)
    messages: list[Message]
    target: str | None = Field(default=None, exclude_if=_absent)
    aliases: list[str] = Field(default_factory=list, exclude_if=_absent)
    tags: list[str] = Field(default_factory=list, exclude_if=_absent)
    metadata: dict[str, Any] | None = Field(default=None, exclude_if=_absent)
    scorer: Scorer | None = Field(default=None, exclude_if=_absent)
    generation: Generation | None = Field(default=None, exclude_if=_absent)
    weight: float = Field(default=1.0, ge=0)
    tools: list[Tool] | None = Field(default=None, exclude_if=lambda tools: tools is None)

    @field_validator("messages")
    @classmethod
    def _readable_messages(cls, messages: list[Message]) -> list[Message]:
        if problem := row_problem({"messages": messages}, "sft_chat"):
            raise ValueError(problem)
        return messages_of({"messages": messages})

    @model_validator(mode="after")
    def _readable_provenance(self) -> Self:
        try:
            _ = self.provenance
        except ValidationError as error:
            raise ValueError(f"{PROVENANCE_KEY} is malformed: {describe_invalid(error.errors())}") from None
        return self

    @field_serializer("generation", when_used="unless-none")
    def _only_what_was_set(self, generation: Generation) -> dict[str, Any]:
        return generation.model_dump(mode="json", exclude_unset=True)

    @property
    def provenance(self) -> Provenance | None:
        metadata = self.metadata or {}
        return Provenance.model_validate(metadata[PROVENANCE_KEY]) if PROVENANCE_KEY in metadata else None

    @property
    def resolved_id(self) -> str:
        if self.id is not None:
            return self.id
        parts = [f"{message['role']}\0{message['content']}\0" for message in self.messages]
        parts += [] if self.target is None else [f"|t|{self.target}"]
        parts += [f"|a|{alias}" for alias in self.aliases]
        return hashlib.sha256("".join(parts).encode()).hexdigest()[:16]


class Aggregation(Model):
    """How the k completions of one example become one outcome."""

    kind: Literal["single", "mean_at_k", "pass_at_k", "majority_at_k"] = "single"
    k: int | None = Field(default=None, ge=1, le=128, exclude_if=_absent)

    @model_validator(mode="after")
    def _k_suits_the_kind(self) -> Self:
        if (self.kind == "single") != (self.k is None):
            raise ValueError("single takes no k" if self.k else f"{self.kind} needs k")
        if self.kind == "majority_at_k" and self.completions % 2 == 0:
            raise ValueError("majority_at_k needs an odd k")
        return self

    @property
    def completions(self) -> int:
        return self.k or 1


class SuiteSummary(Model):
    name: str
    description: str | None
    num_examples: int
    completions_per_example: int
    aggregation: Aggregation
    schema_version: int
    default_scorer_kind: str
    tags: dict[str, int]


class SuiteDefinition(Model):
    error_code = "eval_invalid_request"

    name: str
    description: str | None = Field(default=None, exclude_if=_absent)
    default_scorer: Scorer
    generation: Generation = Field(default_factory=lambda: Generation.parse({}))
    aggregation: Aggregation = Field(default_factory=Aggregation)
    system_prompt: str | None = Field(default=None, exclude_if=_absent)
    examples: list[Example] = Field(min_length=1)
    schema_version: Literal[1, 2] = 1
    tools: list[Tool] | None = Field(default=None, exclude_if=_absent)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.aggregation.kind != "single" and self.schema_version == 1:
            raise ValueError(f"{self.aggregation.kind} needs schema_version 2")
        if problem := self._count_problem(self._generations(None)):
            raise ValueError(problem)
        given = Counter(example.id for example in self.examples if example.id is not None)
        if repeated := [name for name, count in given.items() if count > 1]:
            raise ValueError(f"more than one example has the id {repeated[0]!r}")
        try:
            orjson.dumps(self.model_dump())
        except orjson.JSONEncodeError as error:
            raise ValueError(f"the suite cannot be written as JSON: {error}") from None
        self.examples = with_unique_ids(self.examples)
        return self

    def summary(self) -> SuiteSummary:
        return SuiteSummary(
            name=self.name,
            description=self.description,
            num_examples=len(self.examples),
            completions_per_example=self.aggregation.completions,
            aggregation=self.aggregation,
            schema_version=self.schema_version,
            default_scorer_kind=self.default_scorer.kind,
            tags=dict(sorted(Counter(tag for example in self.examples for tag in set(example.tags)).items())),
        )

    @property
    def content_sha256(self) -> str:
        return _digest(self.model_dump(mode="json"))

    def generation_sha256(self, generation_override: Generation | None = None) -> str:
        return _digest([generation.model_dump(mode="json") for generation in self._generations(generation_override)])

    def scorer_for(self, example: Example) -> Scorer:
        return example.scorer or self.default_scorer

    def scorers(self) -> Iterator[Scorer]:
        """Every scorer in use, with those nested in others: the place to look for judges and functions."""
        return (part for example in self.examples for part in parts_of(self.scorer_for(example)))

    def unscorable(self) -> list[int]:
        """The positions of the examples whose scorer needs a target that they lack."""
        examples = enumerate(self.examples)
        return [at for at, example in examples if example.target is None and needs_target(self.scorer_for(example))]

    def prompts(self, generation_override: Generation | None = None) -> list[Prompt]:
        generations = self._generations(generation_override)
        if problem := self._count_problem(generations):
            raise WorkbenchError(self.error_code, f"{problem}.", "Leave n out; the suite's aggregation sets it.")
        system = [{"role": "system", "content": self.system_prompt}] if self.system_prompt else []
        return [
            Prompt(
                example.messages if example.messages[0]["role"] == "system" else system + example.messages,
                generation,
                (self.tools if example.tools is None else example.tools) or None,
            )
            for example, generation in zip(self.examples, generations, strict=True)
        ]

    def _generations(self, override: Generation | None) -> list[Generation]:
        shared = overridden(self.generation, override)
        return [
            overridden(overridden(self.generation, example.generation), override) if example.generation else shared
            for example in self.examples
        ]

    def _count_problem(self, generations: Iterable[Generation]) -> str | None:
        needed = self.aggregation.completions
        wrong = next((generation.n for generation in generations if generation.n != needed), None)
        return f"generation.n is {wrong}, but aggregation {self.aggregation.kind} needs {needed}" if wrong else None


def overridden(generation: Generation, override: Generation | None) -> Generation:
    return generation if override is None else generation.model_copy(update=override.model_dump(exclude_unset=True))


def with_unique_ids(examples: list[Example]) -> list[Example]:
    """Numbers the repeats of an id. A derived id ignores tool calls, so distinct examples can share one."""
    names = [example.resolved_id for example in examples]
    taken = set(names)
    uses: Counter[str] = Counter()
    unique = []
    for example, name in zip(examples, names, strict=True):
        uses[name] += 1
        while uses[name] > 1 and f"{name}-{uses[name]}" in taken:
            uses[name] += 1
        unique.append(example if uses[name] == 1 else example.model_copy(update={"id": f"{name}-{uses[name]}"}))
    return unique


def _digest(value: Any) -> str:
    return f"sha256:{hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()}"
