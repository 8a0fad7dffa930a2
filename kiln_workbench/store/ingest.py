"""From a user's source to an indexed file of our own."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from kiln_workbench.core.annotations import Tags
from kiln_workbench.core.column import Column
from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.parallel import map_ordered
from kiln_workbench.core.row_index import RowIndex
from kiln_workbench.core.rows import MAX_ROW_BYTES, Format, Progress
from kiln_workbench.importers.options import ImportOptions, Source
from kiln_workbench.importers.reading import ImportReport, kiln_format, stage
from kiln_workbench.importers.sources import path_of
from kiln_workbench.store.blocks import OpenFile, scan_span
from kiln_workbench.store.compute import Compute
from kiln_workbench.store.corpus import BLOCK_BYTES, Corpus
from kiln_workbench.store.files import alongside, sync


class Ingested(NamedTuple):
    corpus: Corpus
    tags: Column[Tags]
    report: ImportReport


class UnusableRowError(WorkbenchError):
    def __init__(self, path: Path, problem: str) -> None:
        super().__init__("dataset_invalid", f"{path} cannot be used: {problem}.", "Mend the file, or put it back.")


def ingest(
    source: Source,
    options: ImportOptions,
    destination: Path,
    compute: Compute,
    *,
    filename: str | None = None,
    progress: Progress | None = None,
) -> Ingested:
    """Valid Kiln JSONL is copied and read once. Anything else goes through the importers, which name every bad row."""
    path = path_of(source)
    if path and os.path.isfile(path) and (row_format := kiln_format(path, options)):  # noqa: PTH113 (it never raises)
        compute.executor(path.stat().st_size)  # any workers start up during the copy
        shutil.copyfile(path, destination)
        try:
            with alongside(partial(sync, destination)):
                corpus, tags = scan_file(destination, row_format, compute, progress=progress)
        except UnusableRowError:
            pass
        else:
            return Ingested(corpus, tags, _report_of_copy(filename or path.name, corpus))
    report = stage(source, options, destination, label=filename, progress=_part(progress, 0, 0.6))
    return Ingested(*scan_file(destination, report.format, compute, progress=_part(progress, 0.6, 1)), report)


def scan_file(
    path: Path, row_format: Format, compute: Compute, *, strict: bool = True, progress: Progress | None = None
) -> tuple[Corpus, Column[Tags]]:
    file = OpenFile(path)
    spans = list(_spans(file))
    scans = map_ordered(partial(scan_span, file, row_format, strict), spans, compute.executor(file.size))
    parts, tags = [], []
    for (_, stop), scan in zip(spans, scans, strict=True):
        if scan.problem:
            raise UnusableRowError(path, scan.problem)
        parts.append(RowIndex.of_scan(scan))
        tags.append(Column.sparse(len(parts[-1]), scan.tags))
        if progress:
            progress(stop / file.size)
    if not any(parts):
        raise UnusableRowError(path, "it has no rows")
    return Corpus(file, row_format, RowIndex.joined(parts), compute), Column.joined(tags)


def _spans(file: OpenFile) -> Iterator[tuple[int, int]]:
    """Byte ranges that end where a line does."""
    start = 0
    while start < file.size:
        file.handle.seek(start + BLOCK_BYTES)
        rest = file.handle.readline(MAX_ROW_BYTES + 2)
        if len(rest) > MAX_ROW_BYTES + 1:
            raise UnusableRowError(file.path, f"a row is larger than {MAX_ROW_BYTES >> 20} MiB")
        stop = min(start + BLOCK_BYTES + len(rest), file.size)
        yield start, stop
        start = stop


def _part(progress: Progress | None, start: float, stop: float) -> Progress | None:
    return progress and (lambda share: progress(start + share * (stop - start)))


def _report_of_copy(name: str, corpus: Corpus) -> ImportReport:
    return ImportReport(
        source=name,
        format=corpus.format,
        container="JSONL",
        layout="stored as it came",
        columns={},
        found_columns=[],
        rows=len(corpus),
        skipped=[],
        notes=[],
    )
