"""One pass over a source's records, which gives usable rows and remembers what was wrong with the rest."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import orjson

from kiln_workbench.core.errors import BadRowsError, RowProblem
from kiln_workbench.core.rows import Format, Progress, Row, format_of, row_problem, size_problem, tags_of
from kiln_workbench.importers import exported
from kiln_workbench.importers.conversion import build_row
from kiln_workbench.importers.exchanges import log_kind, logged_rows
from kiln_workbench.importers.layouts import (
    Layout,
    NoLayoutError,
    UnknownColumnsError,
    column_called,
    find_layout,
    is_header,
)
from kiln_workbench.importers.messages import is_conversation
from kiln_workbench.importers.options import ImportOptions, Source
from kiln_workbench.importers.records import LostPlaceError, Records, RowError, invalid
from kiln_workbench.importers.report import ImportReport
from kiln_workbench.importers.sources import label_of, open_source
from kiln_workbench.importers.values import LONG_DIGITS, dumps, is_blank, loads_exactly, tag_list

_PATIENCE = 1000
_MAX_COLUMNS = 1000
_LAYOUT_NOTES = {
    "export": "The row_number and split columns describe the exported dataset and were not imported.",
    "langfuse": "Each generation is a row. Spans and events were not imported.",
}
_SHARED_BY_GROUP = ("messages", "tools", "reference", "group_id", "session_id")


@contextmanager
def open_reader(
    source: Source, options: ImportOptions, label: str | None = None, *, whole: bool = True
) -> Iterator[RowReader]:
    name = label_of(source, label)
    with open_source(source, name, options, partial(is_header, options=options), whole=whole) as records:
        yield RowReader(records, name, options)


class RowReader:
    def __init__(self, records: Records, label: str, options: ImportOptions) -> None:
        self.records, self.label, self.options = records, label, options
        self.format: Format | None = options.format
        self.problems: list[RowProblem] = []
        self._count = self._unanswered = 0
        self._layout_name = "raw" if options.format == "raw" else ""
        self._columns: dict[str, str] = {}
        self._found = dict.fromkeys(records.columns or ())
        self._layouts: dict[tuple[str, ...], Layout] = {}
        self._unknown: str | None = None
        self._has_output = self._lost = False
        self._groups: dict[bytes, tuple[int, Row]] = {}
        self.keeps_kiln_rows = records.columns is None and not options.reshapes
        self._reads_logs = not (options.template or options.mapped.keys() & {"input", "messages"})

    def rows(self, progress: Progress | None = None) -> Iterator[tuple[int, Any, bytes]]:
        """Each usable row, with its place in the source and its line of Kiln JSONL."""
        for seen, (number, value, text) in enumerate(self.records.items):
            if progress and not seen % 1024:
                progress(min(self.records.share(number), 1.0))
            if seen == _PATIENCE:
                self._check_columns(finished=self.records.columns is not None)
            try:
                if isinstance(value, RowError):
                    raise value
                for row, line in self._read(number, value, text):
                    if self._accepts(number, row, line):
                        yield number, row, line
            except RowError as error:
                self.problems.append(RowProblem(number, str(error)))
                self._lost |= isinstance(error, LostPlaceError)
        for number, group in self._groups.values():
            if self._accepts(number, group, line := dumps(group, orjson.OPT_APPEND_NEWLINE)):
                yield number, group, line
        self._check_columns(finished=True)
        self.problems.sort()

    def check(self) -> None:
        """Raises unless the import may go ahead."""
        hint = 'Mend them, or leave them out with invalid_row_policy="skip".'
        if self._lost:
            hint = "Mend the file. It cannot be read past the last of these, so skipping would lose the rest."
        elif not self._count:
            hint = "No row can be used. Mend them, or check the format and columns."
        if self.problems and (self._lost or not self._count or self.options.invalid_row_policy == "fail"):
            raise BadRowsError("dataset_invalid", self.label, self.problems, hint, self.records.unit)
        if not self._count:
            raise invalid(f"There are no rows in {self.label}.", "Import a source with at least one row.")

    def report(self) -> ImportReport:
        notes = list(self.records.notes)
        if self._unanswered:
            notes.append(
                f"Rows that do not end with an answer: {self._unanswered:,}. If a column holds it, map output."
            )
        if self._groups:
            notes.append('Rewarded answers to one prompt were joined as a group; format="sft" reads them as chats.')
        if note := _LAYOUT_NOTES.get(self._layout_name):
            notes.append(note)
        return ImportReport(
            source=self.label,
            format=self.format or "sft_chat",
            container=self.records.container,
            layout=self._layout_name or "unknown",
            columns=self._columns,
            found_columns=list(self._found),
            rows=self._count,
            skipped=self.problems,
            notes=notes,
        )

    def _read(self, number: int, value: Any, text: str | None) -> Iterable[tuple[Any, bytes]]:
        if self.format == "raw":
            return [(value, self._as_it_came(value, text))]
        if type(value) is not dict and is_conversation(value):
            value, text = {"messages": value}, None
        if type(value) is not dict:
            raise RowError("a row must be a JSON object")
        if text is not None:
            if len(self._found) < _MAX_COLUMNS and not value.keys() <= self._found.keys():
                self._found |= dict.fromkeys(value)
            if self.keeps_kiln_rows and "messages" in value and not row_problem(value, self.format or format_of(value)):
                self._layout_name = self._layout_name or "kiln"
                return [(value, self._as_it_came(value, text))]
            if self.records.columns and all(map(is_blank, value.values())):
                return []
            if float in map(type, value.values()) or LONG_DIGITS.search(text):
                value = loads_exactly(text)
        layout = self._layouts.get(tuple(value))
        if (layout is None or layout.may_be_log) and self._reads_logs and (kind := log_kind(value)):
            self._layout_name = self._layout_name or kind
            return self._logged(number, value, kind)
        row = self._built(value, layout or self._new_layout(value))
        if "completions" in row and len(row["completions"]) == 1 and "reward" in self._columns:
            self._join_group(number, row)
            return []
        return [(row, dumps(row, orjson.OPT_APPEND_NEWLINE))]

    def _as_it_came(self, value: Any, text: str | None) -> bytes:
        if text is not None and self.records.container.startswith("jsonl"):
            return text.encode()
        if text is not None and LONG_DIGITS.search(text):  # parsing may have rounded an integer
            return text.encode().translate(None, b"\r\n") + b"\n"
        return dumps(value, orjson.OPT_SORT_KEYS | orjson.OPT_APPEND_NEWLINE)

    def _logged(self, number: int, record: dict[str, Any], kind: str) -> Iterator[tuple[Row, bytes]]:
        for row in logged_rows(record, kind, self.options):
            if isinstance(row, RowError):
                self.problems.append(RowProblem(number, str(row)))
            else:
                yield row, dumps(row, orjson.OPT_APPEND_NEWLINE)

    def _built(self, record: dict[str, Any], layout: Layout) -> Row:
        if layout.name == "export":
            is_escaped = self.records.container.startswith(("csv", "tsv", "xlsx"))
            return exported.row_from_export(record, self.options.system_prompt, is_escaped=is_escaped)
        if layout.may_be_log and self._layout_name == "request/response" and "messages" not in layout.columns:
            raise RowError("neither the request nor the response is the JSON of a model call")
        if layout.name == "prompts" and self._has_output:
            raise RowError("the output is missing")
        return build_row(record, layout, self.options)

    def _new_layout(self, record: dict[str, Any]) -> Layout:
        try:
            is_export = exported.is_export(record) and not (self.options.columns or self.options.template)
            layout = Layout("export", {}, (), ()) if is_export else find_layout(record, self.options)
        except NoLayoutError as error:
            self._unknown = self._unknown or str(error)
            raise RowError(f"{error} (this row has {', '.join(map(repr, list(record)[:10])) or 'no keys'})") from None
        if len(self._layouts) < _MAX_COLUMNS:
            self._layouts[tuple(record)] = layout
        self._layout_name = self._layout_name or layout.name
        self._columns = layout.columns | self._columns
        self._has_output |= "output" in layout.columns
        return layout

    def _join_group(self, number: int, row: Row) -> None:
        """Records that each hold one scored answer to the same prompt make one row, wherever they are."""
        details = row.pop("metadata", {})
        key = dumps([row.get(field) for field in _SHARED_BY_GROUP])
        group = self._groups.setdefault(key, (number, {**row, "completions": []}))[1]
        if tags := tag_list(details.pop("tags", [])):
            group["metadata"] = {"tags": sorted({*tags_of(group), *tags})}
        group["completions"].append(row["completions"][0] | ({"metadata": details} if details else {}))

    def _accepts(self, number: int, row: Any, line: bytes) -> bool:
        problem = size_problem(line, row)
        if self.format != "raw" and not problem:
            own_format = format_of(row)
            problem = row_problem(row, self.format or own_format)
            if not problem and own_format != (self.format or own_format) and not self.options.format:
                problem = "it has completions, but the rows before it are chats"
            if not problem:
                self.format = self.format or own_format
                self._unanswered += own_format == "sft_chat" and row["messages"][-1]["role"] != "assistant"
        if problem:
            self.problems.append(RowProblem(number, problem))
        self._count += not problem
        return not problem

    def reject(self, number: int, cause: str) -> None:
        """Takes back a row that was given, for a caller with needs of its own."""
        self.problems.append(RowProblem(number, cause))
        self._count -= 1

    def _check_columns(self, *, finished: bool) -> None:
        if self._unknown and not self._layout_name:
            raise UnknownColumnsError(self.label, self._unknown, list(self._found))
        for name in self.options.mapped.values() if finished and self._found else ():
            if not column_called(name, self._found):
                raise UnknownColumnsError(self.label, f"there is no column {name!r}", list(self._found))
