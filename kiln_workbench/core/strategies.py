"""Which assistant turns of a conversation become examples."""

from __future__ import annotations

from typing import Literal, NamedTuple

from kiln_workbench.core.rows import Message
from kiln_workbench.core.targets import Target, turn_target

Strategy = Literal[
    "final_assistant",
    "first_assistant_turn",
    "every_assistant_turn",
    "tool_call_predict",
    "tool_response_followup",
    "end_of_trajectory_answer",
]

STRATEGIES: dict[Strategy, str] = {
    "final_assistant": "The last assistant turn of each conversation",
    "first_assistant_turn": "The first reply to the user",
    "every_assistant_turn": "Every assistant turn",
    "tool_call_predict": "Every turn that calls a tool",
    "tool_response_followup": "Every turn that follows a tool's result",
    "end_of_trajectory_answer": "The answer after the last tool result",
}
_TOOL_STRATEGIES: tuple[Strategy, ...] = ("tool_call_predict", "tool_response_followup", "end_of_trajectory_answer")
_MANY_PER_ROW = ("every_assistant_turn", "tool_call_predict", "tool_response_followup")


class Turn(NamedTuple):
    position: int
    target: Target


def suggest_strategies(has_tool_calls: bool) -> list[Strategy]:
    """The strategies that suit a dataset, best first."""
    general = [strategy for strategy in STRATEGIES if strategy not in _TOOL_STRATEGIES]
    return [*_TOOL_STRATEGIES, *general] if has_tool_calls else general


def answered_turns(messages: list[Message]) -> list[Turn]:
    replies = ((at, message) for at, message in enumerate(messages) if at and message["role"] == "assistant")
    return [Turn(at, target) for at, message in replies if (target := turn_target(message))]


def chosen_turns(strategy: Strategy, messages: list[Message], turns: list[Turn]) -> list[Turn]:
    roles = [message["role"] for message in messages]
    match strategy:
        case "final_assistant":
            return turns[-1:]
        case "first_assistant_turn":
            return [turn for turn in turns if turn.position > roles.index("user")][:1] if "user" in roles else []
        case "every_assistant_turn":
            return turns
        case "tool_call_predict":
            return [turn for turn in turns if turn.target.kind == "tool_call"]
        case "tool_response_followup":
            return _followups(messages, turns)
        case "end_of_trajectory_answer":
            last_result = max((at for at, role in enumerate(roles) if role == "tool"), default=len(roles))
            return [turn for turn in turns if turn.position > last_result][:1]


def turn_tags(strategy: Strategy, turn: Turn) -> list[str]:
    tags = [f"synth:{strategy.removesuffix('_turn').removesuffix('_answer')}", f"kind:{turn.target.kind}"]
    if strategy in _MANY_PER_ROW:
        tags.append(f"synth:turn_{turn.position}")
    if strategy == "every_assistant_turn" and turn.target.language:
        tags.append(f"synth:lang_{turn.target.language}")
    return tags


def _followups(messages: list[Message], turns: list[Turn]) -> list[Turn]:
    chosen: list[Turn] = []
    for turn in turns:
        caller = turn.position - 1
        while caller and messages[caller]["role"] == "tool":
            caller -= 1
        already_chosen = chosen and chosen[-1].position == caller
        if caller < turn.position - 1 and messages[caller].get("tool_calls") and not already_chosen:
            chosen.append(turn)
    return chosen
