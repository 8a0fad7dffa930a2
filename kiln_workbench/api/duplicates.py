"""Rows that repeat another, at some level of the overlap ladder."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kiln_workbench.api.change import Change
from kiln_workbench.api.items import RowNumbers, positions_of
from kiln_workbench.core.components import content_keys, find_components
from kiln_workbench.core.overlap.report import Pair
from kiln_workbench.core.overlap.scan import shown_text
from kiln_workbench.core.rows import Level, checked_level
from kiln_workbench.views import html

if TYPE_CHECKING:
    import pandas as pd

    from kiln_workbench.api.dataset import Dataset

_PAIRS_SHOWN = 10


class Duplicates:
    """`kept_for` maps each repeat to the row that stays: a labelled one, else one in train, else the first.

    A shared group or session does not make a duplicate.
    """

    def __init__(self, dataset: Dataset, level: Level, rows: RowNumbers | None) -> None:
        snapshot = dataset.folder.current()
        self._dataset, self._corpus, self.version = dataset, snapshot.state.corpus, snapshot.manifest.version
        self.level, index = checked_level(level), self._corpus.index
        self._keys = content_keys(index, level)
        alike = find_components(index, self._keys.values(), self._corpus.similar(level)).of_row
        chosen = self._corpus.everything if rows is None else positions_of(snapshot, rows)
        unlabelled = snapshot.state.annotations.labels.codes[chosen] < 0
        order = chosen[np.lexsort((snapshot.partitions[chosen], unlabelled, alike[chosen]))]
        leads = np.diff(alike[order], prepend=-1) != 0
        kept = order[leads][np.cumsum(leads) - 1]
        self.kept_for = dict(sorted(zip((order[~leads] + 1).tolist(), (kept[~leads] + 1).tolist(), strict=True)))

    def __len__(self) -> int:
        return len(self.kept_for)

    def pairs(self, most: int | None = None) -> list[Pair]:
        """The repeat is each pair's example, under its row number, and the row that stays is its row."""
        from rapidfuzz.fuzz import ratio

        shown = list(self.kept_for.items())[:most]
        positions = np.unique(np.array(shown, np.int64)) - 1
        rows = zip(positions.tolist(), self._corpus.rows(positions), strict=True)
        texts = {position + 1: shown_text(row, False) for position, row in rows}
        return [
            Pair(
                repeat,
                kept,
                self._kind(repeat, kept),
                ratio(texts[repeat], texts[kept]) / 100,
                texts[repeat],
                texts[kept],
            )
            for repeat, kept in shown
        ]

    def remove(self, dry_run: bool = False) -> Change | None:
        """None if there is nothing to remove."""
        return self._dataset.remove(self.kept_for, dry_run=dry_run, if_version=self.version) if self else None

    def to_pandas(self) -> pd.DataFrame:
        import pandas as pd

        names = ["row_number", "kept_row_number", "kind", "score", "text", "kept_text"]
        return pd.DataFrame([pair[:-1] for pair in self.pairs()], columns=names)

    def __repr__(self) -> str:
        return f"<Duplicates: {len(self):,} rows repeat another at level {self.level}>"

    def _repr_html_(self) -> str:
        title = html.heading(f"{len(self):,} rows repeat another", html.badge(self.level))
        return html.styled(title, html.pairs(self.pairs(_PAIRS_SHOWN), "Remove row", "Keep row"))

    def _kind(self, repeat: int, kept: int) -> str:
        shared = (reason for reason, keys in self._keys.items() if keys[repeat - 1] == keys[kept - 1] != 0)
        return next(shared, self.level)
