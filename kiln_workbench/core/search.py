"""Finding rows by their words."""

from __future__ import annotations

import unicodedata

import orjson

from kiln_workbench.core.rows import RowChunk, message_text


def rows_holding(text: str, chunk: RowChunk) -> list[int]:
    """The numbers of the rows that hold the text in a message or in any other field, in any letter case."""
    wanted, found = _comparable(text), []
    for number, row in chunk():
        said = [*map(message_text, row.pop("messages")), orjson.dumps(list(row.values())).decode()]
        if wanted in _comparable("\n".join(said)):
            found.append(number)
    return found


def _comparable(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()
