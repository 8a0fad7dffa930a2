"""Replacing a row's input, output or context, and leaving the rest as it is."""

from __future__ import annotations

from typing import Any

import orjson

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.rows import (
    Format,
    Message,
    Row,
    context_of,
    format_of,
    has_messages,
    input_of,
    last_position,
    output_of,
)


def refuse_raw(row_format: Format) -> None:
    if row_format == "raw":
        raise WorkbenchError("dataset_invalid", "A raw row cannot be edited.", "Remove it, and append another.")


def edited_row(row: Row, input: str | None = None, output: str | None = None, context: str | None = None) -> Row:
    """None, or the text that is there already, changes nothing. An empty context removes the system message."""
    if not has_messages(row):
        raise WorkbenchError("dataset_invalid", 'A row needs "messages", each with a "role".', "Give the whole row.")
    if not all(isinstance(text, str | None) for text in (input, output, context)):
        raise WorkbenchError("dataset_invalid", "An input, output or context must be text.", "Or give the whole row.")
    messages = list(row["messages"])
    if input is not None and input != input_of(row):
        if (at := last_position(row, "user")) is None or not input.strip():
            raise WorkbenchError("dataset_invalid", "The input needs a user turn with text.", "Edit the row as JSON.")
        messages[at] = messages[at] | {"content": input}
    if output is not None and output != output_of(row):
        if format_of(row) == "grpo_groups":
            raise WorkbenchError("dataset_invalid", "A reward group has several outputs.", "Edit the row as JSON.")
        if not output.strip():
            raise WorkbenchError("dataset_invalid", "The output is empty.", "Give the answer, or remove the row.")
        if (at := last_position(row, "assistant")) is None:
            messages.append({"role": "assistant", "content": output})
        else:
            messages[at] = _answered(messages[at], output)
    if context is not None and context != context_of(row):
        system = [{"role": "system", "content": context}] if context.strip() else []
        messages = system + [message for message in messages if message["role"] != "system"]
    return row | {"messages": messages}


def _answered(message: Message, output: str) -> Message:
    """Reads back what `message_text` shows, in which a last line of JSON holds the tool calls."""
    old_calls = message.get("tool_calls") or []
    plain = {key: value for key, value in message.items() if key != "tool_calls"}
    content, _, last_line = output.rstrip().rpartition("\n")
    if not (old_calls and last_line.startswith("[")):
        return plain | {"content": output}
    try:
        functions: list[Any] = orjson.loads(last_line)
    except orjson.JSONDecodeError as error:
        raise WorkbenchError(
            "dataset_invalid", f"The tool calls are not JSON: {error}.", "Mend the last line."
        ) from None
    if not all(isinstance(function, dict) and function.get("name") for function in functions):
        raise WorkbenchError("dataset_invalid", 'Each tool call needs a "name".', "Mend the last line.")
    ids = [{"id": call["id"]} if isinstance(call, dict) and "id" in call else {} for call in old_calls]
    calls = [
        {**(ids[at] if at < len(ids) else {}), "type": "function", "function": function}
        for at, function in enumerate(functions)
    ]
    return plain | {"content": content} | ({"tool_calls": calls} if calls else {})
