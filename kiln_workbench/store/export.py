"""Writes rows out as JSONL, CSV or Parquet."""

from __future__ import annotations

import csv
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.rows import Row
from kiln_workbench.importers.exported import COLUMNS, cells_of, escaped
from kiln_workbench.store.files import replacing

# A row, with its row_number, split, tags, and line as stored.
ExportRecord = tuple[Row, dict[str, Any]]
_GROUP_ROWS = 4096


def export_rows(records: Iterable[ExportRecord], path: Path, format: str | None = None) -> int:
    """Returns the number of rows. With no format, the path's suffix chooses. The file appears whole or not at all."""
    write = _WRITERS.get(format or path.suffix.lower().removeprefix("."))
    if write is None:
        raise WorkbenchError(
            "invalid_request",
            f"Rows cannot be exported as {format or path.name!r}.",
            "End the file's name in .jsonl, .csv or .parquet, or pass one of these as the format.",
        )
    count = 0

    def counted() -> Iterator[ExportRecord]:
        nonlocal count
        for record in records:
            count += 1
            yield record

    try:
        with replacing(path) as draft:
            write(counted(), draft)
    except OSError as error:
        message = f"{path} could not be written: {error.strerror or error}."
        raise WorkbenchError("storage_error", message, "Free some disk space, or choose another path.") from error
    return count


def _write_jsonl(records: Iterator[ExportRecord], path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(details["line"] + b"\n" for _, details in records)


def _write_csv(records: Iterator[ExportRecord], path: Path) -> None:
    # Excel reads a file as UTF-8 only if it has a byte-order mark.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerow(COLUMNS)
        # Quoted, so that a spreadsheet that splits at semicolons finds no formula inside a cell.
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerows(map(escaped, cells_of(*record).values()) for record in records)


def _write_parquet(records: Iterator[ExportRecord], path: Path) -> None:
    import pyarrow
    import pyarrow.parquet

    schema = pyarrow.schema((name, pyarrow.int64() if name == "row_number" else pyarrow.string()) for name in COLUMNS)
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        while group := list(islice(records, _GROUP_ROWS)):
            rows = [
                {name: cell or None for name, cell in cells_of(row, details).items()}
                | {"row_number": details["row_number"]}
                for row, details in group
            ]
            writer.write_table(pyarrow.Table.from_pylist(rows, schema))


_WRITERS: dict[str, Callable[[Iterator[ExportRecord], Path], None]] = {
    "jsonl": _write_jsonl,
    "csv": _write_csv,
    "parquet": _write_parquet,
}
