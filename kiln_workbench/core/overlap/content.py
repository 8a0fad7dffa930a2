"""Every suite example that is related to a train row by what it says."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from functools import partial
from itertools import chain, islice
from typing import NamedTuple, Protocol

import numpy as np

from kiln_workbench.core.overlap.arrays import Ints
from kiln_workbench.core.overlap.corpus import Corpus, positions_by
from kiln_workbench.core.overlap.near import Links, near_links
from kiln_workbench.core.overlap.paraphrase import Embed, checked_embed, paraphrase_links
from kiln_workbench.core.overlap.report import Pair
from kiln_workbench.core.overlap.scan import (
    Detail,
    Result,
    answer_hashes,
    answers_to,
    prompts_as_rows,
    reaches,
    read_wanted,
    scan,
    shown_text,
)
from kiln_workbench.core.overlap.systems import documents_across, on_a_document
from kiln_workbench.core.parallel import map_ordered
from kiln_workbench.core.rows import Level, Message, Row, RowChunk, messages_of

# An example's index, a row's position, the kind, the score, and whether the row's system message is part of it.
_Match = tuple[int, int, str, float, bool]

_ROWS_AT_ONCE = 1000
_DECLARED_KINDS = ("exact prompt/target", "normalized prompt/target")
_FEWEST_DOCUMENTS = 3


class ExampleLike(Protocol):
    @property
    def messages(self) -> Sequence[Message]: ...
    @property
    def target(self) -> str | None: ...


class Rows(NamedTuple):
    """The rows to check. `chunks` loads those with the given numbers, which ascend."""

    numbers: Ints
    chunks: Callable[[Ints], Sequence[RowChunk]]
    executor: Executor | None = None

    def read(self, read: Callable[[Row, Detail], Result], wanted: dict[int, Detail]) -> Iterator[tuple[int, Result]]:
        """What `read` makes of each wanted row and its detail, by row number. No other row is parsed."""
        numbers = sorted(wanted)
        parts = ({number: wanted[number] for number in numbers[part]} for part in _parts(len(numbers)))
        tasks = ((chunk, part) for part in parts for chunk in self.chunks(np.array(list(part))))
        return chain.from_iterable(map_ordered(partial(read_wanted, read), tasks, self.executor))


def content_pairs(
    rows: Rows, examples: Sequence[ExampleLike], level: Level, *, embed: Embed | None = None
) -> list[Pair]:
    """Each related (example, row) once, under its strongest kind, ordered by example and then by row number."""
    embed = checked_embed(level, embed)
    if not examples:
        return []
    prompts = [example.messages for example in examples]
    ours = [partial(prompts_as_rows, prompts[part], part.start) for part in _parts(len(prompts))]
    scans = map_ordered(partial(scan, level), [*ours, *rows.chunks(rows.numbers)], rows.executor)
    check = _Check(Corpus(islice(scans, len(ours))), Corpus(scans))
    found: dict[tuple[int, int], tuple[str, float]] = {}
    with_system: dict[int, bool] = {}
    for example, row, kind, score, in_system in chain(check.declared(rows, examples), check.above(level, embed)):
        number = int(check.train.numbers[row])
        found.setdefault((example, number), (kind, score))
        with_system[number] = with_system.get(number) or in_system or bool(check.row_on_document[row])
    texts = dict(rows.read(shown_text, with_system))
    asked = {at: shown_text({"messages": prompts[at]}, check.example_on_document[at]) for at in {at for at, _ in found}}
    return [
        Pair(example, number, kind, round(score, 4), asked[example], texts[number])
        for (example, number), (kind, score) in sorted(found.items())
    ]


def _parts(count: int) -> Iterator[slice]:
    return (slice(start, start + _ROWS_AT_ONCE) for start in range(0, count, _ROWS_AT_ONCE))


class _Check:
    def __init__(self, suite: Corpus, train: Corpus) -> None:
        self.suite, self.train = suite, train
        self.asked = train.asking(suite.questions)
        both = documents_across((suite.systems, suite.questions), (train.systems, train.questions))
        self.example_document, self.row_document = both
        questions = np.concatenate([suite.questions, train.questions])
        on_document = on_a_document(np.concatenate(both), questions, _FEWEST_DOCUMENTS)
        self.example_on_document, self.row_on_document = np.split(on_document, [len(suite.numbers)])

    def declared(self, rows: Rows, examples: Sequence[ExampleLike]) -> Iterator[_Match]:
        """Only a row and an example that ask the same can have the same prompt and target."""
        by_hash = defaultdict(list)
        questions = set().union(*self.asked.values())
        for at, (example, question) in enumerate(zip(examples, self.suite.questions.tolist(), strict=True)):
            if question in questions:
                hashes = answer_hashes(messages_of({"messages": example.messages}), example.target)
                for strength, key in enumerate(hashes):
                    by_hash[key].append((strength, at))
        positions = {int(self.train.numbers[row]): row for row in self.asked}
        for number, answers in rows.read(answers_to, {number: self.asked[row] for number, row in positions.items()}):
            for strength, at in sorted(match for key in answers for match in by_hash.get(key, ())):
                yield at, positions[number], _DECLARED_KINDS[strength], 1.0, False

    def above(self, level: Level, embed: Embed | None) -> Iterator[_Match]:
        """The levels above `declared`, the strongest first."""
        suite, train = self.suite, self.train
        if reaches(level, "prompt"):
            yield from self._same_prompt()
        if not reaches(level, "near"):
            return
        spellings = train.spellings | suite.spellings
        ours = suite.take_texts(asked=None)
        theirs = train.take_texts(asked=ours.index.entries)
        quoted = near_links(ours, theirs, spellings, in_templates=True)
        quoting = near_links(theirs, ours, spellings)
        quoted |= {(key, key): 1.0 for key in ours.keys.tolist()}
        links = {(example, row): score for (row, example), score in quoting.items()}
        links |= {link: max(score, links.get(link, 0)) for link, score in quoted.items()}
        yield from self._linked("near", links, quoted)
        if embed:
            said = suite.said(ours, self.example_on_document), train.said(theirs, self.row_on_document)
            reworded = paraphrase_links(*said, embed)
            yield from self._linked("paraphrase", links | reworded, {})

    def _same_prompt(self) -> Iterator[_Match]:
        """The same user turns match unless each side has a document and they differ."""
        by_question = positions_by(self.suite.questions, set().union(*self.asked.values()))
        by_prompt = defaultdict(list)
        for question, examples in by_question.items():
            for example in examples:
                by_prompt[int(self.example_document[example]), question].append(example)
        for row, question in ((row, question) for row, questions in self.asked.items() for question in questions):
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
