"""What a row is: its formats, its messages, and what makes one unusable."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import orjson

from kiln_workbench.core.errors import WorkbenchError

Row = dict[str, Any]
Message = dict[str, Any]
Format = Literal["sft_chat", "grpo_groups", "raw"]
Partition = Literal["train", "validation", "holdout"]
Level = Literal["declared", "prompt", "near", "paraphrase"]

# Loads some (row number, row) pairs. It is picklable, so that another process can do the loading.
RowChunk = Callable[[], Iterable[tuple[int, Row]]]
# Told the share that is done, from 0 to 1. It cancels the work by raising.
Progress = Callable[[float], None]

PARTITIONS: tuple[Partition, ...] = ("train", "validation", "holdout")
LEVELS: tuple[Level, ...] = ("declared", "prompt", "near", "paraphrase")
ROLES = ("system", "user", "assistant", "tool")
MAX_ROW_BYTES = 16 * 2**20
MAX_DEPTH = 127
_OPTIONAL_KEYS = ("tool_calls", "name", "tool_call_id")


def content_text(content: Any) -> str:
    if isinstance(content, str):
        return content
    if isinstance(content, list):
        return "".join(part["text"] for part in content if _is_text_part(part))
    return ""


def messages_of(row: Row) -> list[Message]:
    """A row's messages with `content` as text, and only the keys that a model sees."""
    parsed = []
    for message in row.get("messages", ()):
        kept = {"role": message["role"], "content": content_text(message.get("content"))}
        if len(message) > 2 or "content" not in message:
            kept.update((key, message[key]) for key in _OPTIONAL_KEYS if message.get(key) is not None)
        parsed.append(kept)
    return parsed


def completions_of(row: Row) -> list[dict[str, Any]]:
    completions: Any = row.get("completions", row.get("rollouts"))
    return completions if completions and not _completions_problem(row) else []


def format_of(row: Row) -> Format:
    return "grpo_groups" if "completions" in row or "rollouts" in row else "sft_chat"


def message_text(message: Message) -> str:
    """A message for people to read: its content, then its tool calls."""
    text = content_text(message.get("content"))
    calls = [call.get("function", call) if isinstance(call, dict) else call for call in message.get("tool_calls") or ()]
    return f"{text}\n{orjson.dumps(calls).decode()}".lstrip("\n") if calls else text


def last_position(row: Row, role: str) -> int | None:
    messages = row.get("messages", ())
    return next((at for at in reversed(range(len(messages))) if messages[at]["role"] == role), None)


def input_of(row: Row) -> str:
    """The last thing that the user said."""
    at = last_position(row, "user")
    return "" if at is None else message_text(row["messages"][at])


def output_of(row: Row) -> str:
    """The last assistant turn, or a group's best-rewarded completion."""
    if completions := completions_of(row):
        return str(max(completions, key=lambda completion: completion["reward"])["text"])
    at = last_position(row, "assistant")
    return "" if at is None else message_text(row["messages"][at])


def context_of(row: Row) -> str:
    return "\n\n".join(message_text(message) for message in row["messages"] if message["role"] == "system")


def with_metadata(row: Row, **fields: Any) -> Row:
    metadata = row.get("metadata")
    kept = metadata if isinstance(metadata, dict) else {} if metadata is None else {"value": metadata}
    return row | {"metadata": kept | fields}


def with_tags(row: Row, tags: Sequence[str]) -> Row:
    return row if tuple(tags) == tags_of(row) else with_metadata(row, tags=list(tags))


def checked_level(level: Level) -> Level:
    if level not in LEVELS:
        raise WorkbenchError("invalid_request", f"{level!r} is not a level.", f"Use one of: {', '.join(LEVELS)}.")
    return level


def tags_of(row: Row) -> tuple[str, ...]:
    """The tags that a row arrives with."""
    metadata = row.get("metadata")
    tags = metadata.get("tags") if type(metadata) is dict else None
    return tuple(sorted({tag for tag in tags if isinstance(tag, str)})) if type(tags) is list else ()


