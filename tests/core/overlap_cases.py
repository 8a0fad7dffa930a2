"""Small builders that the overlap tests and the benchmark share."""

import random
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from kiln_workbench.core.overlap.content import Rows, content_pairs
from kiln_workbench.core.overlap.links import similar_rows

INSTRUCTION = (
    "You are a careful tutor who helps students of every age with their work. Read the task below twice before you "
    "begin, and decide what is given and what is wanted. Work in small steps, and say in plain words what each step "
    "is for. Never skip a step because it seems easy, since the reader may not find it so. Keep every unit beside its "
    "quantity, and check at the end that the units agree. If the task can be read in two ways, choose the more usual "
    "reading and say that you did. Do not invent facts that the task does not give. Avoid jargon, and explain any "
    "term that a child of twelve would not know. Be warm, but do not flatter the student or apologise for the "
    "subject. When you have a result, test it by a rough estimate made in another way. Should the two disagree, go "
    "back and look for the slip before you reply. Write no more than two hundred words in all. Use neither tables nor "
    "headings, because the reply may be read aloud. Finish with the result alone on the last line, so that a program "
    "can pick it out."
)


class Example(NamedTuple):
    messages: list
    target: str | None = None


def chat(*turns, system=None):
    """A row whose turns alternate between user and assistant."""
    messages = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(turns)]
    return {"messages": [{"role": "system", "content": system}] * (system is not None) + messages}


def as_row(item):
    return chat(item, "An answer.") if isinstance(item, str) else item


def as_example(item):
    if isinstance(item, Example):
        return item
    messages = chat(item)["messages"] if isinstance(item, str) else item["messages"]
    if messages[-1]["role"] == "assistant":
        return Example(messages[:-1], messages[-1].get("content"))
    return Example(messages)


def chunked(rows, size=2000):
    """Rows are numbered from 0 here, like examples."""
    numbered = list(enumerate(map(as_row, rows)))
    return [partial(list, numbered[at : at + size]) for at in range(0, len(numbered), size)]


def pairs(train, suite, level="near", *, arrange=lambda numbers: [numbers], executor=None, **options):
    """`arrange` deals row numbers into chunks."""
    numbered = list(enumerate(map(as_row, train)))

    def chunks(numbers):
        return [partial(list, [numbered[number] for number in part]) for part in arrange(numbers.tolist())]

    return content_pairs(Rows(np.arange(len(train)), chunks, executor), list(map(as_example, suite)), level, **options)


def flagged(train, suite, level="near", **options):
    return {pair.example_index for pair in pairs(train, suite, level, **options)}


def components(rows, level="near", **options):
    """Each row's component."""
    edges = similar_rows(chunked(rows), level, **options)
    graph = coo_array((np.ones(len(edges)), edges.T), shape=(len(rows), len(rows)))
    return connected_components(graph, directed=False)[1].tolist()


def train_and_holdout(rows, seed=0):
    """Split 80/10/10 by `prompt` components."""
    labels, rng = components(rows, "prompt"), random.Random(seed)
    draw = {label: rng.random() for label in sorted(set(labels))}
    drawn = [(draw[label], row) for label, row in zip(labels, rows, strict=True)]
    return [row for at, row in drawn if at < 0.8], [row for at, row in drawn if at >= 0.9]


def with_words_changed(text, count, rng):
    words = text.split()
    for at in rng.sample(range(len(words)), count):
        words[at] = rng.choice(["lantern", "quietly", "purple", "harbour", "seldom", "walnut", "borrowed"])
    return " ".join(words)


def sums(count, largest=999, seed=0):
    drawn = random.Random(seed).sample(range(largest**2), count)
    return [f"What is {number // largest + 1} + {number % largest + 1}?" for number in drawn]
