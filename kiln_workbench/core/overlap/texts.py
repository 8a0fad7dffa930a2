"""The distinct texts of one side, with what they share and which parts of each are its own."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kiln_workbench.core.overlap.words import EXACT, PART, STARTS_SENTENCE, STARTS_TURN, WORD

Ints = NDArray[np.int64]

SHINGLE = 3  # words
LONG = 8  # words; less than this counts only as whole sentences, and not as one turn of several
LARGEST_FAMILY = 250  # more texts than this with the same wording are a template, not edits of one text
TEMPLATE_SHARE = 0.005
BLOCK = 200_000  # words handled at once

_SHORTEST = 2  # words; less than this is not looked for at all
_SHORT_CORE_SHARE = 0.05
_MIX = (np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F))
_LOW = np.uint64(0xFFFFFFFF)


class Needles(NamedTuple):
    """Stretches of words to look for in other texts."""

    text: Ints
    start: Ints
    end: Ints
    size: NDArray[np.float64]
    has_exact: NDArray[np.bool_]
    sentence: NDArray[np.uint64]  # its hash, if the needle is one sentence; else 0


def many(texts: int) -> int:
    """How many of so many texts must share some wording for it to be a template."""
    return min(max((texts + 1) // 2, 3), 10)


def ragged(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """Every position of the ranges, and the number of the range that each lies in."""
    owner = np.repeat(np.arange(len(starts)), lengths)
    return np.arange(len(owner)) + (starts - (np.cumsum(lengths) - lengths))[owner], owner


def batches(costs: Ints, limit: int = BLOCK) -> Iterator[slice]:
    """Runs of items that each cost about `limit`."""
    cuts = [0, *(np.flatnonzero(np.diff(np.cumsum(costs) // limit)) + 1).tolist(), len(costs)]
    return map(slice, cuts[:-1], cuts[1:]) if len(costs) else iter(())


def firsts(ordered: NDArray[Any]) -> NDArray[np.bool_]:
    """Where each run of equal values starts."""
    first = np.ones(len(ordered), bool)
    first[1:] = ordered[1:] != ordered[:-1]
    return first


class Texts:
    """Texts are numbered in the order of their hashes, so nothing depends on the order of rows."""

    def __init__(self, codes: dict[int, bytes]) -> None:
        """Empties `codes`, so that a large corpus is not held twice."""
        keys = sorted(key for key, text in codes.items() if text)
        self.keys = np.array(keys, np.uint64)
        self.offsets = np.cumsum([0, *(len(codes[key]) // 4 for key in keys)])
        self.codes = np.empty(self.offsets[-1], np.uint32)
        for part in batches(np.diff(self.offsets)):
            joined = np.frombuffer(b"".join(map(codes.pop, keys[part])), np.uint32)
            self.codes[self.offsets[part.start] : self.offsets[part.stop]] = joined
        codes.clear()
        del keys
        sentences = _Sentences(self.codes, self.offsets)
        first, last = sentences.cores(sentences.of_text)
        self.core_start, self.core_end = sentences.starts[first], sentences.starts[last]
        self.index = self._indexed(sentences)
        self.needles = self._needles(sentences, first, last)

    def __len__(self) -> int:
        return len(self.keys)

    def shingles(self, starts: Ints, ends: Ints) -> tuple[NDArray[np.uint64], Ints]:
        """A hash, in the high 32 bits, of every three words running; and the stretch that each lies in."""
        at, owner = ragged(starts, np.maximum(ends - starts - (SHINGLE - 1), 0))
        hashes = np.zeros(len(at), np.uint64)
        for step in range(SHINGLE):
            hashes = (hashes + (self.codes[at + step] & WORD)) * _MIX[step % 2]
        return hashes & ~_LOW, owner

    def lookup(self, shingles: NDArray[np.uint64]) -> tuple[Ints, Ints]:
        """Where each shingle's texts start in the index, and how many there are."""
        order = np.argsort(shingles)  # searching in order keeps to the processor's cache
        ordered = shingles[order]
        start, count = np.empty((2, len(order)), np.int64)
        start[order] = found = self.index.searchsorted(ordered)
        count[order] = self.index.searchsorted(ordered | _LOW) - found
        return start, count

    def holds(self, shingles: NDArray[np.uint64], texts: Ints) -> NDArray[np.bool_]:
        entries = shingles | texts.astype(np.uint64)
        return np.asarray(self.index.take(self.index.searchsorted(entries), mode="clip") == entries)

    def holders(self, places: Ints) -> Ints:
        """The text at each of these places in the index."""
        return (self.index[places] & _LOW).astype(np.int64)

    def _indexed(self, sentences: _Sentences) -> NDArray[np.uint64]:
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

    def _needles(self, sentences: _Sentences, first: Ints, last: Ints) -> Needles:
        """Each text's core, the core of each long turn, and the whole of a text that may be one edit among many."""
        bounds = sentences.of_text
        turn_first, turn_last = sentences.cores(sentences.of_turn)
        turn_text = bounds.searchsorted(turn_first, "right") - 1
        own_turn = (
            (sentences.size(turn_first, turn_last) >= LONG)
            & (sentences.repeats[turn_first] < many(len(self)))
            & ((turn_first != first[turn_text]) | (turn_last != last[turn_text]))
        )
        family = np.maximum(sentences.repeats[bounds[:-1]], sentences.repeats[bounds[1:] - 1])
        trimmed = np.flatnonzero((last - first < np.diff(bounds)) & (family <= LARGEST_FAMILY))
        whole = trimmed[self._echo_their_family(trimmed, family[trimmed])]
        first = np.concatenate([first, turn_first[own_turn], bounds[whole]])
        last = np.concatenate([last, turn_last[own_turn], bounds[whole + 1]])
        worth = sentences.size(first, last) >= _SHORTEST
        first, last = first[worth], last[worth]
        return Needles(
            bounds.searchsorted(first, "right") - 1,
            sentences.starts[first],
            sentences.starts[last],
            sentences.size(first, last),
            sentences.exact_before[last] > sentences.exact_before[first],
            np.where(last - first == 1, sentences.hashes[first] & ~_LOW, np.uint64(0)),
        )

    def _echo_their_family(self, texts: Ints, family: Ints) -> NDArray[np.bool_]:
        """Whether each core is itself much like the wording of the texts that share its other sentences."""
        starts, ends = self.core_start[texts], self.core_end[texts]
        echoes = np.zeros(len(texts), bool)
        for part in batches(ends - starts):
            shingles, owner = self.shingles(starts[part], ends[part])
            shared = 2 * self.lookup(shingles)[1] >= family[part][owner]
            length = ends[part] - starts[part]
            echoes[part] = 4 * np.bincount(owner[shared], minlength=len(length)) >= length - SHINGLE
        return echoes


