"""Texts as 32-bit word codes, the form in which `near` compares them."""

from __future__ import annotations

import re
from array import array
from collections.abc import Iterable
from zlib import crc32

from kiln_workbench.core.overlap.prompts import UNSPACED, fold

STARTS_SENTENCE = 1 << 31
STARTS_TURN = 1 << 30
WORD = STARTS_TURN - 1  # the bits that say which word it is
EXACT = 1 << 29  # a number or an operator: changing one changes a short question
PART = 1 << 28  # a symbol, or one character of an unspaced script: it says about two thirds of a word

_OPERATORS = frozenset("+-*/=<>^%!&|×÷≠≤≥")
_PART = re.compile(rf"[\W{UNSPACED}]")
_SHORTEST_SPELLING = 4
# Line ends, labels, quotation marks and tags end a sentence too, since a wrapper sets a question off with them.
_SENTENCE_END = re.compile(
    r"""[\n.?!:<*`#"“”«»「」\u3002\uff1f\uff01\uff1a\uff0c\uff1b\u061f\u0964]
    (?: (?<![.!:<*`\#])
      | (?<=[.!:]) (?=[\s"”)]|$)
      | (?<=[^\W\d]:) (?=\w)
      | (?<=<) /?[A-Za-z_]+>
      | (?<=\*) \* (?: (?<!\S..)(?=\w) | (?<=\S..)(?![\w(]) )   # Markdown's bold, but not 2**3
      | (?<=`) `*
      | (?<=\#) \#+
    )""",
    re.VERBOSE,
)


def excerpt(turns: Iterable[str], first: int, last: int) -> str:
    """The text as written, from one sentence up to another, counted as `Vocabulary.encode` counts them."""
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


class Vocabulary(dict[str, int]):
    def __missing__(self, word: str) -> int:
        exact = word in _OPERATORS or word[0].isnumeric() or word[-1].isdigit()
        part = len(word) == 1 and _PART.match(word) is not None
        self[word] = code = crc32(word.encode()) % PART | EXACT * exact | PART * part
        return code

    def encode(self, turns: Iterable[str]) -> bytes:
        codes = array("I")
        for turn in turns:
            starts = STARTS_TURN | STARTS_SENTENCE
            for sentence in _SENTENCE_END.split(turn):
                if words := fold(sentence).split():
                    codes.extend(map(self.__getitem__, words))
                    codes[-len(words)] |= starts
                    starts = STARTS_SENTENCE
        return codes.tobytes()

    def spellings(self) -> dict[int, str]:
        """The words that are long enough to be recognised through a typing slip."""
        return {code: word for word, code in self.items() if len(word) >= _SHORTEST_SPELLING and not code & EXACT}
