"""Starting a worker in the background when the queue has work and nobody serves it."""

from __future__ import annotations

import os
import subprocess
import sys
import threading
from pathlib import Path

from filelock import FileLock, Timeout

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.jobs.queue import Queue

AUTOSTART = "KILN_WORKBENCH_AUTOSTART"
_DETACHED = getattr(subprocess, "DETACHED_PROCESS", 0) | getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)

_started: dict[Path, subprocess.Popen[bytes]] = {}


def worker_lock(root: Path) -> Path:
    return root / "jobs" / "worker.lock"


def worker_log(root: Path) -> Path:
    return root / "jobs" / "worker.log"


def autostarts() -> bool:
    return os.environ.get(AUTOSTART) != "0"


def is_served(root: Path) -> bool:
    try:
        with FileLock(worker_lock(root), timeout=0):
            return False
    except Timeout:
        return True


def wake(queue: Queue) -> None:
    """Call it after adding a job. A worker looks at the queue once more after it lets go of its lock, so either it
    sees that job or we find the lock free. If no process can be started now, the next look at the job tries again."""
    try:
        if autostarts() and queue.has_work() and not is_served(queue.root):
            _start(queue.root)
    except OSError:
        return


def revive(queue: Queue) -> None:
    """Call it on every look at the queue. It does not start a second worker while our first is still starting."""
    process = _started.get(queue.root)
    if process is None or process.returncode is not None:
        wake(queue)


def check_worker(root: Path) -> None:
    """Raises, once, if the worker that we started gave up with an error."""
    process = _started.get(root)
    if process and (process.returncode or 0) > 0:
        _started.pop(root, None)
        raise WorkbenchError(
            "worker_failed",
            f"The worker stopped with an error; see {worker_log(root)}.",
            "The job is kept. Mend the cause, then wait for it again.",
        )


def _start(root: Path) -> None:
    # With our import path, it finds this package and the modules that a user's scorer refers to.
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(os.path.abspath(entry) for entry in sys.path)}  # noqa: PTH100
    with worker_log(root).open("ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", "kiln_workbench.jobs.worker", str(root)],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=environment,
            start_new_session=True,
            creationflags=_DETACHED,
        )
    _started[root] = process
    threading.Thread(target=process.wait, daemon=True).start()
