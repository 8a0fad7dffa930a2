"""Which texts might hold a needle. Each shingle pairs a bounded number of texts, so the work is linear."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from kiln_workbench.core.overlap.arrays import Ints, batches, ragged
from kiln_workbench.core.overlap.edits import allowed_edits
from kiln_workbench.core.overlap.index import SHINGLE, shingles_in
from kiln_workbench.core.overlap.texts import LARGEST_FAMILY, Texts, held_by

_SPARE_PROBES = 4
_RARE = 8
_CROWD = 24  # wording that more texts than this hold, on each side, leads only to a few hubs
_HUBS = 3
_HITS_AT_ONCE = 1_000_000


def candidates(source: Texts, target: Texts, allowed: Ints) -> Iterator[tuple[int, int]]:
    """(needle of the source, text of the target), given each needle's edits; a needle's texts come mostly together."""
    needles, forms = source.needles, _Forms(source, target)
    hopeful = np.flatnonzero(_unknown_shingles(source, target) <= SHINGLE * allowed)
    for part in batches(needles.end[hopeful] - needles.start[hopeful]):
        some = hopeful[part]
        for needle, text in _by_sentence(source, target, some):
            yield from zip(needle.tolist(), text.tolist(), strict=True)
        for needle, text, lacked in _by_shingles(source, target, some, allowed[some]):
            spare = SHINGLE * forms.limited(allowed[needle], needle, text)
            keep = lacked <= spare
            keep[keep] = _lacked(source, needle[keep], target, text[keep]) <= spare[keep]
            yield from zip(needle[keep].tolist(), text[keep].tolist(), strict=True)


def _unknown_shingles(source: Texts, target: Texts) -> Ints:
    """How many shingles of each needle, at least, no text of the target holds. That alone rules out most needles."""
    unknown = np.empty(len(source.needles.text), np.int32)
    for texts in batches(np.diff(source.offsets)):
        first, last = source.offsets[[texts.start, texts.stop]]
        before = np.zeros(last - first + 1, np.int32)
        absent = ~target.index.sieve.may_hold(shingles_in(source.codes[first:last]))
        np.cumsum(absent, out=before[1 : len(absent) + 1])
        part = slice(*source.needles.text.searchsorted(np.array([texts.start, texts.stop], source.needles.text.dtype)))
        starts, ends = source.needles.start[part] - first, source.needles.end[part] - first
        unknown[part] = before[np.maximum(ends - SHINGLE + 1, starts)] - before[starts]
    return unknown


class _Forms:
    """A form is a large template with some values filled in. Between two forms, only the values earn edits."""

    def __init__(self, source: Texts, target: Texts) -> None:
        self.source, self.target = source, target
        self.known, self.is_form = np.zeros((2, len(target)), bool)

    def limited(self, allowed: Ints, needle: Ints, text: Ints) -> Ints:
        new = np.unique(text[~self.known[text]])
        self.known[new] = True
        self.is_form[new] = self._values(self.target, self.target.core_start[new], self.target.core_end[new]) > 0
        starts, ends, target = self.source.needles.start, self.source.needles.end, self.target
        template = target.offsets[text + 1] - target.offsets[text] - (target.core_end[text] - target.core_start[text])
        # A needle that is longer than the text's template can match only by taking in the text's own words too.
        pairs = np.flatnonzero(self.is_form[text] | ((template > 0) & (ends[needle] - starts[needle] > template + 1)))
        needles, which = np.unique(needle[pairs], return_inverse=True)
        values = self._values(self.source, starts[needles], ends[needles])[which]
        limited = allowed.copy()
        limited[pairs] = np.where(values, allowed_edits(values, values, has_exact=True), allowed[pairs])
        return limited

    def _values(self, texts: Texts, starts: Ints, ends: Ints) -> Ints:
        """How many shingles of each stretch are values; 0 if it is no form."""
        found = np.zeros(len(starts), np.int64)
        for part in batches(ends - starts):
            shingles, owner = texts.shingles(starts[part], ends[part])
            counts = held_by(shingles, self.source, self.target)
            most = np.zeros_like(found[part])
            np.maximum.at(most, owner, counts)
            values = np.bincount(owner[2 * counts < most[owner]], minlength=len(most))
            found[part] = values * ((most > LARGEST_FAMILY) & (3 * values <= 2 * (ends[part] - starts[part])))
        return found


def _by_sentence(source: Texts, target: Texts, part: Ints) -> Iterator[tuple[Ints, Ints]]:
    """A short question may be made wholly of stock phrases, and yet be rare as a sentence."""
    needles = part[source.needles.sentence[part] != 0]
    sentences = source.needles.sentence[needles]
    starts, counts = target.index.lookup(sentences)
    taken = np.where(np.minimum(counts, source.index.count(sentences)) <= _CROWD, counts, _HUBS)
    for some in batches(taken, _HITS_AT_ONCE):
        places, owner = ragged(starts[some], taken[some])
        needle, text = needles[some][owner], target.index.holders(places)
        other = (text != source.needles.text[needle]) | (source is not target)
        yield needle[other], text[other]


def _by_shingles(source: Texts, target: Texts, part: Ints, allowed: Ints) -> Iterator[tuple[Ints, Ints, Ints]]:
    """Needles, texts, and how many shingles each text is known to lack.

    Edits can spoil only so many of a needle's shingles, so it is enough to follow a few more than that, the rarest.
    """
    needles = source.needles
    shingles, owner = source.shingles(needles.start[part], needles.end[part])
    starts, counts = target.index.lookup(shingles)

    def per_needle(owners: Ints) -> Ints:
        return np.bincount(owners, minlength=len(allowed))

    absent = counts <= (source is target)
    missing = per_needle(owner[absent])
    spoilable = SHINGLE * allowed - missing
    probes = np.flatnonzero(~absent & (spoilable >= 0)[owner])
    probes = probes[np.lexsort((counts[probes], owner[probes]))]
    rarity = np.arange(len(probes)) - owner[probes].searchsorted(owner[probes])
    probes = probes[rarity < spoilable[owner[probes]] + _SPARE_PROBES]
    owner, starts, counts = owner[probes], starts[probes], counts[probes]

    crowd = np.minimum(counts, source.index.count(shingles[probes]))
    followed = per_needle(owner[crowd <= _CROWD])
    needs_hubs = (followed <= spoilable)[owner] & (crowd <= LARGEST_FAMILY)
    taken = np.where(crowd <= _CROWD, counts, _HUBS * needs_hubs)
    # One stock phrase in common is no reason to compare two texts, unless it is all that the needle says.
    stock_hits = np.maximum(per_needle(owner[taken > 0]) / 2, np.where(allowed, 2, 1))

    for some in batches(np.bincount(owner, taken, len(allowed)).astype(np.int64), _HITS_AT_ONCE):
        first, last = owner.searchsorted([some.start, some.stop])
        places, probe = ragged(starts[first:last], taken[first:last])
        probe += first
        found = owner[probe] << 32 | target.index.holders(places)
        pairs, pair, hits = np.unique(found, return_inverse=True, return_counts=True)
        needle, text = pairs >> 32, pairs & 0xFFFFFFFF
        rare = np.bincount(pair[counts[probe] <= _RARE], minlength=len(pairs)) > 0
        lacked = missing[needle] + followed[needle] - hits
        keep = (lacked <= SHINGLE * allowed[needle]) & (rare | (hits >= stock_hits[needle]))
        keep &= (text != needles.text[part][needle]) | (source is not target)
        yield part[needle[keep]], text[keep], lacked[keep]


def _lacked(source: Texts, needles: Ints, target: Texts, texts: Ints) -> Ints:
    """How many shingles of each needle are not in its text."""
    starts, ends = source.needles.start[needles], source.needles.end[needles]
    lacked = np.empty(len(needles), np.int64)
    for part in batches(ends - starts):
        shingles, owner = source.shingles(starts[part], ends[part])
        held = target.index.holds(shingles, texts[part][owner])
        lacked[part] = np.bincount(owner[~held], minlength=part.stop - part.start)
    return lacked
