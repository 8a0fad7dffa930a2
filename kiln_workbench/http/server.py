"""The application, and the process that serves it."""

from __future__ import annotations

import socket
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from kiln_workbench.api.workbench import Workbench
from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.http import datasets, evals, rows, training
from kiln_workbench.http.access import Access, Guard, token_from_environment
from kiln_workbench.http.contract import complete_contract
from kiln_workbench.http.errors import Envelope, envelop_errors
from kiln_workbench.http.service import Service


def create_app(wb: Workbench, access: Access) -> FastAPI:
    app = FastAPI(
        title="Kiln Workbench",
        version=version("kiln-workbench"),
        docs_url=None,  # both of FastAPI's pages load their scripts from a CDN
        redoc_url=None,
        redirect_slashes=False,
        responses={"default": {"model": Envelope, "description": "An error."}},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = Service(wb, access)
    app.add_middleware(Guard, access=access)
    envelop_errors(app)
    for routes in (datasets, rows, evals, training):
        app.include_router(routes.router)
    complete_contract(app, needs_token=access.token is not None)
    return app


def run_server(
    wb: Workbench, host: str, port: int, folders: Sequence[Path], announce: Callable[[str, str | None], None]
) -> None:
    """Serves until interrupted. `announce` is told the address, and the token if it was made here."""
    with _listener(host, port) as listener:
        address, port = listener.getsockname()[:2]
        access = Access.at(address, tuple(folders))
        config = uvicorn.Config(create_app(wb, access), log_level="warning", proxy_headers=False, ws="none")
        url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        announce(url, None if token_from_environment() else access.token)
        uvicorn.Server(config).run([listener])


def _listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        message = f"Port {port} of {host!r} cannot be used: {error}."
        raise WorkbenchError("port_unavailable", message, "Choose another with --port or --host.") from error
    # Connections inherit it. Without it, each reply on a kept connection waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
