"""Logged requests with their responses: plain pairs, OpenAI Batch files and Langfuse traces."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from kiln_workbench.core.rows import Message, Row, content_text
from kiln_workbench.importers.conversion import add_system, answer_messages, prompt_row
from kiln_workbench.importers.json_files import parsed
from kiln_workbench.importers.layouts import column_called
from kiln_workbench.importers.messages import conversation, is_conversation, tool_list
from kiln_workbench.importers.options import ImportOptions
from kiln_workbench.importers.records import RowError, invalid
from kiln_workbench.importers.values import decoded, id_of, is_blank, text_of

_REQUESTS, _RESPONSES = ("request", "request_body", "body"), ("response", "response_body")
TIME_KEYS = ("time", "timestamp", "created_at", "start_time", "created", "date")
FEEDBACK_KEYS = ("feedback", "rating", "score")
_SESSION_KEYS = ("session_id", "conversation_id", "thread_id")
_ANSWER_KEYS = ("message", "content", "text", "output_text", "output", "completion", "response")
_MESSAGE_KEYS = ("role", "content", "tool_calls", "name", "tool_call_id")


def log_kind(record: Mapping[str, Any]) -> str | None:
    if "observations" in record and ("trace" in record or "timestamp" in record):
        return "langfuse"
    if "traceId" in record and "type" in record:
        return "langfuse"
    if "custom_id" in record and "messages" not in record and ("body" in record or "error" in record):
        return "openai batch"
    request, response = _unwrapped(first_of(record, _REQUESTS[:2])), _unwrapped(first_of(record, _RESPONSES))
    has_request = isinstance(request, dict) and request.keys() & {"messages", "input", "prompt"}
    has_response = isinstance(response, dict) and _objects(response.get("choices"))
    return "request/response" if has_request or has_response else None


def logged_rows(record: dict[str, Any], kind: str, options: ImportOptions) -> Iterator[Row | RowError]:
    """A row for each generation, with its id, time, model and feedback as metadata."""
    if others := options.mapped.keys() - {"group_id", "session_id"}:
        message = f"These records are logs, whose {min(others)} cannot be mapped."
        raise invalid(message, "Map only group_id and session_id, or map input too to read them as a plain table.")
    mapped = {field: first_of(record, (column,)) for field, column in options.mapped.items()}
    for row in _rows(record, kind):
        if isinstance(row, dict):
            row |= {field: id_of(value, field) for field, value in mapped.items() if value is not None}
            if options.system_prompt:
                add_system(row, options.system_prompt)
        yield row


def _rows(record: dict[str, Any], kind: str) -> Iterator[Row | RowError]:
    if kind != "langfuse":
        yield _pair_row(record)
        return
    trace = record["trace"] if isinstance(record.get("trace"), dict) else record
    observations = _objects(record.get("observations") or trace.get("observations") or [record])
    generations = [each for each in observations if str(each.get("type")).upper() == "GENERATION"]
    if not generations and "traceId" not in record:
        raise RowError("the trace holds no generation; export it with its observations")
    for generation in sorted(generations, key=lambda each: str(each.get("startTime"))):
        try:
            yield _generation_row(generation, trace)
        except RowError as error:
            yield RowError(f"generation {generation.get('id')}: {error}")


def first_of(record: Any, names: tuple[str, ...]) -> Any:
    columns = (column_called(name, record) for name in names) if isinstance(record, dict) else ()
    return next((record[column] for column in columns if column and not is_blank(record[column])), None)


def time_of(value: Any) -> datetime:
    """An ISO 8601 or Unix time, in UTC. One with no zone is taken to be in UTC."""
    text = value.isoformat() if hasattr(value, "isoformat") else text_of(value).strip()
    with suppress(ValueError, OverflowError, OSError):
        if len(text) > len("YYYYMMDD") and text.replace(".", "", 1).isdigit():
            # Seconds have 10 digits; milli-, micro- and nanoseconds each have three more.
            thousands = max(0, (len(text.partition(".")[0]) - 9) // 3)
            return datetime.fromtimestamp(float(text) / 1000**thousands, UTC)
        moment = datetime.fromisoformat(text.upper().removesuffix(" UTC"))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    raise RowError(f"the time {text[:40]!r} is neither ISO 8601, as in 2025-03-01T09:30:00Z, nor a Unix time")


def _pair_row(record: dict[str, Any]) -> Row:
    request, wrapper = _unwrapped(first_of(record, _REQUESTS)), _unpacked(first_of(record, _RESPONSES))
    response = _unwrapped(wrapper)
    if failure := record.get("error") or first_of(response, ("error",)):
        raise RowError(f"the request failed: {text_of(first_of(failure, ('message',)) or failure)[:200]}")
    status = first_of(wrapper, ("status_code",)) or first_of(record, ("status_code", "status"))
    if text_of(status).isdigit() and not text_of(status).startswith("2"):
        raise RowError(f"the request failed with status {status}")
    if "custom_id" in record and (request is None or response is None):
        missing = "request" if request is None else "response"
        raise RowError(f"{record['custom_id']!r} has no {missing}; use logs.add(batch_input, batch_output)")

    holders = (record, first_of(record, ("metadata",)), request, first_of(request, ("metadata",)))

    def found(names: tuple[str, ...]) -> Any:
        return next((value for holder in holders if (value := first_of(holder, names)) is not None), None)

    return _described(
        _exchange_row(record if request is None else request, response),
        group_id=found(("group_id", "trace_id")),
        session_id=found(_SESSION_KEYS),
        log_id=first_of(record, ("custom_id", "id", "request_id")) or first_of(response, ("id",)),
        time=first_of(record, TIME_KEYS) or first_of(response, TIME_KEYS),
        model=first_of(response, ("model",)) or found(("model",)),
        feedback=found(FEEDBACK_KEYS),
        tags=first_of(record, ("tags",)),
    )


def _generation_row(generation: dict[str, Any], trace: dict[str, Any]) -> Row:
    if generation.get("level") == "ERROR":
        raise RowError(f"the request failed: {generation.get('statusMessage')}")
    scores = {
        str(score.get("name")): score["stringValue"] if score.get("stringValue") else score.get("value")
        for score in _objects(trace.get("scores")) + _objects(generation.get("scores"))
        if score.get("observationId") in (None, generation.get("id"))
    }
    request, response = (_unpacked(_unquoted(generation.get(key))) for key in ("input", "output"))
    if isinstance(response, dict) and not response.keys() & {"choices", "object", "role", "completion"}:
        response = text_of(response)  # a structured answer
    return _described(
        _exchange_row(request, response),
        group_id=generation.get("traceId") or trace.get("id"),
        session_id=trace.get("sessionId"),
        log_id=generation.get("id"),
        time=generation.get("startTime") or trace.get("timestamp"),
        model=generation.get("model"),
        feedback=scores or None,
        tags=trace.get("tags"),
    )


def _described(row: Row, *, group_id: Any, session_id: Any, time: Any, tags: Any, **details: Any) -> Row:
    ids = {"group_id": group_id, "session_id": session_id}
    row |= {field: id_of(value, field) for field, value in ids.items() if not is_blank(value)}
    details |= {"time": None if time is None else time_of(time).isoformat(), "tags": tags or None}
    row["metadata"] = row.get("metadata", {}) | {key: value for key, value in details.items() if value is not None}
    return row


def _exchange_row(request: Any, response: Any) -> Row:
    prompt = first_of(request, ("messages", "input", "prompt")) or request
    if prompt is request and first_of(request, _RESPONSES):
        raise RowError("there is no request")
    tools = tool_list(first_of(request, ("tools", "functions")) or first_of(response, ("tools",)))
    if first_of(request, ("messages",)) and not is_conversation(prompt := decoded(prompt)):
        raise RowError('the request\'s messages each need a "role" and a "content"')
    if is_conversation(prompt):
        # LangChain's logs list the tools on offer as if they were messages.
        tools += [turn["content"] for turn in prompt if _is_tool_definition(turn)]
        prompt = [turn for turn in prompt if not _is_tool_definition(turn)]
    messages = prompt_row(prompt, as_text=isinstance(prompt, str))["messages"]
    instructions = first_of(request, ("instructions", "system")) or first_of(response, ("instructions",))
    if instructions:
        add_system({"messages": messages}, content_text(instructions))
    turns = [{key: turn[key] for key in _MESSAGE_KEYS if key in turn} for turn in messages + _answer(response)]
    return {"messages": turns, **({"tools": tools} if tools else {})}


def _answer(response: Any) -> list[Message]:
    if is_blank(response):
        raise RowError("there is no response")
    if choices := _objects(first_of(response, ("choices",))):
        if len(choices) > 1 or "delta" in choices[0]:
            raise RowError("the response has several choices, or is one piece of a stream")
        message = choices[0].get("message")
        turns = conversation([{"role": "assistant", **message}]) if isinstance(message, dict) else None
        return turns or answer_messages(choices[0].get("text"))
    if isinstance(response, dict) and (response.get("object") == "response" or is_conversation(response.get("output"))):
        return conversation(response.get("output")) or answer_messages("")
    if not isinstance(response, dict) or response.get("role") == "assistant":
        return answer_messages(response)
    if (said := first_of(response, _ANSWER_KEYS)) is None:
        raise RowError(f"no answer was found in the response, which has {', '.join(map(repr, list(response)[:10]))}")
    return answer_messages(content_text(said) or said)


def _is_tool_definition(turn: Any) -> bool:
    content = turn.get("content") if isinstance(turn, dict) and turn.get("role") == "tool" else None
    return isinstance(content, dict) and content.get("type") == "function" and "tool_call_id" not in turn


def _unquoted(value: Any) -> Any:
    """Langfuse's exports hold some values as JSON text twice over."""
    return inner if isinstance(value, str) and isinstance(inner := parsed(value), str) else value


def _unpacked(value: Any) -> Any:
    """A request or response that was logged as JSON text. An answer that happens to be JSON stays text."""
    structure = decoded(value)
    keys = {"messages", "input", "prompt", "choices", "object", "role", "body", "error"}
    is_envelope = is_conversation(structure) or (isinstance(structure, dict) and structure.keys() & keys)
    return structure if is_envelope else value


def _unwrapped(value: Any) -> Any:
    value = _unpacked(value)
    return _unpacked(value["body"]) if isinstance(value, dict) and "body" in value else value


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
