"""Cells and JSON values as the text, ids, tags and numbers that a row needs, with their digits intact."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping
from datetime import timedelta
from decimal import Decimal
from pathlib import PurePath
from typing import Any

import orjson

from kiln_workbench.importers.records import TOO_DEEP, RowError

LONG_DIGITS = re.compile(r"[0-9]{19}")
# 1,000 could be one or a thousand, so it is not read.
_DECIMAL_COMMA = re.compile(r"[+-]?(?![1-9]\d{0,2},\d{3}$)\d+,\d+")


def is_blank(value: Any) -> bool:
    return value is None or (type(value) is str and not value.strip())


def decoded(value: Any) -> Any:
    """The list or object that a cell holds as JSON text; anything else as it is."""
    if type(value) is str and value.lstrip()[:1] in ("[", "{"):
        try:
            parsed = orjson.loads(value)
        except orjson.JSONDecodeError:
            return value
        return loads_exactly(value, float) if LONG_DIGITS.search(value) else parsed
    return value


def loads_exactly(text: str, fraction: type[float | Decimal] = Decimal) -> Any:
    """Parses valid JSON so that 1.10 keeps its zero, and an integer too long for 64 bits keeps its digits."""
    try:
        return json.loads(text, parse_float=fraction, parse_int=_integer)
    except RecursionError:
        raise RowError(TOO_DEEP) from None


def dumps(value: Any, option: int = 0) -> bytes:
    try:
        return orjson.dumps(value, default=_jsonable, option=option | orjson.OPT_SERIALIZE_NUMPY)
    except orjson.JSONEncodeError as error:
        if "Recursion" in str(error):
            raise RowError(TOO_DEEP) from None
        raise RowError(f"a value cannot be written as JSON: {error.__cause__ or error}") from None


def json_text(value: Any) -> str:
    """A Python object, perhaps from numpy, pandas or Arrow, as JSON."""
    try:
        return dumps(value, orjson.OPT_NON_STR_KEYS).decode()
    except RowError as error:
        if "64-bit" not in str(error):
            raise
    try:
        return json.dumps(value, default=_jsonable, ensure_ascii=False, separators=(",", ":"))
    except (TypeError, ValueError) as error:
        raise RowError(f"a value cannot be written as JSON: {error}") from None


def text_of(value: Any) -> str:
    if type(value) is str:
        return value
    if value is None:
        return ""
    return str(value) if isinstance(value, Decimal) else dumps(value).decode()


def id_of(value: Any, field: str) -> str:
    if isinstance(value, Decimal | float) and value == int(value):
        # pandas turns a column of integers into floats when one is missing.
        if abs(int(value)) >= 2**53:
            raise RowError(f"the {field} {value} is a floating-point number that has lost digits; store ids as text")
        value = int(value)
    return text_of(value).strip()


def tag_list(value: Any) -> list[str]:
    value = decoded(value)
    tags = map(text_of, value) if isinstance(value, list) else re.split("[,;]", text_of(value))
    return list(dict.fromkeys(filter(None, map(str.strip, tags))))


def reward_of(value: Any) -> float:
    number = value
    if isinstance(value, str):
        text = value.strip().lower().replace("\N{MINUS SIGN}", "-")
        number = {"true": 1, "false": 0}.get(text, text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text)
    try:
        if math.isfinite(reward := float(number)):
            return reward
    except (TypeError, ValueError):
        pass
    raise RowError("the reward is missing" if is_blank(value) else f"the reward {value!r:.40} is not a finite number")


def _integer(digits: str) -> int | str:
    return int(digits) if len(digits) <= 20 and -(2**63) <= int(digits) < 2**64 else digits


def _jsonable(value: Any) -> Any:
    if isinstance(value, Decimal):
        return float(value) if Decimal(repr(float(value))) == value else str(value)
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, timedelta | PurePath):
        return str(value)
    raise TypeError(f"it is of type {type(value).__name__}")
