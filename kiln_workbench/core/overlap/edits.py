"""Where one text lies inside another, and whether the differences are a light edit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import count, pairwise
from typing import Any, NamedTuple

import numpy as np
from rapidfuzz.distance import OSA, LCSseq, Levenshtein

from kiln_workbench.core.overlap.arrays import Ints
from kiln_workbench.core.overlap.sentences import LONG
from kiln_workbench.core.overlap.words import EXACT, PART, STARTS_SENTENCE, WORD, size

EDITED_SHARE = 0.16
_FEWEST_FOR_A_SLIP = 4  # words that a text needs before it survives a typing slip or one more word at an end,
FEWEST_FOR_A_CHANGE = 10  # another word,
_FEWEST_FOR_A_NUMBER = 12  # or another number
_END_SENTENCES = 3
_SHORT_WORD = 4  # letters
_LONGEST_SCREENED = 1000  # a quick refusal for short texts, but quadratic
_HINT = 32  # edits to try first, so that long texts cost by their differences
_NUDGES = (0, -1, 1, -2, 2, -3, 3)


class Edit(NamedTuple):
    """`needle[start:end]` became `found[found_start:found_end]`."""

    start: int
    end: int
    found_start: int
    found_end: int

    @property
    def cost(self) -> int:
        return max(self.end - self.start, self.found_end - self.found_start)


class Wording(NamedTuple):
    words: list[int]
    bounds: list[int]  # where each sentence starts, and where the last one ends

    @classmethod
    def of(cls, codes: Any) -> Wording:
        return cls((codes & WORD).tolist(), [*(codes >= STARTS_SENTENCE).nonzero()[0].tolist(), len(codes)])


def allowed_edits(length: Any, words: Any, has_exact: Any) -> Ints:
    """How many edits a text of `length` codes, worth so many `words`, can take and still be the same text."""
    slip = (words >= _FEWEST_FOR_A_SLIP) & np.logical_not(has_exact)
    return np.asarray(np.where(words >= FEWEST_FOR_A_CHANGE, length * EDITED_SHARE, slip), np.int64)


def locate(needle: list[int], words: float, haystack: Wording, allowed: int) -> tuple[int, int] | None:
    """The stretch of the haystack that is within `allowed` edits of the needle, if there is one."""
    if len(needle) < _LONGEST_SCREENED and not LCSseq.similarity(
        needle, haystack.words, score_cutoff=len(needle) - allowed
    ):
        return None

    def distance(stretch: tuple[int, int]) -> int:
        return Levenshtein.distance(
            needle, haystack.words[stretch[0] : stretch[1]], score_cutoff=allowed, score_hint=_HINT
        )

    ends = set(haystack.bounds)
    if words < LONG:
        lengths = range(len(needle) - allowed, len(needle) + allowed + 1)
        stretches = [(start, start + n) for start in haystack.bounds for n in lengths if start + n in ends]
        best = min(stretches, key=distance, default=None)
    elif best := _anchored(needle, haystack.words, allowed):
        start, end = best
        start = min((max(start + nudge, 0) for nudge in _NUDGES), key=lambda at: distance((at, end)))
        end = min((min(end + nudge, haystack.bounds[-1]) for nudge in _NUDGES), key=lambda at: distance((start, at)))
        # A sum does not sit inside a longer sum.
        while start not in ends and haystack.words[start - 1] & haystack.words[start] & EXACT:
            start -= 1
        while end not in ends and haystack.words[end - 1] & haystack.words[end] & EXACT:
            end += 1
        best = start, end
    return best if best and distance(best) <= allowed else None


def occurrences(needle: list[int], haystack: list[int]) -> Iterator[tuple[int, int]]:
    length = len(needle)
    return (
        (at, at + length)
        for at, word in enumerate(haystack)
        if word == needle[0] and haystack[at : at + length] == needle
    )


def edits_between(needle: list[int], found: list[int]) -> list[Edit]:
    return [
        Edit(*places)
        for tag, *places in Levenshtein.opcodes(needle, found, score_hint=_HINT).as_list()
        if tag != "equal"
    ]


def is_light(needle: list[int], found: list[int], edits: list[Edit], spellings: Mapping[int, str]) -> bool:
    """Whether the edits are of a kind that a text of this length survives."""
    old = [word for edit in edits for word in needle[edit.start : edit.end]]
    new = [word for edit in edits for word in found[edit.found_start : edit.found_end]]
    if any(word & EXACT for word in old + new):
        return size(word for word in needle if not word & EXACT) >= _FEWEST_FOR_A_NUMBER
    if size(needle) >= FEWEST_FOR_A_CHANGE:
        return True
    if not old or not new:
        one_character = all(word & PART for word in old + new) and size(needle) >= LONG
        return one_character or needle in (found[1:], found[:-1])
    return old[0] in spellings and new[0] in spellings and _is_slip(spellings[old[0]], spellings[new[0]])


def _is_slip(one: str, other: str) -> bool:
    """Another first letter, or another letter in a short word, mostly makes another word, as in Iran and Iraq."""
    replaced = len(one) == len(other) and sorted(one) != sorted(other)
    return OSA.distance(one, other) == 1 and not (replaced and (one[0] != other[0] or len(one) <= _SHORT_WORD))


def asks_anew(needle: Wording, edits: list[Edit], *, anywhere: bool) -> bool:
    """Whether a sentence was replaced where a question would be, as with two questions on one passage."""
    replaced = {at for edit in edits if edit.found_end > edit.found_start for at in range(edit.start, edit.end)}
    changed = {at for edit in edits for at in range(edit.start, edit.end)}
    sentences = [range(start, end) for start, end in pairwise(needle.bounds)]
    return any(
        len(changed.intersection(sentence)) > max(2, len(sentence) / 2) and not replaced.isdisjoint(sentence)
        for sentence in (sentences if anywhere else sentences[:_END_SENTENCES] + sentences[-_END_SENTENCES:])
    )


def _anchored(needle: list[int], haystack: list[int], allowed: int) -> tuple[int, int] | None:
    """A first guess, from the runs of three words that both hold at about the same offset."""
    places = dict(zip(zip(needle, needle[1:], needle[2:], strict=False), count()))
    runs = zip(haystack, haystack[1:], haystack[2:], strict=False)
    shifts = [at - places[run] for at, run in enumerate(runs) if run in places]
    if not shifts:
        return None
    usual = Counter(shifts).most_common(1)[0][0]
    close = [shift for shift in shifts if abs(shift - usual) <= allowed]
    guesses = [
        (max(start, 0), min(end + len(needle), len(haystack)))
        for start in (usual, close[0])
        for end in (usual, close[-1])
    ]
    return min(
        dict.fromkeys(guesses),
        key=lambda guess: Levenshtein.distance(
            needle, haystack[guess[0] : guess[1]], score_cutoff=allowed, score_hint=_HINT
        ),
    )
