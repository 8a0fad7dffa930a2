"""Sentence embeddings for the `paraphrase` level, each computed once."""

from __future__ import annotations

import hashlib
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from kiln_workbench.core.errors import WorkbenchError, require_extra

DEFAULT = "ibm-granite/granite-embedding-107m-multilingual"
MAX_TOKENS = 512
_BATCH = 32
# The table's name carries the format's version, so another release starts a table of its own.
_SCHEMA = "CREATE TABLE IF NOT EXISTS vectors_v1 (key BLOB PRIMARY KEY, vector BLOB NOT NULL)"


class Embedder:
    """Texts to unit vectors, one row each. `model` is the hub name or folder of a sentence encoder."""

    def __init__(self, cache: Path | None, model: str = DEFAULT) -> None:
        self.cache, self.model = cache, model

    def __repr__(self) -> str:
        return f"Embedder({self.model!r})"

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        if not texts:
            return np.empty((0, 0), np.float32)
        vectors: dict[str, NDArray[np.float32]] = {}
        with self._database() as database:
            for text in set(texts):
                if found := database.execute(
                    "SELECT vector FROM vectors_v1 WHERE key = ?", [self._key(text)]
                ).fetchone():
                    vectors[text] = np.frombuffer(found[0], "<f4")
            # Texts of a like length share a batch, so little of it is padding.
            missing = sorted(set(texts) - vectors.keys(), key=lambda text: (len(text), text))
            for start in range(0, len(missing), _BATCH):
                batch = missing[start : start + _BATCH]
                vectors.update(zip(batch, self._encode(batch), strict=True))
                with database:  # an interrupted run keeps what it has done
                    fresh = [(self._key(text), vectors[text].astype("<f4").tobytes()) for text in batch]
                    database.executemany("INSERT OR IGNORE INTO vectors_v1 VALUES (?, ?)", fresh)
        return np.stack([vectors[text] for text in texts])

    def _key(self, text: str) -> bytes:
        return hashlib.sha256(f"{self.model}\0{text}".encode()).digest()

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            if self.cache:
                self.cache.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.cache or ":memory:", timeout=60)) as database:
                database.execute(_SCHEMA)
                yield database
        except (sqlite3.Error, OSError) as error:
            raise WorkbenchError(
                "storage_error",
                f"The embedding cache {self.cache} could not be used: {error}.",
                "Check the free disk space, or delete that file: it is only a cache.",
            ) from error

    @cached_property
    def _loaded(self) -> tuple[Any, Any, bool]:
        require_extra("train")
        import torch
        from transformers import AutoModel, AutoTokenizer
        from transformers.utils import cached_file

        try:
            tokenizer = AutoTokenizer.from_pretrained(self.model)
            encoder = AutoModel.from_pretrained(self.model, dtype=torch.float32)
            pooling = cached_file(self.model, "1_Pooling/config.json", _raise_exceptions_for_missing_entries=False)
        except (OSError, ValueError) as error:
            raise WorkbenchError(
                "model_not_found",
                f"The embedding model {self.model!r} could not be loaded: {error}",
                "Its first use needs the network. The level `near` needs no model.",
            ) from error
        first_token = bool(pooling and orjson.loads(Path(pooling).read_bytes()).get("pooling_mode_cls_token"))
        device = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else "cpu"
        return tokenizer, encoder.to(device), first_token

    def _encode(self, texts: list[str]) -> NDArray[np.float32]:
        tokenizer, encoder, first_token = self._loaded
        import torch

        inputs = tokenizer(texts, padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt")
        inputs = inputs.to(encoder.device)
        with torch.inference_mode():
            states = encoder(**inputs).last_hidden_state
        pooled = states[:, 0] if first_token else (states * inputs["attention_mask"].unsqueeze(-1)).sum(dim=1)
        return np.asarray(torch.nn.functional.normalize(pooled).cpu(), np.float32)
