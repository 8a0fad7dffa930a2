"""Texts as 32-bit word codes, the form in which `near` compares them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kiln_workbench.core.overlap.arrays import MIX, firsts
from kiln_workbench.core.overlap.prompts import SYMBOL, fold, unpunctuated

STARTS_SENTENCE = 1 << 31
STARTS_TURN = 1 << 30
WORD = STARTS_TURN - 1  # the bits that say which word it is
EXACT = 1 << 29  # a number or an operator: changing one changes a short question
PART = 1 << 28  # a symbol, or one character of an unspaced script: it says about two thirds of a word

_OPERATORS = "+-*/=<>^%!&|×÷≠≤≥"
# Unicode counts more, but they are mostly parts of ordinary words, such as "what" and "a little".
_HAN_NUMERALS = "零二两兩三四五六七八九十百千万萬亿億"
_SPACE, _LETTER, _ALONE, _IS_EXACT = 0, 1, 2, 4
_BASE = 0x9E3779B1
_SHORTEST_SPELLING, _LONGEST_SPELLED_SENTENCE = 4, 10
# Line ends, labels, quotation marks and tags end a sentence too, since a wrapper sets a question off with them.
_SENTENCE_END = re.compile(
    r"""[-\n.?!:<*`#')\]\[—"“”«»「」\u3002\uff1f\uff01\uff1a\uff0c\uff1b\u061f\u0964]
    (?: (?<![-.!:<*`\#')\]\[—])
      | (?<=[.!:]) (?=[\s"'”)]|$)
      | (?<=[^\W\d]:) (?=\w)
      | (?<=<) [/|]?[A-Za-z_]+\|?>
      | (?<=\[) /?INST\]
      | (?: (?<=[)\]]) | (?<=\s[-—]) ) (?=\s+[A-Z][a-z]+\s\w+\s\w)  # a lead-in, if a sentence follows
      | (?: (?<=\s') | (?<=—) ) (?=[A-Z][a-z]+\s\w+\s\w)
      | (?<=\*) \* (?: (?<!\S..)(?=\w) | (?<=\S..)(?![\w(]) )   # Markdown's bold, but not 2**3
      | (?<=`) `*
      | (?<=\#) \#+
    )""",
    re.VERBOSE,
)


class Encoded(NamedTuple):
    codes: NDArray[np.uint32]  # of all texts, end to end
    lengths: NDArray[np.int64]
    spellings: dict[int, str]  # of the words in short sentences, where a typing slip must be told from another word


def encode(texts: Sequence[Sequence[str]]) -> Encoded:
    """Each text is given as its turns. The words are those of `fold`, found for all texts at once."""
    turns = [unpunctuated(_SENTENCE_END.sub("\n", turn)) for text in texts for turn in text]
    joined = "\n".join(["", *turns, ""])
    characters = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), "<u4")
    table = np.zeros(max(128, int(characters.max()) + 1), np.uint8)
    for character in *range(128), *np.unique(characters[characters > 127]).tolist():
        table[character] = _kind(chr(character))
    kinds = table.take(characters)
    letter, solid = kinds & _LETTER != 0, kinds != _SPACE
    joint = ~(letter[1:] & letter[:-1])
    starts, ends = np.flatnonzero(solid[1:] & joint) + 1, np.flatnonzero(solid[:-1] & joint) + 1
    first, last = kinds[starts], kinds[ends - 1]
    codes = _hashes(characters, starts, ends)
    codes |= ((first | last) & _IS_EXACT != 0) * np.uint32(EXACT) | (first & _ALONE != 0) * np.uint32(PART)

    sentences = np.append(starts.searchsorted(np.flatnonzero(characters == ord("\n"))), len(codes))
    sentences = sentences[firsts(sentences)]
    lengths = np.diff(sentences)
    short = np.repeat(lengths <= _LONGEST_SPELLED_SENTENCE, lengths)
    spelled = np.flatnonzero(short & (ends - starts >= _SHORTEST_SPELLING) & (codes & EXACT == 0))
    spelled = spelled[codes[spelled].argsort()]
    spelled = spelled[firsts(codes[spelled])]
    words = zip(codes[spelled].tolist(), starts[spelled].tolist(), ends[spelled].tolist(), strict=True)
    spellings = {code: joined[start:end] for code, start, end in words}

    turn_starts = starts.searchsorted(np.cumsum([0, *(len(turn) + 1 for turn in turns)]))
    codes[sentences[:-1]] |= np.uint32(STARTS_SENTENCE)
    codes[turn_starts[turn_starts < len(codes)]] |= np.uint32(STARTS_TURN)
    return Encoded(codes, np.diff(turn_starts[np.cumsum([0, *map(len, texts)])]), spellings)


def excerpt(turns: Iterable[str], first: int, last: int) -> str:
    """The text as written, from one sentence up to another, counted as `encode` counts them."""
    kept, seen = [], 0
    for turn in turns:
        for sentence, end in zip(_SENTENCE_END.split(turn), [*_SENTENCE_END.findall(turn), "\n"], strict=True):
            seen += bool(fold(sentence))
            if first < seen <= last:
                kept += [sentence, end]
    return "".join(kept).strip()


def size(codes: Iterable[int]) -> float:
    """How many words' worth the codes say."""
    return sum(2 if code & PART else 3 for code in codes) / 3


@cache
def _kind(character: str) -> int:
    if character.isspace():
        return _SPACE
    exact = (character.isnumeric() and not character.isalpha()) or character in _OPERATORS + _HAN_NUMERALS
    return (_ALONE if SYMBOL.match(character) else _LETTER) | _IS_EXACT * exact


def _hashes(characters: NDArray[np.uint32], starts: NDArray[np.intp], ends: NDArray[np.intp]) -> NDArray[np.uint32]:
    """28 bits of each word's polynomial hash, taken from one running sum over all the characters."""
    powers = np.cumprod(np.full(len(characters), _BASE, np.uint32), dtype=np.uint32)
    running = np.cumsum(characters * powers, dtype=np.uint32)
    # To divide by a word's first power, multiply it up to the last power of all, and divide by that.
    inverse = np.uint32(pow(_BASE, -len(characters) - 1, 2**32))
    hashes = (running[ends - 1] - running[starts - 1]) * powers[::-1][starts] * inverse
    return np.asarray(hashes * MIX[1] >> np.uint64(36), np.uint32)
