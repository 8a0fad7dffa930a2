"""Which system messages are part of the question, and which are instructions that many rows share."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from kiln_workbench.core.overlap.arrays import MIX, Hashes

_FEWEST_QUESTIONS = 3


def combined(system: Hashes, question: Hashes) -> Hashes:
    """One hash for each pair; the question's own where there is no system message."""
    return question ^ (system * MIX[0])


def documents(system: Hashes, question: Hashes) -> Hashes:
    """`system`, with 0 for each shared message.

    A count of rows cannot tell a shop's instructions from a document with forty fixed questions. Their questions
    can: a document's are put to many other documents too. So a message is shared when it is the only one, or when
    it has at least three questions, and more than the square of the number of messages that most of them come under.
    """
    rows = np.flatnonzero((system != 0) & (question != 0))
    if not len(rows) or (system[rows] == system[rows[0]]).all():
        return np.zeros_like(system)
    rows = rows[np.unique(combined(system[rows], question[rows]), return_index=True)[1]]
    messages, message, questions = np.unique(system[rows], return_inverse=True, return_counts=True)
    _, asked, spread = np.unique(question[rows], return_inverse=True, return_counts=True)
    own_questions = np.bincount(message, weights=spread[asked] ** 2 < questions[message])
    shared = messages[(questions >= _FEWEST_QUESTIONS) & (2 * own_questions >= questions)]
    return np.where(np.isin(system, shared), np.uint64(0), system)


def documents_across(suite: tuple[Hashes, Hashes], train: tuple[Hashes, Hashes]) -> tuple[Hashes, Hashes]:
    """`documents` for two sides, each given as (system, question).

    A suite may hold a single document, so only both sides together can show that its message is shared.
    """
    together = documents(np.concatenate([suite[0], train[0]]), np.concatenate([suite[1], train[1]]))
    return together[: len(suite[0])], documents(*train)


def on_a_document(document: Hashes, question: Hashes, fewest: int) -> NDArray[np.bool_]:
    """The rows that put a fixed question, one that `fewest` documents get, so that the document is their subject."""
    rows = np.flatnonzero(document)
    rows = rows[np.unique(combined(document[rows], question[rows]), return_index=True)[1]]
    questions, spread = np.unique(question[rows], return_counts=True)
    return np.logical_and(document, np.isin(question, questions[spread >= fewest]))