class _Sentences:
    """Every sentence of every text, numbered in order. `repeats` is how many texts hold each."""

    def __init__(self, codes: NDArray[np.uint32], offsets: Ints) -> None:
        self.starts = np.append(np.flatnonzero(codes >= STARTS_SENTENCE), len(codes))
        count = len(self.starts) - 1
        self.of_text = self.starts.searchsorted(offsets)
        self.of_turn = np.append(np.flatnonzero(codes[self.starts[:-1]] & STARTS_TURN), count)
        self.hashes = hashes = np.empty(count, np.uint64)
        thirds, exact = np.zeros((2, count + 1), np.int64)
        lengths = np.diff(self.starts)
        for part in batches(lengths):
            words = codes[self.starts[part.start] : self.starts[part.stop]] & WORD
            cuts = self.starts[part] - self.starts[part.start]
            place = np.arange(len(words)) - np.repeat(cuts, lengths[part])
            mixed = (place << 32 | words).astype(np.uint64) * _MIX[0]
            hashes[part] = np.add.reduceat((mixed ^ (mixed >> np.uint64(29))) * _MIX[1], cuts)
            thirds[1:][part] = np.add.reduceat(np.where(words & PART, 2, 3), cuts)
            exact[1:][part] = np.add.reduceat(words & EXACT != 0, cuts)
        self._thirds_before, self.exact_before = np.cumsum(thirds, out=thirds), np.cumsum(exact, out=exact)
        order = np.argsort(hashes, kind="stable")
        new = firsts(hashes[order])
        text = np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(self.of_text))[order]
        kind = np.cumsum(new) - 1
        self.repeats = np.empty(count, np.int32)
        self.repeats[order] = np.bincount(kind[new | firsts(text)])[kind]

    def size(self, first: Ints, last: Ints) -> NDArray[np.float64]:
        return (self._thirds_before[last] - self._thirds_before[first]) / 3

    def cores(self, bounds: Ints) -> tuple[Ints, Ints]:
        """Each run of sentences without the template at either end. A run that is all template stays whole."""
        texts = len(self.of_text) - 1
        first, last = self._trimmed(bounds, many(texts))
        # A sentence or two can recur by chance. They go only if widespread, and the more so if little would be left.
        size = self.size(first, last)
        for share, applies in (TEMPLATE_SHARE, size >= LONG), (_SHORT_CORE_SHARE, size < LONG):
            wide_first, wide_last = self._trimmed(bounds, max(many(texts), share * texts))
            keep = applies & (self.size(wide_first, wide_last) - size < 2 * LONG)
            first, last = np.where(keep, wide_first, first), np.where(keep, wide_last, last)
        return np.where(last > first, first, bounds[:-1]), np.where(last > first, last, bounds[1:])

    def _trimmed(self, bounds: Ints, template: float) -> tuple[Ints, Ints]:
        own = np.concatenate([[-1], np.flatnonzero(self.repeats < template), [len(self.repeats)]])
        places = own.searchsorted(bounds)
        first = own[places[:-1]]
        return first, np.maximum(own[places[1:] - 1] + 1, first)
