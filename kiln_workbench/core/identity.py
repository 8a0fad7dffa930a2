"""A row's exact and normalized identity, and the ids that it declares."""

from __future__ import annotations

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
_OTHER_ASCII_SPACES = tuple("\t\n\v\f\r")
ID_HOLDERS = ("metadata", "provenance", "extra")
_ID_PLACES = ("", *ID_HOLDERS)


def digest(data: bytes) -> str:
    return DIGEST_PREFIX + sha256(data).hexdigest()


def canonical(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)


def normalized(value: Any) -> Any:
    """The value with each string lowercased and its whitespace collapsed. Keys are kept as they are."""
    kind = type(value)
    if kind is dict:
        copy = {}
        for key, item in value.items():
            copy[key] = _normalized_text(item) if type(item) is str else normalized(item)
        return copy
    if kind is list:
        return list(map(normalized, value))
    return _normalized_text(value) if kind is str else value


def _normalized_text(text: str) -> str:
    """Searching for the few spaces that need changing is about twice as fast as splitting into words."""
    if not text.isalnum():
        for space in _OTHER_ASCII_SPACES if text.isascii() else WHITESPACE:
            if space in text:
                text = text.replace(space, " ")
        if len(pieces := text.split("  ")) > 1:
            text = " ".join([piece.lstrip(" ") for piece in pieces if piece])
    return text.strip(" ").lower()


def declared_id(row: dict[str, Any], field: str) -> str | int | None:
    """The row's group or session id. Text wins over a whole number."""
    number = None
    for name in _ID_PLACES:
        holder = row.get(name) if name else row
        if type(holder) is dict and (value := holder.get(field)) is not None:
            if type(value) is str and (trimmed := value.strip(WHITESPACE)):
                return trimmed
            if number is None and (
                type(value) is int or (type(value) is float and value.is_integer() and abs(value) < 2**63)
            ):
                number = int(value)
    return number


def counted_id(value: str | int | None, level: str) -> str | None:
    """Kiln ignores an id that is a number, and so do we at `declared`."""
    return None if value is None or (level == "declared" and isinstance(value, int)) else str(value)
