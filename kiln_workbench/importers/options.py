"""What can be imported, and the choices about how to read it."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any, ClassVar, Literal

from pydantic import Field, field_validator

from kiln_workbench.core.rows import Format
from kiln_workbench.core.schema import Model

# A path, a DataFrame, a Hugging Face dataset, or any iterable of dicts.
Source = str | os.PathLike[str] | Iterable[Any]

FIELDS = (
    "input",
    "output",
    "system",
    "context",
    "history",
    "messages",
    "tools",
    "tool_calls",
    "completions",
    "reward",
    "reference",
    "group_id",
    "session_id",
    "tags",
    "metadata",
)
_FORMAT_ALIASES = {"sft": "sft_chat", "grpo": "grpo_groups"}


class ImportOptions(Model):
    error_code: ClassVar[str] = "dataset_invalid"

    format: Format | None = Field(None, description="Detected when left out.")
    columns: dict[str, str | None] = Field(
        default_factory=dict, description="Our field, then the source's column for it, or None for no column."
    )
    template: str | None = Field(None, description="The input, with {column} where a column's value goes.")
    system_prompt: str | None = Field(None, description="Given to each row that has no system message.")
    sheet: str | None = Field(None, description="The sheet of a workbook that has several.")
    delimiter: str | None = Field(None, pattern=r'^[^"\r\n]$', description="Detected when left out.")
    quotes: bool = Field(True, description="False where quotation marks in a CSV or TSV file are ordinary text.")
    invalid_row_policy: Literal["fail", "skip"] = "fail"

    @field_validator("format", mode="before")
    @classmethod
    def _resolve_alias(cls, value: Any) -> Any:
        return _FORMAT_ALIASES.get(value, value) if isinstance(value, str) else value

    @field_validator("columns", mode="before")
    @classmethod
    def _check_fields(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return {} if value is None else value
        if unknown := [field for field in value if field not in FIELDS]:
            raise ValueError(
                f'{unknown[0]!r} is not a field. Put our field first, as in {{"input": "your column"}}; '
                f"the fields are {', '.join(FIELDS)}"
            )
        # A DataFrame's columns may be numbered.
        return {field: str(column) if isinstance(column, int) else column for field, column in value.items()}

    @property
    def mapped(self) -> dict[str, str]:
        return {field: column for field, column in self.columns.items() if column is not None}

    @property
    def reshapes(self) -> bool:
        """Whether even a valid Kiln row has to be rewritten."""
        return bool(self.columns or self.template or self.system_prompt)
