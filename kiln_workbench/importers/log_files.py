"""Reads a log file as entries, pairing an OpenAI Batch input with its output."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from typing import Any, NamedTuple

from kiln_workbench.core.identity import canonical, declared_id, digest
from kiln_workbench.core.rows import Progress, Row
from kiln_workbench.importers.exchanges import FEEDBACK_KEYS, TIME_KEYS, first_of, time_of
from kiln_workbench.importers.json_files import parsed
from kiln_workbench.importers.options import ImportOptions, Source
from kiln_workbench.importers.records import LostPlaceError, Record, RowError
from kiln_workbench.importers.row_reader import RowReader, open_reader
from kiln_workbench.importers.values import text_of
from kiln_workbench.views import html

_ID_DIGITS = 16


class LogEntry(NamedTuple):
    """`feedback` is as it was logged: a word, a number, or named scores."""

    id: str
    time: datetime | None
    model: str | None
    feedback: Any
    session_id: str | None
    row: Row

    def _repr_html_(self) -> str:
        feedback = text_of(self.feedback) or None
        facts = {"Time": self.time, "Model": self.model, "Feedback": feedback, "Session": self.session_id}
        return html.styled(html.heading(f"Log {self.id}"), html.facts(facts), html.conversation(self.row["messages"]))


@contextmanager
def open_log(source: Source, output: Source | None, options: ImportOptions, label: str | None) -> Iterator[RowReader]:
    with ExitStack() as stack:
        reader = stack.enter_context(open_reader(source, options, label))
        reader.keeps_kiln_rows = False  # logged messages may have their response beside them
        if output is not None:
            reader.records.items = _paired(reader.records.items, stack.enter_context(open_reader(output, options)))
        yield reader


def read_entries(reader: RowReader, progress: Progress | None = None) -> Iterator[LogEntry]:
    """Raises at the end if there were bad rows that may not be skipped."""
    for number, _, line in reader.rows(progress):
        try:
            yield _entry(parsed(line.decode()))
        except RowError as error:
            reader.reject(number, str(error))
    reader.check()


def _entry(row: Row) -> LogEntry:
    def detail(*names: str) -> Any:
        found = first_of(row.get("metadata"), names)
        return first_of(row, names) if found is None else found

    logged_time, session = detail(*TIME_KEYS), declared_id(row, "session_id")
    time = None if logged_time is None else time_of(logged_time)
    model, session_id = text_of(detail("model")).strip() or None, None if session is None else str(session)
    # Feedback often arrives later, so it is no part of what makes two entries the same.
    same = [
        detail("log_id", "id"),
        str(time),
        model,
        session_id,
        row.get("group_id"),
        row["messages"],
        row.get("tools"),
    ]
    return LogEntry(digest(canonical(same))[-_ID_DIGITS:], time, model, detail(*FEEDBACK_KEYS), session_id, row)


def _paired(requests: Iterator[Record], output: RowReader) -> Iterator[Record]:
    """Results come back in any order, so they wait here, as text, for their requests."""
    results: dict[str, tuple[int, str | None]] = {}
    for number, value, text in output.records.items:
        if problem := _batch_problem(value, results):
            yield number, type(problem)(f"in {output.label}, {problem}"), None
        else:
            results[text_of(value["custom_id"])] = number, text
    asked: dict[str, None] = {}
    for number, value, _ in requests:
        if problem := _batch_problem(value, asked):
            yield number, problem, None
            continue
        asked[custom_id := text_of(value["custom_id"])] = None
        if text := results.pop(custom_id, (0, None))[1]:
            yield number, {**value, **parsed(text)}, None
        else:
            yield number, RowError(f"{output.label} has no result for {custom_id!r}"), None
    for custom_id, (number, _) in results.items():
        yield number, RowError(f"in {output.label}, the result for {custom_id!r} has no request"), None


def _batch_problem(value: Any, seen: dict[str, Any]) -> RowError | None:
    if isinstance(value, RowError):
        return value
    if not isinstance(value, dict) or "custom_id" not in value:
        return RowError('a line of a batch file needs a "custom_id"')
    if text_of(value["custom_id"]) in seen:
        return LostPlaceError(f"the custom_id {value['custom_id']!r} is used twice, so results cannot be paired")
    return None
