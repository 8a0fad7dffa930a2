"""Decides which of a source's columns holds which of our fields."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.importers.messages import transcript
from kiln_workbench.importers.options import ImportOptions

# Each field's usual names. A later tuple counts only if no column has a name from an earlier one.
_NAMES: dict[str, tuple[tuple[str, ...], ...]] = {
    "messages": (("messages",), ("conversations", "conversation")),
    "input": (("input", "prompt", "question", "instruction"), ("inputs", "query", "problem", "request"), ("user",)),
    "output": (
        ("output", "completion", "answer", "response", "expected_output"),
        ("outputs", "target", "ideal", "expected", "solution", "ground_truth", "assistant"),
    ),
    "system": (("system", "system_prompt"),),
    "context": (("context",),),
    "history": (("history",),),
    "tools": (("tools",), ("functions",)),
    "tool_calls": (("tool_calls",),),
    "completions": (("completions", "rollouts"),),
    "reward": (("reward", "rewards"),),
    "reference": (("reference",),),
    "group_id": (("group_id",),),
    "session_id": (("session_id",),),
    "tags": (("tags",),),
    "metadata": (("metadata",),),
}
COMPLETION_TEXTS = ("text", "solution", "completion", "response", "content")
COMPLETION_REWARDS = ("reward", "score", "is_correct", "correct")
_DOUBLE_BRACES = re.compile(r"\{\{\s*([^{}\"]+?)\s*\}\}")
_SINGLE_BRACES = re.compile(r"\{(\w[\w .-]*)\}")
_NOT_IN_NAME = re.compile(r"[\s_\-\ufeff\u200b]")


class UnknownColumnsError(WorkbenchError):
    """We cannot tell which columns to use; `found_columns` holds them all."""

    def __init__(self, source: str, cause: str, found_columns: Sequence[str]) -> None:
        self.cause, self.found_columns = cause, list(found_columns)
        listed = ", ".join(f"{name[:60]!r}" for name in self.found_columns[:40])
        example = dict(zip(("input", "output"), (name[:60] for name in self.found_columns), strict=False))
        super().__init__(
            "dataset_invalid",
            f"In {source}, {cause}. The columns found are: {listed or 'none'}.",
            f"Say which is which, as in columns={example}. Map input alone if there are no answers, or build the "
            'input from several columns with template="{one} {another}". A table needs a header row.',
        )


class NoLayoutError(Exception):
    """Its text says what is missing or ambiguous."""


@dataclass(frozen=True)
class Layout:
    name: str
    # Our field, then the column that holds it.
    columns: dict[str, str]
    # The columns that hold one scored completion each.
    scored: tuple[str, ...]
    others: tuple[str, ...]
    # A "response" is an answer in one file and a whole logged reply in another; only its value tells.
    may_be_log: bool = False


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    return _NOT_IN_NAME.sub("", name).casefold()


def column_called(name: str, columns: Sequence[str] | Mapping[str, Any]) -> str | None:
    return name if name in columns else next((column for column in columns if folded(column) == folded(name)), None)


def variable_pattern(template: str) -> re.Pattern[str]:
    """A template that uses {{name}} may use single braces as plain text."""
    return _DOUBLE_BRACES if _DOUBLE_BRACES.search(template) else _SINGLE_BRACES


def template_variables(template: str | None) -> list[str]:
    return variable_pattern(template).findall(template) if template else []


def is_header(names: list[str], options: ImportOptions) -> bool:
    try:
        find_layout(dict.fromkeys(names), options)
    except NoLayoutError:
        return False
    return True


def find_layout(record: Mapping[str, Any], options: ImportOptions) -> Layout:
    """The layout of records with the keys of this one."""
    columns = {}
    for field, name in options.mapped.items():
        if column := column_called(name, record):
            columns[field] = column
        elif field in ("input", "output", "messages", "completions"):
            raise NoLayoutError(f"there is no column {name!r}")
    taken = {*columns.values(), *(column_called(name, record) for name in template_variables(options.template))}
    free = {column: folded(column) for column in record if column not in taken}
    alpaca = "input" not in columns and "instruction" in free.values() and not options.template
    if alpaca and "input" in free.values() and "context" not in options.columns:
        columns["context"] = next(column for column, name in free.items() if name == "input")
        del free[columns["context"]]

    for field, tiers in _NAMES.items():
        if field in columns or _is_ruled_out(field, options):
            continue
        for names in tiers:
            found = [column for column, name in free.items() if name in map(folded, names)]
            if len(found) > 1 and not ("messages" in columns and field == "input"):
                raise NoLayoutError(f"the {field} could be {' or '.join(map(repr, found))}")
            if found:
                columns[field] = found[0]
                del free[found[0]]
                break

    scored = tuple(column for column in free if _is_scored(record[column]) and not _is_ruled_out("reward", options))
    if scored and "output" in columns and "reference" not in columns and len(scored) > 1:
        columns["reference"] = columns.pop("output")
    scored = () if "output" in columns else scored
    if text := _transcript_column(record, columns, options):
        columns["transcript"] = text
    _check_complete(record, columns, bool(scored), options)
    others = tuple(column for column in record if column not in columns.values() and column not in scored)
    may_be_log = folded(columns.get("output", "")) == "response"
    return Layout(_name(columns, bool(scored), alpaca, options), columns, scored, others, may_be_log)


def _is_ruled_out(field: str, options: ImportOptions) -> bool:
    if field in options.columns:
        return True
    if field in ("reward", "completions"):
        return options.format == "sft_chat"
    return field == "messages" and bool(options.template or "input" in options.mapped)


def _is_scored(value: Any) -> bool:
    keys = value.keys() if isinstance(value, dict) else ()
    return any(key in keys for key in COMPLETION_TEXTS) and any(key in keys for key in COMPLETION_REWARDS)


def _transcript_column(record: Mapping[str, Any], columns: dict[str, str], options: ImportOptions) -> str | None:
    if options.template or columns.keys() & {"input", "output", "messages"}:
        return None
    text = column_called("text", record)
    return text if text and transcript(record[text]) else None


def _check_complete(record: Mapping[str, Any], columns: dict[str, str], scored: bool, options: ImportOptions) -> None:
    if options.template:
        variables = template_variables(options.template)
        if not variables:
            raise NoLayoutError("the template names no column, so every input would be the same")
        missing = [name for name in variables if not column_called(name, [*record, *columns])]
        if missing and "input" not in columns and not column_called("variables", record):
            raise NoLayoutError(f"there is no column {missing[0]!r} for the template")
    elif not columns.keys() & {"input", "messages", "transcript"}:
        raise NoLayoutError("no column is known to hold the input")
    answered = scored or columns.keys() & {"output", "messages", "transcript", "completions", "tool_calls"}
    if not answered and not options.columns.keys() & {"input", "output"}:
        raise NoLayoutError("no column is known to hold the output")


def _name(columns: dict[str, str], scored: bool, alpaca: bool, options: ImportOptions) -> str:
    if scored or columns.keys() & {"completions", "reward"}:
        return "scored completions"
    if "messages" in columns:
        return "chat" if folded(columns["messages"]) == "messages" else "sharegpt"
    if "transcript" in columns:
        return "transcript"
    if options.template:
        return "template"
    return "alpaca" if alpaca else "input/output" if "output" in columns else "prompts"
