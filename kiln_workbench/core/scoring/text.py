"""Scorers that compare text: whole, by phrase, by pattern or word by word."""

from __future__ import annotations

import unicodedata
from collections import Counter
from itertools import pairwise

import regex

from kiln_workbench.core.scoring.kinds import Contains, ExactMatch, Regex, Score, TokenF1

_PATTERN_SECONDS = 2
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"([{_UNSPACED}]+)|([^\W{_UNSPACED}]+|\p{{S}})")
_LIST_NUMBER = regex.compile(r"(?m)^[ \t]*\d{1,2}[.)] +(?=\D)")
_NUMERAL = regex.compile(r"(?:(?<![\w)])-)?\d+(?:[.,]\d+)*")
_THOUSANDS_COMMA = regex.compile(r"(?<=\d),(?=\d{3}(?!\d))")


def exact_match(scorer: ExactMatch, output: str, target: str) -> Score:
    return Score.of(comparable(scorer, output) == comparable(scorer, target), "differs from the target")


def comparable(scorer: ExactMatch, text: str) -> str:
    text = unicodedata.normalize("NFC", text.strip() if scorer.strip_whitespace else text)
    return text if scorer.case_sensitive else text.lower()


def contains(scorer: Contains, output: str) -> Score:
    if not scorer.phrases:
        return Score("invalid", 0.0, "the scorer has no phrases")
    form = ExactMatch(case_sensitive=scorer.case_sensitive, strip_whitespace=False)
    text = comparable(form, output)
    found = [phrase for phrase in scorer.phrases if comparable(form, phrase) in text]
    if scorer.mode == "all":
        return Score.against(1, len(found) / len(scorer.phrases), "share of phrases")
    if scorer.mode == "any":
        return Score.of(bool(found), "has none of the phrases")
    return Score.of(not found, f"has {', '.join(found)}")


def search(pattern: str, text: str, case_sensitive: bool = True) -> regex.Match[str] | None:
    """A user's pattern can backtrack for ever on a model's output, so this raises TimeoutError instead."""
    return regex.search(pattern, text, 0 if case_sensitive else regex.IGNORECASE, timeout=_PATTERN_SECONDS)


def pattern_match(scorer: Regex, output: str, target: str) -> Score:
    found = search(scorer.pattern, output, scorer.case_sensitive)
    if found is None or scorer.capture_group is None:
        return Score.of(found is not None, "the pattern does not match")
    return exact_match(ExactMatch(case_sensitive=scorer.case_sensitive), found[scorer.capture_group] or "", target)


def token_f1(scorer: TokenF1, output: str, target: str) -> Score:
    if scorer.require_numbers and (missing := _numerals(target) - _numerals(output)):
        return Score("fail", 0.0, f"lacks the target's {', '.join(list(missing)[:5])}")
    return Score.against(scorer.min_f1, word_f1(output, target), "token F1")


def word_f1(output: str, target: str) -> float:
    given, wanted = Counter(words(output)), Counter(words(target))
    if not wanted:
        return float(output.strip() == target.strip())
    return 2 * (given & wanted).total() / (given.total() + wanted.total())


def words(text: str) -> list[str]:
    """Folded words and symbols. Scripts without spaces give pairs of characters: any two texts share single ones."""
    found = []
    for unspaced, word in _WORD.findall(unicodedata.normalize("NFKC", text).casefold()):
        found += [first + second for first, second in pairwise(unspaced)] or [unspaced or word]
    return found


def _numerals(text: str) -> Counter[str]:
    text = _LIST_NUMBER.sub("", unicodedata.normalize("NFKC", text).replace("−", "-"))
    return Counter(_NUMERAL.findall(_THOUSANDS_COMMA.sub("", text)))