def has_messages(row: Any) -> bool:
    messages = row.get("messages") if isinstance(row, dict) else None
    return isinstance(messages, list) and all(isinstance(item, dict) and "role" in item for item in messages)


def has_answer(row: Row, row_format: Format) -> bool:
    """Whether there is anything in the row to train on."""
    if row_format == "grpo_groups":
        return bool(completions_of(row))
    return any(message["role"] == "assistant" and _says_something(message) for message in reversed(row["messages"]))


def is_plain_chat(row: Row) -> bool:
    """Whether a usable row is only text turns, ending in an answer. Admission need not read such a row to check it."""
    messages = row["messages"]
    return (
        len(messages) > 1
        and messages[-1]["role"] == "assistant"
        and "tools" not in row
        and format_of(row) == "sft_chat"
        and all([len(message) == 2 and "content" in message for message in messages])  # noqa: C419
    )


def row_problem(row: Any, row_format: Format) -> str | None:
    """Why this parsed line is not a usable row of the format, if it is not."""
    if type(row) is not dict:
        return "a row must be a JSON object"
    messages = row.get("messages")
    if type(messages) is not list or not messages:
        return '"messages" must be a list of at least one message'
    for number, message in enumerate(messages, 1):
        plain = type(message) is dict and len(message) == 2 and type(message.get("content")) is str
        if not (plain and message.get("role") in ROLES) and (problem := _message_problem(message)):
            return f"message {number} {problem}"
    if row_format == "grpo_groups":
        return _completions_problem(row)
    last = messages[-1]
    if last["role"] == "assistant" and not _says_something(last):
        return "the output is empty"
    return None


def size_problem(line: bytes, row: Any) -> str | None:
    """Why a row is past the stated limits, if it is."""
    if len(line) > MAX_ROW_BYTES:
        return f"the row is larger than {MAX_ROW_BYTES >> 20} MiB"
    brackets = len(line) - len(line.replace(b"{", b"").replace(b"[", b"")) if len(line) > 2 * MAX_DEPTH else 0
    if brackets > MAX_DEPTH and too_deep(row):
        return f"the row is nested more than {MAX_DEPTH} levels deep"
    return None


def _says_something(message: Message) -> bool:
    return bool(content_text(message.get("content")).strip() or message.get("tool_calls"))


def too_deep(value: Any, most: int = MAX_DEPTH) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(most):
        children = (item.values() if isinstance(item, dict) else item for item in level)
        level = [child for group in children for child in group if isinstance(child, dict | list)]
    return bool(level)


def _is_text_part(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") == "text" and isinstance(part.get("text"), str)


def _message_problem(message: Any) -> str | None:
    if not isinstance(message, dict):
        return "is not an object"
    if message.get("role") not in ROLES:
        return f"has the unknown role {message.get('role')!r}; the roles are {', '.join(ROLES)}"
    content = message.get("content")
    if isinstance(content, list):
        for part in content:
            if not _is_text_part(part):
                kind = part.get("type") if isinstance(part, dict) else type(part).__name__
                return f"has a content part of type {kind!r}; only text parts can be trained on"
    elif not isinstance(content, str | None):
        return "has content that is neither text nor a list of text parts"
    if not isinstance(message.get("tool_calls"), list | None):
        return 'has "tool_calls" that is not a list'
    if message.get("function_call") and not message.get("tool_calls"):
        return 'has a "function_call" in place of "tool_calls"'
    if not all(isinstance(message.get(key), str | None) for key in ("name", "tool_call_id")):
        return 'has a "name" or "tool_call_id" that is not text'
    return None


def _completions_problem(row: Row) -> str | None:
    completions = row.get("completions", row.get("rollouts"))
    if not isinstance(completions, list):
        return 'a grpo_groups row needs a "completions" list'
    for number, completion in enumerate(completions, 1):
        if not isinstance(completion, dict) or not isinstance(completion.get("text"), str):
            return f'completion {number} needs a "text"'
        if type(completion.get("reward")) not in (int, float):
            return f'completion {number} needs a finite number as its "reward"'
    return None
