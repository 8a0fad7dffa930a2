"""Scorers that pick a final answer out of a reply: a number, a choice, or whatever follows a marker."""

from __future__ import annotations

import re
import unicodedata
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from kiln_workbench.core.scoring.kinds import MultipleChoice, NumericTolerance, Score

_LONGEST_ANSWER = 80
_MOST_WORDS_IN_A_SENTENCE_ANSWER = 3
_NUMBER = re.compile(
    r"(?:(?<![0-9A-Za-z)])(-)[$€£]?)?"
    r"((?:[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.[0-9]+)?|(?<![\w.])\.[0-9]+)"
    r"([eE][-+]?[0-9]{1,3}(?![0-9]))?(?:/([1-9][0-9]*))?"
)
# A numeral that is only a quantity. 007, 1,5 and 1.10 may be codes, lists or versions, whose spelling matters.
PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,2}(?:,[0-9]{3})+|[1-9][0-9]*)(?:\.(?:0|[0-9]*[1-9]))?")
_QUANTITY = re.compile(rf"[$€£]?{PLAIN_NUMBER.pattern}(?:\.00)?%?")
_MONEY = re.compile(r"\\?[$€£][0-9][0-9,]*\.[0-9]{2}\.?")
_MARKER = re.compile(
    r"(?<!#)####(?!#)|^A:|\\boxed\{|(?i:\banswer\**(?: is(?=[\s:*])\**:?|:))|答案(?:是[:：]?|[:：])", re.MULTILINE
)
_LATEX_TEXT = re.compile(r"\\(?:text|textbf|mathrm|mathbf)\{([^{}]*)\}")
_LATEX_DECORATION = re.compile(r"\\(?:left|right|[!,;()\[\]])|\\(?=[$%])|\{(?=,\})|(?<=\{,)\}|\*\*")
_CLAUSE_END = re.compile(r"\. | \(| because |, (?=(?:as|so|since|which)\b)")
_CHOICE_MARKER = re.compile(r"answer\**(?::| is\b)", re.IGNORECASE)
_ARTICLE_OR_PRONOUN = re.compile(r"[AaIi](?: (?!is\b|because\b)|['’])[a-z]")


class Marked(NamedTuple):
    answer: str
    is_final: bool


def numbers_in(text: str) -> list[Fraction]:
    found = _NUMBER.findall(unicodedata.normalize("NFKC", text).replace("−", "-"))
    return [
        Fraction(Decimal(sign + digits.replace(",", "") + exponent)) / Fraction(Decimal(divisor or 1))
        for sign, digits, exponent, divisor in found
    ]


def numeric(scorer: NumericTolerance, output: str, target: str) -> Score:
    wanted, given = numbers_in(target), numbers_in(output)
    if len(wanted) != 1:
        return Score("error", 0.0, "the target must hold exactly one number")
    if not given:
        return Score("invalid", 0.0, "no number in the output")
    if scorer.integer_only and given[-1].denominator != 1:
        return Score("fail", 0.0, "the last number is not whole")
    allowed = Fraction(str(scorer.atol)) + Fraction(str(scorer.rtol)) * abs(wanted[0])
    return Score.of(abs(given[-1] - wanted[0]) <= allowed, "the last number differs from the target")


def multiple_choice(scorer: MultipleChoice, output: str, target: str) -> Score:
    wanted = bare_choice(target).upper()
    chosen = choice_in(output, {wanted, *(choice.upper() for choice in scorer.choices)})
    return Score.of(chosen == wanted, f"chose {chosen}") if chosen else Score("invalid", 0.0, "no choice in the output")


def bare_choice(text: str) -> str:
    return text.strip().strip("(). ")


def choice_in(output: str, choices: set[str]) -> str | None:
    reply = _CHOICE_MARKER.split(output)[-1]
    if (whole := bare_choice(reply.strip(":* \n")).upper()) in choices:
        return whole
    tokens = (found[0] for found in re.finditer(r"[A-Za-z0-9]+", reply) if not _is_a_word(reply, found))
    return next((token.upper() for token in tokens if token.upper() in choices), None)


def _is_a_word(text: str, token: re.Match[str]) -> bool:
    """The article, the pronoun and the tail of a contraction are not choices: "I'd say a good guess is B"."""
    after_apostrophe = token.start() > 1 and re.fullmatch(r"\w['’]", text[token.start() - 2 : token.start()])
    return bool(after_apostrophe or _ARTICLE_OR_PRONOUN.match(text, token.start()))


def marked_answer(output: str, target: str) -> Score:
    written = marked.answer if (marked := last_marked(target)) else target
    wanted = _plain(written)
    marked = last_marked(output)
    given = _plain(marked.answer if marked else output)
    if _spelling(given) == _spelling(wanted):
        return Score("pass", 1.0)
    if _QUANTITY.fullmatch(wanted) or _MONEY.fullmatch(written.strip()):
        # Right working without the marker still counts, or a baseline would lose marks for its layout alone.
        numbers = _stated_numbers(given) if marked else numbers_in(output)[-1:]
        if numbers:
            return Score.of(numbers == numbers_in(wanted), f"the answer is not {wanted}")
    if marked is None:
        return Score("invalid", 0.0, "no marked answer in the output")
    return Score.of(_spelling(_CLAUSE_END.split(given)[0]) == _spelling(wanted), f"the answer is not {wanted}")


def ends_in_marked_answer(text: str) -> bool:
    marked = last_marked(text)
    return marked is not None and marked.is_final and 0 < len(_plain(marked.answer)) <= _LONGEST_ANSWER


def last_marked(text: str) -> Marked | None:
    markers = list(_MARKER.finditer(text))
    if not markers:
        return None
    rest = text[markers[-1].end() :]
    if markers[-1][0] == "\\boxed{":
        depth = 1
        for brace in re.finditer("[{}]", rest):
            depth += 1 if brace[0] == "{" else -1
            if not depth:
                after = rest[brace.end() :]
                return Marked(rest[: brace.start()], len(after) <= _LONGEST_ANSWER and not numbers_in(after))
        return None
    answer, _, after = rest.lstrip("* \t\r\n").partition("\n")
    # "The answer is" also turns up in ordinary prose, where more words follow it.
    in_prose = markers[-1][0].lower().endswith("is") and len(answer.split()) > _MOST_WORDS_IN_A_SENTENCE_ANSWER
    return Marked(answer, not after.strip() and not in_prose) if answer else None


def _plain(answer: str) -> str:
    """An answer without the Markdown, LaTeX and full stop around it."""
    text = _LATEX_DECORATION.sub("", _LATEX_TEXT.sub(r"\1", answer)).replace("\\dfrac", "\\frac")
    text = text.strip().rstrip(".。").strip("$ ")
    return text[1] if re.fullmatch(r"\([A-Za-z]\)", text) else text


def _spelling(answer: str) -> str:
    return re.sub(r"(?<!\d)\s+|\s+(?!\d)", "", unicodedata.normalize("NFC", answer).casefold())


def _stated_numbers(answer: str) -> list[Fraction]:
    """The numbers in "$18 a day" or "9 * 2 = 18, as shown", and none in "\\sqrt{18}"."""
    clause = _CLAUSE_END.split(answer)[0].rpartition("=")[2]
    return [] if re.search(r"[\\√π^]", clause) else numbers_in(clause)
