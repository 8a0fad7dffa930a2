"""Chooses the scorer that a target passes and a corrupted copy of it fails."""

from __future__ import annotations

import unicodedata

from kiln_workbench.core.scoring import kinds
from kiln_workbench.core.scoring.answers import PLAIN_NUMBER, bare_choice, ends_in_marked_answer
from kiln_workbench.core.scoring.json_values import read_container
from kiln_workbench.core.targets import Target, fenced_blocks, parse_tool_calls, without_reasoning

_LABEL_COLUMNS = 80


def detect_scorer(target: Target | str) -> kinds.Scorer:
    """Pass a Target where there is one: the body of a code block no longer shows that it is code."""
    if isinstance(target, str):
        target = Target(target, "prose")
    text = (without_reasoning(target.text) or "").strip() or target.text.strip()
    if target.kind == "tool_call" or (target.kind == "prose" and parse_tool_calls(text)):
        return kinds.ToolCall(
            name_match=kinds.NameMatch(kind="exact"), args=kinds.Arguments(kind="structural"), min_score=1.0
        )
    blocks = fenced_blocks(text) if target.kind == "prose" and text.startswith("```") else []
    if blocks and not ends_in_marked_answer(text):
        target, text = Target(text, "code", blocks[0].language or None), blocks[0].body
    if target.language in (None, "json") and (value := read_container(text)) is not None:
        return kinds.JsonValidity(require_object=isinstance(value, dict))
    if target.kind == "code":
        return kinds.Code(language=target.language, style=kinds.ExactBlock(strip_comments=True))
    return _prose_scorer(text)


def _prose_scorer(text: str) -> kinds.Scorer:
    for choices in (list("ABCDE"), list("ABCDEFGHIJ")):
        if bare_choice(text) in choices:
            return kinds.MultipleChoice(choices=choices)
    if PLAIN_NUMBER.fullmatch(text):
        return kinds.NumericTolerance(integer_only="." not in text)
    if ends_in_marked_answer(text):
        return kinds.MarkedAnswer()
    if "\n" not in text and len(text) <= _LABEL_COLUMNS and _columns(text) <= _LABEL_COLUMNS:
        return kinds.ExactMatch(case_sensitive=False)
    return kinds.TokenF1()


def _columns(text: str) -> int:
    return len(text) + sum(unicodedata.east_asian_width(character) in "WF" for character in text)
