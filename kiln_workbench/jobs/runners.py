"""Where a job's stages run: in a child process, or on a cluster. Both are executors, and differ in how a task ends."""

from __future__ import annotations

import os
import signal
import threading
import time
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

import psutil
from tqdm import tqdm

from kiln_workbench.jobs.cluster import cluster_executor, cluster_has_gpus, disconnect
from kiln_workbench.jobs.records import Failure, JobRecord, Outcome
from kiln_workbench.jobs.stages import OUT_OF_MEMORY, run_stage


class Runner(Protocol):
    starts_at_once: bool

    def has_room(self) -> bool: ...

    def submit(self, root: Path, record: JobRecord) -> Future[Outcome]: ...

    def outcome(self, future: Future[Outcome]) -> Outcome | None:
        """How a future that is done ended, or None if it was interrupted and should run again."""

    def abandon(self, future: Future[Outcome]) -> None: ...

    def close(self) -> None: ...


class LocalRunner:
    """Each child has an executor to itself, so that its death fails one job. It is reused, as torch is slow to load."""

    starts_at_once = True

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._idle: list[Any] = []
        self._busy: dict[Future[Outcome], Any] = {}

    def has_room(self) -> bool:
        return len(self._busy) < self._capacity

    def submit(self, root: Path, record: JobRecord) -> Future[Outcome]:
        from loky import ProcessPoolExecutor

        child = {"initializer": _live_as_long_as, "initargs": (os.getpid(),)}
        while True:
            executor = self._idle.pop() if self._idle else ProcessPoolExecutor(1, **child)
            with suppress(BrokenExecutor):  # the child died while it was idle
                future: Future[Outcome] = executor.submit(run_stage, root, record)
                self._busy[future] = executor
                return future

    def outcome(self, future: Future[Outcome]) -> Outcome:
        outcome = OUT_OF_MEMORY if isinstance(future.exception(), BrokenExecutor) else future.result()
        if isinstance(outcome, Failure) and outcome.code in ("out_of_memory", "internal_error"):
            self.abandon(future)
        else:
            self._idle.append(self._busy.pop(future))
        return outcome

    def abandon(self, future: Future[Outcome]) -> None:
        self._busy.pop(future).shutdown(kill_workers=True)

    def close(self) -> None:
        for executor in (*self._idle, *self._busy.values()):
            executor.shutdown(kill_workers=True)


class ClusterRunner:
    """Hands every job to the scheduler at once, so that a cluster which adapts to its load can grow."""

    starts_at_once = False

    def __init__(self, address: str) -> None:
        self._address = address

    def has_room(self) -> bool:
        return True

    def submit(self, root: Path, record: JobRecord) -> Future[Outcome]:
        device = record.training.request.config.device if record.training else "auto"
        needs_gpu = device == "cuda" or (device == "auto" and cluster_has_gpus(self._address))
        placement: dict[str, Any] = {
            "priority": -record.submitted_unix_ms,
            "resources": {"GPU": 1} if needs_gpu else {},
        }
        return cluster_executor(self._address).submit(run_stage, root, record, **placement)

    def outcome(self, future: Future[Outcome]) -> Outcome | None:
        from distributed import KilledWorker

        if future.cancelled():
            return None
        if isinstance(error := future.exception(), KilledWorker):
            return OUT_OF_MEMORY
        if error:
            hint = "Every Dask worker needs this version of Kiln Workbench, and the workspace at the same path."
            return Failure(code="cluster_error", message=f"The cluster could not run the job: {error!r}", hint=hint)
        return future.result()

    def abandon(self, future: Future[Outcome]) -> None:
        future.cancel()

    def close(self) -> None:
        disconnect(self._address)


def _live_as_long_as(parent_pid: int) -> None:
    # Ctrl-C and a shutdown signal every process. Dying first would look like running out of memory, and fail the job.
    for name in {"SIGINT", "SIGTERM", "SIGHUP"} & set(dir(signal)):
        signal.signal(getattr(signal, name), signal.SIG_IGN)
    tqdm.set_lock(threading.RLock())  # its own lock is a semaphore, which killing us would leak
    threading.Thread(target=_exit_after, args=(parent_pid,), daemon=True).start()


def _exit_after(pid: int) -> None:
    with suppress(psutil.Error):
        watched = psutil.Process(pid)
        while watched.is_running() and watched.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(1)
