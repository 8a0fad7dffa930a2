"""A dataset's manifest and split settings, under Kiln's field names."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import Any, Self

from pydantic import ConfigDict, Field, model_validator

from kiln_workbench.core.rows import Format, Level, Row, messages_of
from kiln_workbench.core.schema import Model, Seed

MANIFEST_VERSION = 2
STATS_ROWS = 1000


class SplitConfig(Model):
    model_config = ConfigDict(frozen=True)
    error_code = "dataset_invalid"

    seed: Seed
    train_percent: int = Field(gt=0, lt=100)
    validation_percent: int = Field(ge=0, lt=100)

    @model_validator(mode="after")
    def _leave_a_holdout(self) -> Self:
        if self.holdout_percent <= 0:
            raise ValueError("train_percent and validation_percent must add up to less than 100, to leave a holdout")
        return self

    @property
    def holdout_percent(self) -> int:
        return 100 - self.train_percent - self.validation_percent

    @property
    def percents(self) -> tuple[int, int, int]:
        return self.train_percent, self.validation_percent, self.holdout_percent


class SplitPolicy(Model):
    model_config = ConfigDict(frozen=True)
    error_code = "dataset_invalid"

    link: Level = "prompt"
    stratify_by: str | None = Field(default=None, min_length=1)


SPLIT_FIELDS = (*SplitConfig.model_fields, *SplitPolicy.model_fields)
DEFAULT_CONFIG = SplitConfig(seed=0, train_percent=80, validation_percent=10)
KILN_POLICY = SplitPolicy(link="declared")


def changed_split(config: SplitConfig, policy: SplitPolicy, changes: dict[str, Any]) -> tuple[SplitConfig, SplitPolicy]:
    """The settings with some fields replaced."""
    to_policy = {field: value for field, value in changes.items() if field in SplitPolicy.model_fields}
    to_config = {field: value for field, value in changes.items() if field not in to_policy}
    return SplitConfig.parse(dict(config) | to_config), SplitPolicy.parse(dict(policy) | to_policy)


class SplitCounts(Model):
    train: int = 0
    validation: int = 0
    holdout: int = 0

    @classmethod
    def of(cls, counts: Sequence[int]) -> Self:
        return cls(train=counts[0], validation=counts[1], holdout=counts[2])

    def __str__(self) -> str:
        return f"{self.train:,} train, {self.validation:,} validation, {self.holdout:,} holdout"


class DatasetStats(Model):
    """The shape of the first thousand rows."""

    model_config = ConfigDict(extra="ignore")

    num_assistant_turns: int = 0
    num_tool_messages: int = 0
    num_with_tool_calls: int = 0
    max_messages_per_conv: int = 0
    max_content_chars: int = 0
    avg_messages_per_conv: float = 0.0
    sample_role_patterns: list[str] = Field(default_factory=list)

    @classmethod
    def of(cls, rows: Sequence[Row]) -> Self:
        conversations = [messages_of(row) for row in rows]
        messages = [message for conversation in conversations for message in conversation]
        replies = [message for message in messages if message["role"] == "assistant"]
        return cls(
            num_assistant_turns=len(replies),
            num_tool_messages=sum(message["role"] == "tool" for message in messages),
            num_with_tool_calls=sum(bool(reply.get("tool_calls")) for reply in replies),
            max_messages_per_conv=max(map(len, conversations), default=0),
            max_content_chars=max((len(message["content"]) for message in messages), default=0),
            avg_messages_per_conv=len(messages) / max(len(rows), 1),
            sample_role_patterns=[_role_pattern([item["role"] for item in items]) for items in conversations[:5]],
        )


def _role_pattern(roles: list[str]) -> str:
    runs = ((role, len(list(run))) for role, run in groupby(roles))
    return " ".join(role if count == 1 else f"{role}×{count}" for role, count in runs)


class Manifest(Model):
    """The defaults are what a manifest that Kiln wrote, of any age, leaves unsaid."""

    model_config = ConfigDict(extra="ignore")
    error_code = "dataset_invalid"

    schema_version: int = 1
    name: str = ""
    format: Format
    description: str | None = None
    num_rows: int = 0
    size_bytes: int = 0
    created_at: str = ""
    updated_at: str = ""
    corpus_sha256: str = ""
    normalized_corpus_sha256: str = ""
    split_manifest_sha256: str = ""
    split_config: SplitConfig = DEFAULT_CONFIG
    split_counts: SplitCounts = Field(default_factory=SplitCounts)
    num_groups: int = 0
    num_sessions: int = 0
    stats: DatasetStats = Field(default_factory=DatasetStats)

    split_policy: SplitPolicy = KILN_POLICY
    num_components: int = 0
    has_annotations: bool = False
    version: int = 0
    change: str = ""
    creator: str | None = None
    origin: dict[str, Any] | None = None
