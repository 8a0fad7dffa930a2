"""Routes for suites and evaluations."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter

from kiln_workbench.core.suite import SuiteDefinition
from kiln_workbench.http.bodies import json_body
from kiln_workbench.http.contract import takes
from kiln_workbench.http.service import Served, Workspace
from kiln_workbench.http.shapes import (
    CompareRequest,
    Deleted,
    EvalJobList,
    EvalRequest,
    JobEnded,
    Submitted,
    SuiteList,
    SuiteSaved,
)
from kiln_workbench.jobs.status import EvalDetail

router = APIRouter(prefix="/v1/eval", tags=["evals"])


@router.get("/suites")
def list_suites(wb: Workspace) -> SuiteList:
    return SuiteList(suites=[suite.summary() for suite in wb.suites])


@router.post("/suites", openapi_extra=takes(SuiteDefinition))
def register_suite(
    wb: Workspace, body: Annotated[SuiteDefinition, json_body(SuiteDefinition)], force: bool = False
) -> SuiteSaved:
    path = wb.suites.store.path(body.name)
    existed, suite = path.exists(), wb.suites.register(body, force=force)
    return SuiteSaved(name=suite.name, path=str(path), status="overwritten" if existed else "created")


@router.get("/suites/{name}")
def get_suite(wb: Workspace, name: str) -> SuiteDefinition:
    return wb.suites[name].definition


@router.delete("/suites/{name}")
def delete_suite(wb: Workspace, name: str) -> Deleted:
    wb.suites.delete(name)
    return Deleted(name=name)


@router.post("/run", openapi_extra=takes(EvalRequest))
def run_eval(served: Served, body: Annotated[EvalRequest, json_body(EvalRequest)]) -> Submitted:
    with served.room_for(1, "eval"):
        job = served.wb.evaluate(body.inline_suite or body.suite or "", body.adapter, body.override)
    return Submitted.of(job.status, "The evaluation is queued.")


@router.post("/compare", openapi_extra=takes(CompareRequest))
def compare_adapters(served: Served, body: Annotated[CompareRequest, json_body(CompareRequest)]) -> Submitted:
    with served.room_for(1, "eval"):
        job = served.wb.compare(body.suite, body.adapters, body.override)
    return Submitted.of(job.status, "The comparison is queued.")


@router.get("/jobs")
def list_eval_jobs(wb: Workspace) -> EvalJobList:
    return EvalJobList(jobs=wb.jobs.evals.statuses())


@router.get("/jobs/{job_id}")
def get_eval_job(wb: Workspace, job_id: str) -> EvalDetail:
    """A training job's id gives the evaluation that follows it."""
    return wb.jobs.evals[job_id].detail


@router.delete("/jobs/{job_id}")
def end_eval_job(wb: Workspace, job_id: str) -> JobEnded:
    """Cancels it, or deletes it if it has finished."""
    job = wb.jobs.evals[job_id]
    if not job.status.finished:
        return JobEnded(status=job.cancel(), job_id=job_id)
    job.delete()
    return JobEnded(status="deleted", job_id=job_id)
