"""Finding JSON in a reply, and comparing it."""

from __future__ import annotations

import json
import re
from decimal import Decimal
from typing import Any

from kiln_workbench.core.scoring.kinds import JsonValidity, Score

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}\[\]]', re.DOTALL)


def json_validity(scorer: JsonValidity, output: str, target: str | None) -> Score:
    given = read_container(first_span(output))
    if given is None:
        return Score("invalid", 0.0, "no JSON object or array in the output")
    if scorer.require_object and not isinstance(given, dict):
        return Score("fail", 0.0, "not a JSON object")
    if missing := [path for path in scorer.required_paths if not _has_path(given, path)]:
        return Score("fail", 0.0, f"lacks {', '.join(missing)}")
    if target is None:
        return Score("pass", 1.0)
    wanted = read_container(first_span(target))
    if wanted is None:
        return Score("error", 0.0, "the target is not JSON")
    return Score.of(same_json(given, wanted), "differs from the target")


def first_span(text: str) -> str:
    """The first balanced {} or [] span, or nothing."""
    opening = re.search(r"[{\[]", text)
    if opening is None:
        return ""
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text, opening.start()):
        depth += (token[0] in "{[") - (token[0] in "}]")
        if not depth:
            return text[opening.start() : token.end()]
    return ""


def read_container(text: str) -> dict[str, Any] | list[Any] | None:
    """Numbers are read as decimals, since doubles would make long ones that differ equal."""
    try:
        value = json.loads(text, parse_float=Decimal, parse_int=Decimal, parse_constant=int)
    except (ValueError, ArithmeticError, RecursionError):
        return None
    return value if isinstance(value, dict | list) else None


def same_json(first: Any, second: Any) -> bool:
    """Equality in which 1 is 1.0 but not true."""
    pending = [(first, second)]
    while pending:
        left, right = pending.pop()
        if isinstance(left, dict) and isinstance(right, dict) and left.keys() == right.keys():
            pending += [(value, right[key]) for key, value in left.items()]
        elif isinstance(left, list) and isinstance(right, list) and len(left) == len(right):
            pending += zip(left, right, strict=True)
        elif isinstance(left, dict | list) or isinstance(left, bool) != isinstance(right, bool) or left != right:
            return False
    return True


def _has_path(value: Any, pointer: str) -> bool:
    for step in pointer.split("/")[1:]:
        children = {str(at): item for at, item in enumerate(value)} if isinstance(value, list) else value
        key = step.replace("~1", "/").replace("~0", "~")
        if not isinstance(children, dict) or key not in children:
            return False
        value = children[key]
    return True
