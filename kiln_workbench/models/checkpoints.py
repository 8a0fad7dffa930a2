"""The last state of a run, kept so that a broken run goes on as if it had not stopped."""

from __future__ import annotations

import io
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from kiln_workbench.core.errors import WorkbenchError

_VERSION = 1
_SECONDS_APART = 60


class Checkpoints:
    """`run` describes the run. A checkpoint of any other run, or of another format, is not resumed."""

    def __init__(self, folder: Path, run: str, interval: int | None, optimizer: torch.optim.Optimizer) -> None:
        self._path = folder / "checkpoint.pt"
        self._identity = {"version": _VERSION, "run": run}
        self._interval, self._optimizer = interval, optimizer
        self._weights = optimizer.param_groups[0]["params"]
        self._saved_at = time.monotonic()

    def restore(self) -> dict[str, Any]:
        """Loads the weights and the optimizer, and returns the progress that was saved with them."""
        if not self._path.is_file():
            return {}
        saved = torch.load(self._path, map_location="cpu", weights_only=True)
        if saved["identity"] != self._identity:
            return {}
        for weight, value in zip(self._weights, saved["weights"], strict=True):
            weight.data.copy_(value)
        self._optimizer.load_state_dict(saved["optimizer"])
        return dict(saved["progress"])

    def is_due(self, step: int) -> bool:
        return step % self._interval == 0 if self._interval else time.monotonic() - self._saved_at > _SECONDS_APART

    def save(self, progress: dict[str, Any]) -> None:
        state = {"identity": self._identity, "weights": self._weights, "optimizer": self._optimizer.state_dict()}
        data = io.BytesIO()
        torch.save(state | {"progress": progress}, data)
        draft = self._path.with_suffix(".draft")
        with saving("checkpoint"):
            draft.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                file.write(data.getbuffer())
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self._path)
        self._saved_at = time.monotonic()


@contextmanager
def saving(what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, SafetensorError) as error:
        hint = "Free some disk space or check the folder's permissions, then submit the job again."
        raise WorkbenchError("storage_error", f"The {what} could not be saved: {error}.", hint) from error
