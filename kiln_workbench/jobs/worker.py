"""The worker: the one process that hands a workspace's jobs to runners and records how they end."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.jobs.cluster import cluster_executor
from kiln_workbench.jobs.launch import announce_key, worker_lock
from kiln_workbench.jobs.queue import Queue
from kiln_workbench.jobs.records import CANCELLED, Failure, JobRecord, Outcome
from kiln_workbench.jobs.runners import ClusterRunner, LocalRunner, Runner
from kiln_workbench.jobs.status import describe
from kiln_workbench.store.files import storage_errors

_TICK_SECONDS = 0.1
_LINGER_SECONDS = 3.0
_SECONDS_TO_STOP = 5.0
_PROVIDER_JOBS_AT_ONCE = 4


def run_worker(
    root: str | Path,
    scheduler: str | None = None,
    *,
    idle_seconds: float | None = None,
    report: Callable[[str], None] = print,
) -> None:
    """Serves the queue until interrupted, until the workspace is deleted, or until it has been empty for
    `idle_seconds`. With a `scheduler`, every job goes to that cluster, whichever it was submitted for."""
    queue = Queue(Path(root).expanduser())
    with queue.database.transaction():
        lock = FileLock(worker_lock(queue.root))
    if scheduler:
        cluster_executor(scheduler)
    while _acquire(lock, patient=idle_seconds is None, report=report):
        try:
            announce_key(queue.root)
            report(f"Serving {queue.root}.")
            with closing(_Coordinator(queue, scheduler, report)) as coordinator:
                deleted = coordinator.serve(math.inf if idle_seconds is None else idle_seconds)
        finally:
            lock.release()
        # A job added while we held the lock started no worker of its own.
        if deleted or not queue.has_work():
            return


def _acquire(lock: FileLock, *, patient: bool, report: Callable[[str], None]) -> bool:
    with storage_errors():
        with suppress(Timeout):
            return bool(lock.acquire(timeout=2))  # anyone who looks at a job holds it for an instant
        if patient:
            report("Another worker serves this workspace; this one takes over when it stops.")
            lock.acquire()
    return patient


@dataclass
class _Run:
    runner: Runner
    future: Future[Outcome]
    may_be_killed: bool
    stop_by: float | None = None


class _Coordinator:
    def __init__(self, queue: Queue, scheduler: str | None, report: Callable[[str], None]) -> None:
        self._queue, self._scheduler, self._report = queue, scheduler, report
        self._local, self._at_provider = LocalRunner(1), LocalRunner(_PROVIDER_JOBS_AT_ONCE)
        self._clusters: dict[str, Runner] = {}
        self._runs: dict[str, _Run] = {}
        self._parsed: dict[str, JobRecord] = {}
        self._lock_inode = worker_lock(queue.root).stat().st_ino

    def serve(self, idle_seconds: float) -> bool:
        """True if it stopped because the workspace was deleted."""
        self._queue.leftovers.sweep()
        busy_at = time.monotonic()
        while not self._workspace_is_gone():
            if self._step():
                busy_at = time.monotonic()
            elif time.monotonic() - busy_at >= idle_seconds:
                return False
            if self._runs:
                wait([run.future for run in self._runs.values()], _TICK_SECONDS, FIRST_COMPLETED)
            else:
                time.sleep(_TICK_SECONDS)
        return True

    def close(self) -> None:
        for runner in (self._local, self._at_provider, *self._clusters.values()):
            runner.close()

    def _workspace_is_gone(self) -> bool:
        # A new workspace at the same path has a new lock, and so a worker of its own.
        with suppress(OSError):
            return worker_lock(self._queue.root).stat().st_ino != self._lock_inode
        return True

    def _step(self) -> bool:
        for job_id, run in list(self._runs.items()):
            if run.future.done():
                self._end(job_id, run.runner.outcome(run.future))
        work = self._work()
        for job_id, run in list(self._runs.items()):
            record = work.get(job_id)
            if record is None or record.cancelling:
                self._stop(job_id, run)
            elif record.state == "queued" and self._queue.files(job_id).pulse():
                self._queue.start(job_id)
        for record in work.values():
            if record.id not in self._runs and (runner := self._runner_for(record)).has_room():
                self._begin(record, runner)
        return bool(work or self._runs)

    def _work(self) -> dict[str, JobRecord]:
        """A long queue is not parsed anew at every tick."""
        texts = self._queue.work().values()
        self._parsed = {text: self._parsed.get(text) or JobRecord.model_validate_json(text) for text in texts}
        return {record.id: record for record in self._parsed.values()}

    def _runner_for(self, record: JobRecord) -> Runner:
        if record.stage == "training" and record.training and record.training.provider:
            return self._at_provider
        address = self._scheduler or record.scheduler
        # The API key stays on this machine.
        if address is None or (record.stage == "evaluation" and record.uses_provider):
            return self._local
        return self._clusters.setdefault(address, ClusterRunner(address))

    def _begin(self, record: JobRecord, runner: Runner) -> None:
        # Only its own process can tell a provider to stop.
        may_be_killed = runner is not self._at_provider
        if record.cancelling and may_be_killed:
            self._ask_to_stop(record.id)
            self._end(record.id, CANCELLED)
        elif not runner.starts_at_once or self._queue.start(record.id):
            try:
                self._runs[record.id] = _Run(runner, runner.submit(self._queue.root, record), may_be_killed)
                self._report(f"{record.id}: {record.stage} begins.")
            except WorkbenchError as error:
                self._end(record.id, Failure.of(error))

    def _stop(self, job_id: str, run: _Run) -> None:
        self._ask_to_stop(job_id)
        run.stop_by = run.stop_by or time.monotonic() + _SECONDS_TO_STOP
        if run.may_be_killed and time.monotonic() > run.stop_by:
            run.runner.abandon(run.future)
            self._end(job_id, CANCELLED)

    def _ask_to_stop(self, job_id: str) -> None:
        with suppress(OSError):
            self._queue.files(job_id).stop_request.touch()

    def _end(self, job_id: str, outcome: Outcome | None) -> None:
        self._runs.pop(job_id, None)
        if outcome and not self._workspace_is_gone() and (record := self._queue.settle(job_id, outcome)):
            self._report(f"{job_id}: {describe(record)}")
            if record.finished:
                with suppress(WorkbenchError):
                    self._queue.files(job_id).log(describe(record))


if __name__ == "__main__":
    if Path(sys.argv[1]).is_dir():
        run_worker(sys.argv[1], idle_seconds=_LINGER_SECONDS)
