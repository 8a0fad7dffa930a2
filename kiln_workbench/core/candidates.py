"""Turns one row into the examples that a suite could take from it."""

from __future__ import annotations

from typing import Any, NamedTuple

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.rows import Message, Row, completions_of, format_of, message_text, messages_of
from kiln_workbench.core.scoring import detect_scorer
from kiln_workbench.core.scoring.answers import ends_in_marked_answer
from kiln_workbench.core.strategies import Turn, answered_turns, chosen_turns, turn_tags
from kiln_workbench.core.suite import PROVENANCE_KEY, Example
from kiln_workbench.core.synthesis_request import AutoDetect, Reason, SynthesisRequest
from kiln_workbench.core.targets import Target, as_text, group_target, reference_answer

_NOT_METADATA = ("messages", "completions", "rollouts", "tools")
_EXAMPLE_FIELDS = ("aliases", "scorer", "generation", "weight")
_BYTES_AROUND_A_CALL = 32


class Candidate(NamedTuple):
    """`reply_bytes` is the length of a whole right reply, where the row shows one."""

    row_number: int
    example: Example
    reply_bytes: int | None


class _Question(NamedTuple):
    prompt: list[Message]
    target: Target | None
    tags: list[str]
    reply_bytes: int | None


def candidates_of(
    row: Row, source: dict[str, Any], request: SynthesisRequest, dataset: str | None, mean_reward: float | None
) -> list[Candidate] | Reason:
    """The row's examples, or why it has none."""
    messages = messages_of(row)
    if request.strip_system_prompt:
        messages = [message for message in messages if message["role"] != "system"]
    questions = _questions(row, messages, request, dataset is None, mean_reward)
    number = source["row_number"]
    if dataset is None and questions == "no_target":
        message = f"Row {number} holds no prompt, and leaving it out would renumber the examples after it."
        raise WorkbenchError(request.error_code, message, "Correct or remove that row.")
    if isinstance(questions, str):
        return questions
    metadata = {key: value for key, value in row.items() if key not in _NOT_METADATA}
    own_fields = {}
    if dataset is None:
        own_fields = _imported_fields(row)
    else:
        metadata[PROVENANCE_KEY] = {"dataset": dataset, "source_split": request.source_split, "row": source}
    try:
        return [
            Candidate(number, _example(question, row, metadata, own_fields, request), question.reply_bytes)
            for question in questions
        ]
    except WorkbenchError as error:
        message = f"Row {number} cannot become an example: {error.message}"
        raise WorkbenchError(request.error_code, message, "Correct or remove that row.") from None


def _questions(
    row: Row, messages: list[Message], request: SynthesisRequest, imported: bool, mean_reward: float | None
) -> list[_Question] | Reason:
    strategy = request.strategy
    if not messages:
        return "no_target"
    turns = answered_turns(messages)
    unanswered = messages[-1]["role"] != "assistant" and (imported or not turns or reference_answer(row) is not None)
    if format_of(row) == "grpo_groups" or unanswered:
        stated = imported and row.get("target") is not None
        target = Target(as_text(row["target"]), "prose") if stated else group_target(row, mean_reward)
        if target is None:
            return [_Question(messages, None, [], None)] if imported else "no_target"
        # A reference answer says nothing of how long the working before it is; the completions do.
        shown = [len(completion["text"].encode()) for completion in completions_of(row)]
        reply_bytes = max(len(target.text.encode()), *shown) if shown else None
        answer = Turn(len(messages), target)
        if not chosen_turns(strategy, [*messages, {"role": "assistant"}], [answer]):
            return "strategy_match"
        return [_Question(messages, target, turn_tags(strategy, answer), reply_bytes)]
    if not turns:
        return "no_target"
    questions = []
    for position, target in chosen_turns(strategy, messages, turns):
        reply = messages[position]
        if target.kind == "code" and ends_in_marked_answer(reply["content"]):
            target = Target(reply["content"], "prose")  # the code is working, not the answer
        reply_bytes = len(message_text(reply).encode()) + _BYTES_AROUND_A_CALL * len(reply.get("tool_calls", ()))
        questions.append(
            _Question(messages[:position], target, turn_tags(strategy, Turn(position, target)), reply_bytes)
        )
    return questions or "strategy_match"


def _imported_fields(row: Row) -> dict[str, Any]:
    """The row's id and, where it is written as an example with a `target`, that example's settings."""
    fields = {key: row[key] for key in _EXAMPLE_FIELDS if "target" in row and row.get(key) is not None}
    places = [place for place in (row, row.get("metadata")) if isinstance(place, dict)]
    ids = (str(place["id"]) for place in places if type(place.get("id")) in (str, int))
    return fields | {"id": next((name for name in ids if name.strip()), None)}


def _example(
    question: _Question, row: Row, metadata: dict[str, Any], own_fields: dict[str, Any], request: SynthesisRequest
) -> Example:
    metadata = dict(metadata)
    fields: dict[str, Any] = {"messages": question.prompt, "tags": [*dict.fromkeys(question.tags + _row_tags(row))]}
    if request.suite_tools is None:
        fields["tools"] = row.get("tools") or None
    if target := question.target:
        fields["target"], metadata["synth_kind"] = target.text, target.kind
        if target.language:
            metadata["synth_language"] = target.language
        if isinstance(request.scorer, AutoDetect):
            fields["scorer"] = detect_scorer(target)
    return Example.parse(fields | {"metadata": metadata or None} | own_fields)


def _row_tags(row: Row) -> list[str]:
    metadata = row.get("metadata")
    tags = (metadata.get("tags") if isinstance(metadata, dict) else None) or row.get("tags")
    return [tag for tag in (tags if isinstance(tags, list) else [tags]) if isinstance(tag, str) and tag.strip()]
