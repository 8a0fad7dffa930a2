"""Ranges and runs in flat arrays."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.signedinteger[Any]]
Hashes = NDArray[np.uint64]

BLOCK = 100_000  # items handled at once, to keep temporary arrays small
MIX = (np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F))


def compact(positions: Ints) -> Ints:
    """The same numbers in half the memory, if they fit."""
    return positions.astype(np.int32) if positions.max(initial=0) < 2**30 else positions


def ragged(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """Every position of the ranges, and the number of the range that each lies in."""
    return positions_in(starts, lengths), np.repeat(np.arange(len(starts)), lengths)


def positions_in(starts: Ints, lengths: Ints) -> Ints:
    return np.asarray(np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths))


def batches(costs: Ints, limit: int = BLOCK) -> Iterator[slice]:
    """Runs of items that each cost about `limit`."""
    cuts = [0, *(np.flatnonzero(np.diff(np.cumsum(costs) // limit)) + 1).tolist(), len(costs)]
    return map(slice, cuts[:-1], cuts[1:]) if len(costs) else iter(())


def blocks(items: NDArray[Any]) -> Iterator[NDArray[Any]]:
    return (items[start : start + BLOCK] for start in range(0, len(items), BLOCK))


def among(hashes: Hashes, wanted: Hashes) -> NDArray[np.bool_]:
    """`np.isin` without sorting the hashes, which may be many."""
    if not len(wanted):
        return np.zeros(len(hashes), bool)
    wanted = np.sort(wanted)
    return np.asarray(wanted.take(wanted.searchsorted(hashes), mode="clip") == hashes)


def firsts(ordered: NDArray[Any]) -> NDArray[np.bool_]:
    """Where each run of equal values starts."""
    first = np.ones(len(ordered), bool)
    first[1:] = ordered[1:] != ordered[:-1]
    return first
