"""One side of a check, gathered from its chunks."""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from kiln_workbench.core.overlap.arrays import Hashes, among, batches, firsts, positions_in
from kiln_workbench.core.overlap.scan import Scanned
from kiln_workbench.core.overlap.texts import Texts
from kiln_workbench.core.overlap.words import STARTS_SENTENCE, excerpt


class Corpus:
    """Rows are known by position here; `numbers` gives each one's row number."""

    def __init__(self, chunks: Iterable[Scanned]) -> None:
        whole = Scanned()
        self.spellings: dict[int, str] = {}
        self._lengths, self._codes = array("q"), bytearray()
        for chunk in chunks:
            whole.earlier += chunk.earlier
            whole.earlier_rows.frombytes((np.asarray(chunk.earlier_rows) + len(whole.numbers)).tobytes())
            whole.numbers += chunk.numbers
            whole.systems += chunk.systems
            whole.questions += chunk.questions
            whole.keys += chunk.keys
            whole.variants += chunk.variants
            whole.turns |= chunk.turns
            if chunk.encoded:
                self._codes += chunk.encoded.codes.tobytes()
                self._lengths.frombytes(chunk.encoded.lengths.tobytes())
                self.spellings |= chunk.encoded.spellings
        self.numbers = np.asarray(whole.numbers, np.int64)
        self.systems = np.asarray(whole.systems, np.uint64)
        self.questions = np.asarray(whole.questions, np.uint64)
        self._earlier, self._earlier_rows = np.asarray(whole.earlier, np.uint64), np.asarray(whole.earlier_rows)
        self._turns = whole.turns
        self._keys, self._variants = np.asarray(whole.keys, np.uint64), np.asarray(whole.variants, np.uint64)

    def asking(self, questions: Hashes) -> dict[int, set[int]]:
        """The rows that ask any of these, at any of their turns, each with those that it asks."""
        found = defaultdict(set)
        for keys, rows in (self.questions, np.arange(len(self.numbers))), (self._earlier, self._earlier_rows):
            hits = among(keys, questions)
            for row, key in zip(rows[hits].tolist(), keys[hits].tolist(), strict=True):
                found[row].add(key)
        return found

    def take_texts(self, asked: Hashes | None) -> Texts:
        """One text for each hash, in the hashes' order, so that nothing depends on the order of rows.

        The words move there, so this works once. `asked` is as for `Index`.
        """
        lengths = np.asarray(self._lengths, np.int64)
        chosen = np.lexsort((self._variants, self._keys))
        chosen = chosen[firsts(self._keys[chosen]) & (lengths[chosen] > 0)]
        starts, lengths = (np.cumsum(lengths) - lengths)[chosen], lengths[chosen]
        offsets = np.append(0, np.cumsum(lengths))
        codes = np.empty(offsets[-1], np.uint32)
        for part in batches(lengths):
            at = positions_in(starts[part], lengths[part])
            codes[offsets[part.start] : offsets[part.stop]] = np.frombuffer(self._codes, np.uint32).take(at)
        del self._codes, self._lengths
        self._keys, self._variants = self._keys[chosen], self._variants[chosen]
        return Texts(self._keys, codes, offsets, asked)

    def said(self, texts: Texts, on_document: NDArray[np.bool_]) -> list[tuple[int, str]]:
        """The wording, less its templates, of each question and of each document that is a row's subject."""
        needles = texts.needles
        wanted = np.isin(texts.keys, np.concatenate([self.questions, self.systems[on_document]]))[needles.text]
        wanted &= (needles.start >= texts.core_start[needles.text]) & (needles.end <= texts.core_end[needles.text])
        wanted &= ~needles.is_stem  # without its options, a stem may ask little
        starts = np.flatnonzero(texts.codes >= STARTS_SENTENCE)
        bounds = starts.searchsorted([needles.start, needles.end]) - starts.searchsorted(texts.offsets[needles.text])
        chosen = needles.text[wanted]
        found = zip(
            texts.keys[chosen].tolist(), self._variants[chosen].tolist(), bounds.T[wanted].tolist(), strict=True
        )
        return [(key, excerpt(self._turns[variant], *span)) for key, variant, span in found]


def positions_by(hashes: Hashes, wanted: Iterable[int]) -> defaultdict[int, list[int]]:
    """Where each of the wanted hashes occurs."""
    positions = np.flatnonzero(among(hashes, np.fromiter(wanted, np.uint64)) & (hashes != 0))
    grouped = defaultdict(list)
    for position, key in zip(positions.tolist(), hashes[positions].tolist(), strict=True):
        grouped[key].append(position)
    return grouped
