"""The sentences of one side, and which of them are a template."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from kiln_workbench.core.overlap.arrays import MIX, Ints, batches, compact, firsts
from kiln_workbench.core.overlap.words import EXACT, PART, STARTS_SENTENCE, STARTS_TURN, WORD

LONG = 8  # words; less than this counts only as whole sentences, and not as one turn of several
TEMPLATE_SHARE = 0.005
_SHORT_CORE_SHARE = 0.05


def many(texts: int) -> int:
    """How many of so many texts must share some wording for it to be a template."""
    return min(max((texts + 1) // 2, 3), 10)


class Sentences:
    """Every sentence of every text, numbered in order. `repeats` is how many texts hold each."""

    def __init__(self, codes: NDArray[np.uint32], offsets: Ints) -> None:
        self.starts = compact(np.append(np.flatnonzero(codes >= STARTS_SENTENCE), len(codes)))
        count = len(self.starts) - 1
        self.of_text = compact(self.starts.searchsorted(offsets))
        self.of_turn = compact(np.append(np.flatnonzero(codes[self.starts[:-1]] & STARTS_TURN), count))
        self.hashes = hashes = np.empty(count, np.uint64)
        thirds, exact = np.zeros((2, count + 1), np.uint32)
        lengths = np.diff(self.starts)
        for part in batches(lengths):
            words = codes[self.starts[part.start] : self.starts[part.stop]] & WORD
            cuts = self.starts[part] - self.starts[part.start]
            place = np.arange(len(words)) - np.repeat(cuts, lengths[part])
            mixed = (place << 32 | words).astype(np.uint64) * MIX[0]
            hashes[part] = np.add.reduceat((mixed ^ (mixed >> np.uint64(29))) * MIX[1], cuts)
            thirds[1:][part] = np.add.reduceat(np.where(words & PART, 2, 3), cuts)
            exact[1:][part] = np.add.reduceat(words & EXACT != 0, cuts)
        self._thirds_before, self.exact_before = np.cumsum(thirds, out=thirds), np.cumsum(exact, out=exact)
        del lengths
        self.repeats = self._repeats()

    def size(self, first: Ints, last: Ints) -> NDArray[np.float32]:
        return np.asarray(np.divide(self._thirds_before[last] - self._thirds_before[first], 3, dtype=np.float32))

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

    def own_turns(self, core_first: Ints, core_last: Ints) -> Ints:
        """The first and the end sentence of each long turn that is no template and not its text's whole core."""
        first, last = self.cores(self.of_turn)
        text = self.of_text.searchsorted(first, "right") - 1
        own = (self.size(first, last) >= LONG) & (self.repeats[first] < many(len(core_first)))
        own &= (first != core_first[text]) | (last != core_last[text])
        return np.array([first[own], last[own]])

    def stems(self, lists: Ints, core_first: Ints, core_last: Ints) -> tuple[Ints, Ints]:
        """The last of these lists within each text's core, and the first and end sentence of what leads up to it."""
        text = self.of_text.searchsorted(lists, "right") - 1
        inside = (lists > core_first[text]) & (lists < core_last[text])
        lists, text = lists[inside], text[inside]
        last = firsts(text[::-1])[::-1]
        lists, text = lists[last], text[last]
        return lists, np.array(self.cores(compact(np.column_stack([core_first[text], lists]).ravel())))[:, ::2]

    def _repeats(self) -> NDArray[np.int32]:
        order = compact(np.argsort(self.hashes, kind="stable"))
        new = firsts(self.hashes[order])
        text = np.repeat(np.arange(len(self.of_text) - 1, dtype=np.int32), np.diff(self.of_text))
        holders = np.add.reduceat(new | firsts(text[order]), np.flatnonzero(new), dtype=np.int32)
        repeats = np.empty(len(order), np.int32)
        repeats[order] = holders[np.cumsum(new, dtype=order.dtype) - 1]
        return repeats

    def _trimmed(self, bounds: Ints, template: float) -> tuple[Ints, Ints]:
        own = compact(np.flatnonzero(np.concatenate([[True], self.repeats < template, [True]]))) - 1
        places = own.searchsorted(bounds)
        first = own[places[:-1]]
        return first, np.maximum(own[places[1:] - 1] + 1, first)
