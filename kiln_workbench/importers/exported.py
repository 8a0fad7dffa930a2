"""The columns that we export rows as, in both directions, so that an export always imports again."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from kiln_workbench.core.rows import Message, Row, format_of, row_problem
from kiln_workbench.importers.conversion import build_row
from kiln_workbench.importers.layouts import Layout
from kiln_workbench.importers.options import ImportOptions
from kiln_workbench.importers.values import decoded, is_blank, text_of

_FIELDS = ("tags", "group_id", "session_id", "system", "history", "input", "output", "tool_calls", "messages")
_JSON_FIELDS = ("tools", "completions", "reference", "metadata")
COLUMNS = ("row_number", "split", *_FIELDS, *_JSON_FIELDS, "other_keys")
_FORMULA = r"(?!-[0-9]+(\.[0-9]+)?\Z)'*(\s*[=+\-@＝＋－＠]|[\t\r])"
_NEEDS_ESCAPE, _ESCAPED = re.compile(_FORMULA), re.compile(f"'{_FORMULA}")


def escaped(cell: str) -> str:
    """A spreadsheet shows a cell that starts with an apostrophe, and never runs it."""
    return f"'{cell}" if _NEEDS_ESCAPE.match(cell) else cell


def cells_of(row: Any, details: Mapping[str, Any]) -> dict[str, str]:
    """Each part of a row is in one cell only, so an edit made in a spreadsheet is never overruled by a copy."""
    cells = {"row_number": details["row_number"], "split": details["split"], "tags": _tags_cell(details["tags"])}
    rest = row
    if isinstance(row, dict) and not row_problem(row, format_of(row)):
        rest = dict(row)
        if "rollouts" in rest:
            rest.setdefault("completions", rest.pop("rollouts"))
        cells |= _conversation_cells(rest.pop("messages"), "completions" in rest)
        if isinstance(rest.get("metadata"), dict):
            cells["metadata"] = {key: value for key, value in rest.pop("metadata").items() if key != "tags"} or None
        kinds = {"group_id": str | int, "session_id": str | int, "tools": list, "completions": list, "reference": str}
        cells |= {key: rest.pop(key) for key, kind in kinds.items() if isinstance(rest.get(key), kind)}
    cells["other_keys"] = None if rest == {} else rest
    return {column: text_of(cells.get(column)) for column in COLUMNS}


def is_export(record: Mapping[str, Any]) -> bool:
    return all(column in record for column in COLUMNS)


def export_layout(record: Mapping[str, Any]) -> Layout:
    added = tuple(column for column in record if column not in COLUMNS)
    return Layout("export", {field: field for field in (*_FIELDS, *_JSON_FIELDS)}, (), added)


def row_from_export(record: dict[str, Any], layout: Layout, options: ImportOptions, *, is_escaped: bool) -> Row:
    if is_escaped:
        record = {column: cell[1:] if _ESCAPED.match(cell) else cell for column, cell in record.items()}
    other_keys = decoded(record["other_keys"])
    return {**(other_keys if isinstance(other_keys, dict) else {}), **build_row(record, layout, options)}


def _tags_cell(tags: list[str]) -> Any:
    return list(tags) if any(re.search(r"[,;]|^[\[{]", tag) for tag in tags) else ", ".join(tags)


def _conversation_cells(messages: list[Message], is_group: bool) -> dict[str, Any]:
    earlier, cells = list(messages), {}
    if not is_group:
        answer = earlier.pop()
        calls = answer.get("tool_calls")
        silent_call = calls and answer.keys() <= {"role", "content", "tool_calls"} and not answer.get("content")
        if not (_is_plain(answer, "assistant") or (silent_call and answer["role"] == "assistant")):
            return {"messages": messages}
        cells = {"output": answer.get("content") or None, "tool_calls": calls}
    if not earlier or not _is_plain(earlier[-1], "user"):
        return {"messages": messages}
    cells["input"] = earlier.pop()["content"]
    if earlier and _is_plain(earlier[0], "system") and all(turn["role"] != "system" for turn in earlier[1:]):
        cells["system"] = earlier.pop(0)["content"]
    return {**cells, "history": earlier or None}


def _is_plain(message: Message, role: str) -> bool:
    content = message.get("content")
    return message == {"role": role, "content": content} and isinstance(content, str) and not is_blank(content)
