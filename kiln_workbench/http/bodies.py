"""JSON bodies. They are read up to a cap and checked off the event loop, by the same `parse` as Python's callers."""

from __future__ import annotations

from typing import Any

import orjson
from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.rows import MAX_DEPTH, too_deep
from kiln_workbench.core.schema import Model

EVAL_BYTES = 32 * 2**20
UPLOAD_INSTEAD = "Upload the rows as a dataset, which has no size limit."
_MOST_LEVELS = MAX_DEPTH + 8  # room for the deepest row, inside a suite inside a request


def json_body(model: type[Model], most_bytes: int = EVAL_BYTES, too_large: str = "request_too_large") -> Any:
    """A route's dependency."""

    def check(size: int) -> None:
        if size > most_bytes:
            raise WorkbenchError(too_large, f"The body is larger than {most_bytes >> 20} MiB.", UPLOAD_INSTEAD)

    async def read(request: Request) -> Model:
        check(int(request.headers.get("content-length", 0)))
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            check(len(body))
        return await run_in_threadpool(_parsed, model, body)

    return Depends(read)


def fields_given(body: Model, *, but: str = "") -> dict[str, Any]:
    """As keywords for a public object, which has the defaults."""
    return {name: getattr(body, name) for name in body.model_fields_set if name != but}


def _parsed(model: type[Model], body: bytearray) -> Model:
    try:
        data = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise WorkbenchError(model.error_code, f"The body is not JSON: {error}.", "Send one JSON object.") from None
    if too_deep(data, _MOST_LEVELS):
        raise WorkbenchError(model.error_code, f"The body is nested more than {_MOST_LEVELS} deep.", "Flatten it.")
    return model.parse(data)
