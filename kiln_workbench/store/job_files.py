"""A job's files. The process that runs the job writes them, and anyone may read them meanwhile."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson

from kiln_workbench.core.evaluation import EvalResult
from kiln_workbench.core.rows import Row
from kiln_workbench.core.schema import Model
from kiln_workbench.store.files import storage_errors, sync, write_atomically
from kiln_workbench.store.layout import SUITE, TRAIN_ROWS, VALIDATION_ROWS


class Pulse(Model):
    """What a job is doing now, and the share of that which is done."""

    phase: str = "Starting"
    share: float = 0.0
    arm: int | None = None
    loss: float | None = None
    epoch: int | None = None


class LossPoint(Model):
    step: int
    epoch: int | None = None
    loss: float
    validation_loss: float | None = None


@dataclass(frozen=True)
class JobFiles:
    """Three folders with three lifetimes: the job's record, its adapter's, and that of the adapter's whole line."""

    root: Path
    job_id: str

    @property
    def folder(self) -> Path:
        return self.root / "jobs" / self.job_id

    @property
    def adapter(self) -> Path:
        return self.root / "adapters" / self.job_id

    @property
    def data(self) -> Path:
        return self.root / "admitted" / self.job_id

    @property
    def suite(self) -> Path:
        return self.data / SUITE

    @property
    def train_rows(self) -> Path:
        return self.data / TRAIN_ROWS

    @property
    def validation_rows(self) -> Path:
        return self.data / VALIDATION_ROWS

    @property
    def checkpoints(self) -> Path:
        return self.folder / "checkpoints"

    @property
    def run_lock(self) -> Path:
        return self.folder / "run.lock"

    @property
    def stop_request(self) -> Path:
        return self.folder / "stop"

    @property
    def provider_state(self) -> Path:
        return self.folder / "provider.json"

    def outcome(self, stage: str) -> Path:
        return self.folder / f"{stage}.json"

    def latest_checkpoint(self) -> Path | None:
        return next(self.checkpoints.glob("*.pt"), None)

    def train_rows_sha256(self) -> str:
        with storage_errors(), self.train_rows.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def pulse(self) -> Pulse | None:
        # It is not synced, so a power cut can leave it empty.
        with suppress(FileNotFoundError, ValueError):
            return Pulse.model_validate_json((self.folder / "pulse.json").read_bytes())
        return None

    def write_pulse(self, pulse: Pulse) -> None:
        draft = self.folder / "pulse.draft"
        with storage_errors():
            draft.write_text(pulse.model_dump_json(), "utf-8")
            draft.replace(self.folder / "pulse.json")

    def losses(self) -> list[LossPoint]:
        """A resumed job repeats the steps after its checkpoint; the repeat replaces them."""
        points: list[LossPoint] = []
        for line in self._text("losses.jsonl").split("\n"):
            with suppress(ValueError):
                point = LossPoint.model_validate_json(line)
                while points and points[-1].step >= point.step:
                    points.pop()
                points.append(point)
        return points

    def add_loss(self, point: LossPoint) -> None:
        # The line break comes first, so that a line torn by a crash cannot spoil the next one.
        self._append("losses.jsonl", f"\n{point.model_dump_json()}")

    def logs(self) -> str:
        return self._text("log.txt")

    def log(self, message: str) -> None:
        self._append("log.txt", f"{datetime.now(UTC):%Y-%m-%d %H:%M:%SZ}  {message}\n")

    def result(self, arm: int) -> EvalResult:
        with storage_errors():
            return EvalResult.model_validate_json((self.folder / f"result-{arm}.json").read_bytes())

    def write_result(self, arm: int, result: EvalResult) -> None:
        write_atomically(self.folder / f"result-{arm}.json", result.model_dump_json().encode())

    def receipt(self) -> dict[str, Any]:
        with storage_errors():
            return dict(orjson.loads((self.adapter / "receipt.json").read_bytes()))

    def write_receipt(self, receipt: dict[str, Any]) -> None:
        write_atomically(self.adapter / "receipt.json", orjson.dumps(receipt, option=orjson.OPT_INDENT_2))

    def _text(self, name: str) -> str:
        with suppress(FileNotFoundError):
            return (self.folder / name).read_text("utf-8", "replace")
        return ""

    def _append(self, name: str, text: str) -> None:
        with storage_errors(), (self.folder / name).open("a", encoding="utf-8", errors="replace") as file:
            file.write(text)


def sync_folder(folder: Path) -> None:
    """Call it before the database refers to the folder, so that a power cut cannot leave the reference alone."""
    with storage_errors():
        for path in (*folder.rglob("*"), folder, folder.parent):
            sync(path)


def read_rows(path: Path) -> Iterator[Row]:
    with storage_errors(), path.open("rb") as file:
        yield from map(orjson.loads, file)
