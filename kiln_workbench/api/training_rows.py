"""The rows that a request would train on: where they come from, which are usable, and their digest."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from kiln_workbench.core.column import Positions
from kiln_workbench.core.errors import BadRowsError, RowProblem, WorkbenchError
from kiln_workbench.core.identity import DIGEST_PREFIX, canonical, digest
from kiln_workbench.core.row_index import combined_digest
from kiln_workbench.core.rows import Format, Row, RowChunk, completions_of, format_of, messages_of, row_problem
from kiln_workbench.core.training_request import CORRECTIONS, TrainingData, TrainingRequest
from kiln_workbench.importers.options import ImportOptions
from kiln_workbench.models.limits import longest_safe_line, may_overflow, shape_problem
from kiln_workbench.store.corpus import Corpus
from kiln_workbench.store.ingest import ingest
from kiln_workbench.store.scratch import scratch

if TYPE_CHECKING:
    from kiln_workbench.api.workbench import Workbench


@dataclass
class TrainingRows:
    name: str
    corpus: Corpus
    train: Positions
    validation: Positions
    provenance: dict[str, Any]
    skipped: list[RowProblem] = field(default_factory=list)
    correction_ids: list[str] = field(default_factory=list)

    def keep_usable(self, request: TrainingRequest, limit: int | None) -> None:
        """`limit` is the most tokens that a row may have, where the model is known."""
        problems = self._problems(self.train, request, limit)
        if problems and (request.config.invalid_row_policy == "fail" or len(problems) == len(self.train)):
            hint = 'Mend or remove these rows, raise max_seq_length, or set invalid_row_policy to "skip".'
            raise BadRowsError(request.error_code, self.name, problems, hint, unit="row")
        self.skipped += problems
        self.train = _without(self.train, problems)
        self.validation = _without(self.validation, self._problems(self.validation, request, limit))

    def training_data(self) -> TrainingData:
        return TrainingData(**self.provenance, admitted_corpus_sha256=self._digest(), rows=len(self.train))

    def _problems(self, positions: Positions, request: TrainingRequest, limit: int | None) -> list[RowProblem]:
        table, recorded = self.corpus.index.table, getattr(request.config, "behavior_policy", None) == "recorded"
        doubtful = ~table["plain"][positions]
        if limit:
            doubtful |= table["length"][positions] > longest_safe_line(limit)
        check = partial(_first_look, self.corpus.format, recorded, limit)
        found = dict(chain.from_iterable(self.corpus.map(check, positions[doubtful])))
        if long := [number for number, cause in found.items() if cause is None]:
            from kiln_workbench.models.rendering import Renderer

            renderer = Renderer.load(str(request.config.base_model))
            for number, row in zip(long, self.corpus.rows(np.array(long) - 1), strict=True):
                found[number] = renderer.problem(row, limit or 0, recorded=recorded)
        return [RowProblem(number, cause) for number, cause in found.items() if cause]

    def _digest(self) -> str:
        """Kiln has three definitions."""
        corpus, source = self.corpus, self.provenance["source"]
        if corpus.format == "sft_chat":
            parts = (np.frombuffer(part, np.uint8).reshape(-1, 32) for part in corpus.map(_chat_digests, self.train))
            return combined_digest("kiln.sft-kept-corpus.v1", parts)
        if source == "inline":
            return digest(canonical([_parsed_group(row) for row in corpus.rows(self.train)]))
        whole_file, combined = source == "dataset_path" and len(self.train) == len(corpus), sha256()
        for block in corpus.file.pieces() if whole_file else corpus.jsonl(self.train):
            combined.update(block)
        return DIGEST_PREFIX + combined.hexdigest()


@contextmanager
def training_rows(wb: Workbench, request: TrainingRequest) -> Iterator[TrainingRows]:
    """A named dataset cannot change until the block ends."""
    if request.dataset is None or request.dataset == CORRECTIONS:
        with scratch(wb.root) as folder:
            yield _unregistered(wb, request, folder / "rows")
        return
    with wb.datasets[request.dataset].folder.held() as snapshot:
        manifest, split = snapshot.manifest, request.dataset_split or "train"
        _check_format(request, repr(manifest.name), manifest.format)
        provenance = {
            "source": "named_dataset",
            "dataset": manifest.name,
            "split": split,
            "dataset_corpus_sha256": manifest.corpus_sha256,
            "split_manifest_sha256": manifest.split_manifest_sha256,
        }
        validation = snapshot.positions("validation")[: None if split == "train" else 0]
        name = f"the {split} partition of {manifest.name!r}"
        yield TrainingRows(name, snapshot.state.corpus, snapshot.filled(split), validation, provenance)


def _unregistered(wb: Workbench, request: TrainingRequest, path: Any) -> TrainingRows:
    source: Any = request.dataset_path or request.inline_rows
    kind, name, corrections = "dataset_path" if request.dataset_path else "inline", None, []
    if request.dataset == CORRECTIONS:
        _check_format(request, CORRECTIONS, "sft_chat")
        if not (corrections := wb.corrections.active()):
            message = "There are no corrections that have not been trained on."
            raise WorkbenchError(request.error_code, message, "Correct a wrong output of an eval or a log first.")
        source, kind, name = [correction.row for correction in corrections], "corrections", CORRECTIONS
    elif kind == "inline":
        name = request.inline_field
    options = ImportOptions.parse({"invalid_row_policy": request.config.invalid_row_policy})
    try:
        corpus, _, report = ingest(source, options, path, wb.compute, filename=name)
    except WorkbenchError as error:
        error.code = request.error_code if error.code == "dataset_invalid" else error.code
        raise
    _check_format(request, report.source, corpus.format)
    rows = TrainingRows(report.source, corpus, corpus.everything, corpus.everything[:0], {"source": kind})
    rows.skipped, rows.correction_ids = list(report.skipped), [correction.id for correction in corrections]
    return rows


def _check_format(request: TrainingRequest, name: str, found: Format) -> None:
    if found != request.row_format:
        hints = {"sft_chat": "Train it with SFT.", "grpo_groups": "Train it with GRPO."}
        message = f"This job needs the format {request.row_format}, and {name} has the format {found}."
        raise WorkbenchError(request.error_code, message, hints.get(found, "Import it as chat rows or reward groups."))


def _first_look(row_format: Format, recorded: bool, limit: int | None, chunk: RowChunk) -> list[tuple[int, str | None]]:
    """Each unusable row with its cause, and with None each that only a tokenizer can judge."""
    found: list[tuple[int, str | None]] = []
    for number, row in chunk():
        mixed = None if format_of(row) == row_format else f"it is a {format_of(row)} row among {row_format} rows"
        cause = row_problem(row, row_format) or mixed or shape_problem(row, recorded=recorded)
        if cause or (limit and may_overflow(row, limit)):
            found.append((number, cause))
    return found


def _without(positions: Positions, problems: list[RowProblem]) -> Positions:
    return positions[~np.isin(positions, [problem.line - 1 for problem in problems])]


def _chat_digests(chunk: RowChunk) -> bytes:
    parsed = (canonical({"messages": messages_of(row)}) for _, row in chunk())
    return b"".join(sha256(b"kiln.sft-parsed-row.v1\0" + row).digest() for row in parsed)


def _parsed_group(row: Row) -> Row:
    completions = [
        {"text": each["text"], "reward": float(each["reward"])}
        | {key: each[key] for key in ("provenance", "trajectory") if each.get(key)}
        for each in completions_of(row)
    ]
    return {"messages": messages_of(row), "completions": completions}
