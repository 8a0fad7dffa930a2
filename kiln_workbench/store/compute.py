"""Where heavy work on rows is done."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kiln_workbench.core.overlap.paraphrase import Embed

# Below this, starting processes takes longer than the work that they would share.
_PARALLEL_BYTES = 12 * 2**20
_MOST_PROCESSES = 16


@dataclass(frozen=True)
class Compute:
    embed: Embed | None = None
    cluster: Callable[[], Executor] | None = None

    def executor(self, size_bytes: int) -> Executor | None:
        if size_bytes < _PARALLEL_BYTES:
            return None
        if self.cluster:
            return self.cluster()
        # loky never re-imports __main__ and never forks our threads, so it suits notebooks and unguarded scripts.
        import loky

        count = min(loky.cpu_count(), _MOST_PROCESSES)
        if count == 1:
            return None
        pool: Executor = loky.get_reusable_executor(count, env={"OPENBLAS_NUM_THREADS": "1"})
        pool.submit(int)  # starts the processes, while the caller gets its tasks ready
        return pool
