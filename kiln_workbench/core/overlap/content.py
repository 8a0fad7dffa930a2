"""Every suite example that is related to a train row by what it says."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Protocol

import numpy as np

from kiln_workbench.core.overlap.corpus import Corpus, positions_by
from kiln_workbench.core.overlap.near import Links, near_links
from kiln_workbench.core.overlap.paraphrase import Embed, checked_embed, paraphrase_links
from kiln_workbench.core.overlap.report import Pair
from kiln_workbench.core.overlap.scan import answer_hashes, reaches, scan, shown_text, shown_texts
from kiln_workbench.core.overlap.systems import documents_across, on_a_document
from kiln_workbench.core.parallel import map_ordered
from kiln_workbench.core.rows import Level, Message, Row, RowChunk, messages_of

# An example's index, a row's position, the kind, the score, and whether the row's system message is part of it.
_Match = tuple[int, int, str, float, bool]

_DECLARED_KINDS = ("exact prompt/target", "normalized prompt/target")
_FEWEST_DOCUMENTS = 3


class ExampleLike(Protocol):
    @property
    def messages(self) -> Sequence[Message]: ...
    @property
    def target(self) -> str | None: ...


def content_pairs(
    chunks: Sequence[RowChunk],
    examples: Sequence[ExampleLike],
    level: Level,
    *,
    embed: Embed | None = None,
    executor: Executor | None = None,
) -> list[Pair]:
    """Each related (example, row) once, under its strongest kind, ordered by example and then by row number."""
    embed = checked_embed(level, embed)
    if not examples:
        return []
    prompts: list[Row] = [{"messages": messages_of({"messages": example.messages})} for example in examples]
    answers = [answer_hashes(prompt["messages"], e.target) for prompt, e in zip(prompts, examples, strict=True)]
    suite = Corpus([scan(level, frozenset(), frozenset(), lambda: list(enumerate(prompts)))])
    task = partial(scan, level, frozenset(suite.questions.tolist()), frozenset().union(*answers))
    train = Corpus(map_ordered(task, chunks, executor))
    check = _Check(suite, train)
    found: dict[tuple[int, int], tuple[str, float]] = {}
    wanted: list[dict[int, bool]] = [{} for _ in chunks]
    for example, row, kind, score, in_system in check.strongest_first(level, answers, embed):
        number = int(train.numbers[row])
        found.setdefault((example, number), (kind, score))
        shown = wanted[bisect_right(train.chunk_ends, row)]
        shown[number] = shown.get(number) or in_system or bool(check.row_on_document[row])
    texts: dict[int, str] = {}
    for part in map_ordered(shown_texts, [task for task in zip(chunks, wanted, strict=True) if task[1]], executor):
        texts |= part
    asked = list(map(shown_text, prompts, check.example_on_document))
    return [
        Pair(example, number, kind, round(score, 4), asked[example], texts[number])
        for (example, number), (kind, score) in sorted(found.items())
    ]


class _Check:
    def __init__(self, suite: Corpus, train: Corpus) -> None:
        self.suite, self.train = suite, train
        both = documents_across((suite.systems, suite.questions), (train.systems, train.questions))
        self.example_document, self.row_document = both
        questions = np.concatenate([suite.questions, train.questions])
        on_document = on_a_document(np.concatenate(both), questions, _FEWEST_DOCUMENTS)
        self.example_on_document, self.row_on_document = np.split(on_document, [len(suite.numbers)])

    def strongest_first(self, level: Level, answers: list[tuple[int, int]], embed: Embed | None) -> Iterator[_Match]:
        suite, train = self.suite, self.train
        yield from self._declared(answers)
        if reaches(level, "prompt"):
            yield from self._same_prompt()
        if not reaches(level, "near"):
            return
        spellings = train.spellings | suite.spellings
        quoted = near_links(suite.texts, train.texts, spellings, in_templates=True)
        quoting = near_links(train.texts, suite.texts, spellings)
        quoted |= {(key, key): 1.0 for key in suite.texts.keys.tolist()}
        links = {(example, row): score for (row, example), score in quoting.items()}
        links |= {link: max(score, links.get(link, 0)) for link, score in quoted.items()}
        yield from self._linked("near", links, quoted)
        if embed:
            reworded = paraphrase_links(suite.said(self.example_on_document), train.said(self.row_on_document), embed)
            yield from self._linked("paraphrase", links | reworded, {})

    def _declared(self, answers: list[tuple[int, int]]) -> Iterator[_Match]:
        for strength, kind in enumerate(_DECLARED_KINDS):
            examples = defaultdict(list)
            for example, hashes in enumerate(answers):
                examples[hashes[strength]].append(example)
            for row, key in self.train.answered:
                yield from ((example, row, kind, 1.0, False) for example in examples.get(key, ()))

    def _same_prompt(self) -> Iterator[_Match]:
        """The same user turns match unless each side has a document and they differ."""
        by_question = positions_by(self.suite.questions, {question for _, question in self.train.asked})
        by_prompt = defaultdict(list)
        for example, prompt in enumerate(
            zip(self.example_document.tolist(), self.suite.questions.tolist(), strict=True)
        ):
            by_prompt[prompt].append(example)
        for row, question in self.train.asked:
            examples = by_question[question]
            if examples and (document := int(self.row_document[row])):
                examples = by_prompt.get((0, question), []) + by_prompt.get((document, question), [])
            yield from ((example, row, "prompt", 1.0, False) for example in examples)

    def _linked(self, kind: str, links: Links, quoted: Links) -> Iterator[_Match]:
        """From related texts to examples and rows. A `quoted` question counts wherever in a row's prompt it lies."""
        suite, train = self.suite, self.train
        example_keys, row_keys = {link[0] for link in links}, {link[1] for link in links}
        asking = positions_by(np.where(self.example_on_document, 0, suite.questions), example_keys)
        reading = positions_by(np.where(self.example_on_document, suite.systems, 0), example_keys)
        by_subject = positions_by(np.where(self.row_on_document, train.systems, train.questions), row_keys)
        by_question, by_system = positions_by(train.questions, row_keys), positions_by(train.systems, row_keys)
        for (key, row_key), score in sorted(links.items(), key=lambda link: -link[1]):
            for example in asking[key]:
                rows = by_question if (key, row_key) in quoted else by_subject
                yield from ((example, row, kind, score, False) for row in rows[row_key])
                if (key, row_key) in quoted:
                    yield from ((example, row, kind, score, True) for row in by_system[row_key])
            for example in reading[key]:
                yield from ((example, row, kind, score, False) for row in by_question[row_key])
                for row in by_system[row_key]:
                    if alike := links.get((int(suite.questions[example]), int(train.questions[row]))):
                        yield example, row, kind, min(score, alike), True
