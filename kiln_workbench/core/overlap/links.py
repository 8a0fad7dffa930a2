"""Which rows of one dataset are related, for splitting and for removing duplicates."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from functools import partial
from itertools import product

import numpy as np
from numpy.typing import NDArray

from kiln_workbench.core.overlap.arrays import Hashes
from kiln_workbench.core.overlap.corpus import Corpus, positions_by
from kiln_workbench.core.overlap.near import Links, near_links
from kiln_workbench.core.overlap.paraphrase import Embed, checked_embed, paraphrase_links
from kiln_workbench.core.overlap.scan import reaches, scan
from kiln_workbench.core.overlap.systems import combined, documents, on_a_document
from kiln_workbench.core.parallel import map_ordered
from kiln_workbench.core.rows import Level, RowChunk

_FEWEST_DOCUMENTS = 2


def prompt_keys(system: Hashes, question: Hashes) -> Hashes:
    """Rows with equal keys ask the same thing. A row with no user turn gets 0, which ties nothing."""
    return np.where(question != 0, combined(documents(system, question), question), np.uint64(0))


def similar_rows(
    chunks: Sequence[RowChunk], level: Level, *, embed: Embed | None = None, executor: Executor | None = None
) -> NDArray[np.int64]:
    """Pairs of row numbers, in order, enough to connect all rows that are related from `prompt` up to the level."""
    embed = checked_embed(level, embed)
    if not reaches(level, "prompt"):
        return np.empty((0, 2), np.int64)
    corpus = Corpus(map_ordered(partial(scan, level), chunks, executor))
    keys = prompt_keys(corpus.systems, corpus.questions)
    order = np.lexsort((corpus.numbers, keys))
    edges = _chained(order, keys)
    if reaches(level, "near"):
        on_document = on_a_document(documents(corpus.systems, corpus.questions), corpus.questions, _FEWEST_DOCUMENTS)
        texts = corpus.take_texts(asked=np.empty(0, np.uint64))
        links = near_links(texts, texts, corpus.spellings)
        if embed:
            said = corpus.said(texts, on_document)
            links |= paraphrase_links(said, said, embed)
        asked = np.where(on_document, 0, corpus.questions)
        linked = np.array(list(_linked(corpus, on_document, links)), np.int64).reshape(-1, 2)
        edges = np.concatenate([edges, _chained(np.lexsort((corpus.numbers, asked)), asked), linked])
    edges = np.unique(np.sort(corpus.numbers[edges], axis=1), axis=0)
    return np.asarray(edges[edges[:, 0] != edges[:, 1]])


def _chained(order: NDArray[np.intp], keys: Hashes) -> NDArray[np.intp]:
    """Each row with the next that has its key."""
    ordered = keys[order]
    tied = np.flatnonzero((ordered[1:] == ordered[:-1]) & (ordered[1:] != 0))
    return np.column_stack([order[tied], order[tied + 1]])


def _linked(corpus: Corpus, on_document: NDArray[np.bool_], links: Links) -> Iterator[tuple[int, int]]:
    """From related texts to rows. Two rows on documents need both a related document and a related question."""
    alike = defaultdict(list)
    for one, other in links:
        alike[one].append(other)
        alike[other].append(one)

    def first(rows: list[int]) -> int:
        return rows[corpus.numbers[rows].argmin()]

    asking = {key: first(rows) for key, rows in positions_by(np.where(on_document, 0, corpus.questions), alike).items()}
    by_prompt = defaultdict(list)
    for row in np.flatnonzero(on_document).tolist():
        document, question = int(corpus.systems[row]), int(corpus.questions[row])
        if document in alike or question in alike:
            by_prompt[document, question].append(row)
    reading = {prompt: first(rows) for prompt, rows in by_prompt.items()}
    yield from ((asking[one], asking[other]) for one, other in links if one in asking and other in asking)
    for (document, question), row in reading.items():
        documents, questions = alike.get(document, []), alike.get(question, [])
        yield from ((row, asking[other]) for other in documents if other in asking)
        prompts = product([document, *documents], [question, *questions])
        yield from ((row, reading[prompt]) for prompt in prompts if prompt in reading)
