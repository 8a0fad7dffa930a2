"""One chunk of rows, reduced to what the overlap checks need. This runs in workers, so it imports little."""

from __future__ import annotations

import gc
from array import array
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from xxhash import xxh3_64_intdigest, xxh3_128_intdigest

from kiln_workbench.core.identity import canonical, normalized
from kiln_workbench.core.overlap.prompts import asked_hashes, texts_of
from kiln_workbench.core.rows import LEVELS, Level, Message, Row, RowChunk, completions_of, messages_of
from kiln_workbench.core.targets import turn_target

if TYPE_CHECKING:
    from kiln_workbench.core.overlap.words import Encoded

Detail = TypeVar("Detail")
Result = TypeVar("Result")


@dataclass
class Scanned:
    """The first three hold one entry a row. `earlier` holds what rows had asked before their last user turn."""

    numbers: array[int] = field(default_factory=lambda: array("q"))
    systems: array[int] = field(default_factory=lambda: array("Q"))
    questions: array[int] = field(default_factory=lambda: array("Q"))
    earlier: array[int] = field(default_factory=lambda: array("Q"))
    earlier_rows: array[int] = field(default_factory=lambda: array("q"))  # by position
    # From `near` up: the distinct questions and system messages.
    keys: array[int] = field(default_factory=lambda: array("Q"))
    variants: array[int] = field(default_factory=lambda: array("Q"))  # tells apart texts that differ in punctuation
    encoded: Encoded | None = None
    turns: dict[int, tuple[str, ...]] = field(default_factory=dict)  # by variant, for `paraphrase`


def reaches(level: Level, rung: Level) -> bool:
    return LEVELS.index(level) >= LEVELS.index(rung)


def answer_hashes(prompt: Sequence[Message], target: str | None) -> tuple[int, int]:
    """The exact and the normalized identity of a prompt with its target."""
    value = {"messages": list(prompt), "target": target}
    return xxh3_128_intdigest(canonical(value), 1), xxh3_128_intdigest(canonical(normalized(value)), 2)


@contextmanager
def _without_cycle_collection() -> Iterator[None]:
    """Parsed rows hold no cycles, and searching them for some takes as long as parsing them."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@_without_cycle_collection()
def scan(level: Level, chunk: RowChunk) -> Scanned:
    found = Scanned()
    with_words = reaches(level, "near")
    texts: dict[tuple[str, ...], int] = {}
    for position, (number, row) in enumerate(chunk()):
        messages = row.get("messages", ())
        system, asked = asked_hashes(messages)
        question = asked[len(messages)]
        found.numbers.append(number)
        found.systems.append(system)
        found.questions.append(question)
        for key in asked.values():
            if key != question:
                found.earlier.append(key)
                found.earlier_rows.append(position)
        if with_words and question:
            texts[tuple(texts_of(messages, "user"))] = question
        if with_words and system:
            texts[tuple(texts_of(messages, "system"))] = system
    if with_words:
        from kiln_workbench.core.overlap.words import encode

        found.keys.extend(texts.values())
        found.variants.extend(xxh3_64_intdigest(canonical(turns)) for turns in texts)
        found.encoded = encode(list(texts))
        if level == "paraphrase":
            found.turns = dict(zip(found.variants, texts, strict=True))
    return found


def prompts_as_rows(prompts: Sequence[Sequence[Message]], first: int) -> list[tuple[int, Row]]:
    return [(number, {"messages": messages}) for number, messages in enumerate(prompts, first)]


def shown_text(row: Row, with_system: bool) -> str:
    roles = ("system", "user") if with_system else ("user",)
    turns = [text for role in roles for text in texts_of(row["messages"], role)]
    return "\n\n".join(turns or texts_of(row["messages"], "system"))


@_without_cycle_collection()
def read_wanted(
    read: Callable[[Row, Detail], Result], task: tuple[RowChunk, dict[int, Detail]]
) -> list[tuple[int, Result]]:
    """What `read` makes of each wanted row of the chunk, by row number."""
    chunk, wanted = task
    return [(number, read(row, wanted[number])) for number, row in chunk() if number in wanted]


def answers_to(row: Row, questions: Container[int]) -> set[int]:
    """Kiln's hashes for the row's answers to these questions, under each of its four variants of the prompt."""
    messages, hashes = messages_of(row), set[int]()
    for at, question in asked_hashes(messages)[1].items():
        if question not in questions:
            continue
        if at == len(messages):
            targets = [completion["text"] for completion in completions_of(row)]
        else:
            targets = [target.text] if (target := turn_target(messages[at])) else []
        for prompt in _variants(messages[:at]):
            for text in targets:
                hashes.update(answer_hashes(prompt, text))
    return hashes


def _variants(prompt: list[Message]) -> Iterator[list[Message]]:
    bare = [message for message in prompt if message["role"] != "system"]
    for variant in (prompt, bare) if len(bare) < len(prompt) else (prompt,):
        yield variant
        end = len(variant)
        while end and variant[end - 1]["role"] == "tool":
            end -= 1
        if end < len(variant):
            yield variant[:end]
