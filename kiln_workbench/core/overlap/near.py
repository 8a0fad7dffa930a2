"""The `near` level: one text is a light edit of another, or sits inside it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import numpy as np

from kiln_workbench.core.overlap.arrays import Ints
from kiln_workbench.core.overlap.candidates import candidates
from kiln_workbench.core.overlap.choices import offers
from kiln_workbench.core.overlap.edits import (
    EDITED_SHARE,
    FEWEST_FOR_A_CHANGE,
    Edit,
    Wording,
    allowed_edits,
    asks_anew,
    edits_between,
    is_light,
    locate,
    occurrences,
)
from kiln_workbench.core.overlap.index import SHINGLE, shingles_in
from kiln_workbench.core.overlap.sentences import LONG, TEMPLATE_SHARE, many
from kiln_workbench.core.overlap.texts import Texts, held_by
from kiln_workbench.core.overlap.words import size

# Scores by (hash of the text that was looked for, hash of the text that holds it).
Links = dict[tuple[int, int], float]

_FEWEST_INSIDE = 3  # words
_FEWEST_IF_RARE = 6
_SMALL_TALK_HOLDERS = 3  # a short later turn that so many texts hold is small talk
_WRAPPER_SHARE = 0.2
_FEWEST_IN_A_TEMPLATE = 4
_USUAL_READING = 0.6
_LONGEST_REUSED_OPTIONS = 40  # words, with their labels
_TOO_FEW_TO_COUNT = 20  # texts
_ENOUGH_TO_BE_RARE = 1000


def near_links(source: Texts, target: Texts, spellings: Mapping[int, str], *, in_templates: bool = False) -> Links:
    """The source's texts that are found in the target's; in what those share with many others only if asked."""
    judge, needles = _Judge(source, target, spellings, in_templates), source.needles
    allowed = allowed_edits(needles.end - needles.start, needles.size, needles.has_exact)
    scores: defaultdict[int, dict[int, float]] = defaultdict(dict)
    for number, found in groupby(candidates(source, target, allowed), key=itemgetter(0)):
        needle = _Needle.of(source, number, int(allowed[number]))
        for _, text in found:
            if text not in scores.get(number, ()) and (score := judge.score(needle, text)):
                scores[number][text] = score
    links: Links = {}
    for number, holders in scores.items():
        if len(holders) >= _SMALL_TALK_HOLDERS and source.is_follow_up(number):
            continue
        for text, score in holders.items():
            link = int(source.keys[needles.text[number]]), int(target.keys[text])
            links[link] = max(score, links.get(link, 0))
    return links


@dataclass(slots=True)
class _Needle:
    wording: Wording
    start: int
    size: float
    allowed: int
    is_stem: bool
    stem_length: int  # how many of its words lead up to its text's options
    options: Wording

    @classmethod
    def of(cls, texts: Texts, number: int, allowed: int) -> _Needle:
        needles = texts.needles
        text, start = needles.text[number], int(needles.start[number])
        wording, stem_end = Wording.of(texts.codes[start : needles.end[number]]), int(texts.options[text])
        options = Wording.of(texts.codes[stem_end : texts.core_end[text]])
        return cls(
            wording, start, float(needles.size[number]), allowed, needles.is_stem[number], stem_end - start, options
        )

    def leans_on_options(self, edits: list[Edit]) -> bool:
        """Whether the stem differs too much, so that the likeness is in options which another question may reuse."""
        if not 0 < len(self.options.words) <= _LONGEST_REUSED_OPTIONS or self.stem_length >= len(self.wording.words):
            return False
        in_stem = sum(edit.cost for edit in edits if edit.start < self.stem_length)
        return in_stem > EDITED_SHARE * self.stem_length > 0


@dataclass
class _Judge:
    source: Texts
    target: Texts
    spellings: Mapping[int, str]
    in_templates: bool

    @property
    def texts(self) -> int:
        return len(self.source) + len(self.target) * (self.source is not self.target)

    def score(self, needle: _Needle, text: int) -> float:
        """The share of the needle that the text holds unchanged, or 0 if they are not near."""
        target, words = self.target, needle.wording.words
        offset = int(target.offsets[text])
        haystack = Wording.of(target.codes[offset : target.offsets[text + 1]])
        stretch = locate(words, needle.size, haystack, needle.allowed)
        if not stretch and needle.size < LONG:
            stretch = next(
                (at for at in occurrences(words, haystack.words) if self._wrapped(at, haystack, offset)), None
            )
        if not stretch:
            return 0
        start, end = offset + stretch[0], offset + stretch[1]
        if not self.in_templates and (end <= target.core_start[text] or start >= target.core_end[text]):
            return 0
        found = haystack.words[stretch[0] : stretch[1]]
        edits = edits_between(words, found)
        if needle.is_stem and not offers(needle.options, haystack.words[stretch[1] :]):
            return 0
        # Little wording, or little that is unchanged, is evidence only if the other text says nothing else.
        slight = needle.size < (LONG if edits else _FEWEST_INSIDE) and not needle.is_stem
        if slight and (start > target.core_start[text] or end < target.core_end[text]):
            return 0
        if edits and (
            not (is_light(words, found, edits, self.spellings) or self._rarely_worded(needle, edits))
            or needle.leans_on_options(edits)
            or asks_anew(needle.wording, edits, anywhere=self.texts < _TOO_FEW_TO_COUNT)
            or (needle.size > LONG and self._fills_a_template(needle, text, start, found, edits))
        ):
            return 0
        return 1 - sum(edit.cost for edit in edits) / len(words)

    def _wrapped(self, stretch: tuple[int, int], haystack: Wording, offset: int) -> bool:
        """Whether a wrapper runs right up to each end of the stretch that is not the end of a sentence."""
        start, end = stretch
        beside = [start - SHINGLE] * (start not in haystack.bounds) + [end] * (end not in haystack.bounds)
        fewest = max(many(len(self.target)), _WRAPPER_SHARE * len(self.target))
        return all(
            0 <= at <= len(haystack.words) - SHINGLE and self._counts(self.target, offset + at, SHINGLE)[0] >= fewest
            for at in beside
        )

    def _rarely_worded(self, needle: _Needle, edits: list[Edit]) -> bool:
        """Whether a short text survives another word because, among many texts, no third has what the two share."""
        if not _FEWEST_IF_RARE <= needle.size < FEWEST_FOR_A_CHANGE or self.texts < _ENOUGH_TO_BE_RARE:
            return False
        counts = self._counts(self.source, needle.start, len(needle.wording.words)).tolist()
        del counts[max(edits[0].start - SHINGLE + 1, 0) : edits[0].end]
        return 2 * counts.count(2) >= len(counts) > 0

    def _fills_a_template(self, needle: _Needle, text: int, start: int, found: list[int], edits: list[Edit]) -> bool:
        """Whether the two are one template with other values, so that their likeness earns them no edits.

        Edits of a much-quoted text look like that too, except that at each one, one side reads as most texts do.
        """
        found_counts = self._counts(self.target, start, len(found))
        shared = found_counts >= max(_FEWEST_IN_A_TEMPLATE, many(self.texts), TEMPLATE_SHARE * self.texts)
        at = np.arange(start, start + len(found))
        in_core = (at >= self.target.core_start[text]) & (at < self.target.core_end[text])
        own = np.array(found)[in_core & (np.convolve(shared, np.ones(SHINGLE)) == 0)].tolist()
        if 2 * len(own) > len(found):
            return False
        counts = self._counts(self.source, needle.start, len(needle.wording.words))
        usual = _USUAL_READING * np.sort(found_counts)[3 * len(found_counts) // 4]
        values = sum(
            edit.cost
            for edit in edits
            if max(_reading(counts, edit.start, edit.end), _reading(found_counts, edit.found_start, edit.found_end))
            <= usual
        )
        return bool(values > allowed_edits(len(own), size(own), has_exact=True))

    def _counts(self, texts: Texts, start: int, length: int) -> Ints:
        """How many texts, on either side, hold each shingle of this stretch."""
        return held_by(shingles_in(texts.codes[start : start + length]), self.source, self.target)


def _reading(counts: Ints, start: int, end: int) -> int:
    """How many texts, at most, have these words between these neighbours."""
    return int(counts[max(start - SHINGLE + 1, 0) : max(end, 1)].min(initial=counts.max()))
