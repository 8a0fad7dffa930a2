"""JSON lines, arrays and pretty-printed objects, read a piece at a time."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, TextIO

import orjson

from kiln_workbench.core.rows import MAX_ROW_BYTES
from kiln_workbench.importers.records import TOO_DEEP, TOO_LARGE, HeaderTest, LostPlaceError, Record, Records, RowError

_CHUNK = 2**18
_SPACE = re.compile(r"\s*")
_ARRAY = re.compile(r"\[\s*[\[{\]]")
_OPEN_OBJECT = re.compile(r'\{\s*[\r\n]\s*"')
_NOT_A_NUMBER = re.compile(r"-?(NaN|Infinity)")
_WRAPPER = re.compile(r'\s*\{\s*"(?:data|rows|examples|items|records|traces)"\s*:\s*(?=\[\s*\{)')
# Only finds where a value ends; orjson then decides whether it is valid.
_SCANNER = json.JSONDecoder(strict=False, parse_int=str, parse_float=str)


def read_json(file: TextIO, head: str, is_header: HeaderTest) -> Records:
    start = head.lstrip()
    first, _, rest = start.replace("\r", "\n").partition("\n")
    is_one_line = not isinstance(parsed(first), RowError)
    if not (is_one_line and rest.strip()):
        end = _value_end(start)
        whole = parsed(start[:end]) if end else None
        if (wrapper := _WRAPPER.match(head)) and not (isinstance(whole, dict) and is_header(list(whole))):
            return Records("json", _Document(file).wrapped(wrapper.end()))
        if _ARRAY.match(start) or (end > len(first) if end else _OPEN_OBJECT.match(start)):
            return Records("json", _unless_by_column(_Document(file).values()))
    return Records("jsonl", _unless_by_column((number, parsed(line), line) for number, line in numbered_lines(file)))


def read_raw(file: TextIO) -> Records:
    """Kiln's raw format, in which a line need not be JSON."""

    def value_of(line: str) -> Any:
        value = parsed(line)
        return line.strip() if isinstance(value, RowError) and len(line) <= MAX_ROW_BYTES else value

    return Records("jsonl", ((number, value_of(line), line) for number, line in numbered_lines(file)))


def bounded_lines(file: TextIO) -> Iterator[str]:
    """Lines with their endings. One that is past the size limit comes cut short, but still past it."""
    while line := file.readline(MAX_ROW_BYTES + 2):
        yield line
        while len(line) == MAX_ROW_BYTES + 2 and line[-1] not in "\r\n":
            line = file.readline(MAX_ROW_BYTES + 2)


def numbered_lines(file: TextIO) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(bounded_lines(file), 1):
        line = line.removeprefix("\ufeff")  # files joined with cat keep their byte-order marks
        if len(line) > MAX_ROW_BYTES or line.strip():
            yield number, f"{line[:-1]}\n" if line[-1] == "\r" else line


def parsed(text: str) -> Any:
    """The value, or a RowError that says why there is none."""
    if len(text) > MAX_ROW_BYTES:
        return RowError(TOO_LARGE)
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        rest = text[error.pos :].strip()
        if constant := _NOT_A_NUMBER.search(text, max(0, error.pos - 1), error.pos + len("-Infinity")):
            return RowError(f"{constant[0]} is not a JSON number")
        if "depth" in error.msg:
            return RowError(TOO_DEEP)
        if "after document" in error.msg and rest.lstrip(", ").startswith("{"):
            return RowError("there is more than one JSON value on the line")
        return RowError(f"not valid JSON: {error.msg}" + (f", at {rest[:30]!r}" if rest else ""))


def _value_end(text: str) -> int | None:
    try:
        return _SCANNER.raw_decode(text)[1]
    except (ValueError, RecursionError):
        return None


def _unless_by_column(records: Iterator[Record]) -> Iterator[Record]:
    """By default pandas writes a whole table as one object of columns, which must not pass for one row."""
    head = list(islice(records, 2))
    if len(head) == 1 and isinstance(table := head[0][1], dict) and table and all(map(_is_column, table.values())):
        cause = 'it holds a table column by column; write one object a row, as to_json(orient="records") does'
        head = [(head[0][0], RowError(cause), None)]
    yield from head
    yield from records


def _is_column(value: Any) -> bool:
    if isinstance(value, dict):
        return bool(value) and all(map(str.isdigit, value))
    return isinstance(value, list) and len(value) > 1 and not any(isinstance(cell, dict) for cell in value)


class _Document:
    """JSON whose values are laid out freely, so that lines do not mark them off."""

    def __init__(self, file: TextIO) -> None:
        self._file, self._text, self._at, self._line = file, "", 0, 1

    def values(self) -> Iterator[Record]:
        try:
            while mark := self._next_mark():
                if mark == "[":
                    yield from self._elements()
                else:
                    yield self._value()
        except LostPlaceError as error:
            yield self._line, error, None

    def wrapped(self, start: int) -> Iterator[Record]:
        """The list in an object such as {"data": [...], "meta": ...}."""
        try:
            self._fill()
            self._move_to(start)
            yield from self._elements()
            while (mark := self._next_mark()) in (",", ":"):
                self._move_to(self._at + 1)
                self._next_mark()
                if isinstance(value := self._value()[1], list) and value and isinstance(value[0], dict):
                    raise LostPlaceError("a second list of records follows the first; import one list at a time")
            self._move_to(self._at + 1)
            if mark != "}" or self._next_mark():
                raise LostPlaceError("not valid JSON: the file does not end with the object that holds the list")
        except LostPlaceError as error:
            yield self._line, error, None

    def _elements(self) -> Iterator[Record]:
        self._move_to(self._at + 1)
        while (mark := self._next_mark()) != "]":
            if not mark:
                raise LostPlaceError("not valid JSON: the file ends before the array does")
            yield self._value()
            if self._next_mark() == ",":
                self._move_to(self._at + 1)
        self._move_to(self._at + 1)

    def _value(self) -> Record:
        while True:
            try:
                end = _SCANNER.raw_decode(self._text, self._at)[1]
                if end < len(self._text) or not self._fill():
                    break
            except RecursionError:
                raise LostPlaceError(TOO_DEEP) from None
            except json.JSONDecodeError as error:
                cut_short = error.msg.startswith("Unterminated") or len(self._text) - error.pos < 20
                if cut_short and len(self._text) - self._at > MAX_ROW_BYTES:
                    raise LostPlaceError(TOO_LARGE) from None
                if not (cut_short and self._fill()):
                    self._move_to(error.pos)
                    raise LostPlaceError(f"not valid JSON: {error.msg.lower().removesuffix(' at')}") from None
        line, text = self._line, self._text[self._at : end]
        self._move_to(end)
        return line, parsed(text), text

    def _next_mark(self) -> str:
        """The next character that is not space, or nothing at the end of the file."""
        while True:
            if space := _SPACE.match(self._text, self._at):
                self._move_to(space.end())
            if self._at < len(self._text) or not self._fill():
                return self._text[self._at : self._at + 1]

    def _move_to(self, position: int) -> None:
        self._line += self._text.count("\n", self._at, position)
        self._at = position

    def _fill(self) -> bool:
        more = self._file.read(max(_CHUNK, len(self._text) - self._at))
        if more:
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)
