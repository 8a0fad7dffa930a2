"""Routes for datasets, their splits, and the suites that are made from them."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Annotated

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from kiln_workbench.api.replies import DatasetList, Imported, Synthesized
from kiln_workbench.api.synthesis import SuitePreview
from kiln_workbench.core.manifest import Manifest
from kiln_workbench.core.synthesis_request import SynthesisRequest
from kiln_workbench.http.bodies import fields_given, json_body
from kiln_workbench.http.contract import takes, takes_file
from kiln_workbench.http.service import Served, Workspace
from kiln_workbench.http.shapes import Deleted, NewFile, NewRows, Resplit, SplitFile
from kiln_workbench.http.uploads import received

router = APIRouter(prefix="/v1/eval/datasets", tags=["datasets"])
Synthesis = Annotated[SynthesisRequest, json_body(SynthesisRequest)]


@router.post("/upload", openapi_extra=takes_file(NewFile))
async def upload_dataset(wb: Workspace, request: Request) -> Imported:
    """Imports a JSONL, JSON, CSV, TSV, xlsx or Parquet file of any size, and splits it."""
    async with received(request, NewFile, wb.root) as fields:
        return await run_in_threadpool(lambda: Imported.of(wb.datasets.create(**fields)))


@router.post("", openapi_extra=takes(NewRows))
def create_dataset(wb: Workspace, body: Annotated[NewRows, json_body(NewRows)]) -> Imported:
    return Imported.of(wb.datasets.create(source=body.rows, **fields_given(body, but="rows")))


@router.get("")
def list_datasets(wb: Workspace) -> DatasetList:
    """Latest update first."""
    return DatasetList.of(wb.datasets)


@router.get("/{name}")
def get_dataset(wb: Workspace, name: str) -> Manifest:
    return wb.datasets[name].manifest


@router.delete("/{name}")
def delete_dataset(wb: Workspace, name: str) -> Deleted:
    """Its suites, jobs and adapters stay."""
    wb.datasets.delete(name)
    return Deleted(name=name)


@router.get("/{name}/split", response_model=SplitFile)
def get_split(wb: Workspace, name: str) -> StreamingResponse:
    """The exact bytes whose hash is the manifest's `split_manifest_sha256`."""
    return StreamingResponse(wb.datasets[name].split_json(), media_type="application/json")


@router.put("/{name}/split", response_model=SplitFile, openapi_extra=takes(Resplit))
def resplit(wb: Workspace, name: str, body: Annotated[Resplit, json_body(Resplit)]) -> StreamingResponse:
    wb.datasets[name].resplit(**fields_given(body))
    return get_split(wb, name)


@router.post("/{name}/preview", openapi_extra=takes(SynthesisRequest))
def preview_suite(wb: Workspace, name: str, body: Synthesis) -> SuitePreview:
    """What the partition's first `head_n` rows would give. Nothing is saved."""
    return wb.datasets[name].preview_suite(**fields_given(body))


@router.post("/{name}/synthesize", openapi_extra=takes(SynthesisRequest))
def synthesize_suite(served: Served, name: str, body: Synthesis) -> Synthesized:
    with served.room_for(len(body.run_against), "eval") if body.run_against else nullcontext():
        return Synthesized.of(served.wb.datasets[name].synthesize(**fields_given(body)))
