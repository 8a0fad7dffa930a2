"""Counting the tokens of plain text. Every list of datasets does it, so it loads neither transformers nor torch."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from kiln_workbench.core.errors import require_extra
from kiln_workbench.models.limits import ModelInfo, hub_file, model_error, resolve_model

_FILE = "tokenizer.json"


def count_tokens(base_model: str, texts: Sequence[str]) -> int:
    require_extra("train")
    return sum(map(len, _tokenizer(resolve_model(base_model)).encode_batch_fast(texts, add_special_tokens=False)))


@lru_cache(maxsize=2)
def _tokenizer(model: ModelInfo) -> Any:
    from tokenizers import Tokenizer

    folder = Path(model.name)
    try:
        tokenizer = Tokenizer.from_file(str(folder / _FILE if folder.is_dir() else hub_file(model.name, _FILE)))
    except Exception as error:  # the library raises nothing narrower
        raise model_error(model.name, ValueError(f"its {_FILE} cannot be read ({error})")) from error
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer
