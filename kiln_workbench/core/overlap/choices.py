"""Multiple-choice items. The question says which item it is; its options may be shuffled, relabelled or reused."""

from __future__ import annotations

from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from kiln_workbench.core.overlap.arrays import Ints
from kiln_workbench.core.overlap.edits import Wording, occurrences
from kiln_workbench.core.overlap.words import STARTS_SENTENCE, WORD, encode

(_OPEN, _CLOSE), _LETTERS, _DIGITS = (
    (encode([[text]]).codes & WORD).tolist() for text in ("( )", "a b c d e", "1 2 3 4 5")
)
_LONGEST_OPTION = 40  # words


def option_lists(codes: NDArray[np.uint32], sentences: Ints, offsets: Ints) -> Ints:
    """Which of the sentences, given by their starts, open a list labelled like `A.`, `a)` or `(1)`."""
    at = sentences + (codes[sentences] & WORD == _OPEN)
    lists = np.flatnonzero(np.isin(codes.take(at, mode="clip") & WORD, [_LETTERS[0], _DIGITS[0]]))
    lists = lists[_is_label(codes, at[lists])]
    at = at[lists]
    second = np.where(codes[at] & WORD == _LETTERS[0], _LETTERS[1], _DIGITS[1])
    ends, goes_on = offsets[offsets.searchsorted(at, "right")], np.zeros(len(lists), bool)
    for step in range(2, _LONGEST_OPTION if len(lists) else 0):
        later = at + step
        goes_on |= (later < ends) & (codes.take(later, mode="clip") & WORD == second) & _is_label(codes, later)
    return lists[goes_on]


def offers(options: Wording, others: list[int]) -> bool:
    """Whether the other words hold every one of these options, in any order and under any labels."""
    marks = {_OPEN, _CLOSE, *(_LETTERS if _LETTERS[0] in options.words[:2] else _DIGITS)}
    runs = [
        list(run)
        for start, end in pairwise(options.bounds)
        for is_mark, run in groupby(options.words[start:end], marks.__contains__)
        if not is_mark
    ]
    return bool(runs) and all(any(occurrences(run, others)) for run in runs)


def _is_label(codes: NDArray[np.uint32], at: Ints) -> NDArray[np.bool_]:
    following = codes.take(at + 1, mode="clip")
    return np.asarray((following >= STARTS_SENTENCE) | (following & WORD == _CLOSE))
