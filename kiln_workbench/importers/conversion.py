"""Builds a Kiln row from a record and its layout."""

from __future__ import annotations

import re
from typing import Any

from kiln_workbench.core.rows import Message, Row, content_text, last_position
from kiln_workbench.importers.layouts import (
    COMPLETION_REWARDS,
    COMPLETION_TEXTS,
    Layout,
    column_called,
    template_variables,
    variable_pattern,
)
from kiln_workbench.importers.messages import conversation, is_conversation, tool_calls, tool_list, transcript
from kiln_workbench.importers.options import ImportOptions
from kiln_workbench.importers.records import RowError
from kiln_workbench.importers.values import decoded, id_of, is_blank, reward_of, tag_list, text_of

# Keys that mean something at a row's root: Kiln looks for ids in the last two.
_ROOT_KEYS = ("tool_choice", "parallel_tool_calls", "provenance", "extra")


def build_row(record: dict[str, Any], layout: Layout, options: ImportOptions) -> Row:
    given = {field: value for field, column in layout.columns.items() if not is_blank(value := record[column])}
    metadata = {column: value for column in layout.others if not is_blank(value := record[column])}
    if "messages" in given:
        row: Row = {"messages": conversation(given.pop("messages"))}
    elif "transcript" in given:
        row = {"messages": transcript(given.pop("transcript"))}
        if not row["messages"]:
            raise RowError('the text does not take turns, as in "Question: ... Answer: ..."')
    elif options.template:
        row = {"messages": [{"role": "user", "content": _filled(options.template, {**given, **record}, given)}]}
    else:
        row = prompt_row(given.pop("input", None))

    messages = row["messages"]
    if "context" in given:
        add_context(row, given.pop("context"), after=layout.name == "alpaca")
    if "history" in given and (history := decoded(given.pop("history"))):
        if not isinstance(history, list):
            raise RowError('the history is not a JSON list; columns={"history": None} keeps it as metadata')
        messages[:0] = conversation(history)
    if "system" in given and not _has_system(messages):
        add_system(row, text_of(given.pop("system")))
    if options.system_prompt:
        add_system(row, options.system_prompt)
    _add_answer(row, record, given, layout)
    if given or metadata:
        _add_details(row, given, metadata, layout)
    return row


def prompt_row(value: Any, *, as_text: bool = False) -> Row:
    """A row for an input that is text, a message list, an object with messages and tools, or prompt variables."""
    if is_blank(value):
        raise RowError("the input is empty")
    structure = value if as_text else decoded(value)
    if type(structure) is not str:
        if is_conversation(structure):
            return {"messages": conversation(structure)}
        if isinstance(structure, dict) and is_conversation(structure.get("messages")):
            tools = tool_list(structure.get("tools") or structure.get("functions"))
            return {"messages": conversation(structure["messages"]), **({"tools": tools} if tools else {})}
        if isinstance(value, dict):
            lines = "\n".join(f"{name}: {text_of(variable)}" for name, variable in value.items())
            return {**prompt_row(lines, as_text=True), "metadata": {"variables": value}}
    return {"messages": [{"role": "user", "content": text_of(value)}]}


def answer_messages(value: Any) -> list[Message]:
    """Text is always the answer itself, even if it is JSON."""
    if type(value) is not str:
        turns = [value] if isinstance(value, dict) and value.get("role") == "assistant" else value
        if is_conversation(turns):
            return conversation(turns)
    return [{"role": "assistant", "content": text_of(value)}]


def add_context(row: Row, context: Any, *, after: bool = False) -> None:
    """Joins it to the last user turn. In Alpaca it follows the instruction."""
    text = "\n\n".join(map(text_of, context)) if isinstance(context, list) else text_of(context)
    at = last_position(row, "user")
    if at is None:
        raise RowError("there is a context but no user turn to give it to")
    message = row["messages"][at]
    if text and isinstance(message["content"], str):
        message["content"] = f"{message['content']}\n\n{text}" if after else f"{text}\n\n{message['content']}"


