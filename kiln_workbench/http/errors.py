"""The one envelope for every error, and each code's status."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.schema import Model, describe_invalid

_CODES = {
    401: "unauthorized",
    403: "forbidden_host forbidden_origin forbidden_path",
    404: "adapter_not_found dataset_not_found eval_job_not_found eval_suite_not_found route_not_found row_not_found "
    "training_job_not_found",
    405: "method_not_allowed",
    409: "dataset_changed dataset_exists eval_job_active eval_job_not_cancellable eval_suite_exists "
    "training_job_active training_job_not_cancellable",
    413: "request_too_large training_will_not_fit",
    500: "internal_error",
    501: "missing_extra",
    503: "cluster_unreachable eval_queue_full training_queue_full",
    507: "storage_error",
}
_STATUSES = {code: status for status, codes in _CODES.items() for code in codes.split()}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "30"}}
_SEE_CONTRACT = "GET /openapi.json describes every route."


class Error(Model):
    """`overlap` holds every pair of a refused job, and `problems` every row that cannot be used."""

    code: str
    message: str
    hint: str
    overlap: dict[str, Any] | None = None
    problems: list[dict[str, Any]] | None = None


class Envelope(Model):
    error: Error


def error_response(error: WorkbenchError, headers: Mapping[str, str] | None = None) -> Response:
    status = _STATUSES.get(error.code, 400)
    body = json.dumps({"error": error.to_json()})
    return Response(body, status, headers or _HEADERS.get(status), media_type="application/json")


def envelop_errors(app: FastAPI) -> None:
    @app.exception_handler(WorkbenchError)
    def refused(_: Request, error: WorkbenchError) -> Response:
        return error_response(error)

    @app.exception_handler(RequestValidationError)
    def invalid(_: Request, error: RequestValidationError) -> Response:
        return error_response(WorkbenchError("invalid_request", describe_invalid(error.errors()), _SEE_CONTRACT))

    @app.exception_handler(HTTPException)
    def unrouted(request: Request, error: HTTPException) -> Response:
        code = {404: "route_not_found", 405: "method_not_allowed"}.get(error.status_code, "invalid_request")
        message = f"{request.method} {request.scope['path']}: {error.detail}."
        return error_response(WorkbenchError(code, message, _SEE_CONTRACT), error.headers)

    @app.exception_handler(ClientDisconnect)
    def cut_short(_: Request, __: ClientDisconnect) -> Response:
        return error_response(WorkbenchError("invalid_request", "The request was cut short.", "Send it again."))

    @app.exception_handler(Exception)
    def unexpected(_: Request, __: Exception) -> Response:
        hint = "This fault is ours. Please report the traceback that the server printed."
        return error_response(WorkbenchError("internal_error", "The server could not answer.", hint))
