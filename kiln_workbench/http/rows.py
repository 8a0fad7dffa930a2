"""Routes that read and change a dataset's rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request
from fastapi.concurrency import run_in_threadpool

from kiln_workbench.api.dataset import Dataset
from kiln_workbench.api.replies import Changed
from kiln_workbench.core.rows import Partition
from kiln_workbench.http.bodies import fields_given, json_body
from kiln_workbench.http.contract import takes, takes_file
from kiln_workbench.http.service import Workspace
from kiln_workbench.http.shapes import CopyRows, Item, Items, MoreFile, MoreRows, RemoveRows
from kiln_workbench.http.uploads import received

router = APIRouter(prefix="/v1/eval/datasets/{name}", tags=["rows"])
_LARGEST_PAGE = 5000


@dataclass
class Page:
    limit: Annotated[int, Query(description=f"Clamped to 1..{_LARGEST_PAGE}.")] = 100
    offset: Annotated[int, Query(ge=0)] = 0
    split: Partition | None = None
    tag: str | None = None
    text: str | None = None

    def of(self, dataset: Dataset) -> Items:
        numbers = dataset.find(split=self.split, tag=self.tag, text=self.text)
        shown = numbers[self.offset :][: min(max(self.limit, 1), _LARGEST_PAGE)]
        items = dataset.items(shown) if len(shown) else []
        return Items(total=len(numbers), items=[Item.model_validate(item, from_attributes=True) for item in items])


@router.get("/rows")
def get_rows(wb: Workspace, name: str, page: Annotated[Page, Depends()]) -> list[Any]:
    """The rows alone."""
    return [item.row for item in page.of(wb.datasets[name]).items]


@router.get("/items")
def get_items(wb: Workspace, name: str, page: Annotated[Page, Depends()]) -> Items:
    """The rows with their ids, partitions and tags. `total` counts the matches on all pages."""
    return page.of(wb.datasets[name])


@router.post("/rows", openapi_extra=takes(MoreRows))
def append_rows(wb: Workspace, name: str, body: Annotated[MoreRows, json_body(MoreRows)]) -> Changed:
    return Changed.of(wb.datasets[name].append(body.rows, **fields_given(body, but="rows")))


@router.post("/rows/upload", openapi_extra=takes_file(MoreFile))
async def append_file(wb: Workspace, name: str, request: Request) -> Changed:
    async with received(request, MoreFile, wb.root) as fields:
        return await run_in_threadpool(lambda: Changed.of(wb.datasets[name].append(**fields)))


@router.post("/rows/copy", openapi_extra=takes(CopyRows))
def copy_rows(wb: Workspace, name: str, body: Annotated[CopyRows, json_body(CopyRows)]) -> Changed:
    """Appends the rows of `dataset` that have these ids."""
    return Changed.of(wb.datasets[name].copy_rows(**fields_given(body)))


@router.post("/rows/delete", openapi_extra=takes(RemoveRows))
def delete_rows(wb: Workspace, name: str, body: Annotated[RemoveRows, json_body(RemoveRows)]) -> Changed:
    return Changed.of(wb.datasets[name].remove(**fields_given(body)))
