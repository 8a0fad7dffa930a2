"""Which texts hold each shingle, which is three words running, and each sentence."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from kiln_workbench.core.overlap.arrays import BLOCK, MIX, Hashes, Ints, batches, blocks, firsts
from kiln_workbench.core.overlap.sentences import Sentences
from kiln_workbench.core.overlap.words import WORD

SHINGLE = 3  # words
HIGH = np.uint64(0xFFFFFFFF << 32)  # an entry has its hash here, and its text's number below

_HALF = np.uint64(32)
_MOST_SIEVE_BITS = 25
_FEW = 200
_SORTED_AT_ONCE = 8_000_000
_MOST_SHARES = 4


def shingles_in(codes: NDArray[np.uint32]) -> Hashes:
    """The hash of the shingle that starts at each word but the last two."""
    words = codes & np.uint64(WORD)
    return np.asarray(((words[:-2] * MIX[0] + words[1:-1]) * MIX[1] + words[2:]) * MIX[0] & HIGH)


class Sieve:
    """A set of hashes that is quick to ask, and now and then says yes wrongly."""

    def __init__(self, size: int, *sources: Iterable[Hashes]) -> None:
        bits = min(size.bit_length() + 3, _MOST_SIEVE_BITS)
        self._marks, self._shift = np.zeros(1 << bits, bool), np.uint64(64 - bits)
        for source in sources:
            for hashes in source:
                self._marks[(hashes >> self._shift).view(np.int64)] = True

    def may_hold(self, hashes: Hashes) -> NDArray[np.bool_]:
        return self._marks.take((hashes >> self._shift).view(np.int64))


class Index:
    """Most wording occurs once and leads nowhere, so it is left out unless another side has `asked` for it.

    None asks for everything.
    """

    def __init__(self, codes: NDArray[np.uint32], offsets: Ints, sentences: Sentences, asked: Hashes | None) -> None:
        size = len(codes) + len(sentences.hashes)
        wanted = None if asked is None else Sieve(size // 4 + len(asked), _repeated(codes, sentences), blocks(asked))
        entries, filled = np.empty(size, np.uint64), 0
        for part in batches(np.diff(offsets)):
            bounds = slice(part.start, part.stop + 1)
            shingles = shingles_in(codes[offsets[part.start] : offsets[part.stop]])
            whole = sentences.hashes[sentences.of_text[part.start] : sentences.of_text[part.stop]] & HIGH
            found = np.concatenate(
                [
                    _entries(shingles, SHINGLE, offsets[bounds], part.start, wanted),
                    _entries(whole, 1, sentences.of_text[bounds], part.start, wanted),
                ]
            )
            found.sort()
            found = found[firsts(found)]
            entries[filled : filled + len(found)] = found
            filled += len(found)
        del wanted  # before the next sieve needs the room
        self.entries = entries[:filled]
        self.entries.sort()
        self.sieve = Sieve(filled, blocks(self.entries))

    def lookup(self, hashes: Hashes) -> tuple[Ints, Ints]:
        """Where each hash's entries start, and how many there are."""
        if len(hashes) < _FEW:
            return self._search(hashes)
        order = np.flatnonzero(self.sieve.may_hold(hashes))
        order = order[np.argsort(hashes[order])]  # searching in order keeps to the processor's cache
        start, count = np.zeros((2, len(hashes)), np.int64)
        start[order], count[order] = self._search(hashes[order])
        return start, count

    def count(self, hashes: Hashes) -> Ints:
        return self.lookup(hashes)[1]

    def holds(self, hashes: Hashes, texts: Ints) -> NDArray[np.bool_]:
        entries = hashes | texts.astype(np.uint64)
        return np.asarray(self.entries.take(self.entries.searchsorted(entries), mode="clip") == entries)

    def holders(self, places: Ints) -> Ints:
        """The text of each of these entries."""
        return (self.entries[places] & ~HIGH).astype(np.int64)

    def _search(self, hashes: Hashes) -> tuple[Ints, Ints]:
        start = self.entries.searchsorted(hashes)
        return start, self.entries.searchsorted(hashes | ~HIGH) - start


def _entries(hashes: Hashes, width: int, bounds: Ints, first_text: int, wanted: Sieve | None) -> Hashes:
    """The wanted hashes with their texts, less those that run on from one text into the next."""
    at = np.flatnonzero(wanted.may_hold(hashes)) if wanted else np.arange(len(hashes))
    bounds = bounds - bounds[0]
    text = np.repeat(np.arange(len(bounds) - 1), np.diff(at.searchsorted(bounds)))
    entries: Hashes = hashes[at] | (text + first_text).astype(np.uint64)
    return entries.compress(at + width <= bounds[1:][text])


def _repeated(codes: NDArray[np.uint32], sentences: Sentences) -> Iterator[Hashes]:
    """Every hash that occurs twice. To save room, a large corpus is sorted a share at a time."""
    yield sentences.hashes[sentences.repeats > 1]
    shares = 1 << min(len(codes) // _SORTED_AT_ONCE, _MOST_SHARES - 1).bit_length()
    for share in range(shares):
        yield from _repeated_shingles(codes, share, shares)


def _repeated_shingles(codes: NDArray[np.uint32], share: int, shares: int) -> Iterator[Hashes]:
    hashes, filled = np.empty(len(codes), np.uint32), 0
    for start in range(0, len(codes), BLOCK):
        found = (shingles_in(codes[start : start + BLOCK + SHINGLE - 1]) >> _HALF).astype(np.uint32)
        found = found.compress(found & (shares - 1) == share) if shares > 1 else found
        hashes[filled : filled + len(found)] = found
        filled += len(found)
    hashes = hashes[:filled]
    hashes.sort()
    for one, following in zip(blocks(hashes[:-1]), blocks(hashes[1:]), strict=True):
        yield one[one == following].astype(np.uint64) << _HALF
