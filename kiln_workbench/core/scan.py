"""One pass over a block of JSONL. It runs in worker processes, so it imports little."""

from __future__ import annotations

import json
import re
import struct
from hashlib import sha256
from typing import Any, NamedTuple

import orjson

from kiln_workbench.core.identity import WHITESPACE, canonical, declared_id, normalized
from kiln_workbench.core.overlap.prompts import prompt_hashes
from kiln_workbench.core.rows import Format, has_messages, is_plain_chat, row_problem, size_problem, tags_of

# start, length, content digest, normalized digest, system hash, question hash, is a plain chat
RECORD = struct.Struct("<qi32s32sQQ?")
_BLANK = object()
_MINUS_ZERO = re.compile(rb"-0[\s,\]}]")


class Scan(NamedTuple):
    """Ids and tags are keyed by the row's position in the block."""

    records: bytes
    groups: dict[int, str | int]
    sessions: dict[int, str | int]
    tags: dict[int, tuple[str, ...]]
    problem: str | None


def parse_line(line: bytes, raw: bool = False) -> Any:
    try:
        return orjson.loads(line)
    except orjson.JSONDecodeError:
        text = line.decode().strip(WHITESPACE)
    if not text:
        return _BLANK
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        if raw:
            return text
        raise


def scan_block(block: bytes, offset: int, row_format: Format, strict: bool) -> Scan:
    """Stops at the first unusable row. Stored rows are scanned without `strict`: Kiln accepts more than we import."""
    records: list[bytes] = []
    scan = Scan(b"", {}, {}, {}, None)
    raw, chat, pack = row_format == "raw", row_format == "sft_chat", RECORD.pack
    has_minus_zero = _MINUS_ZERO.search(block)
    for line in block.split(b"\n"):
        start, offset = offset, offset + len(line) + 1
        if not line:
            continue
        try:
            row = parse_line(line, raw)
        except ValueError as error:
            return scan._replace(problem=f"the line at byte {start:,} is not JSON in UTF-8 ({error})")
        if row is _BLANK:
            continue
        problem = None if raw else row_problem(row, row_format)
        if fatal := size_problem(line, row) or ((strict or not has_messages(row)) and problem):
            return scan._replace(problem=f"at byte {start:,}, {fatal}")
        if has_minus_zero and _MINUS_ZERO.search(line) and not isinstance(row, str):
            row = json.loads(line.decode().strip(WHITESPACE), parse_int=_kiln_integer)
        exact = canonical(row)
        if type(row) is dict and len(row) > (not raw):
            _note_annotations(row, exact, len(records), scan)
        system, question = (0, 0) if raw else prompt_hashes(row["messages"])
        records.append(
            pack(
                start,
                len(line) - (line[-1] == 13),
                sha256(exact).digest(),
                sha256(canonical(normalized(row))).digest(),
                system,
                question,
                chat and not problem and is_plain_chat(row),
            )
        )
    return scan._replace(records=b"".join(records))


def _kiln_integer(text: str) -> Any:
    """Kiln reads -0 as a double, where orjson drops the sign."""
    return -0.0 if text == "-0" else orjson.loads(text)


def _note_annotations(row: dict[str, Any], exact: bytes, position: int, scan: Scan) -> None:
    if b"_" in exact:  # a quick way to pass over most rows that have neither field
        if (group := declared_id(row, "group_id")) is not None:
            scan.groups[position] = group
        if (session := declared_id(row, "session_id")) is not None:
            scan.sessions[position] = session
    if tags := tags_of(row):
        scan.tags[position] = tags
