"""One side of a check, gathered from its chunks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kiln_workbench.core.overlap.scan import Scanned, keep_least
from kiln_workbench.core.overlap.systems import Hashes
from kiln_workbench.core.overlap.texts import Texts
from kiln_workbench.core.overlap.words import STARTS_SENTENCE, excerpt


class Corpus:
    """Rows are known by position here; `numbers` gives each one's row number."""

    def __init__(self, chunks: Iterable[Scanned]) -> None:
        whole = Scanned()
        self.chunk_ends: list[int] = []
        for chunk in chunks:
            before = len(whole.numbers)
            whole.numbers += chunk.numbers
            whole.systems += chunk.systems
            whole.questions += chunk.questions
            whole.asked += [(before + position, key) for position, key in chunk.asked]
            whole.answered += [(before + position, key) for position, key in chunk.answered]
            whole.spellings |= chunk.spellings
            for key, codes in chunk.codes.items():
                keep_least(whole.codes, key, codes)
            for key, turns in chunk.turns.items():
                keep_least(whole.turns, key, turns)
            self.chunk_ends.append(len(whole.numbers))
        self.numbers = np.array(whole.numbers, np.int64)
        self.systems = np.array(whole.systems, np.uint64)
        self.questions = np.array(whole.questions, np.uint64)
        self.asked, self.answered = whole.asked, whole.answered
        self.spellings, self.turns, self._codes = whole.spellings, whole.turns, whole.codes

    @cached_property
    def texts(self) -> Texts:
        return Texts(self._codes)

    def said(self, on_document: NDArray[np.bool_]) -> list[tuple[int, str]]:
        """The wording, less its templates, of each question and of each document that is a row's subject."""
        texts, needles = self.texts, self.texts.needles
        wanted = np.isin(texts.keys, np.concatenate([self.questions, self.systems[on_document]]))[needles.text]
        wanted &= (needles.start >= texts.core_start[needles.text]) & (needles.end <= texts.core_end[needles.text])
        starts = np.flatnonzero(texts.codes >= STARTS_SENTENCE)
        bounds = starts.searchsorted([needles.start, needles.end]) - starts.searchsorted(texts.offsets[needles.text])
        keys = texts.keys[needles.text[wanted]].tolist()
        return [
            (key, excerpt(self.turns[key][1], *span)) for key, span in zip(keys, bounds.T[wanted].tolist(), strict=True)
        ]


def positions_by(hashes: Hashes, wanted: Iterable[int]) -> defaultdict[int, list[int]]:
    """Where each of the wanted hashes occurs."""
    positions = np.flatnonzero(np.isin(hashes, np.fromiter(wanted, np.uint64)) & (hashes != 0))
    grouped = defaultdict(list)
    for position, key in zip(positions.tolist(), hashes[positions].tolist(), strict=True):
        grouped[key].append(position)
    return grouped
