"""The distinct texts of one side, with what they share and which parts of each are its own."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kiln_workbench.core.overlap.arrays import BLOCK, MIX, Hashes, Ints, batches, compact, firsts, ragged
from kiln_workbench.core.overlap.sentences import Sentences
from kiln_workbench.core.overlap.words import STARTS_TURN, WORD

SHINGLE = 3  # words
LARGEST_FAMILY = 250  # more texts than this with the same wording are a template, not edits of one text

_SHORTEST = 2  # words; less than this is not looked for at all
_LONGEST_FOLLOW_UP = 20
_SIEVE_BITS = 23
_SIEVE_SHIFT = np.uint64(64 - _SIEVE_BITS)
_LOW = np.uint64(0xFFFFFFFF)


class Needles(NamedTuple):
    """Stretches of words to look for in other texts: each text's core, and the core of each long turn."""

    text: Ints
    start: Ints
    end: Ints
    size: NDArray[np.float32]
    has_exact: NDArray[np.bool_]
    sentence: Hashes  # its hash, if the needle is one sentence; else 0

    @classmethod
    def of(cls, sentences: Sentences, first: Ints, last: Ints) -> Needles:
        return cls(
            compact(sentences.of_text.searchsorted(first, "right")) - 1,
            sentences.starts[first],
            sentences.starts[last],
            sentences.size(first, last),
            sentences.exact_before[last] > sentences.exact_before[first],
            np.where(last - first == 1, sentences.hashes[first] & ~_LOW, np.uint64(0)),
        )


class Texts:
    """Text `n` has the hash `keys[n]` and the words `codes[offsets[n] : offsets[n + 1]]`."""

    def __init__(self, keys: Hashes, codes: NDArray[np.uint32], offsets: Ints) -> None:
        self.keys, self.codes, self.offsets = keys, codes, offsets
        sentences = Sentences(codes, offsets)
        first, last = sentences.cores(sentences.of_text)
        turns = sentences.own_turns(first, last)  # before the index, which needs the room
        self.core_start, self.core_end = sentences.starts[first], sentences.starts[last]
        self.index = self._indexed(sentences)
        self._maybe_held = np.zeros(1 << _SIEVE_BITS, bool)
        for start in range(0, len(self.index), BLOCK):
            self._maybe_held[self.index[start : start + BLOCK] >> _SIEVE_SHIFT] = True
        stretches = np.concatenate([[first, last], turns, self._edits_among_many(sentences, first, last)], axis=1)
        self.needles = Needles.of(sentences, *stretches[:, sentences.size(*stretches) >= _SHORTEST])

    def __len__(self) -> int:
        return len(self.keys)

    def is_follow_up(self, needle: int) -> bool:
        """Whether the needle is short and comes after the first turn of a text that has more of its own to say."""
        text, start = self.needles.text[needle], self.needles.start[needle]
        later = (self.codes[self.core_start[text] + 1 : start + 1] & STARTS_TURN).any()
        return bool(later and self.needles.size[needle] < _LONGEST_FOLLOW_UP)

    def shingles(self, starts: Ints, ends: Ints) -> tuple[Hashes, Ints]:
        """A hash, in the high 32 bits, of every three words running; and the stretch that each lies in."""
        at, owner = ragged(starts, np.maximum(ends - starts - (SHINGLE - 1), 0))
        hashes = np.zeros(len(at), np.uint64)
        for step in range(SHINGLE):
            hashes += self.codes[step:].take(at) & WORD
            hashes *= MIX[step % 2]
        return hashes & ~_LOW, owner

    def lookup(self, shingles: Hashes) -> tuple[Ints, Ints]:
        """Where each shingle's texts start in the index, and how many there are."""
        order = np.flatnonzero(self._maybe_held.take((shingles >> _SIEVE_SHIFT).view(np.int64)))
        order = order[np.argsort(shingles[order])]  # searching in order keeps to the processor's cache
        ordered = shingles[order]
        start, count = np.zeros((2, len(shingles)), np.int64)
        start[order] = found = self.index.searchsorted(ordered)
        count[order] = self.index.searchsorted(ordered | _LOW) - found
        return start, count

    def holds(self, shingles: Hashes, texts: Ints) -> NDArray[np.bool_]:
        entries = shingles | texts.astype(np.uint64)
        return np.asarray(self.index.take(self.index.searchsorted(entries), mode="clip") == entries)

    def holders(self, places: Ints) -> Ints:
        """The text at each of these places in the index."""
        return (self.index[places] & _LOW).astype(np.int64)

    def _indexed(self, sentences: Sentences) -> Hashes:
        """Every shingle and every sentence with the number of each text that holds it, sorted."""
        index, filled = np.empty(len(self.codes) + len(sentences.hashes), np.uint64), 0
        for part in batches(np.diff(self.offsets)):
            shingles, owner = self.shingles(self.offsets[:-1][part], self.offsets[1:][part])
            at, holder = ragged(sentences.of_text[:-1][part], np.diff(sentences.of_text[part.start : part.stop + 1]))
            texts = np.concatenate([owner, holder]) + part.start
            entries = np.sort(np.concatenate([shingles, sentences.hashes[at] & ~_LOW]) | texts.astype(np.uint64))
            entries = entries[firsts(entries)]
            index[filled : filled + len(entries)] = entries
            filled += len(entries)
        index[:filled].sort()
        return index[:filled]

    def _edits_among_many(self, sentences: Sentences, first: Ints, last: Ints) -> Ints:
        """The texts whose core reads much like their template, as an edited sentence does, to be looked for whole."""
        bounds = sentences.of_text
        family = np.maximum(sentences.repeats[bounds[:-1]], sentences.repeats[bounds[1:] - 1])
        texts = np.flatnonzero((last - first < np.diff(bounds)) & (family <= LARGEST_FAMILY))
        starts, ends = self.core_start[texts], self.core_end[texts]
        echoes = np.zeros(len(texts), np.int64)
        for part in batches(ends - starts):
            shingles, owner = self.shingles(starts[part], ends[part])
            shared = 2 * self.lookup(shingles)[1] >= family[texts[part]][owner]
            echoes[part] = np.bincount(owner[shared], minlength=part.stop - part.start)
        texts = texts[4 * echoes >= ends - starts - SHINGLE]
        return np.array([bounds[texts], bounds[texts + 1]])


def held_by(shingles: Hashes, source: Texts, target: Texts) -> Ints:
    """How many texts, on either side, hold each shingle."""
    counts = source.lookup(shingles)[1]
    return counts if source is target else counts + target.lookup(shingles)[1]
