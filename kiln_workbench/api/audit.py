"""Leak audits: of a dataset's own partitions, or of any two files."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

from markupsafe import Markup

from kiln_workbench.api.overlap import as_example, find_overlap
from kiln_workbench.core.column import Positions
from kiln_workbench.core.overlap.report import OverlapReport, Pair
from kiln_workbench.core.rows import Level, Partition, checked_level
from kiln_workbench.core.wording import counted
from kiln_workbench.importers.options import ImportOptions, Source
from kiln_workbench.importers.sources import user_path
from kiln_workbench.models.embeddings import Embedder
from kiln_workbench.store.compute import Compute
from kiln_workbench.store.corpus import Corpus
from kiln_workbench.store.files import storage_errors, write_atomically
from kiln_workbench.store.ingest import ingest
from kiln_workbench.views import html

if TYPE_CHECKING:
    import pandas as pd

    from kiln_workbench.api.dataset import Dataset

_COMPARED: tuple[tuple[Partition, Partition], ...] = (
    ("train", "holdout"),
    ("train", "validation"),
    ("validation", "holdout"),
)
_PAIRS_SHOWN = 10


class Comparison(NamedTuple):
    """`eval_rows[i]` is the row number of the report's example i."""

    train: str
    eval: str
    report: OverlapReport
    eval_rows: list[int]

    def to_json(self) -> dict[str, Any]:
        pairs = [
            {"eval_row_number": self.eval_rows[pair.example_index], **pair._asdict()} for pair in self.report.pairs
        ]
        return {"train": self.train, "eval": self.eval, **self.report.to_json(), "pairs": pairs}

    @property
    def title(self) -> str:
        return f"{self.eval} against {self.train}"

    def pairs_view(self, pairs: Sequence[Pair]) -> Markup:
        """Some of the report's pairs, side by side, under their row numbers."""
        numbered = (pair._replace(example_index=self.eval_rows[pair.example_index]) for pair in pairs)
        return html.pairs(numbered, f"{self.eval}, row", f"{self.train}, row")

    def view(self, most: int | None) -> Markup:
        pairs = self.report.pairs[:most]
        rest = len(self.report) - len(pairs)
        return html.flow(
            html.heading(self.title),
            html.note(self.report.summary, "warning" if self.report else "success"),
            self.pairs_view(pairs) if pairs else None,
            html.muted(f"And {rest:,} more pairs; a saved audit has them all.") if rest else None,
        )


class Audit:
    """It is true if it found any overlap. `caveats` say which rows it did not look at."""

    def __init__(self, title: str, comparisons: Sequence[Comparison], caveats: Sequence[str] = ()) -> None:
        self.title, self.comparisons, self.caveats = title, list(comparisons), list(caveats)

    def __len__(self) -> int:
        return sum(len(comparison.report) for comparison in self.comparisons)

    @property
    def summary(self) -> str:
        lines = (f"{each.title}: {each.report.summary}" for each in self.comparisons)
        return "\n".join([*lines, *self.caveats]) or "There is only one partition, so nothing to compare."

    def to_pandas(self) -> pd.DataFrame:
        import pandas as pd

        pairs = [
            (each.train, each.eval, each.eval_rows[pair.example_index], *pair[:-1])
            for each in self.comparisons
            for pair in each.report.pairs
        ]
        names = ["example_index", "row_number", "kind", "score", "example_text", "row_text"]
        return pd.DataFrame(pairs, columns=["train", "eval", "eval_row_number", *names])

    def view(self, most: int | None = _PAIRS_SHOWN) -> Markup:
        found = [each.view(most) for each in self.comparisons] or html.note(self.summary)
        return html.flow([html.note(caveat, "warning") for caveat in self.caveats], found)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """One HTML file with every pair. It runs no script and loads nothing."""
        write_atomically(target := user_path(path), html.document(self.title, self.view(None)).encode())
        return target

    def __repr__(self) -> str:
        return f"<Audit: {self.summary}>"

    def _repr_html_(self) -> str:
        return html.styled(self.view())


def audit_dataset(dataset: Dataset, level: Level) -> Audit:
    with dataset.folder.held() as snapshot:
        corpus, comparisons = snapshot.state.corpus, []
        for earlier, later in _COMPARED:
            trained, tested = snapshot.positions(earlier), snapshot.positions(later)
            if len(trained) and len(tested):
                comparisons.append(_compare((earlier, corpus, trained), (later, corpus, tested), level))
    return Audit(f"Leak audit of {dataset.name}", comparisons)


def audit_files(
    train: Source,
    eval: Source,
    level: Level = "near",
    *,
    columns: dict[str, str] | None = None,
    eval_columns: dict[str, str] | None = None,
    eval_options: dict[str, Any] | None = None,
    filenames: tuple[str | None, str | None] = (None, None),
    **options: Any,
) -> Audit:
    """Compares any two sources that could be imported, with no workspace.

    `columns` and the reading `options` apply to both, unless `eval_columns` or `eval_options` replace them.
    """
    level, compute, sides, caveats = checked_level(level), Compute(Embedder(None)), [], []
    readings = (
        {"columns": columns, **options},
        {"columns": columns if eval_columns is None else eval_columns, **(eval_options or options)},
    )
    with storage_errors(), TemporaryDirectory() as folder:
        for side, source, given, filename in zip(("train", "eval"), (train, eval), readings, filenames, strict=True):
            reading = ImportOptions.parse(given)
            corpus, _, report = ingest(source, reading, Path(folder, side), compute, filename=filename)
            sides.append((report.source, corpus, corpus.everything))
            if skipped := len(report.skipped):
                caveats.append(f"Not compared: {counted(skipped, 'bad row')} of {report.source}.")
        comparison = _compare(sides[0], sides[1], level)
    if comparison.train == comparison.eval:
        comparison = comparison._replace(train=f"{comparison.train} (train)", eval=f"{comparison.eval} (eval)")
    return Audit(f"Leak audit of {comparison.title}", [comparison], caveats)


def _compare(train: tuple[str, Corpus, Positions], tested: tuple[str, Corpus, Positions], level: Level) -> Comparison:
    name, corpus, positions = tested
    report = find_overlap(train[1], train[2], [as_example(row) for row in corpus.rows(positions)], level)
    return Comparison(train[0], name, report, (positions + 1).tolist())
