"""What a split would be, before anything is written."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kiln_workbench.api.change import Move, moves_between, spoiled_suites
from kiln_workbench.core.manifest import SplitCounts, changed_split
from kiln_workbench.core.pins import Partitions
from kiln_workbench.core.rows import PARTITIONS, Partition, input_of
from kiln_workbench.core.stratify import Balance, balance
from kiln_workbench.core.ties import Bond, Ties
from kiln_workbench.store.snapshot import Snapshot
from kiln_workbench.views import html

if TYPE_CHECKING:
    from kiln_workbench.api.workbench import Workbench
    from kiln_workbench.views.figure import Chart

_GIANT_SHARE, _GIANT_ROWS = 0.2, 10
_QUOTED_CHARACTERS = 80


class ComponentSummary(NamedTuple):
    component: int
    rows: int
    split: Partition
    first_row_number: int
    tied_by: list[str]


class SplitPreview:
    """`counts` is ready at once; the rest is worked out when asked for."""

    def __init__(self, wb: Workbench, snapshot: Snapshot, settings: dict[str, Any]) -> None:
        manifest, self._wb, self._snapshot, self._state = snapshot.manifest, wb, snapshot, snapshot.state
        self.config, self.policy = changed_split(manifest.split_config, manifest.split_policy, settings)
        self._splitter = self._state.splitter(self.config.seed, self.policy, checked=True)
        self.counts: SplitCounts = self._splitter.counts(self.config.percents)
        self.num_components, self.num_rows = len(self._splitter.components), manifest.num_rows

    @cached_property
    def partitions(self) -> Partitions:
        return self._splitter.assign(self.config.percents)[self._splitter.components.of_row]

    @property
    def num_moved(self) -> int:
        return int((self.partitions != self._snapshot.partitions).sum())

    @property
    def is_saved(self) -> bool:
        """Whether the dataset is split just so already. The same settings can move rows that an edit held in place."""
        manifest = self._snapshot.manifest
        return (self.config, self.policy) == (manifest.split_config, manifest.split_policy) and not self.num_moved

    @cached_property
    def moved(self) -> list[Move]:
        return moves_between(self._snapshot.partitions, self.partitions)

    @cached_property
    def spoiled_suites(self) -> dict[str, int]:
        """The held-out suites of which some examples would enter train, and how many."""
        return spoiled_suites(self._wb, self._state, self._snapshot.partitions, self.partitions)

    def component_sizes(self) -> dict[int, int]:
        """How many components there are of each size."""
        sizes, counts = np.unique(self._splitter.components.sizes, return_counts=True)
        return dict(zip(sizes.tolist(), counts.tolist(), strict=True))

    def largest_components(self, count: int = 5) -> list[ComponentSummary]:
        components, corpus = self._splitter.components, self._state.corpus
        ties, found = Ties(corpus.index, self.policy.link, corpus.similar(self.policy.link)), []
        shared = np.flatnonzero(components.sizes > 1)
        for number in shared[np.argsort(-components.sizes[shared], kind="stable")[:count]].tolist():
            members = np.flatnonzero(components.of_row == number)
            split, bonds = PARTITIONS[self.partitions[members[0]]], map(self._in_words, ties.of_component(members))
            found.append(ComponentSummary(number, len(members), split, int(members[0]) + 1, list(bonds)))
        return found

    @cached_property
    def warning(self) -> str | None:
        """Says what ties a component that swallows much of the corpus."""
        largest = int(self._splitter.components.sizes.max())
        if largest < 2 or (largest < self.num_rows and largest < max(_GIANT_ROWS, _GIANT_SHARE * self.num_rows)):
            return None
        ties = "; ".join(self.largest_components(1)[0].tied_by)
        return f"One component holds {largest:,} of the {self.num_rows:,} rows, and cannot be split. Its ties: {ties}."

    def lengths(self) -> dict[str, NDArray[np.int32]]:
        """Each partition's rows, by their size in bytes."""
        lengths = self._state.corpus.index.table["length"]
        return {name: lengths[self.partitions == at] for at, name in enumerate(PARTITIONS)}

    def balance(self, by: str | None = None) -> Balance:
        """Rows by label and partition, for `stratify_by` or else the output."""
        by = by or self.policy.stratify_by or "output"
        self._state.check_stratifiable(by)
        return balance(*self._state.strata(by), self.partitions)

    def plot(self) -> Chart:
        from kiln_workbench.views.charts import SplitChart

        return SplitChart().draw(list(dict(self.counts).values()), *self.config.percents[:2])

    def __repr__(self) -> str:
        return f"<SplitPreview: {self.counts}; {self.num_moved:,} rows would move>"

    def _repr_html_(self) -> str:
        facts = {"Components": self.num_components, "Rows that would move": self.num_moved}
        facts |= {f"Examples spoiled in {name}": count for name, count in self.spoiled_suites.items()}
        return html.styled(self.plot(), html.facts(facts), self.warning and html.note(self.warning, "warning"))

    def _in_words(self, bond: Bond) -> str:
        shared = bond.value or input_of(next(self._state.corpus.rows(np.array([bond.row_number - 1]))))
        quoted = shared if len(shared) <= _QUOTED_CHARACTERS else f"{shared[:_QUOTED_CHARACTERS]}…"
        among = "" if bond.most == bond.rows else f", {bond.most:,} of them"
        return f"{bond.reason}: {bond.rows:,} rows{among} “{quoted}”"
