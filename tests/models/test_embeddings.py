import numpy as np
import pytest

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.models.embeddings import Embedder
from tests.benchmarks.overlap_samples import TRIPLES
from tests.core.overlap_cases import flagged


@pytest.fixture(scope="module")
def embed(tmp_path_factory):
    return Embedder(tmp_path_factory.mktemp("embeddings") / "new" / "cache.sqlite")


def test_the_default_model_finds_rewordings_in_several_languages(embed):
    originals, rephrasings, neighbours = zip(*TRIPLES, strict=True)
    assert len(flagged(rephrasings, originals, "paraphrase", embed=embed)) >= 18
    assert len(flagged(neighbours, originals, "paraphrase", embed=embed)) <= 2


def test_vectors_are_cached_by_content_and_model(embed, tmp_path, monkeypatch):
    vectors = embed(["a longer text", "", "a longer text"])
    assert vectors.dtype == np.float32
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1)
    with pytest.raises(WorkbenchError, match="could not be loaded"):
        Embedder(embed.cache, str(tmp_path))([""])
    monkeypatch.delattr(Embedder, "_loaded")
    assert np.array_equal(Embedder(embed.cache)(["", "a longer text"]), vectors[1:])


def test_a_damaged_cache_names_its_cure(tmp_path):
    (tmp_path / "cache").write_text("not a database" * 100)
    with pytest.raises(WorkbenchError, match="delete that file"):
        Embedder(tmp_path / "cache")(["text"])
