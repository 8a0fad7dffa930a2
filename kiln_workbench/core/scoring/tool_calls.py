"""Scores tool calls against the target's, paired by position."""

from __future__ import annotations

import math
import shlex
from collections.abc import Callable
from statistics import fmean
from typing import Any

import orjson

from kiln_workbench.core.scoring.json_values import first_span, same_json
from kiln_workbench.core.scoring.kinds import NameOneOf, PerKey, Score, Scorer, ToolCall, Weights
from kiln_workbench.core.scoring.text import word_f1
from kiln_workbench.core.targets import Call, as_text, calls_in, parse_tool_calls

ScoreArgument = Callable[[Scorer, str, str], Score]
_SURPLUS_PENALTY = 0.25
_COMMAND_KEYS = ("command", "cmd", "shell", "bash", "script")


def tool_call(scorer: ToolCall, output: str, target: str, score_argument: ScoreArgument) -> Score:
    given, wanted = _calls(output), _calls(target)
    if not wanted:
        return Score("error", 0.0, "the target holds no tool call")
    if not given:
        return Score("invalid", 0.0, "no tool call in the output")
    if scorer.require_xml_format and any(call.verbatim is None for call in given):
        return Score("invalid", 0.0, "the call is not in the XML format")
    weights = scorer.weights or Weights()
    shares = (weights.name, weights.structure, weights.content)
    pairs = [_compare(scorer, call, goal, score_argument) for call, goal in zip(given, wanted, strict=False)]
    total = sum(fmean(pair, shares) for pair in pairs) - _SURPLUS_PENALTY * (len(given) - len(pairs))
    value = round(max(total, 0.0) / len(wanted), 9)
    if len(given) < len(wanted) or not all(named for named, _, _ in pairs):
        called, expected = (", ".join(call.name or "(unreadable)" for call in calls) for calls in (given, wanted))
        return Score("fail", value, f"called {called}, not {expected}")
    return Score.against(scorer.min_score, value, "likeness of the calls")


def _calls(text: str) -> list[Call]:
    if calls := parse_tool_calls(text):
        return calls
    # Some chat templates put a token before bare JSON, and Llama's says "parameters".
    try:
        value = orjson.loads(first_span(text))
    except orjson.JSONDecodeError:
        return []
    return calls_in({"arguments": value["parameters"], **value} if "parameters" in _keyed(value) else value)


def _compare(scorer: ToolCall, call: Call, goal: Call, score_argument: ScoreArgument) -> tuple[float, float, float]:
    """The name, structure and content scores of one pair."""
    if isinstance(scorer.name_match, NameOneOf):
        named = call.name in (goal.name, *scorer.name_match.allowed)
    else:
        named = call.name == goal.name if scorer.name_match.kind == "exact" else call.name.lower() == goal.name.lower()
    wanted = _keyed(goal.arguments)
    as_written = {key: text for key, text in (call.verbatim or {}).items() if isinstance(wanted.get(key), str)}
    given = _keyed(call.arguments) | as_written
    present = [key for key in wanted if key in given]

    def over_wanted(total: float) -> float:
        return total / len(wanted) if wanted else 1.0

    if isinstance(scorer.args, PerKey):
        chosen = scorer.args.scorers
        scores = (
            score_argument(chosen[key], as_text(given[key]), as_text(wanted[key])).score
            if key in chosen
            else _likeness(key, given[key], wanted[key])
            for key in present
        )
        content = max(0.0, over_wanted(sum(scores)) - scorer.args.extra_key_penalty * (len(given) - len(present)))
    elif scorer.args.kind == "auto":
        content = over_wanted(sum(_likeness(key, given[key], wanted[key]) for key in present))
    else:
        content = float(scorer.args.kind == "keys_only" or same_json(given, wanted))
    return float(named), over_wanted(len(present)), content


def _keyed(arguments: Any) -> dict[str, Any]:
    return arguments if isinstance(arguments, dict) else {"": arguments}


def _likeness(key: str, given: Any, wanted: Any) -> float:
    if same_json(given, wanted):
        return 1.0
    if type(given) in (int, float) and type(wanted) in (int, float):
        return float(math.isclose(given, wanted, rel_tol=1e-3))
    if not (isinstance(given, str) and isinstance(wanted, str)):
        return 0.0
    return _command_likeness(given, wanted) if key.lower() in _COMMAND_KEYS else word_f1(given, wanted)


def _command_likeness(given: str, wanted: str) -> float:
    """The share of shell words in common, and nothing for another program."""
    try:
        ours, theirs = shlex.split(given), shlex.split(wanted)
    except ValueError:
        return 0.0
    return len({*ours} & {*theirs}) / len({*ours, *theirs}) if ours and ours[:1] == theirs[:1] else 0.0
