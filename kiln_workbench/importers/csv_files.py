"""CSV and TSV. Every cell is text, so `NA` and `007` stay as they are."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TextIO

from kiln_workbench.core.rows import MAX_ROW_BYTES
from kiln_workbench.importers.json_files import bounded_lines
from kiln_workbench.importers.options import ImportOptions
from kiln_workbench.importers.records import TOO_LARGE, HeaderTest, LostPlaceError, Records, RowError
from kiln_workbench.importers.tables import HEAD_ROWS, Cells, is_filled, known_header, read_table, usual_width

_DELIMITERS = ",;\t|"
_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)


def read_csv(file: TextIO, head: str, label: str, options: ImportOptions, is_header: HeaderTest) -> Records:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))

    def sample(delimiter: str) -> list[Cells]:
        rows = _rows(io.StringIO(head, newline=""), delimiter, options.quotes, spaced=True)
        return list(islice((cells for _, cells in rows if is_filled(cells)), HEAD_ROWS))

    def fit(delimiter: str) -> tuple[bool, int, int]:
        cells = sample(delimiter)
        width, count = usual_width(cells)
        return known_header(cells, is_header) is not None, count if width > 1 else 0, width

    declared = _SEP_LINE.match(head)
    delimiter = options.delimiter or (declared[1] if declared else max(_DELIMITERS, key=fit))
    lines = bounded_lines(file)
    rows = _rows(lines, delimiter, options.quotes, _is_spaced(head, delimiter, is_header))
    container = "tsv" if delimiter == "\t" else "csv"
    records = read_table(container, islice(rows, 1 if declared else 0, None), label, is_header)
    if delimiter not in ",\t":
        records.notes.append(f"Cells are separated by {delimiter!r}.")
    return records


def _is_spaced(head: str, delimiter: str, is_header: HeaderTest) -> bool:
    """Whether a space follows every separator, as in `input, output`. Elsewhere a leading space is the user's text."""
    lines = [line for line in head.splitlines()[:HEAD_ROWS] if line.replace(delimiter, "").strip()]
    split: list[Cells] = [[cell.strip(' "') for cell in line.split(delimiter)] for line in lines]
    at = known_header(split, is_header) or 0
    return bool(lines) and all(f"{delimiter} " in line for line in lines[at : at + 2])


def _rows(lines: Iterable[str], delimiter: str, quotes: bool, spaced: bool) -> Iterator[tuple[int, Cells]]:
    quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    reader = csv.reader(
        _within_limit(lines), delimiter=delimiter, quoting=quoting, skipinitialspace=spaced, strict=True
    )
    start = 1
    while True:
        try:
            for cells in reader:
                yield start, cells
                start = reader.line_num + 1
            return
        except LostPlaceError as error:
            yield start, error
            return
        except csv.Error as error:
            cause = (
                "a quote is not closed, or text follows the closing quote (if quotes are plain text, pass quotes=False)"
            )
            if "field limit" in str(error):
                cause = f"{TOO_LARGE}, or a quote is not closed"
            if reader.line_num > start:
                yield start, LostPlaceError(cause)
                return
            yield start, RowError(cause)
            start += 1


def _within_limit(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        if len(line) > MAX_ROW_BYTES:
            raise LostPlaceError(TOO_LARGE)
        yield line
