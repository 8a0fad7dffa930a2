"""What a row asks, without the differences that ask nothing. Scan workers run this on every row."""

from __future__ import annotations

import re
import string
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from xxhash import xxh3_64_intdigest

from kiln_workbench.core.rows import Message, content_text

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han put no spaces between words, so each character stands alone.
UNSPACED = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# Accents and vowel signs belong to their word, though `\w` leaves them out.
_IN_WORDS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"

_PLAIN_AS = {kept: kept.lower() for kept in string.ascii_letters + string.whitespace} | dict.fromkeys('.,;?"', " ")
_PLAIN = "".join(_PLAIN_AS.get(chr(byte), "\0") for byte in range(256)).encode()
_RAISED = re.compile("[²³¹⁰⁴-⁹⁻]+")
_VARIANTS = re.compile("[\u00ad\u200b-\u200f\u2060\ufe0f\ufeff‘’ʼ‐–−]")
_USUAL = dict.fromkeys("‘’ʼ", "'") | dict.fromkeys("‐–−", "-")
_APOSTROPHE = re.compile(r"'(?!'*\()")  # f'(x) keeps its own
_MARKS = re.compile(
    r"""[-.,:!;?"“”„«»‹›「」『』《》¿¡。、・—―،؛؟।॥]
    (?: (?<![-.,:!])
      | (?<=[.,]) (?: (?!\d) | (?<=[^\W\d].) )           # but not 1.5 or .5
      | (?<=:) (?: (?![-\d\]=]) | (?<=[^\W\d].)(?![\]=]) ) (?<!\[:)    # nor 3:4 or a[1:]
      | (?<=!) (?!=) (?<!\d!) (?: (?![\w(]) | (?<=[\w!?].) )    # nor a != b, 5! or !done
      | (?<=[^\W\d]{2}-) (?=[^\W\d]{2})                  # top-up, but not x-y
    )""",
    re.VERBOSE,
)
SYMBOL = re.compile(rf"([^\w\s{_IN_WORDS}]|[{UNSPACED}])")


def fold(text: str) -> str:
    """Words and symbols, one space apart, in one case and Unicode form and with no sentence punctuation."""
    return " ".join((_plain(text) or " ".join(SYMBOL.split(_unpunctuated(text)))).split())


def unpunctuated(text: str) -> str:
    """`fold`, but for the spacing."""
    return _plain(text) or _unpunctuated(text)


def _plain(text: str) -> str | None:
    """What `_unpunctuated` gives, several times sooner, if the text has only ASCII letters and the simplest marks."""
    if text.isascii() and "\0" not in (plain := text.encode().translate(_PLAIN, b"'").decode()):
        return plain
    return None


def _unpunctuated(text: str) -> str:
    text = text.lower()
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _RAISED.sub(lambda found: f"^{found[0]}", text)).casefold()
        text = _VARIANTS.sub(lambda found: _USUAL.get(found[0], ""), text)
    return _MARKS.sub(" ", _APOSTROPHE.sub("", text) if "'" in text else text)


def texts_of(messages: Iterable[Message], role: str) -> list[str]:
    return [content_text(message.get("content")) for message in messages if message["role"] == role]


def prompt_hashes(messages: Sequence[Message]) -> tuple[int, int]:
    """The hashes of the system message and of the user turns together; 0 where there is none."""
    system, asked = asked_hashes(messages)
    return system, asked[len(messages)]


def asked_hashes(messages: Sequence[Message]) -> tuple[int, dict[int, int]]:
    """The system message's hash, and that of the user turns so far at each assistant turn's position and at the end."""
    system, question, asked = 0, 0, {}
    for at, message in enumerate(messages):
        role = message["role"]
        if role == "user":
            question = _extended(question, content_text(message.get("content")))
        elif role == "assistant":
            asked[at] = question
        elif role == "system":
            system = _extended_system(system, content_text(message.get("content")))
    asked[len(messages)] = question
    return system, asked


def _extended(so_far: int, turn: str) -> int:
    # A turn of punctuation alone keeps it, or "?" and "..." would ask the same thing.
    folded = fold(turn) or "".join(turn.split())
    return xxh3_64_intdigest(folded.encode(), so_far) if folded else so_far


_extended_system = lru_cache(maxsize=128)(_extended)
