"""Deals whole components out to partitions so that each label gets the requested shares.

Components of several rows go first, largest first, each to the partition that is furthest behind on its labels.
Single rows then make up each label's count, all at once. Last, a partition that lacks a few labels is given them.
"""

from __future__ import annotations

from itertools import permutations

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

_FREE = -1
_TRAIN, _VALIDATION, _HOLDOUT = range(3)
# How far a partition's size may stray, as a share of that size: to round each label best, and to hold every label.
_ROUNDING_ALLOWANCE = 0.01
_COVERAGE_ALLOWANCE = 0.1


def stratified_partitions(
    component: NDArray[np.integer],
    labels: NDArray[np.integer],
    order: NDArray[np.uint64],
    percents: tuple[int, int, int],
    pinned: NDArray[np.int8],
) -> NDArray[np.int8]:
    """Each component's partition: 0 train, 1 validation, 2 holdout.

    `component` and `labels` are codes per row. `order` (a seeded hash, the only tie-break) and `pinned` (-1 if free)
    are per component.
    """
    if not len(component):
        return pinned.copy()
    by_hash = np.argsort(order, kind="stable")
    rank = np.empty(len(order), np.int64)
    rank[by_hash] = np.arange(len(order))
    deal = _Deal(rank[component], labels.astype(np.int64), np.array(percents) / sum(percents), pinned[by_hash])
    deal.place_groups()
    deal.place_single_rows()
    deal.cover()
    return deal.partition[rank]


