"""A row's exact and normalized identity, and the ids that it declares."""

from __future__ import annotations

import re
from hashlib import sha256
from typing import Any

import orjson

DIGEST_PREFIX = "sha256:"
ID_FIELDS = ("group_id", "session_id")
# Unicode's White_Space. Python's own split() and strip() also take U+001C to U+001F.
WHITESPACE = (
    "\t\n\v\f\r \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000"
)
_WHITESPACE_RUN = re.compile(f"[{WHITESPACE}]+")
ID_HOLDERS = ("metadata", "provenance", "extra")


def digest(data: bytes) -> str:
    return DIGEST_PREFIX + sha256(data).hexdigest()


def canonical(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)


def normalized(value: Any) -> Any:
    """The value with each string lowercased and its whitespace collapsed. Keys are kept as they are."""
    kind = type(value)
    if kind is str:
        if "\x1c" in value or "\x1d" in value or "\x1e" in value or "\x1f" in value:
            return _WHITESPACE_RUN.sub(" ", value).strip(" ").lower()
        return " ".join(value.split()).lower()
    if kind is dict:
        return {key: normalized(item) for key, item in value.items()}
    if kind is list:
        return [normalized(item) for item in value]
    return value


def declared_id(row: dict[str, Any], field: str) -> str | int | None:
    """The row's group or session id. Text wins over a whole number, which counts only above the `declared` level."""
    number = None
    for holder in (row, *map(row.get, ID_HOLDERS)):
        if type(holder) is dict and (value := holder.get(field)) is not None:
            if type(value) is str and (trimmed := value.strip(WHITESPACE)):
                return trimmed
            if number is None and (
                type(value) is int or (type(value) is float and value.is_integer() and abs(value) < 2**63)
            ):
                number = int(value)
    return number
