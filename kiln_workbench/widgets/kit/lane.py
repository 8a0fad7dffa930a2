"""Work off the kernel's thread, so that the page keeps answering."""

from __future__ import annotations

import logging
import threading
from collections import deque
from collections.abc import Callable

_changed = threading.Condition()
_working: set[Lane] = set()


class Lane:
    """Runs its steps in order, on a thread that lives only while there are some."""

    def __init__(self) -> None:
        self._waiting: deque[Callable[[], object]] = deque()

    def add(self, step: Callable[[], object]) -> None:
        with _changed:
            self._waiting.append(step)
            if self not in _working:
                _working.add(self)
                threading.Thread(target=self._drain, daemon=True).start()

    def _drain(self) -> None:
        while True:
            with _changed:
                if not self._waiting:
                    _working.remove(self)
                    _changed.notify_all()
                    return
                step = self._waiting.popleft()
            try:
                step()
            except BaseException:
                logging.getLogger(__name__).exception("Background work failed outside any panel")


def wait_idle(timeout: float) -> None:
    with _changed:
        if not _changed.wait_for(lambda: not _working, timeout):
            raise TimeoutError(f"Widgets were still working after {timeout:g} seconds.")
