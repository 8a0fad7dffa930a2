"""A job's own copy of what it was admitted with."""

from __future__ import annotations

from pathlib import Path

import orjson

from kiln_workbench.core.column import Positions
from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.rows import format_of
from kiln_workbench.store.compute import Compute
from kiln_workbench.store.corpus import Corpus
from kiln_workbench.store.files import write_blocks
from kiln_workbench.store.ingest import scan_file
from kiln_workbench.store.layout import SUITE, TRAIN_ROWS, VALIDATION_ROWS
from kiln_workbench.store.suites import StoredSuite


def write_admitted(
    folder: Path, corpus: Corpus, train: Positions, validation: Positions, suite: StoredSuite | None
) -> None:
    write_blocks(folder / TRAIN_ROWS, corpus.jsonl(train))
    write_blocks(folder / VALIDATION_ROWS, corpus.jsonl(validation))
    if suite:
        suite.write(folder / SUITE)


def read_admitted(folder: Path, compute: Compute) -> Corpus:
    """The rows that an adapter was trained on."""
    try:
        with (folder / TRAIN_ROWS).open("rb") as file:
            row_format = format_of(orjson.loads(file.readline()))
    except (FileNotFoundError, ValueError):
        message = f"{folder / TRAIN_ROWS} is lost, so what an earlier adapter was trained on cannot be checked."
        raise WorkbenchError("training_invalid_request", message, "Put it back, or leave that adapter out.") from None
    return scan_file(folder / TRAIN_ROWS, row_format, compute, strict=False)[0]
