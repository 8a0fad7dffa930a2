"""Why rows share a component, in words."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kiln_workbench.core.column import Positions
from kiln_workbench.core.components import SAME_ID, SIMILAR, Edges, tie_keys
from kiln_workbench.core.row_index import RowIndex
from kiln_workbench.core.rows import Level

THROUGH_OTHERS = "through other rows"


class Tie(NamedTuple):
    row_number: int
    reason: str


class Bond(NamedTuple):
    """One kind of tie in a component. `rows` have such a tie, and `most` of them share the one at `row_number`."""

    reason: str
    rows: int
    most: int
    row_number: int
    value: str | None


class Ties:
    def __init__(self, index: RowIndex, level: Level, similar: Edges) -> None:
        self._keys, self._similar = tie_keys(index, level), similar
        self._ids = {SAME_ID[field]: column for field, column in index.ids(level).items()}

    def of_row(self, position: int, members: Positions, limit: int) -> list[Tie]:
        """The other rows of its component, direct ties first."""
        tied = {
            self._named(reason, position): members[keys[members] == keys[position]]
            for reason, keys in self._keys.items()
            if keys[position]
        }
        tied |= {SIMILAR: self._similar[(self._similar == position).any(axis=1)].ravel(), THROUGH_OTHERS: members}
        reasons: dict[int, str] = {}
        for reason, others in tied.items():
            for other in others[others != position][:limit].tolist():
                reasons.setdefault(other, reason)
        return [Tie(other + 1, reason) for other, reason in reasons.items()][:limit]

    def of_component(self, members: Positions) -> list[Bond]:
        """What holds it together, the most far-reaching first."""
        bonds = []
        for reason, keys in self._keys.items():
            keyed = members[keys[members] != 0]
            _, firsts, counts = np.unique(keys[keyed], return_index=True, return_counts=True)
            if (counts > 1).any():
                at = int(keyed[firsts[counts.argmax()]])
                value = self._ids[reason][at] if reason in self._ids else None
                bonds.append(Bond(reason, int(counts[counts > 1].sum()), int(counts.max()), at + 1, value))
        ends, counts = np.unique(self._similar[np.isin(self._similar[:, 0], members)], return_counts=True)
        if len(ends):
            bonds.append(Bond(SIMILAR, len(ends), int(counts.max()) + 1, int(ends[counts.argmax()]) + 1, None))
        return sorted(bonds, key=lambda bond: -bond.rows)

    def _named(self, reason: str, position: int) -> str:
        return f"{reason} {self._ids[reason][position]}" if reason in self._ids else reason
