"""The columns that we export rows as, in both directions, so that an export always imports again."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from kiln_workbench.core.rows import Message, Row, format_of, row_problem
from kiln_workbench.importers.conversion import add_system
from kiln_workbench.importers.records import RowError
from kiln_workbench.importers.values import decoded, id_of, is_blank, tag_list, text_of

COLUMNS = (
    *("row_number", "split", "tags", "group_id", "session_id", "system", "history", "input", "output"),
    *("tool_calls", "messages", "tools", "completions", "reference", "metadata", "other_keys"),
)
_JSON_CELLS: dict[str, type] = {
    **dict.fromkeys(("history", "tool_calls", "messages", "tools", "completions"), list),
    **dict.fromkeys(("metadata", "other_keys"), dict),
}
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
    return "other_keys" in record and "input" in record


def row_from_export(record: dict[str, Any], system_prompt: str | None, *, is_escaped: bool) -> Row:
    """Unlike other tables, nothing here is respelled: text is text, and JSON cells are taken as they are."""
    cells = {
        column: cell[1:] if is_escaped and _ESCAPED.match(cell) else cell
        for column, cell in record.items()
        if not is_blank(cell)
    }
    parts = {column: _json_cell(cells[column], column, kind) for column, kind in _JSON_CELLS.items() if column in cells}
    row = {"messages": parts.get("messages") or _turns(cells, parts), **parts.get("other_keys", {})}
    row |= {key: parts[key] for key in ("tools", "completions") if key in parts}
    row |= {key: id_of(cells[key], key) for key in ("group_id", "session_id") if key in cells}
    if "reference" in cells:
        row["reference"] = text_of(cells["reference"])
    metadata = parts.get("metadata", {}) | {column: cell for column, cell in cells.items() if column not in COLUMNS}
    if "tags" in cells:
        metadata["tags"] = tag_list(cells["tags"])
    if metadata:
        row["metadata"] = metadata
    if system_prompt and not row_problem(row, format_of(row)):
        add_system(row, system_prompt)
    return row


def _json_cell(cell: Any, column: str, kind: type) -> Any:
    if not isinstance(value := decoded(cell), kind):
        raise RowError(f"the {column} cell is not a JSON {'list' if kind is list else 'object'}")
    return value


def _turns(cells: dict[str, Any], parts: dict[str, Any]) -> list[Message]:
    if "input" not in cells:
        raise RowError("the input is empty")
    turns: list[Message] = [{"role": "system", "content": text_of(cells["system"])}] if "system" in cells else []
    turns += [*parts.get("history", ()), {"role": "user", "content": text_of(cells["input"])}]
    if "completions" not in parts:
        calls = {"tool_calls": parts["tool_calls"]} if "tool_calls" in parts else {}
        turns.append({"role": "assistant", "content": text_of(cells.get("output")) or None, **calls})
    return turns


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