def add_system(row: Row, text: str) -> None:
    if not _has_system(row["messages"]):
        row["messages"].insert(0, {"role": "system", "content": text})


def _has_system(messages: list[Message]) -> bool:
    return any(message["role"] == "system" for message in messages)


def _filled(template: str, record: dict[str, Any], given: dict[str, Any]) -> str:
    nested = decoded(record.get(column_called("variables", record) or "", given.get("input")))
    variables = {**record, **nested} if isinstance(nested, dict) else record
    values = []

    def value_for(match: re.Match[str]) -> str:
        column = column_called(match[1], variables)
        if column is None:
            raise RowError(f"there is no value for the template's {match[0]}")
        values.append(text_of(variables[column]))
        return values[-1]

    text = variable_pattern(template).sub(value_for, template)
    if column_called("context", template_variables(template)):
        given.pop("context", None)  # the template has placed it
    if all(map(is_blank, values)):
        raise RowError("the input is empty")
    return text


def _add_answer(row: Row, record: dict[str, Any], given: dict[str, Any], layout: Layout) -> None:
    messages, columns = row["messages"], layout.columns
    answered = bool(messages) and messages[-1]["role"] == "assistant"
    if layout.scored:
        row["completions"] = [_completion(record[column], source=column) for column in layout.scored]
    elif "completions" in given:
        row["completions"] = _completions(given.pop("completions"), given.pop("reward", None))
        if "output" in given:
            given.setdefault("reference", given.pop("output"))
    elif "reward" in columns:
        text = content_text(messages.pop()["content"]) if answered else text_of(given.pop("output", None))
        if is_blank(text):
            raise RowError("the output is empty")
        row["completions"] = [{"text": text, "reward": reward_of(given.pop("reward", None))}]
    elif "output" in given or "tool_calls" in given:
        if not answered:
            messages += answer_messages(given.pop("output", None))
            if calls := tool_calls(given.pop("tool_calls", [])):
                messages[-1]["tool_calls"] = calls
    elif not answered and columns.keys() & {"output", "completions"}:
        raise RowError("the output is empty")


def _completions(value: Any, rewards: Any) -> list[dict[str, Any]]:
    completions = decoded(value)
    if not isinstance(completions, list):
        raise RowError("the completions must be a JSON list")
    if rewards is None:
        return [_completion(completion) for completion in completions]
    rewards = decoded(rewards)
    if not isinstance(rewards, list) or len(rewards) != len(completions):
        raise RowError(f"there are {len(completions)} completions, so there must be a list of as many rewards")
    objects = (completion if isinstance(completion, dict) else {"text": completion} for completion in completions)
    return [_completion({**each, "reward": reward}) for each, reward in zip(objects, rewards, strict=True)]


def _completion(value: Any, **more: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise RowError('each completion needs a "text" and a "reward"')
    rest = dict(value)
    text, reward = (
        next((rest.pop(key) for key in keys if key in rest), None) for keys in (COMPLETION_TEXTS, COMPLETION_REWARDS)
    )
    if text is None:
        raise RowError('each completion needs a "text"')
    return {"text": text_of(text), "reward": reward_of(reward), **rest, **more}


def _add_details(row: Row, given: dict[str, Any], metadata: dict[str, Any], layout: Layout) -> None:
    if tools := tool_list(given.pop("tools", None)):
        row["tools"] = tools
    if "reference" in given:
        row["reference"] = text_of(given.pop("reference"))
    for field in ("group_id", "session_id"):
        if field in given:
            row[field] = id_of(given.pop(field), field)
    row.update({key: decoded(metadata.pop(key)) for key in _ROOT_KEYS if key in metadata})
    if isinstance(own := decoded(given.get("metadata")), dict):
        del given["metadata"]
        metadata = {**own, **metadata}
    if tags := tag_list(given.pop("tags", [])):
        metadata["tags"] = tags
    # Whatever found no place, such as a "prompt" beside the "messages" that repeat it.
    metadata.update({layout.columns.get(field, field): value for field, value in given.items()})
    if metadata:
        row["metadata"] = {**row.get("metadata", {}), **metadata}
