"""Reading a dataset. Every call sees its latest version, whoever made it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import orjson

from kiln_workbench.api.items import FRAME_COLUMNS, Item, RowNumbers, items_at, positions_of, positions_of_ids
from kiln_workbench.api.split_preview import SplitPreview
from kiln_workbench.core.column import Positions
from kiln_workbench.core.manifest import Manifest
from kiln_workbench.core.pins import checked_label
from kiln_workbench.core.rows import Partition, Row, completions_of, message_text
from kiln_workbench.core.search import rows_holding
from kiln_workbench.core.ties import Tie, Ties
from kiln_workbench.importers.report import ImportReport
from kiln_workbench.importers.sources import user_path
from kiln_workbench.store.dataset_folder import DatasetFolder
from kiln_workbench.store.layout import SPLIT
from kiln_workbench.views import html

if TYPE_CHECKING:
    import pandas as pd

    from kiln_workbench.api.workbench import Workbench

_ROWS_COUNTED = 1000


class TokenCount(NamedTuple):
    tokens: int
    exact: bool

    def __str__(self) -> str:
        return f"{self.tokens:,}" if self.exact else f"about {float(f'{self.tokens:.3g}'):,.0f}"


class DatasetReader:
    def __init__(self, wb: Workbench, folder: DatasetFolder) -> None:
        self._wb, self.folder = wb, folder
        self.import_report: ImportReport | None = None  # how it was read, on the object that `create` returns

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def path(self) -> Path:
        return self.folder.path

    @property
    def manifest(self) -> Manifest:
        return self.folder.current().manifest.model_copy(deep=True)

    @property
    def origin(self) -> dict[str, Any] | None:
        """What made it, if not a plain import: a filter over logs, sampling, or another dataset."""
        return self.manifest.origin

    def __len__(self) -> int:
        return self.folder.current().manifest.num_rows

    def preview_split(self, **settings: Any) -> SplitPreview:
        """What `resplit` would do with these settings. Nothing is written."""
        return SplitPreview(self._wb, self.folder.current(), settings)

    def label_fields(self) -> dict[str, bool]:
        """What `stratify_by` could be, and whether each one's values repeat as labels do. Judged on a sample."""
        from kiln_workbench.api.label_fields import label_fields

        return label_fields(self.folder.current().state)

    def split_json(self) -> Iterator[bytes]:
        """The bytes of split.json, in pieces."""
        return self.folder.current().files[SPLIT].pieces()

    def split_manifest(self) -> dict[str, Any]:
        return dict(orjson.loads(b"".join(self.split_json())))

    def rows(self, split: Partition | None = None) -> Iterator[Item]:
        snapshot = self.folder.current()
        return items_at(snapshot, snapshot.positions(split))

    def items(self, rows: RowNumbers) -> list[Item]:
        snapshot = self.folder.current()
        return list(items_at(snapshot, positions_of(snapshot, rows)))

    def items_by_id(self, ids: Iterable[int]) -> list[Item]:
        snapshot = self.folder.current()
        return list(items_at(snapshot, positions_of_ids(snapshot, ids)))

    def item(self, row_number: int) -> Item:
        return self.items(row_number)[0]

    def find(
        self,
        *,
        split: Partition | None = None,
        text: str | None = None,
        tag: str | None = None,
        label: str | None = None,
        component: int | None = None,
    ) -> Positions:
        """The numbers of the rows that meet every condition. A page is `items(find(...)[start:stop])`."""
        snapshot = self.folder.current()
        state, positions = snapshot.state, snapshot.positions(split)
        if tag:
            tags = state.annotations.tags
            positions = positions[tags.where(each for each in tags.values if tag in each)[positions]]
        if pin := checked_label(label):
            positions = positions[state.annotations.labels.where([pin])[positions]]
        if component is not None:
            positions = positions[state.components.of_row[positions] == component]
        if text:
            return np.fromiter(chain.from_iterable(state.corpus.map(partial(rows_holding, text), positions)), np.int64)
        return positions + 1

    def tags(self) -> list[str]:
        return sorted(set(chain.from_iterable(self.folder.current().state.annotations.tags.used())))

    def label_counts(self) -> dict[str, int]:
        return {label: len(rows) for label, rows in self.folder.current().state.annotations.labels.groups()}

    def ties(self, row_number: int, limit: int = 50) -> list[Tie]:
        """The other rows of a row's component, and why each is tied to it."""
        snapshot = self.folder.current()
        state, position = snapshot.state, int(positions_of(snapshot, row_number)[0])
        members = np.flatnonzero(state.components.of_row == state.components.of_row[position])
        if len(members) == 1:
            return []
        return Ties(state.corpus.index, state.link, state.corpus.similar(state.link)).of_row(position, members, limit)

    def count_tokens(self, rows: RowNumbers | None = None) -> TokenCount:
        """Tokens of text under the workspace's model. Past a thousand rows, an even sample is scaled up by size."""
        from kiln_workbench.models.token_counts import count_tokens

        snapshot = self.folder.current()
        corpus = snapshot.state.corpus
        positions = corpus.everything if rows is None else positions_of(snapshot, rows)
        sample, lengths = positions[:: -(-len(positions) // _ROWS_COUNTED)], corpus.index.table["length"]
        tokens = count_tokens(self._wb.base_model, [text for row in corpus.rows(sample) for text in _texts(row)])
        return TokenCount(
            round(tokens * lengths[positions].sum() / lengths[sample].sum()), len(sample) == len(positions)
        )

    def to_pandas(self, split: Partition | None = None) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame([item.cells() for item in self.rows(split)], columns=FRAME_COLUMNS)

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        rows: RowNumbers | None = None,
        split: Partition | None = None,
        format: str | None = None,
    ) -> int:
        """Writes JSONL, CSV or Parquet, by `format` or else the suffix, and returns the number of rows."""
        from kiln_workbench.store.export import export_rows

        snapshot = self.folder.current()
        positions = snapshot.positions(split)
        if rows is not None:
            positions = np.intersect1d(positions, positions_of(snapshot, rows))
        records = (
            (item.row, {"row_number": item.row_number, "split": item.split, "tags": item.tags, "line": line})
            for item, line in zip(items_at(snapshot, positions), snapshot.state.corpus.lines(positions), strict=True)
        )
        return export_rows(records, user_path(path), format)

    def versions(self) -> list[Manifest]:
        """The current version and those that can be restored, newest first: see `version`, `change`, `updated_at`."""
        return self.folder.versions()

    def __repr__(self) -> str:
        manifest = self.manifest
        return f"<Dataset {self.name!r}: {manifest.num_rows:,} {manifest.format} rows; {manifest.split_counts}>"

    def _repr_html_(self) -> str:
        manifest, report = self.manifest, self.import_report
        config, policy = manifest.split_config, manifest.split_policy
        facts = {
            "Rows": f"{manifest.num_rows:,}, in {manifest.num_components:,} components linked at {policy.link}",
            "Split": f"{'/'.join(map(str, config.percents))}, seed {config.seed}",
            "Stratified by": policy.stratify_by,
            "Version": f"{manifest.version}: {manifest.change}",
            "Corpus": html.code(manifest.corpus_sha256),
        }
        return html.styled(
            html.heading(self.name, html.badge(manifest.format), subtitle=manifest.description),
            html.counts_bar(**dict(manifest.split_counts)),
            html.facts(facts),
            report.view() if report and report.skipped else None,
        )


def _texts(row: Row) -> list[str]:
    return [*map(message_text, row["messages"]), *(completion["text"] for completion in completions_of(row))]
