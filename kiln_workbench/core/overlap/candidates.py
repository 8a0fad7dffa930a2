"""Which texts might hold a needle. Each shingle pairs a bounded number of texts, so the work is linear."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kiln_workbench.core.overlap.edits import allowed_edits
from kiln_workbench.core.overlap.texts import LARGEST_FAMILY, SHINGLE, Ints, Texts, batches, ragged

_SPARE_PROBES = 4
_RARE = 8
_CROWD = 24  # wording that more texts than this hold, on each side, leads only to a few hubs
_HUBS = 3
_HITS_AT_ONCE = 1_000_000


class Side(NamedTuple):
    """Texts, and what is known of them once both sides have been counted."""

    texts: Texts
    allowed: Ints  # the edits that each needle survives
    allowed_in_form: Ints  # the same, against a text that is a form
    is_form: NDArray[np.bool_]  # whether each text is a large template with some values filled in

    @classmethod
    def of(cls, texts: Texts, counted: tuple[Texts, ...]) -> Side:
        needles = texts.needles
        allowed = allowed_edits(needles.end - needles.start, needles.size, needles.has_exact)
        in_form, is_form = allowed.copy(), np.zeros(len(texts), bool)
        editable = np.flatnonzero(allowed)
        for part in batches(needles.end[editable] - needles.start[editable]):
            some = editable[part]
            shingles, owner = texts.shingles(needles.start[some], needles.end[some])
            counts = np.sum([side.lookup(shingles)[1] for side in counted], axis=0)
            most = np.maximum.reduceat(counts, owner.searchsorted(np.arange(len(some))))
            values = np.bincount(owner[2 * counts < most[owner]], minlength=len(some))
            form = (most > LARGEST_FAMILY) & (values > 0) & (3 * values <= 2 * np.bincount(owner))
            in_form[some[form]] = allowed_edits(values[form], values[form], has_exact=True)
            is_form[needles.text[some[form]]] = True
        return cls(texts, allowed, in_form, is_form)


def candidates(source: Side, target: Side) -> Iterator[tuple[int, int]]:
    """(needle of the source, text of the target), with a needle's texts mostly together."""
    needles = source.texts.needles
    for part in batches(needles.end - needles.start):
        for needle, text in chain(_by_sentence(source.texts, target.texts, part), _by_shingles(source, target, part)):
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


def _by_shingles(source: Side, target: Side, part: slice) -> Iterator[tuple[Ints, Ints]]:
    """Edits can spoil only so many of a needle's shingles, so a match holds the rest of any larger choice of them."""
    needles, allowed = source.texts.needles, source.allowed[part]
    shingles, owner = source.texts.shingles(needles.start[part], needles.end[part])
    starts, counts = target.texts.lookup(shingles)

    def per_needle(owners: Ints) -> Ints:
        return np.bincount(owners, minlength=len(allowed))

    absent = counts == (source is target)
    missing = per_needle(owner[absent])
    spoilable = SHINGLE * allowed - missing
    probes = np.flatnonzero(~absent & (spoilable >= 0)[owner])
    probes = probes[np.lexsort((counts[probes], owner[probes]))]
    rarity = np.arange(len(probes)) - owner[probes].searchsorted(owner[probes])
    probes = probes[rarity < spoilable[owner[probes]] + _SPARE_PROBES]
    owner, starts, counts = owner[probes], starts[probes], counts[probes]

    crowd = np.minimum(counts, source.texts.lookup(shingles[probes])[1])
    followed = per_needle(owner[crowd <= _CROWD])
    needs_hubs = (followed <= spoilable)[owner] & (crowd <= LARGEST_FAMILY)
    taken = np.where(crowd <= _CROWD, counts, _HUBS * needs_hubs)
    # One stock phrase in common is no reason to compare two texts, unless it is all that the needle says.
    stock_hits = np.maximum(per_needle(owner[taken > 0]) / 2, np.where(allowed, 2, 1))

    for some in batches(np.bincount(owner, taken, len(allowed)).astype(np.int64), _HITS_AT_ONCE):
        first, last = owner.searchsorted([some.start, some.stop])
        places, probe = ragged(starts[first:last], taken[first:last])
        probe += first
        found = owner[probe] << 32 | target.texts.holders(places)
        pairs, pair, hits = np.unique(found, return_inverse=True, return_counts=True)
        needle, text = pairs >> 32, pairs & 0xFFFFFFFF
        rare = np.bincount(pair[counts[probe] <= _RARE], minlength=len(pairs)) > 0
        spare = SHINGLE * np.where(target.is_form[text], source.allowed_in_form[part][needle], allowed[needle])
        keep = (missing[needle] + followed[needle] - hits <= spare) & (rare | (hits >= stock_hits[needle]))
        needle, text, spare = needle[keep], text[keep], spare[keep]
        keep = _lacked(source.texts, needle + part.start, target.texts, text) <= spare
        yield needle[keep], text[keep]


def _lacked(source: Texts, needles: Ints, target: Texts, texts: Ints) -> Ints:
    """How many shingles of each needle are not in its text."""
    starts, ends = source.needles.start[needles], source.needles.end[needles]
    lacked = np.empty(len(needles), np.int64)
    for part in batches(ends - starts):
        shingles, owner = source.shingles(starts[part], ends[part])
        held = target.holds(shingles, texts[part][owner])
        lacked[part] = np.bincount(owner[~held], minlength=part.stop - part.start)
    return lacked
