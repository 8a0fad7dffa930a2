"""Starting a worker in the background when the queue has work and nobody serves it."""

from __future__ import annotations

import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.jobs.queue import Queue
from kiln_workbench.models.endpoint import KEY_VARIABLE, api_key

AUTOSTART = "KILN_WORKBENCH_AUTOSTART"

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


def announce_key(root: Path) -> None:
    """The worker that holds the lock says whether it has an API key, though never what it is."""
    if api_key():
        _keyed_marker(root).touch()
    else:
        _keyed_marker(root).unlink(missing_ok=True)


def obstacle(root: Path, needs_key: bool) -> str | None:
    """Why no worker will take a job, if none will."""
    if autostarts() and not needs_key:
        return None
    served = is_served(root)
    if not served and not autostarts():
        return f"Waiting for a worker ({AUTOSTART} is 0)"
    has_key = _keyed_marker(root).exists() if served else api_key()
    return f"Waiting for a worker that has ${KEY_VARIABLE}" if needs_key and not has_key else None


def wake(queue: Queue) -> None:
    """Call it after adding a job. A worker looks at the queue once more after it lets go of its lock, so either it
    sees that job or we find the lock free. It never fails: the job is safe, and the next look at it tries again."""
    with suppress(OSError, WorkbenchError):
        _start_if_needed(queue)


def revive(queue: Queue) -> None:
    """Call it on every look at the queue. It starts no second worker while our first is still starting."""
    if not _is_ours_alive(queue.root):
        wake(queue)


def require_worker(queue: Queue) -> None:
    """Like `revive`, for one who would otherwise wait for ever on a worker that cannot run."""
    if _is_ours_alive(queue.root):
        return
    hint, ended = "The job is kept. Mend the cause, then wait for it again.", _started.pop(queue.root, None)
    try:
        if ended and ended.returncode > 0 and not is_served(queue.root):
            raise WorkbenchError(
                "worker_failed", f"The worker stopped on an error; see {worker_log(queue.root)}.", hint
            )
        _start_if_needed(queue)
    except OSError as error:
        raise WorkbenchError("worker_failed", f"No worker could be started: {error}.", hint) from error


def _keyed_marker(root: Path) -> Path:
    return root / "jobs" / "worker.keyed"


def _is_ours_alive(root: Path) -> bool:
    process = _started.get(root)
    return process is not None and process.returncode is None


def _start_if_needed(queue: Queue) -> None:
    if autostarts() and queue.has_work() and not is_served(queue.root):
        _start(queue.root)


def _start(root: Path) -> None:
    # With our import path, it finds this package and the modules that a user's scorer refers to.
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)}
    with worker_log(root).open("ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", "kiln_workbench.jobs.worker", str(root)],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=environment,
            start_new_session=True,
        )
    _started[root] = process
    threading.Thread(target=process.wait, daemon=True).start()
