"""Which texts might hold a needle. Each shingle pairs a bounded number of texts, so the work is linear."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

import numpy as np

from kiln_workbench.core.overlap.texts import LARGEST_FAMILY, SHINGLE, Ints, Texts, batches, ragged

_SPARE_PROBES = 4
_RARE = 8
_CROWD = 24  # a shingle that more texts than this hold on both sides leads only to a few hubs
_HUBS = 3
_HITS_AT_ONCE = 1_000_000


def candidates(source: Texts, target: Texts, allowed: Ints) -> Iterator[tuple[int, int]]:
    """(needle of the source, text of the target), a needle's texts mostly together. `allowed` is each needle's number of edits."""
    needles = source.needles
    for part in batches(needles.end - needles.start):
        found = chain(_by_sentence(source, target, part), _by_shingles(source, target, part, SHINGLE * allowed[part]))
        for needle, text in found:
            other = (text != needles.text[part][needle]) | (source is not target)
            yield from zip((needle[other] + part.start).tolist(), text[other].tolist(), strict=True)


def _by_sentence(source: Texts, target: Texts, part: slice) -> Iterator[tuple[Ints, Ints]]:
    """A short question may be made wholly of stock phrases, and yet be rare as a sentence."""
    needles = np.flatnonzero(source.needles.sentence[part])
    sentences = source.needles.sentence[part][needles]
    starts, counts = target.lookup(sentences)
    taken = np.where(np.minimum(counts, source.lookup(sentences)[1]) <= _CROWD, counts, _HUBS)
    for some in batches(taken, _HITS_AT_ONCE):
        places, owner = ragged(starts[some], taken[some])
        yield needles[some][owner], target.holders(places)


def _by_shingles(source: Texts, target: Texts, part: slice, spoiled: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Edits can spoil only so many of a needle's shingles, so a match holds some of any larger choice of them."""
    shingles, owner = source.shingles(source.needles.start[part], source.needles.end[part])
    starts, counts = target.lookup(shingles)
    absent = counts == (source is target)

    def per_needle(needles: Ints) -> Ints:
        return np.bincount(needles, minlength=len(spoiled))

    spoiled = spoiled - per_needle(owner[absent])
    probes = np.flatnonzero(~absent & (spoiled >= 0)[owner])
    probes = probes[np.lexsort((counts[probes], owner[probes]))]
    rank = np.arange(len(probes)) - owner[probes].searchsorted(owner[probes])
    probes = probes[rank < spoiled[owner[probes]] + _SPARE_PROBES]
    owner, starts, counts = owner[probes], starts[probes], counts[probes]

    crowd = np.minimum(counts, source.lookup(shingles[probes])[1])
    complete = per_needle(owner[crowd <= _CROWD])
    needs_hubs = (complete <= spoiled)[owner] & (crowd <= LARGEST_FAMILY)
    taken = np.where(crowd <= _CROWD, counts, _HUBS * needs_hubs)
    least, used = complete - spoiled, per_needle(owner[taken > 0])

    for some in batches(np.bincount(owner, taken, len(spoiled)).astype(np.int64), _HITS_AT_ONCE):
        first, last = owner.searchsorted([some.start, some.stop])
        places, probe = ragged(starts[first:last], taken[first:last])
        probe += first
        pairs, pair, hits = np.unique(
            owner[probe] << 32 | target.holders(places), return_inverse=True, return_counts=True
        )
        needle, text = pairs >> 32, pairs & 0xFFFFFFFF
        # One stock phrase in common is no reason to compare two texts.
        telling = np.bincount(pair[counts[probe] <= _RARE], minlength=len(pairs)) > 0
        whole = source.needles.end[part][needle] - source.needles.start[part][needle] == SHINGLE
        keep = (hits >= least[needle]) & (telling | whole | (hits >= np.maximum(2, used[needle] / 2)))
        yield needle[keep], text[keep]
