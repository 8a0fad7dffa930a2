"""What a change to a dataset did, or would do."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kiln_workbench.core.pins import FREE, TRAIN, Partitions
from kiln_workbench.core.rows import PARTITIONS, Partition
from kiln_workbench.core.splitting import count_rows
from kiln_workbench.core.wording import counted
from kiln_workbench.importers.report import ImportReport
from kiln_workbench.store.changes import partitions_before
from kiln_workbench.store.dataset_folder import Outcome
from kiln_workbench.store.state import State
from kiln_workbench.views import html

if TYPE_CHECKING:
    from kiln_workbench.api.workbench import Workbench


class Move(NamedTuple):
    row_number: int
    before: Partition
    after: Partition


class Change:
    """`restore(previous_version)` undoes it. After a dry run, pass it as `if_version` to apply what was shown."""

    def __init__(self, wb: Workbench, outcome: Outcome, dry_run: bool) -> None:
        self._wb, self._state, self._after = wb, outcome.state, outcome.partitions
        self._before = partitions_before(outcome.before, outcome.state.annotations)
        self.summary, self.dry_run, self.previous_version = outcome.summary, dry_run, outcome.before.manifest.version
        self.split_counts = count_rows(self._after)
        self.num_moved = int(((self._before != FREE) & (self._before != self._after)).sum())
        self.import_report: ImportReport | None = None

    @cached_property
    def moved(self) -> list[Move]:
        """The old rows that change partition, under their new numbers."""
        return moves_between(self._before, self._after)

    @cached_property
    def spoiled_suites(self) -> dict[str, int]:
        """The held-out suites of which some examples enter train, and how many."""
        return spoiled_suites(self._wb, self._state, self._before, self._after)

    @property
    def consequences(self) -> str:
        if not self.num_moved:
            return "No row moves."
        verb = "would move" if self.dry_run else "moved"
        spoiled = ", ".join(f"{name} ({count:,} in train)" for name, count in self.spoiled_suites.items())
        sentence = f"{counted(self.num_moved)} {verb} to another partition."
        return f"{sentence} That spoils these suites: {spoiled}." if spoiled else sentence

    def __repr__(self) -> str:
        return f"<Change{' (dry run)' * self.dry_run}: {self.summary}. {self.consequences} {self.split_counts}>"

    def _repr_html_(self) -> str:
        return html.styled(
            html.heading(self.summary, html.badge("dry run") if self.dry_run else None),
            html.counts_bar(**dict(self.split_counts)),
            html.note(self.consequences, "warning" if self.num_moved else "info"),
        )


def moves_between(before: Partitions, after: Partitions) -> list[Move]:
    moved = np.flatnonzero((before != FREE) & (before != after))
    steps = zip(moved.tolist(), before[moved].tolist(), after[moved].tolist(), strict=True)
    return [Move(position + 1, PARTITIONS[old], PARTITIONS[new]) for position, old, new in steps]


def spoiled_suites(wb: Workbench, state: State, before: Partitions, after: Partitions) -> dict[str, int]:
    from kiln_workbench.core.overlap.sources import source_matches

    entering, spoiled = np.flatnonzero((after == TRAIN) & (before != TRAIN)), {}
    for suite in wb.suites if len(entering) else ():
        if suite.source_split in ("validation", "holdout"):
            matches = source_matches(state.corpus.index, entering, suite.examples, state.link)
            if matches:
                spoiled[suite.name] = len({example for example, _ in matches})
    return spoiled
