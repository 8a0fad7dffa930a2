"""A suite is replaced only after asking."""

from __future__ import annotations

from collections.abc import Callable

from kiln_workbench.api.workbench import Workbench
from kiln_workbench.widgets import kit


def save_suite(wb: Workbench, name: str, confirm: kit.Confirm, make: Callable[[bool], object]) -> None:
    """`make` is told whether it may replace."""
    if name in wb.suites:
        message = f"A suite named {name!r} exists. Jobs that used it keep their own copy."
        confirm.ask(message, "Replace it", lambda: make(True), danger=True)
    else:
        make(False)
