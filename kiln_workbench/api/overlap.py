"""Checking stored rows against examples, and the copies that get round a refusal."""

from __future__ import annotations

from collections.abc import Container, Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kiln_workbench.core.column import Positions
from kiln_workbench.core.identity import ID_FIELDS, ID_HOLDERS
from kiln_workbench.core.overlap.content import Rows, content_pairs
from kiln_workbench.core.overlap.report import OverlapReport, Pair
from kiln_workbench.core.overlap.scan import shown_text
from kiln_workbench.core.overlap.sources import source_matches
from kiln_workbench.core.rows import Level, Partition, Row, checked_level, last_position, messages_of, output_of
from kiln_workbench.core.suite import Example
from kiln_workbench.core.targets import turn_target
from kiln_workbench.store import changes
from kiln_workbench.store.corpus import Corpus
from kiln_workbench.store.dataset_folder import DatasetFolder
from kiln_workbench.store.state import State
from kiln_workbench.views import html

if TYPE_CHECKING:
    from kiln_workbench.api.dataset import Dataset
    from kiln_workbench.api.suite import Suite
    from kiln_workbench.api.workbench import Workbench

_PAIRS_SHOWN = 10


class ShownReport(OverlapReport):
    """A report that shows itself in a notebook."""

    def _repr_html_(self) -> str:
        rest = len(self) - _PAIRS_SHOWN
        return html.styled(
            html.note(self.summary, "warning" if self else "success"),
            html.pairs(self.pairs[:_PAIRS_SHOWN], "Example", "Row"),
            html.muted(f"And {rest:,} more; ", html.code("to_pandas()"), " has them all.") if rest > 0 else None,
        )


def find_overlap(corpus: Corpus, positions: Positions, examples: Sequence[Example], level: Level) -> OverlapReport:
    """The one check behind synthesis, admission and audits. A pair is named by its source match, if it has one."""
    rows = Rows(positions + 1, lambda numbers: corpus.blocks(numbers - 1), corpus.executor(positions))
    by_content = content_pairs(rows, examples, checked_level(level), embed=corpus.compute.embed)
    pairs = {(pair.example_index, pair.row_number - 1): pair for pair in by_content}
    matches = source_matches(corpus.index, positions, examples, level)
    texts = dict(
        rows.read(shown_text, {position + 1: False for at, position in matches if (at, position) not in pairs})
    )
    for (at, position), kind in matches.items():
        if known := pairs.get((at, position)):
            pairs[at, position] = known._replace(kind=kind, score=1.0)
        else:
            asked = shown_text({"messages": examples[at].messages}, False)
            pairs[at, position] = Pair(at, position + 1, kind, 1.0, asked, texts[position + 1])
    return ShownReport([pairs[key] for key in sorted(pairs)], level, len(examples), len(positions))


def as_example(row: Row) -> Example:
    """A row as the question that its last answer replies to."""
    messages, target = messages_of(row), output_of(row) or None
    if messages and last_position(row, "assistant") == len(messages) - 1 and len(messages) > 1:
        found = turn_target(messages.pop())
        target = found.text if found else None
    about = {key: value for key, value in row.items() if key in (*ID_FIELDS, *ID_HOLDERS)}
    return Example.model_construct(messages=messages, target=target, metadata=about)


def dataset_overlap(dataset: Dataset, other: Suite | Dataset, split: Partition | None, level: Level) -> OverlapReport:
    examples = other.examples if hasattr(other, "examples") else [as_example(item.row) for item in other.rows()]
    with dataset.folder.held() as snapshot:
        return find_overlap(snapshot.state.corpus, snapshot.positions(split), examples, level)


def dataset_without_overlap(
    wb: Workbench, dataset: Dataset, suite: Suite, name: str | None, split: Partition, level: Level
) -> Dataset:
    folder = DatasetFolder(wb.root, name or free_name(f"{dataset.name}-clean", wb.datasets), wb.compute)
    folder.require_free()
    with dataset.folder.held() as old:
        corpus, removed = old.state.corpus, np.empty(0, np.int64)
        # A benchmark's rows go from every partition, so that a resplit cannot bring them back into train.
        for scope in [old.positions(None)] * (suite.dataset is None) + [old.positions(split)]:
            # What counts as shared text depends on the rows compared, so look again at those that are left.
            while found := find_overlap(corpus, np.setdiff1d(scope, removed), suite.examples, level):
                removed = np.union1d(removed, np.array(found.row_numbers) - 1)

        def plan(path: Path) -> tuple[State, str]:
            origin = {"source": "copy", "dataset": dataset.name, "without_suite": suite.name, "removed": len(removed)}
            state = changes.copy_without(old, path, removed).with_settings(version=0, created_at="", origin=origin)
            return state, f"Copied {dataset.name} without the {len(removed):,} rows that overlap {suite.name}"

        folder.create(plan)
    return wb.datasets[folder.name]


def free_name(wanted: str, taken: Container[str]) -> str:
    return next(name for number in count(1) if (name := f"{wanted}-{number}" if number > 1 else wanted) not in taken)
