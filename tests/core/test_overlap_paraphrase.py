import numpy as np
import pytest

from kiln_workbench.core.errors import WorkbenchError
from tests.core.overlap_cases import INSTRUCTION, components, flagged, pairs

MEANINGS = {"cat": 0, "kitten": 0, "train": 1, "railway": 1, "soup": 2, "broth": 2, "river": 3, "tutor": 4}


def embed(texts):
    """A model that knows a few synonyms and sees no numbers."""
    vectors = np.zeros((len(texts), 5), np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        vector[[meaning for word, meaning in MEANINGS.items() if word in text]] = 1
    return vectors


def test_a_rewording_is_found_only_at_its_own_level():
    train, suite = ["Where is my cat?", "Is the train late?"], ["My kitten has gone", "Is the train late", "Any soup?"]
    found = pairs(train, suite, "paraphrase", embed=embed)
    assert [pair[:4] for pair in found] == [(0, 0, "paraphrase", 1), (1, 1, "prompt", 1)]
    assert flagged(train, suite, "near", embed=embed) == {1}
    assert components(train + suite, "paraphrase", embed=embed) == [0, 1, 0, 1, 2]


def test_other_numbers_make_another_question():
    suite = [
        "One kitten ate 1000 fish in 3 days",
        "One kitten ate 70 fish in 4 days",
        "One kitten ate 1000 fish in three",
    ]
    assert flagged(["In 3 days my cat had 1,000 fish"], suite, "paraphrase", embed=embed) == {0, 2}


def test_a_template_is_not_embedded():
    train = [f"{INSTRUCTION} {text}" for text in ("Where is my cat?", "Is the train late?", "Name a river.")]
    suite = [f"{INSTRUCTION} {text}" for text in ("Any soup left?", "More broth for me!", "A railway delay?")]
    assert [pair[:2] for pair in pairs(train, suite, "paraphrase", embed=embed)] == [(2, 1)]


def test_nothing_to_compare_needs_no_vectors():
    assert pairs([], ["Where is my cat?"], "paraphrase", embed=embed) == []
    assert components(["?", "!"], "paraphrase", embed=embed) == [0, 1]


def test_the_level_needs_a_model():
    with pytest.raises(WorkbenchError, match="embedding model"):
        pairs(["a"], ["b"], "paraphrase")
