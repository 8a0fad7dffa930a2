"""Which log entries are wanted."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from datetime import date, datetime, time
from typing import Any

from pydantic import ValidationInfo, field_validator

from kiln_workbench.core.schema import Model
from kiln_workbench.importers.exchanges import time_of
from kiln_workbench.importers.records import RowError
from kiln_workbench.importers.values import text_of

_VERDICTS = {
    **dict.fromkeys(("true", "up", "thumbs_up", "thumbs up", "good", "like", "👍"), "positive"),
    **dict.fromkeys(("false", "down", "thumbs_down", "thumbs down", "bad", "dislike", "👎"), "negative"),
}
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "!=": operator.ne,
    "==": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
_CONDITION = re.compile(f"(.*?)({'|'.join(_COMPARISONS)})(.*)", re.DOTALL)


class LogFilter(Model):
    """An entry must meet every condition that is given. Both ends of the period are included."""

    since: datetime | None = None
    until: datetime | None = None
    model: str | None = None
    feedback: str | None = None
    text: str | None = None
    ids: list[str] | None = None

    @field_validator("since", "until", mode="before")
    @classmethod
    def _read_time(cls, value: Any, field: ValidationInfo) -> datetime | None:
        if value is None or value == "":
            return None
        try:
            moment = time_of(value)
        except RowError as error:
            raise ValueError(str(error)) from None
        is_day = type(value) is date or (isinstance(value, str) and re.fullmatch(r"\d{4}-?\d\d-?\d\d", value.strip()))
        return datetime.combine(moment, time.max, moment.tzinfo) if is_day and field.field_name == "until" else moment

    @field_validator("model", "feedback", "text", mode="before")
    @classmethod
    def _read_text(cls, value: Any) -> Any:
        return (text_of(value) if isinstance(value, int | float) else value) or None


def feedback_matches(feedback: Any, wanted: str) -> bool:
    """`wanted` is "any", "none", a value, a score's name, or a comparison such as ">=4" or "toxicity<0.2"."""
    wanted = wanted.strip().casefold()
    named = feedback if isinstance(feedback, dict) else {"": feedback}
    scores = {name.casefold(): _comparable(value) for name, value in named.items() if value is not None}
    if wanted in ("any", "none"):
        return bool(scores) == (wanted == "any")
    condition = _CONDITION.fullmatch(wanted)
    if not condition:
        return wanted in scores or _comparable(wanted) in scores.values()
    name, compare, mark = condition[1].strip(), _COMPARISONS[condition[2]], _comparable(condition[3])
    return any(
        name in ("", score) and type(value) is type(mark) and compare(value, mark) for score, value in scores.items()
    )


def _comparable(value: Any) -> float | str:
    text = text_of(value).strip().casefold()
    try:
        return float(text)
    except ValueError:
        return _VERDICTS.get(text, text)
