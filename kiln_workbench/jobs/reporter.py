"""How a running stage tells of its progress, and learns that it should stop."""

from __future__ import annotations

import time

from kiln_workbench.jobs.records import CANCELLED
from kiln_workbench.store.job_files import JobFiles, LossPoint, Pulse

_SECONDS_APART = 0.2


class Reporter:
    """Every method but `log` raises once the job has been cancelled."""

    def __init__(self, files: JobFiles) -> None:
        self.files, self.log = files, files.log
        self._pulse = Pulse()
        self._written_at = 0.0

    def check(self) -> None:
        if self.files.stop_request.exists() or not self.files.folder.exists():
            raise CANCELLED.error()

    def begin(self, phase: str, arm: int | None = None) -> None:
        self.check()
        self._pulse.phase, self._pulse.arm, self._written_at = phase, arm, 0.0
        self.log(f"{phase}.")
        self.progress(0.0)

    def progress(self, share: float) -> None:
        self._pulse.share = share
        if time.monotonic() - self._written_at >= _SECONDS_APART:
            self.check()
            self.files.write_pulse(self._pulse)
            self._written_at = time.monotonic()

    def step(self, point: LossPoint, total_steps: int | None) -> None:
        self.files.add_loss(point)
        self._pulse.loss, self._pulse.epoch = point.loss, point.epoch
        self.progress(min(point.step / total_steps, 1.0) if total_steps else 0.0)

    def sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            time.sleep(_SECONDS_APART)
            self.progress(self._pulse.share)
