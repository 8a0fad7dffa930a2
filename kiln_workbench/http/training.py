"""Routes for training jobs."""

from __future__ import annotations

from typing import Annotated

import orjson
from fastapi import APIRouter

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.training_request import GrpoRequest, SftRequest, TrainingRequest
from kiln_workbench.http.bodies import UPLOAD_INSTEAD, json_body
from kiln_workbench.http.contract import takes
from kiln_workbench.http.service import Served, Service, Workspace
from kiln_workbench.http.shapes import JobEnded, Submitted, TrainingDeleted, TrainingQueue
from kiln_workbench.jobs.status import JobDetail, JobStatus

router = APIRouter(prefix="/v1/train", tags=["training"])
_BODY_BYTES, _ROW_BYTES, _MOST_ROWS = 64 * 2**20, 4 * 2**20, 100_000
_TOO_LARGE = "training_will_not_fit"


@router.post("/sft", openapi_extra=takes(SftRequest))
def train_sft(served: Served, body: Annotated[SftRequest, json_body(SftRequest, _BODY_BYTES, _TOO_LARGE)]) -> Submitted:
    """Admission runs first: a suite that overlaps the rows is refused with every pair, and nothing is queued."""
    return _submit(served, body)


@router.post("/grpo", openapi_extra=takes(GrpoRequest))
def train_grpo(
    served: Served, body: Annotated[GrpoRequest, json_body(GrpoRequest, _BODY_BYTES, _TOO_LARGE)]
) -> Submitted:
    return _submit(served, body)


@router.get("/status")
def list_statuses(wb: Workspace) -> list[JobStatus]:
    """Newest first."""
    return wb.jobs.statuses()


@router.get("/status/{job_id}")
def get_status(wb: Workspace, job_id: str) -> JobStatus:
    """A job is `completed` before its gate runs. Poll until `finished`."""
    return wb.jobs[job_id].status


@router.get("/jobs/{job_id}")
def get_job(wb: Workspace, job_id: str) -> JobDetail:
    return wb.jobs[job_id].detail


@router.get("/queue")
def get_queue(wb: Workspace) -> TrainingQueue:
    statuses = wb.jobs.statuses()
    running = [status for status in reversed(statuses) if status.state == "running"]
    return TrainingQueue(
        running=running[0] if running else None,
        also_running=running[1:],
        queued=[status for status in reversed(statuses) if status.state == "queued"],
        completed=[status for status in statuses if status.state not in ("running", "queued")],
    )


@router.delete("/queue/{job_id}")
def cancel_job(wb: Workspace, job_id: str) -> JobEnded:
    return JobEnded(status=wb.jobs[job_id].cancel(), job_id=job_id)


@router.delete("/jobs/{job_id}")
def delete_job(wb: Workspace, job_id: str) -> TrainingDeleted:
    """Removes a finished job's record, logs and results. Its adapter stays."""
    wb.jobs[job_id].delete()
    return TrainingDeleted(status="deleted", job_id=job_id, removed_archive_file=True)


def _submit(served: Service, request: TrainingRequest) -> Submitted:
    served.access.confine(request, served.wb.base_model)
    _check_inline_size(request)
    with served.room_for(1, "training"):
        job = served.wb.submit(request)
    return Submitted.of(job.status, job.admission.summary if job.admission else "")


def _check_inline_size(request: TrainingRequest) -> None:
    rows = request.inline_rows or []
    if len(rows) > _MOST_ROWS:
        raise WorkbenchError(_TOO_LARGE, f"A body may hold {_MOST_ROWS:,} rows, not {len(rows):,}.", UPLOAD_INSTEAD)
    for number, row in enumerate(rows, 1):
        if len(orjson.dumps(row)) > _ROW_BYTES:
            raise WorkbenchError(_TOO_LARGE, f"Row {number} is larger than {_ROW_BYTES >> 20} MiB.", UPLOAD_INSTEAD)
