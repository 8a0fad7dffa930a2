"""Imports any source as Kiln JSONL, or shows how it would be read."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path, PurePath
from typing import Any

from kiln_workbench.core.rows import (
    MAX_ROW_BYTES,
    Format,
    Progress,
    Row,
    context_of,
    format_of,
    has_answer,
    row_problem,
    size_problem,
)
from kiln_workbench.importers.conversion import add_system, answer_messages, prompt_row
from kiln_workbench.importers.json_files import parsed
from kiln_workbench.importers.options import ImportOptions, Source
from kiln_workbench.importers.records import RowError, invalid
from kiln_workbench.importers.report import ImportPreview, ImportReport
from kiln_workbench.importers.row_reader import open_reader
from kiln_workbench.importers.sources import is_plain_text, path_of
from kiln_workbench.importers.values import decoded, dumps, is_blank, text_of

__all__ = ["ImportPreview", "ImportReport", "default_name", "kiln_format", "manual_row", "preview", "stage"]

_PREVIEW_RECORDS = 200
_SUFFIXES = (".gz", ".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".txt", ".xlsx", ".parquet")


def stage(
    source: Source,
    options: ImportOptions,
    destination: Path,
    *,
    label: str | None = None,
    progress: Progress | None = None,
) -> ImportReport:
    """Writes the source's rows to `destination`. If it raises, nothing is left there."""
    try:
        with open_reader(source, options, label) as reader, destination.open("wb") as file:
            file.writelines(line for _, _, line in reader.rows(progress))
            reader.check()
        if progress:
            progress(1.0)
    except BaseException:
        destination.unlink(missing_ok=True)
        raise
    return reader.report()


def preview(source: Source, options: ImportOptions, *, label: str | None = None, limit: int = 5) -> ImportPreview:
    if isinstance(source, Iterator):
        raise invalid("A preview would use up the first rows of this iterator.", "Make it a list first.")
    with open_reader(source, options, label, whole=False) as reader:
        reader.records.items = islice(reader.records.items, max(limit, _PREVIEW_RECORDS))
        first_rows = [parsed(line.decode()) for at, (_, _, line) in enumerate(reader.rows()) if at < limit]
        if not reader.problems:
            reader.check()
    return ImportPreview(**{**dict(reader.report()), "skipped": []}, first_rows=first_rows, problems=reader.problems)


def kiln_format(path: Path, options: ImportOptions) -> Format | None:
    """The format, if the file starts as plain Kiln JSONL that needs no conversion under these options."""
    if options.reshapes:
        return None
    try:
        with path.open("rb") as file:
            if options.format == "raw":
                return "raw" if is_plain_text(file.read(4)) else None
            lines = iter(partial(file.readline, MAX_ROW_BYTES), b"")
            row = parsed(next(filter(bytes.strip, islice(lines, _PREVIEW_RECORDS)), b"").decode())
    except (OSError, ValueError):
        return None
    if not isinstance(row, dict):
        return None
    row_format = options.format or format_of(row)
    return None if row_problem(row, row_format) or not has_answer(row, row_format) else row_format


def default_name(source: Source, label: str | None = None) -> str | None:
    """The file's name without its type, if the source is a file."""
    path = path_of(source)
    name = PurePath(label).name if label else path.name if path else ""
    for suffix in _SUFFIXES:
        if name.lower().endswith(suffix):
            name = name[: -len(suffix)]
    return name.strip(". ") or None


def manual_row(input: Any, output: Any, context: Any = None) -> Row:
    """A row typed by hand. The input is text, or JSON: messages, an object with messages and tools, or variables.

    The context becomes the system message, which is what an item shows and edits under that name.
    """
    try:
        typed = decoded(input)
        if isinstance(typed, str) and typed.lstrip().startswith(("[", "{")) and '"role"' in typed:
            raise RowError(f"the input looks like messages, but is {parsed(typed)}")
        row = prompt_row(typed if isinstance(typed, dict) else input)
        if not is_blank(context):
            if context_of(row):
                raise RowError("it has both a context and a system message")
            add_system(row, text_of(context))
        if not (is_blank(output) and row["messages"] and row["messages"][-1]["role"] == "assistant"):
            row["messages"] += answer_messages(output)
        line = dumps(row)
        if problem := row_problem(row, "sft_chat") or size_problem(line, row):
            raise RowError(problem)
    except RowError as error:
        raise invalid(f"The item cannot be used: {error}.", "Give an input, as text or JSON, and its output.") from None
    return dict(parsed(line.decode()))
