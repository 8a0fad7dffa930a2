"""The distinct texts of one side, with what they share and which parts of each are its own."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kiln_workbench.core.overlap.arrays import Hashes, Ints, batches, compact, ragged
from kiln_workbench.core.overlap.choices import option_lists
from kiln_workbench.core.overlap.index import HIGH, SHINGLE, Index, shingles_in
from kiln_workbench.core.overlap.sentences import Sentences
from kiln_workbench.core.overlap.words import STARTS_TURN

LARGEST_FAMILY = 250  # more texts than this with the same wording are a template, not edits of one text

_SHORTEST = 2  # words; less than this is not looked for at all
_LONGEST_FOLLOW_UP = 20


class Needles(NamedTuple):
    """Stretches of words to look for in other texts: cores of texts, of long turns and of stems, ordered by text."""

    text: Ints
    start: Ints
    end: Ints
    size: NDArray[np.float32]
    has_exact: NDArray[np.bool_]
    sentence: Hashes  # its hash, if the needle is one sentence; else 0
    is_stem: NDArray[np.bool_]

    @classmethod
    def of(cls, sentences: Sentences, first: Ints, last: Ints, *, is_stem: bool = False) -> Needles:
        kept = sentences.size(first, last) >= _SHORTEST
        first, last = first[kept], last[kept]
        return cls(
            compact(sentences.of_text.searchsorted(first, "right")) - 1,
            sentences.starts[first],
            sentences.starts[last],
            sentences.size(first, last),
            sentences.exact_before[last] > sentences.exact_before[first],
            np.where(last - first == 1, sentences.hashes[first] & HIGH, np.uint64(0)),
            np.full(len(first), is_stem),
        )


class Texts:
    """Text `n` has the hash `keys[n]` and the words `codes[offsets[n] : offsets[n + 1]]`.

    If its core is a stem and then a list of options, the list starts at `options[n]`; otherwise that is the core's end.
    """

    def __init__(self, keys: Hashes, codes: NDArray[np.uint32], offsets: Ints, asked: Hashes | None) -> None:
        self.keys, self.codes, self.offsets = keys, codes, offsets
        sentences = Sentences(codes, offsets)
        first, last = sentences.cores(sentences.of_text)
        self.core_start, self.core_end = sentences.starts[first], sentences.starts[last]
        lists, stems = sentences.stems(option_lists(codes, sentences.starts[:-1], offsets), first, last)
        self.options = self.core_end.copy()
        self.options[sentences.of_text.searchsorted(lists, "right") - 1] = sentences.starts[lists]
        parts = [
            Needles.of(sentences, first, last),
            Needles.of(sentences, *sentences.own_turns(first, last)),
            Needles.of(sentences, *stems, is_stem=True),
        ]
        self.index = Index(codes, offsets, sentences, asked)  # late, since the steps above need the room
        parts.append(Needles.of(sentences, *self._edits_among_many(sentences, first, last)))
        del sentences
        order = np.argsort(np.concatenate([part.text for part in parts]), kind="stable")
        self.needles = Needles._make(np.concatenate(field)[order] for field in zip(*parts, strict=True))

    def __len__(self) -> int:
        return len(self.keys)

    def is_follow_up(self, needle: int) -> bool:
        """Whether the needle is short and comes after the first turn of a text that has more of its own to say."""
        text, start = self.needles.text[needle], self.needles.start[needle]
        later = (self.codes[self.core_start[text] + 1 : start + 1] & STARTS_TURN).any()
        return bool(later and self.needles.size[needle] < _LONGEST_FOLLOW_UP)

    def shingles(self, starts: Ints, ends: Ints) -> tuple[Hashes, Ints]:
        """Every shingle of these stretches, and the stretch that each lies in."""
        at, owner = ragged(starts, ends - starts)
        hashes = shingles_in(self.codes.take(at))
        within = owner[: 1 - SHINGLE] == owner[SHINGLE - 1 :]
        return hashes[within], owner[: 1 - SHINGLE][within]

    def _edits_among_many(self, sentences: Sentences, first: Ints, last: Ints) -> Ints:
        """The texts whose core reads much like their template, as an edited sentence does, to be looked for whole."""
        bounds = sentences.of_text
        family = np.maximum(sentences.repeats[bounds[:-1]], sentences.repeats[bounds[1:] - 1])
        texts = np.flatnonzero((last - first < np.diff(bounds)) & (family <= LARGEST_FAMILY))
        starts, ends = self.core_start[texts], self.core_end[texts]
        echoes = np.zeros(len(texts), np.int64)
        for part in batches(ends - starts):
            shingles, owner = self.shingles(starts[part], ends[part])
            shared = 2 * self.index.count(shingles) >= family[texts[part]][owner]
            echoes[part] = np.bincount(owner[shared], minlength=part.stop - part.start)
        texts = texts[4 * echoes >= ends - starts - SHINGLE]
        return np.array([bounds[texts], bounds[texts + 1]])


def held_by(shingles: Hashes, source: Texts, target: Texts) -> Ints:
    """How many texts, on either side, hold each of their shingles. One that neither index has occurs once."""
    counts = source.index.count(shingles)
    return np.maximum(counts if source is target else counts + target.index.count(shingles), 1)
