"""The `paraphrase` level: two texts say the same in other words."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.overlap.near import Links
from kiln_workbench.core.rows import Level

Embed = Callable[[Sequence[str]], NDArray[np.float32]]
# Stretches of text, each with the hash of the question or document that it is from.
Said = Sequence[tuple[int, str]]

_THRESHOLD = 0.55
_NEIGHBOUR = 10
_BACKGROUND = (0.65, 0.85)  # its bounds: a corpus may be tiny, or hold one question in many wordings
_AGREEMENT, _CONFLICT = 0.3, 0.8
_SCORES_AT_ONCE = 1_000_000
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")


def checked_embed(level: Level, embed: Embed | None) -> Embed | None:
    """The model if the level uses one, else None."""
    if level == "paraphrase" and embed is None:
        raise WorkbenchError("invalid_request", "The level paraphrase needs an embedding model.", "Pass `embed`.")
    return embed if level == "paraphrase" else None


def paraphrase_links(source: Said, target: Said, embed: Embed) -> Links:
    """The cosine of each pair that stands out from the source text's other neighbours, helped by its numbers.

    A cosine alone cannot do: texts on one subject are all close, and a model barely sees which numbers they hold.
    """
    if not source or not target:
        return {}
    texts = [text for _, text in (source if source is target else [*source, *target])]
    vectors, numbers = embed(texts), _numbers(texts)
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
    their_vectors, their_numbers = vectors[-len(target) :].T, numbers[-len(target) :].T.tocsr()
    counts = np.diff(numbers.indptr).astype(np.float32)
    links: Links = {}
    step = max(_SCORES_AT_ONCE // len(target), 16)
    for start in range(0, len(source), step):
        part = slice(start, min(start + step, len(source)))
        cosines = vectors[part] @ their_vectors
        shared = (numbers[part] @ their_numbers).toarray()
        evidence = _standing(cosines) + _agreement(shared, counts[part, None], counts[-len(target) :])
        for ours, theirs in np.argwhere(evidence >= _THRESHOLD).tolist():
            link = source[start + ours][0], target[theirs][0]
            links[link] = max(min(float(cosines[ours, theirs]), 1), links.get(link, 0))
    return links


def _standing(cosines: NDArray[np.float32]) -> Any:
    """Each cosine on a scale from 0, for the text's tenth neighbour, to 1."""
    background: Any = _BACKGROUND[0]
    if cosines.shape[1] >= _NEIGHBOUR:
        background = np.partition(cosines, -_NEIGHBOUR)[:, [-_NEIGHBOUR]].clip(*_BACKGROUND)
    return (cosines - background) / (1 - background)


def _agreement(shared: Any, ours: Any, theirs: Any) -> Any:
    """A number on one side only may have been spelled out on the other. One on each side is a conflict."""
    unshared, conflicts = ours + theirs - 2 * shared, np.minimum(ours, theirs) - shared
    balance = (2 * shared - unshared) / (ours + theirs + 2)
    return _AGREEMENT * balance - _CONFLICT * conflicts / np.maximum(shared + conflicts, 1)


def _numbers(texts: Sequence[str]) -> Any:
    """A sparse matrix of which text holds which number. Languages differ on commas and points, so both go."""
    from scipy.sparse import csr_array

    columns: dict[str, int] = {}
    held = [
        {columns.setdefault(re.sub(r"[.,]00$|[.,]", "", number), len(columns)) for number in _NUMBER.findall(text)}
        for text in texts
    ]
    entries = np.array([column for row in held for column in row], np.int64)
    ends = np.cumsum([0, *map(len, held)])
    return csr_array((np.ones(len(entries), np.float32), entries, ends), shape=(len(texts), len(columns) + 1))
