"""Ordered, bounded mapping over any executor."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_ordered(task: Callable[[Item], Result], items: Iterable[Item], executor: Executor | None) -> Iterator[Result]:
    """Like `executor.map`, but results never pile up in memory. With no executor it runs here."""
    if executor is None:
        yield from map(task, items)
        return
    ahead = max(16, 2 * (os.cpu_count() or 1))
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(executor.submit(task, item))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
