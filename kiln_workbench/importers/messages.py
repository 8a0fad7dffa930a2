"""Messages and tools in other programs' spellings, as OpenAI chat messages.

What cannot be put right is passed on as it is, for `row_problem` to describe.
"""

from __future__ import annotations

import re
from typing import Any

from kiln_workbench.core.rows import Message
from kiln_workbench.importers.records import RowError
from kiln_workbench.importers.values import decoded, is_blank, text_of

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "question", "q", "instruction"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "ai", "bot", "model", "answer", "a", "response"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "function_response"), "tool"),
}
_CALL_ROLES = ("function_call", "tool_call")
_TEXT_PARTS = ("text", "input_text", "output_text")
_READ_KEYS = {"role", "from", "type", "content", "value", "function_call", "tool_calls", "additional_kwargs"}
_SPEAKER_PAIRS = (
    ("Question", "Answer"),
    ("Q", "A"),
    ("Human", "Assistant"),
    ("User", "Assistant"),
    ("Instruction", "Response"),
)
_TRANSCRIPTS = [
    re.compile(rf"(?:^\s*|\n|(?=### ))(?:### )?({asker}|{answerer}):") for asker, answerer in _SPEAKER_PAIRS
]


def is_conversation(value: Any) -> bool:
    return isinstance(value, list) and any(map(_is_message, value))


def conversation(turns: Any) -> list[Message]:
    turns = decoded(turns)
    if not isinstance(turns, list) or not turns:
        raise RowError("the messages must be a JSON list of at least one message")
    messages: list[Message] = []
    for number, turn in enumerate(turns, 1):
        if isinstance(turn, list) and len(turn) == 2 and all(isinstance(text, str) for text in turn):
            messages += [{"role": "user", "content": turn[0]}, {"role": "assistant", "content": turn[1]}]
        elif not isinstance(turn, dict):
            raise RowError(f"message {number} is not an object")
        elif turn.get("type") == "function_call":
            # The Responses API lists the calls of one turn as separate items.
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": ""})
            messages[-1].setdefault("tool_calls", []).append(tool_call(turn))
        elif turn.get("type") == "function_call_output":
            result = text_of(turn.get("output"))
            messages.append({"role": "tool", "content": result, "tool_call_id": turn.get("call_id")})
        elif turn.get("type") != "reasoning":
            messages += _messages(turn)
    return messages


def transcript(text: Any) -> list[Message]:
    """The turns of a text such as "Question: ... Answer: ...", or none if it is not one."""
    for pattern in _TRANSCRIPTS if isinstance(text, str) else ():
        before, *pieces = pattern.split(text)
        roles = [_ROLES[speaker.lower()] for speaker in pieces[::2]]
        if roles and not before and roles == ["user", "assistant"] * (len(roles) // 2):
            return [{"role": role, "content": said.strip()} for role, said in zip(roles, pieces[1::2], strict=True)]
    return []


def tool_call(call: Any) -> dict[str, Any]:
    function = call.get("function", call) if isinstance(call, dict) else None
    if not isinstance(function, dict) or not isinstance(function.get("name"), str):
        raise RowError('a tool call must be a JSON object with a "name"')
    arguments: Any = next(
        (function[key] for key in ("arguments", "args", "input") if function.get(key) is not None), {}
    )
    call_id = call.get("call_id") or call.get("id")
    body = {"type": "function", "function": {"name": function["name"], "arguments": text_of(arguments)}}
    return {"id": call_id, **body} if call_id else body


def tool_calls(calls: Any) -> list[dict[str, Any]]:
    calls = decoded(calls)
    return [tool_call(call) for call in (calls if isinstance(calls, list) else [calls])]


def tool_list(tools: Any) -> list[Any]:
    tools = [] if is_blank(tools) else decoded(tools)
    if not isinstance(tools, list | dict):
        raise RowError('the tools are not a JSON list; columns={"tools": None} keeps them as metadata')
    return [_tool(tool) for tool in (tools if isinstance(tools, list) else [tools])]


def _is_message(turn: Any) -> bool:
    if not isinstance(turn, dict):
        return False
    has_speaker = "role" in turn or turn.get("type") in ("human", "ai", "system")
    return (has_speaker and ("content" in turn or "tool_calls" in turn)) or ("from" in turn and "value" in turn)


def _tool(tool: Any) -> Any:
    if not isinstance(tool, dict) or "function" in tool or "name" not in tool:
        return tool
    renamed = {"parameters" if key == "input_schema" else key: value for key, value in tool.items()}
    return {"type": "function", "function": {k: v for k, v in renamed.items() if k != "type" and v is not None}}


def _messages(turn: dict[str, Any]) -> list[Message]:
    speaker = turn.get("role", turn.get("from", turn.get("type")))
    folded = speaker.strip().lower() if isinstance(speaker, str) else ""
    content = turn.get("content", turn.get("value"))
    if folded in _CALL_ROLES:
        return [{"role": "assistant", "content": "", "tool_calls": tool_calls(content)}]

    role = _ROLES.get(folded, speaker)
    nested = turn.get("additional_kwargs")
    holders = (turn, nested) if isinstance(nested, dict) else (turn,)
    given = next(
        (holder[key] for holder in holders for key in ("tool_calls", "function_call") if holder.get(key)), None
    )
    calls = tool_calls(given) if given else []
    results: list[Message] = []
    if isinstance(content, list) and (role != "tool" or all(_part_type(part) in _TEXT_PARTS for part in content)):
        content, used, results = _parts(content)
        calls += used
    else:
        content = text_of(content)
    kept = {key: value for key, value in turn.items() if key not in _READ_KEYS and value is not None}
    message = {"role": role, "content": content, **({"tool_calls": calls} if calls else {}), **kept}
    return results if results and not content else [*results, message]


def _parts(parts: list[Any]) -> tuple[Any, list[dict[str, Any]], list[Message]]:
    """The text of a list of content parts, and the tool calls and results among them."""
    texts, calls, results = [], [], []
    for part in parts:
        kind = _part_type(part)
        if isinstance(part, str) or (kind in _TEXT_PARTS and isinstance(part.get("text"), str)):
            texts.append(part if isinstance(part, str) else part["text"])
        elif kind == "tool_use":
            calls.append(tool_call(part))
        elif kind == "tool_result":
            results += _messages(
                {"role": "tool", "content": part.get("content"), "tool_call_id": part.get("tool_use_id")}
            )
        else:
            return [part], calls, results
    return "".join(texts), calls, results


def _part_type(part: Any) -> Any:
    return part.get("type") if isinstance(part, dict) else None
