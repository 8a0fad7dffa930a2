"""What a model has already answered, so that a baseline is not run again for every job."""

from __future__ import annotations

import hashlib
import shutil
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import orjson

from kiln_workbench.core.generation import Completion, Prompt
from kiln_workbench.store.files import write_atomically

_VERSION = 1


class OutputCache:
    """Each save is a file of its own, so that jobs on several machines need no lock."""

    def __init__(self, root: Path, base_model: str, revision: str, adapter_id: str | None) -> None:
        self._folder = _folder_of(root, adapter_id) / _digest([_VERSION, base_model, revision])

    def find(self, prompts: Sequence[Prompt]) -> list[list[Completion] | None]:
        keys = [_key(prompt) for prompt in prompts]
        wanted, found = set(keys), {}
        for path in sorted(self._folder.glob("*.json")):
            with suppress(OSError, ValueError):
                found.update({key: given for key, given in orjson.loads(path.read_bytes()).items() if key in wanted})
        return [[Completion(*fields) for fields in found[key]] if key in found else None for key in keys]

    def save(self, prompts: Sequence[Prompt], completions: Sequence[Sequence[Completion]]) -> None:
        answers = {
            _key(prompt): [(completion.text, completion.cut_off) for completion in given]
            for prompt, given in zip(prompts, completions, strict=True)
        }
        write_atomically(self._folder / f"{uuid.uuid4().hex}.json", orjson.dumps(answers))


def forget_outputs(root: Path, adapter_id: str) -> None:
    shutil.rmtree(_folder_of(root, adapter_id), ignore_errors=True)


def _folder_of(root: Path, adapter_id: str | None) -> Path:
    return root / "cache" / "outputs" / (adapter_id or "base")


def _key(prompt: Prompt) -> str:
    return _digest([prompt.messages, prompt.tools, prompt.generation.model_dump(mode="json")])


def _digest(value: object) -> str:
    return hashlib.sha256(orjson.dumps(value)).hexdigest()[:32]
