"""A conversation as text, under any chat template. What a template would drop or refuse is written into the turns."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.rows import Message

Tools = list[dict[str, Any]] | None
Rewrite = Callable[[list[Message]], list[Message]]

THINK, END_THINK = "<think>", "</think>"
# A Unicode noncharacter. The tokenizer is restarted at it, so text that spells a control token stays text.
BREAK = "\ufdd0"
_NO_TEMPLATE = (
    "{{ bos_token or '' }}{% for message in messages %}{{ message.role | capitalize }}: {{ message.content }}"
    "{{ eos_token if message.role == 'assistant' }}{{ '\n\n' }}{% endfor %}{{ 'Assistant:' if add_generation_prompt }}"
)
_TOOLS_NOTE = (
    'You can call these tools. To call one, write <tool_call>{{"name":...,"arguments":...}}</tool_call>.\n'
    "<tools>\n{}\n</tools>"
)


def _turn(role: str, content: str) -> Message:
    return {"role": role, "content": content}


_QUESTION, _ANSWER = _turn("user", "probe_question"), _turn("assistant", "probe_answer")
_PARAMETERS = {"type": "object", "properties": {"probe_key": {"type": "string", "description": "A key."}}}
_TOOL = {"type": "function", "function": {"name": "probe_tool", "description": "A tool.", "parameters": _PARAMETERS}}
_CALL = {"id": "probe0001", "name": "probe_call", "arguments": {"probe_key": "probe_value"}}
_RESULT = _turn("tool", "probe_result") | {"tool_call_id": "probe0001", "name": "probe_call"}


class UnusableRowError(WorkbenchError):
    """`cause` is a clause that can follow a row's number."""

    def __init__(self, cause: str) -> None:
        hint = 'Mend it, or use another model. In training, invalid_row_policy "skip" leaves such rows out.'
        super().__init__("training_invalid_request", f"A conversation cannot be used: {cause}.", hint)
        self.cause = cause


class ChatTemplate:
    def __init__(self, tokenizer: Any, stop_tokens: Sequence[str]) -> None:
        self._tokenizer = tokenizer
        self._source = None if tokenizer.chat_template else _NO_TEMPLATE
        exchange = self._try([_QUESTION, _ANSWER]) or ""
        special = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
        # A base model's end of text is often not the token that its template ends a turn with.
        ending = exchange.partition(_ANSWER["content"])[2].lstrip()
        self.stops = list(dict.fromkeys([*(token for token in special if ending.startswith(token)), *stop_tokens]))
        if _QUESTION["content"] not in exchange or not self.stops:
            hint = "Use a causal text model whose tokenizer has an end-of-text token."
            raise WorkbenchError("model_not_found", "The model's tokenizer cannot write a text conversation.", hint)
        control = {token for token in special if token in exchange} - {THINK, END_THINK}
        self._stop = re.compile("|".join(map(re.escape, self.stops)))
        self._control = re.compile("|".join(map(re.escape, sorted(control.union(self.stops)))))

        self._keeps_tools = self._shows([_QUESTION], [_TOOL], "probe_tool")
        called = [_QUESTION, _turn("assistant", "") | {"tool_calls": [_CALL]}, _RESULT]
        forms = (_calls_as_objects, _calls_as_strings)
        kept = (form for form in forms if self._shows(form(called), [_TOOL], "probe_value", "probe_result"))
        self._write_calls: Rewrite = next(kept, _calls_as_text)
        answer = self.answer([_QUESTION, _ANSWER], None, self.prompt([_QUESTION], None))
        self.lead = answer[: len(answer) - len(answer.lstrip())]

    def prompt(self, messages: list[Message], tools: Tools, options: dict[str, Any] | None = None) -> str:
        """All that the model reads before it answers."""
        return self._render(messages, tools, {**(options or {}), "add_generation_prompt": True})

    def answer(self, messages: list[Message], tools: Tools, prompt: str) -> str:
        """What the model should write after `prompt` to give the last message, up to and with its stop token."""
        message = messages[-1]
        whole = self._render(messages, tools, {})
        if not whole.startswith(prompt):  # some templates move the system message or the tools to the last question
            prompt_alone, whole = self.prompt([_QUESTION], None), self._render([_QUESTION, message], None, {})
            whole = prompt + whole.removeprefix(prompt_alone) if whole.startswith(prompt_alone) else ""
        if whole:
            answer = whole[len(prompt) :]
            stop = self._stop.search(answer)
            answer = answer[: stop.end()] if stop else answer.rstrip() + self.stops[0]
            names = [call["name"] for call in _calls(message)]
            if all(name in answer for name in names) and _holds(open_thought(prompt) + answer, message["content"]):
                return answer
        # The template drops part of this turn, or writes a past turn unlike a new one.
        text = self._as_text(_calls_as_text([message])[0]["content"])
        if open_thought(prompt):
            text = text.lstrip().removeprefix(THINK).lstrip() if END_THINK in text else f"{END_THINK}\n\n{text}"
        return text + self.stops[0]

    def _render(self, messages: list[Message], tools: Tools, options: dict[str, Any]) -> str:
        messages = [message | {"content": self._as_text(message["content"])} for message in messages]
        tools = [tool if "function" in tool else {"type": "function", "function": tool} for tool in tools or ()]
        native = self._write_calls(messages if self._keeps_tools else _with_tools(messages, tools))
        shown = tools if self._keeps_tools else None
        if text := self._try_with_system(native, shown, options) or self._try(_alternating(native), shown, options):
            return text
        try:
            return self._apply(_alternating(_calls_as_text(_with_tools(messages, tools))), None, options)
        except Exception as error:
            raise UnusableRowError(f"the model's chat template refuses it: {error}") from error

    def _as_text(self, content: str) -> str:
        return self._control.sub(lambda found: found[0][0] + BREAK + found[0][1:], content)

    def _apply(self, messages: list[Message], tools: Tools, options: dict[str, Any]) -> str:
        fixed = {"tools": tools or None, "chat_template": self._source, "tokenize": False}
        return str(self._tokenizer.apply_chat_template(messages, **options | fixed))

    def _try(self, messages: list[Message], tools: Tools = None, options: dict[str, Any] | None = None) -> str | None:
        with suppress(Exception):  # a template is a program, and refuses by raising anything
            return self._apply(messages, tools, options or {})
        return None

    def _try_with_system(self, messages: list[Message], tools: Tools, options: dict[str, Any]) -> str | None:
        """None too if a system message makes no difference: some templates drop it only in some places."""
        text = self._try(messages, tools, options)
        for at, message in enumerate(messages):
            if text and message["role"] == "system" and message["content"].strip() not in text:
                changed = [*messages[:at], _turn("system", "probe_system"), *messages[at + 1 :]]
                if self._try(changed, tools, options) == text:
                    return None
        return text

    def _shows(self, messages: list[Message], tools: Tools, *words: str) -> bool:
        text = self._try(messages, tools, {"add_generation_prompt": True}) or ""
        return all(word in text for word in words)


def open_thought(prompt: str) -> str:
    """The `<think>` that some templates write for the model at the end of a prompt."""
    return prompt[prompt.rindex(THINK) :] if prompt.rstrip().endswith(THINK) else ""


def _holds(text: str, content: str) -> bool:
    return "".join(content.split()) in "".join(text.replace(BREAK, "").split())


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _calls(message: Message) -> list[dict[str, Any]]:
    calls = []
    for call in message.get("tool_calls") or ():
        function = call.get("function", call)
        arguments = function.get("arguments") or {}
        if isinstance(arguments, str):
            with suppress(ValueError):
                arguments = json.loads(arguments)
        calls.append({"name": function["name"], "arguments": arguments})
    return calls


def _calls_as_objects(messages: list[Message], write: Callable[[Any], Any] = lambda value: value) -> list[Message]:
    rewritten = []
    for message in messages:
        calls = [
            given | {"type": "function", "function": call | {"arguments": write(call["arguments"])}}
            for given, call in zip(message.get("tool_calls") or (), _calls(message), strict=True)
        ]
        rest = {key: value for key, value in message.items() if key != "tool_calls"}
        rewritten.append(rest | {"tool_calls": calls} if calls else rest)
    return rewritten


def _calls_as_strings(messages: list[Message]) -> list[Message]:
    return _calls_as_objects(messages, _compact)


def _calls_as_text(messages: list[Message]) -> list[Message]:
    rewritten = []
    for role, run in groupby(messages, key=lambda message: message["role"]):
        if role == "tool":
            rewritten.append(_turn("user", "\n".join(f"<tool_response>{m['content']}</tool_response>" for m in run)))
            continue
        for message in run:
            calls = [f"<tool_call>{_compact(call)}</tool_call>" for call in _calls(message)]
            text = "\n".join(filter(None, [message["content"], *calls]))
            rewritten.append(_turn(role, text) if "tool_calls" in message else message)
    return rewritten


def _with_tools(messages: list[Message], tools: Tools) -> list[Message]:
    if not tools:
        return messages
    note = _TOOLS_NOTE.format("\n".join(_compact(tool["function"]) for tool in tools))
    if messages[0]["role"] == "system":
        return [_turn("system", f"{messages[0]['content']}\n\n{note}"), *messages[1:]]
    return [_turn("system", note), *messages]


def _alternating(messages: list[Message]) -> list[Message]:
    """The form that the strictest templates take: no system role, the user first, and no role twice running."""
    turns: list[Message] = [_turn("user", "")] if messages[0]["role"] == "assistant" else []
    for message in messages:
        role = "user" if message["role"] == "system" else message["role"]
        if turns and role == turns[-1]["role"] != "tool" and "tool_calls" not in turns[-1]:
            message = message | {"content": f"{turns.pop()['content']}\n\n{message['content']}"}
        turns.append(message | {"role": role})
    return turns