class _Deal:
    """Components are numbered by their hash. A cell is the rows of one label in one component."""

    def __init__(self, component: Ints, labels: Ints, shares: Floats, pinned: NDArray[np.int8]) -> None:
        self.shares, self.partition, self.free = shares, pinned.copy(), pinned == _FREE
        self.open = [at for at in (_TRAIN, _HOLDOUT, _VALIDATION) if shares[at]]
        self.size = np.bincount(component, minlength=len(pinned))
        self.labels = _pool_unsplittable(component, labels)
        self.total = np.bincount(self.labels)
        cells, self.cell_rows = np.unique(component * len(self.total) + self.labels, return_counts=True)
        self.cell_component, self.cell_label = np.divmod(cells, len(self.total))
        self.first_cell = np.searchsorted(self.cell_component, np.arange(len(pinned) + 1))

    def held(self) -> Ints:
        """Rows placed so far, by label and partition."""
        where = self.partition[self.cell_component]
        placed = where != _FREE
        slots = self.cell_label[placed] * 3 + where[placed]
        return np.bincount(slots, self.cell_rows[placed], 3 * len(self.total)).astype(np.int64).reshape(-1, 3)

    def place_groups(self) -> None:
        """Sainte-Laguë's rule on each label, among the partitions that are not too far ahead overall."""
        groups = np.flatnonzero(self.free & (self.size > 1))
        if not len(groups):
            return
        groups = groups[np.argsort(-self.size[groups], kind="stable")]
        start = self.held()
        held, filled, rows = start.T.tolist(), start.sum(axis=0).tolist(), len(self.labels)
        placed = sum(filled)
        cell_label, cell_rows = self.cell_label.tolist(), self.cell_rows.tolist()
        cell_weight = (self.cell_rows / self.total[self.cell_label]).tolist()
        options = [(at, float(self.shares[at]), held[at]) for at in self.open]
        spans = zip(self.first_cell[groups].tolist(), self.first_cell[groups + 1].tolist(), strict=True)
        chosen = []
        for size, (first, end) in zip(self.size[groups].tolist(), spans, strict=True):
            placed += size
            # A partition may run ahead while many rows remain, since labels seldom arrive evenly.
            reach = placed + (rows - placed) / 4 + rows * _ROUNDING_ALLOWANCE / 2
            best, best_cost = _TRAIN, (np.inf, np.inf)
            for at, share, counts in options:
                crowding = 0.0
                for cell in range(first, end):
                    crowding += cell_weight[cell] * (counts[cell_label[cell]] + cell_rows[cell] / 2)
                excess = filled[at] + size / 2 - share * reach
                cost = (excess if excess > 0 else 0.0, crowding / share)
                if cost < best_cost:
                    best, best_cost = at, cost
            for cell in range(first, end):
                held[best][cell_label[cell]] += cell_rows[cell]
            filled[best] += size
            chosen.append(best)
        self.partition[groups] = chosen

    def place_single_rows(self) -> None:
        singles = np.flatnonzero(self.partition == _FREE)
        label = self.cell_label[self.first_cell[singles]]
        by_label = np.argsort(label, kind="stable")
        singles = singles[by_label]
        present, first, count = np.unique(label[by_label], return_index=True, return_counts=True)
        owed = np.maximum(self.total[present, None] * self.shares - self.held()[present], 0)
        wanted = owed * (count / owed.sum(axis=1))[:, None]
        allowance = np.maximum(self.shares * len(self.labels) * _ROUNDING_ALLOWANCE, 0.5)
        quota = _rounded(wanted, count, singles[first], allowance)
        self.partition[singles] = np.repeat(np.tile(np.arange(3), len(present)), quota.ravel())

    def cover(self) -> None:
        """Gives a partition the labels that it lacks, if that barely changes its size, and never leaves it empty."""
        held = self.held()
        spread = np.bincount(self.cell_label) >= len(self.open)
        for at in self.open:
            lacking = np.flatnonzero(spread & (held[:, at] == 0))
            room = max(1.0, self.shares[at] * len(self.labels) * _COVERAGE_ALLOWANCE)
            if 0 < len(lacking) <= room:
                self._give(lacking, at, room, held)
        for priority, at in enumerate(self.open):
            members = np.bincount(self.partition, minlength=3)
            if not members[at]:
                alone = members[self.partition] == 1
                spare = np.flatnonzero(self.free & (~alone | np.isin(self.partition, self.open[priority:])))
                self.partition[spare[np.lexsort((self.size[spare], alone[spare]))[:1]]] = at

    def _give(self, lacking: Ints, to: int, room: float, held: Ints) -> None:
        offered = np.unique(self.cell_component[np.isin(self.cell_label, lacking)])
        offered = offered[self.free[offered]]
        # Small components first, and from the largest partition.
        for component in offered[np.lexsort((-self.shares[self.partition[offered]], self.size[offered]))]:
            if self.size[component] > room:
                return
            cells = slice(self.first_cell[component], self.first_cell[component + 1])
            labels, rows, source = self.cell_label[cells], self.cell_rows[cells], self.partition[component]
            if not held[labels, to].all() and (held[labels, source] > rows).all():
                held[labels, source] -= rows
                held[labels, to] += rows
                self.partition[component] = to
                room -= self.size[component]


def _pool_unsplittable(component: Ints, labels: Ints) -> Ints:
    """Labels that lie in one component cannot be shared out, so together they count as one, which can."""
    home = np.zeros(labels.max() + 1, np.int64)
    home[labels] = component
    splittable = np.bincount(labels, home[labels] != component) > 0
    codes: Ints = np.where(splittable, np.cumsum(splittable), 0)[labels]
    return codes


def _rounded(wanted: Floats, count: Ints, tie_break: Ints, allowance: Floats) -> Ints:
    """Rounds each label's row by largest remainder. If the columns then drift, re-rounds the labels that mind least."""
    quota = np.floor(wanted + 1e-9).astype(np.int64)
    place = np.argsort(np.argsort(np.round(quota - wanted, 9), axis=1, kind="stable"), axis=1)
    quota += place < (count - quota.sum(axis=1))[:, None]
    if (np.abs((quota - wanted).sum(axis=0)) <= allowance).all():
        return quota
    for over, under in permutations(range(3), 2):
        error = np.round(quota - wanted, 9)
        drift = error.sum(axis=0)
        movable = np.flatnonzero((error[:, over] > 0) & (error[:, under] < 0))
        harm = (1 - error[movable, over] + error[movable, under]) / count[movable]
        moved = movable[np.lexsort((tie_break[movable], harm))][: max(0, round(min(drift[over], -drift[under])))]
        quota[moved, over] -= 1
        quota[moved, under] += 1
    return quota
