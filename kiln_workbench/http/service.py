"""What the routes share: the workspace, the access policy, and the limits on the queues."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal

from fastapi import Depends, Request

from kiln_workbench.api.workbench import Workbench
from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.http.access import Access

MOST_QUEUED = 32


class Service:
    def __init__(self, wb: Workbench, access: Access) -> None:
        self.wb, self.access = wb, access
        self._submitting = {"training": threading.Lock(), "eval": threading.Lock()}

    @contextmanager
    def room_for(self, count: int, kind: Literal["training", "eval"]) -> Iterator[None]:
        """One submission at a time, so that a burst cannot overfill the queue."""
        with self._submitting[kind]:
            queued = (self.wb.jobs if kind == "training" else self.wb.jobs.evals).queued
            if queued + count > MOST_QUEUED:
                message = f"{queued} {kind} jobs are waiting, and the queue holds {MOST_QUEUED}."
                raise WorkbenchError(f"{kind}_queue_full", message, "Try again later, or cancel some.")
            yield


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _workbench(request: Request) -> Workbench:
    return (await _service(request)).wb


Served = Annotated[Service, Depends(_service)]
Workspace = Annotated[Workbench, Depends(_workbench)]
