"""What an assistant turn or a reward group should be scored against."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import orjson

from kiln_workbench.core.rows import Message, Row, completions_of, content_text

REFERENCE_KEYS = ("reference", "reference_answer", "ground_truth", "answer")
_LANGUAGE = re.compile(
    r"python|py|rust|rs|tsx?|js|go|java|c|cpp|c\+\+|cs|kt|swift|rb|php|scala|sh|bash|zsh|html|css|json|ya?ml|toml|sql"
)
_TAGGED_CALL = re.compile(r"<tool_call>(.*?)(?:</tool_call>|\Z)", re.DOTALL)
_XML_FUNCTION = re.compile(r"<function=([^<>\n]+)>(.*?)(?:</function>|\Z)", re.DOTALL)
_XML_PARAMETER = re.compile(r"<parameter=([^<>\n]+)>\n?(.*?)\n?(?:</parameter>|\Z)", re.DOTALL)


class Target(NamedTuple):
    text: str
    kind: Literal["prose", "code", "tool_call"]
    language: str | None = None


class Call(NamedTuple):
    """A tool call. XML cannot tell 7 from "7", so `verbatim` keeps such arguments as they were written."""

    name: str
    arguments: Any
    verbatim: dict[str, str] | None = None


class Block(NamedTuple):
    language: str
    body: str


def turn_target(message: Message) -> Target | None:
    if calls := message.get("tool_calls"):
        return _calls_target(map(_read_call, calls))
    return text_target(content_text(message.get("content")))


def text_target(text: str) -> Target | None:
    if not text.strip():
        return None
    answer = without_reasoning(text) or ""
    if calls := parse_tool_calls(answer):
        return _calls_target(calls)
    block = next(iter(fenced_blocks(answer)), None)
    if block and ("\n" in block.body or _LANGUAGE.fullmatch(block.language)):
        return Target(block.body, "code", block.language or None)
    return Target(text, "prose")


def group_target(row: Row, mean_reward: float | None) -> Target | None:
    """The group's reference answer, else its best completion if that beats the corpus's mean reward."""
    if (reference := reference_answer(row)) is not None:
        return text_target(reference)
    best = max(completions_of(row), key=lambda completion: completion["reward"], default=None)
    if best is None or mean_reward is None or best["reward"] <= mean_reward:
        return None
    return text_target(best["text"])


def reference_answer(row: Row) -> str | None:
    places = [place for place in (row, row.get("metadata")) if isinstance(place, dict)]
    values = (place[key] for place in places for key in REFERENCE_KEYS if place.get(key) is not None)
    return next((text for text in map(as_text, values) if text.strip()), None)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()


def without_reasoning(text: str) -> str | None:
    """What follows the last </think>, or None if a <think> is left open."""
    answer = text.rpartition("</think>")[2]
    return None if "<think>" in answer else answer


def fenced_blocks(text: str) -> list[Block]:
    """The closed Markdown code blocks that are not empty."""
    if "```" not in text:
        return []
    blocks, fence, language = [], "", ""
    body: list[str] = []
    for line in text.replace("\r\n", "\n").split("\n"):
        bare = line.strip()
        info = bare.lstrip("`")
        if not fence:
            if bare.startswith("```") and "`" not in info:
                fence, language, body = bare.removesuffix(info), info.strip().lower().partition(" ")[0], []
        elif bare.startswith(fence) and not info:
            blocks.append(Block(language, "\n".join(body).strip("\n")))
            fence = ""
        else:
            body.append(line)
    return [block for block in blocks if block.body.strip()]


def parse_tool_calls(text: str) -> list[Call]:
    """The calls in bare JSON, <tool_call> tags, tool_call fences or Qwen's XML. A broken one among them has no name."""
    if text.lstrip().startswith(("{", "[")) and (calls := calls_in(_parsed(text))):
        return calls
    bodies = _TAGGED_CALL.findall(text) or [body for language, body in fenced_blocks(text) if language == "tool_call"]
    if not bodies:
        return _xml_calls(text)
    calls = [
        call
        for body in bodies
        for call in calls_in(_parsed(body)) or _xml_calls(body) or [_read_call({"arguments": body})]
    ]
    return calls if any(call.name for call in calls) else []


def calls_in(value: Any) -> list[Call]:
    """The calls in parsed JSON. Data that only happens to have a key such as "function" has none."""
    if isinstance(value, dict):
        value = value.get("tool_calls", value.get("tool_call", value))
    items = value if isinstance(value, list) else [value]
    return [_read_call(item) for item in items] if all(map(_is_call, items)) else []


def _is_call(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    function = item.get("function")
    if isinstance(function, dict):
        return isinstance(function.get("name"), str) and ("arguments" in function or len(function) == 1)
    return isinstance(item.get("name", function), str) and "arguments" in item


def _read_call(call: Any) -> Call:
    if not isinstance(call, dict):
        return Call("", call)
    fields = call["function"] if isinstance(call.get("function"), dict) else call
    arguments = fields.get("arguments")
    if isinstance(arguments, str):
        parsed = _parsed(arguments) if arguments.strip() else None
        arguments = arguments if isinstance(parsed, str) else parsed  # so that reading a target again changes nothing
    return Call(as_text(fields.get("name", fields.get("function", ""))), {} if arguments is None else arguments)


def _xml_calls(text: str) -> list[Call]:
    calls = []
    for name, body in _XML_FUNCTION.findall(text):
        verbatim = dict(_XML_PARAMETER.findall(body))
        # Llama puts a JSON object between the same tags.
        arguments = {key: _parsed(value) for key, value in verbatim.items()} or body
        calls.append(_read_call({"name": name.strip(), "arguments": arguments})._replace(verbatim=verbatim))
    return calls


def _parsed(text: str) -> Any:
    """The JSON value of a text, or the text itself."""
    try:
        value = orjson.loads(text)
        orjson.dumps([[[value]]])  # orjson reads deeper nesting than it can write into a target
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return text
    return value


def _calls_target(calls: Iterable[Call]) -> Target:
    listed = [{"arguments": call.arguments, "name": call.name} for call in calls]
    return Target(as_text({"tool_calls": listed}), "tool_call")
