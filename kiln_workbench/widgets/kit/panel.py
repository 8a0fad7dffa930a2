"""The base of every panel: the stylesheet, notices, background work and polling."""

from __future__ import annotations

import threading
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from ipywidgets import HBox, VBox, Widget
from traitlets import Unicode

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.rows import Progress
from kiln_workbench.views import html
from kiln_workbench.views.theme import STYLESHEET, Tone
from kiln_workbench.widgets.kit.bridge import Bridge, script
from kiln_workbench.widgets.kit.guard import descendants, guard, open_panels
from kiln_workbench.widgets.kit.lane import Lane, wait_idle
from kiln_workbench.widgets.kit.layout import Html, as_widgets, button, show

T = TypeVar("T")

_PROGRESS_SECONDS = 0.15
_POLL_REST = 4  # A poller rests at least this many times as long as it worked.


class _Stopped(Exception):
    pass


@dataclass(eq=False)
class _Task:
    key: str | None
    label: str | None
    share: float | None = None
    reported_at: float = 0
    cancelled: bool = False


class _Notice(Bridge):
    """Scrolls itself into view, and carries the stylesheet."""

    _esm = script("notice")
    _css = STYLESHEET
    value = Unicode().tag(sync=True)


class Panel(VBox):  # type: ignore[misc]
    """Call `super().__init__()`, then `set_body(...)`. `error` is the exception on show, if there is one."""

    def __init__(self) -> None:
        self._closed = threading.Event()
        self._lanes: defaultdict[str | None, Lane] = defaultdict(Lane)
        self._latest: dict[str | None, _Task] = {}
        self._tasks: list[_Task] = []
        self._tasks_lock = threading.RLock()
        self._error_source: object = None
        self.error: Exception | None = None
        self.notice = _Notice()
        self.notice.observe(self._forget_dismissed_error, "value")
        self._status, self._cancel = Html(), button("Cancel", self.cancel, "quiet")
        self._busy = show(HBox([self._status, self._cancel]).add_class("kw-busy"), False)
        super().__init__([self.notice, self._busy], _dom_classes=["kw", "kw-panel", *html.NO_MATH.split()])
        open_panels.add(self)

    def set_body(self, *children: object) -> None:
        """The notice goes on top, unless `self.notice` is placed somewhere among the children."""
        body = as_widgets(children)
        placed = any(self.notice in descendants(child) for child in body)
        self.children = [*([] if placed else [self.notice]), *body, self._busy]

    def refresh(self) -> None:
        """Shows the workspace as it is now. A panel that shows stored things overrides this."""

    def notify(self, message: object, tone: Tone = "success", hint: object = None) -> None:
        self.error, self.notice.value = None, str(html.flow(html.note(message, tone, hint)))

    def show_error(self, error: Exception, source: object = None) -> None:
        if isinstance(error, WorkbenchError):
            shown = html.error(error)
        else:
            trace = html.details("Traceback", html.code("".join(traceback.format_exception(error)), block=True))
            shown = html.note(f"Something unexpected went wrong. {type(error).__name__}: {error}", "error", trace)
        self.error, self._error_source, self.notice.value = error, source, str(html.flow(shown))

    def clear_error_from(self, source: object) -> None:
        if self.error and source is not None and source == self._error_source:
            self.clear_notice()

    def clear_notice(self) -> None:
        self.error, self.notice.value = None, ""

    def run(
        self,
        work: Callable[[Progress], T],
        then: Callable[[T], object] | None = None,
        *,
        label: str | None = None,
        key: str | None = None,
        live: bool = False,
        disable: Sequence[Widget] = (),
    ) -> None:
        """Calls `then(work(progress))` off the kernel's thread, showing `label` meanwhile, and any error.

        Work without a `key` is an action: each is done, in order. Among work that shares a `key` the latest wins,
        and the rest is skipped, stopped or dropped; with `live`, what has begun is still shown, as a slider needs.
        """
        task = _Task(key, label)

        def superseded() -> bool:
            return key is not None and self._latest[key] is not task

        def unwanted() -> bool:
            return self._closed.is_set() or (superseded() and not live)

        def progress(share: float) -> None:
            if task.cancelled or unwanted():
                raise _Stopped
            task.share = share
            if time.monotonic() - task.reported_at > _PROGRESS_SECONDS:
                task.reported_at = time.monotonic()
                self._show_busy()

        def step() -> None:
            try:
                try:
                    if task.cancelled or superseded():
                        raise _Stopped
                    result = work(progress)
                finally:
                    for widget in disable:
                        widget.disabled = False
                if not unwanted():
                    self.clear_error_from(key)
                    if then:
                        then(result)
            except _Stopped:
                if task.cancelled:
                    self.notify("Cancelled.", "info")
            except Exception as error:
                if not (superseded() and isinstance(error, WorkbenchError)):
                    self.show_error(error, key)
            finally:
                with self._tasks_lock:
                    self._tasks.remove(task)
                    self._show_busy()

        if key is None:
            self.clear_notice()
        for widget in disable:
            widget.disabled = True
        with self._tasks_lock:
            self._latest[key] = task
            self._tasks.append(task)
            self._show_busy()
            self._lanes[key].add(step)

    def cancel(self) -> None:
        """Stops labelled work at its next report of progress. Work that finishes first is delivered as usual."""
        with self._tasks_lock:
            for task in self._tasks:
                task.cancelled = task.label is not None
            self._show_busy()

    def poll(self, tick: Callable[[], object], seconds: float = 1) -> None:
        """Calls `tick` on a thread until the panel closes. A slow tick is called less often."""

        def loop() -> None:
            rest = seconds
            while not self._closed.wait(rest):
                began = time.monotonic()
                with guard(self, tick):
                    tick()
                rest = max(seconds, _POLL_REST * (time.monotonic() - began))

        threading.Thread(target=loop, daemon=True).start()

    def wait_idle(self, timeout: float = 60) -> None:
        """Returns once no panel or grid has work left, including any that finished work has started."""
        wait_idle(timeout)

    def close(self) -> None:
        if not self._closed.is_set():
            self._closed.set()
            open_panels.discard(self)
            for widget in descendants(self)[1:]:
                widget.close()
        super().close()

    def __repr__(self) -> str:
        """The stock one lists every child, charts and all, and a notebook would store that."""
        return f"<{type(self).__name__}: run this cell in Jupyter to use it>"

    def _forget_dismissed_error(self, _: object) -> None:
        if not self.notice.value:
            self.error = None

    def _show_busy(self) -> None:
        with self._tasks_lock:
            task = next((task for task in self._tasks if task.label), None)
            if task:
                self._status.set("Cancelling…" if task.cancelled else task.label, html.progress(task.share))
                show(self._cancel, task.share is not None and not task.cancelled)
            show(self._busy, task is not None)
