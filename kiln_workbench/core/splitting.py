"""Which partition each component goes to."""

from __future__ import annotations

from functools import cached_property
from hashlib import sha256

import numpy as np
from numpy.typing import NDArray

from kiln_workbench.core.components import Components
from kiln_workbench.core.manifest import SplitCounts
from kiln_workbench.core.pins import FREE, HOLDOUT, OPTIMIZE_PERCENTS, TRAIN, VALIDATION, Partitions, Pins
from kiln_workbench.core.row_index import Digests, digest_texts
from kiln_workbench.core.stratify import stratified_partitions

Percents = tuple[int, int, int]
_BUCKETS = 100


def seeded_hashes(keys: Digests, seed: int) -> NDArray[np.uint64]:
    prefix = b"kiln.dataset-split-assignment.v1\0" + seed.to_bytes(8, "big")
    finish = type(sha256()).digest
    blocks = [
        np.frombuffer(b"".join(map(finish, map(sha256, texts.tolist()))), ">u8")[::4].astype(np.uint64)
        for texts in digest_texts(keys, prefix)
    ]
    return np.concatenate(blocks)


def count_rows(partition_of_row: Partitions) -> SplitCounts:
    return SplitCounts.of(np.bincount(partition_of_row, minlength=3).tolist())


class Splitter:
    """Splits one corpus under one seed. The hashing is done by then, so new percentages are cheap."""

    def __init__(
        self, components: Components, hashes: NDArray[np.uint64], pins: Pins, strata: NDArray[np.int32] | None
    ) -> None:
        self.components, self.strata = components, strata
        self._hashes, self._pins = hashes, pins
        self._buckets = (hashes % np.uint64(_BUCKETS)).astype(np.int8)

    def assign(self, percents: Percents, held: Partitions | None = None) -> Partitions:
        """Each component's partition. `held` keeps components where they are, unless the user pinned them."""
        fixed = self._fixed(held)
        if self.strata is None:
            chosen = _by_bucket(self._buckets, percents)
        else:
            chosen = stratified_partitions(self.components.of_row, self.strata, self._hashes, percents, fixed)
        return _repaired(np.where(fixed == FREE, chosen, fixed), self._buckets, fixed == FREE, percents)

    def counts(self, percents: Percents) -> SplitCounts:
        if self.strata is None:
            pinned, in_bucket = self._row_totals
            counts = pinned + np.bincount(_by_bucket(np.arange(_BUCKETS), percents), in_bucket, 3).astype(np.int64)
            needs_repair = any(percent and not count for percent, count in zip(percents, counts, strict=True))
            if not needs_repair:
                return SplitCounts.of(counts.tolist())
        return count_rows(self.assign(percents)[self.components.of_row])

    def holds_for(self, percents: Percents, wanted: Partitions) -> Partitions:
        """The few automatic pins that keep the `wanted` components in place, or failing that, all of them."""
        wanted = np.where(self._pins.partition == FREE, wanted, FREE).astype(np.int8)
        strays = (wanted != FREE) & (self.assign(percents) != wanted)
        few = np.where(strays, wanted, FREE).astype(np.int8)
        if strays.any() and not np.array_equal(self.assign(percents, few), self.assign(percents, wanted)):
            return wanted
        return few

    @cached_property
    def _row_totals(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        fixed, sizes = self._fixed(None), self.components.sizes
        pinned = np.bincount(fixed + 1, sizes, 4)[1:].astype(np.int64)
        return pinned, np.bincount(self._buckets, sizes * (fixed == FREE), _BUCKETS).astype(np.float64)

    def _fixed(self, held: Partitions | None) -> Partitions:
        fixed = self._pins.partition.copy() if held is None else self._pins.over(held)
        if (pool := self._pins.optimized).any():
            buckets, free = self._buckets[pool], fixed[pool] == FREE
            chosen = np.where(free, _by_bucket(buckets, OPTIMIZE_PERCENTS), fixed[pool])
            fixed[pool] = _repaired(chosen, buckets, free, OPTIMIZE_PERCENTS)
        return fixed


def _by_bucket(buckets: NDArray[np.integer], percents: Percents) -> Partitions:
    return (buckets >= percents[0]).astype(np.int8) + (buckets >= percents[0] + percents[1])


def _repaired(chosen: Partitions, buckets: NDArray[np.int8], free: NDArray[np.bool_], percents: Percents) -> Partitions:
    """Fills empty partitions from a small corpus, as Kiln does, with ties in (bucket, key) order."""
    wanted = [TRAIN] + [HOLDOUT] * (len(chosen) >= 2) + [VALIDATION] * (len(chosen) >= 3 and percents[1] > 0)
    for target in wanted:
        sizes = np.bincount(chosen, minlength=3)
        if sizes[target]:
            continue
        order = np.argsort(buckets, kind="stable")
        order = order[free[order]][:: -1 if target == HOLDOUT else 1]
        if target != TRAIN:
            spare = order[sizes[chosen[order]] > 1]
            order = spare if len(spare) or target == VALIDATION else order[chosen[order] == VALIDATION]
        chosen[order[:1]] = target
    return chosen
