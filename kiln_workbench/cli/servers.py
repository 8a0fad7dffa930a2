"""Commands that run until they are interrupted."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from kiln_workbench.cli.output import say
from kiln_workbench.cli.session import Session
from kiln_workbench.core.errors import require_extra

Port = Annotated[int | None, typer.Option(min=0, max=65535, metavar="N", help="Default: a free one.")]
NoBrowser = Annotated[bool, typer.Option("--no-browser", help="Only print the address.")]
Sample = Annotated[bool, typer.Option("--sample", help="Add a sample dataset to try things on.")]


def app(session: Session, port: Port = None, no_browser: NoBrowser = False, sample: Sample = False) -> None:
    """Open the workbench in a browser."""
    from kiln_workbench.widgets.launch import serve_apps

    serve_apps(_prepared(session, sample), port, not no_browser)


def lab(session: Session, port: Port = None, no_browser: NoBrowser = False, sample: Sample = False) -> None:
    """Open copies of the notebooks in JupyterLab."""
    from kiln_workbench.widgets.launch import open_lab

    open_lab(_prepared(session, sample), port, not no_browser)


def worker(
    session: Session,
    idle_seconds: Annotated[float | None, typer.Option(min=0, help="Stop once the queue is empty this long.")] = None,
) -> None:
    """Run the queue's jobs here, or on a cluster."""
    from kiln_workbench.jobs.worker import run_worker

    run_worker(session.wb.root, session.scheduler, idle_seconds=idle_seconds, report=say)


def serve(
    session: Session,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8420,
    host: Annotated[str, typer.Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    folders: Annotated[
        list[Path] | None,
        typer.Option(
            "--allow-folder",
            exists=True,
            file_okay=False,
            metavar="FOLDER",
            help="Where a request's dataset_path or base_model may lie. Repeatable.",
        ),
    ] = None,
) -> None:
    """Serve the HTTP API.

    The token is $KILN_WORKBENCH_TOKEN. Off loopback, one is made and printed if that is not set.
    """
    require_extra("http")
    from kiln_workbench.http.server import run_server

    def announce(url: str, token: str | None) -> None:
        lines = f"Serving {session.wb.root} at {url}", token and f"Send the header: Authorization: Bearer {token}"
        session.reply({"url": url, "token": token}, lambda: say(*lines, "Press Ctrl+C to stop. Jobs keep running."))

    run_server(session.wb, host, port, folders or (), announce)


def _prepared(session: Session, sample: bool) -> Path:
    from kiln_workbench.sample import SAMPLE_NAME

    if session.scheduler:
        advice = "kernels do not take one. Beside them, run: kiln-workbench worker --scheduler ADDRESS"
        raise typer.BadParameter(advice, param_hint="--scheduler")
    if sample and SAMPLE_NAME not in session.wb.datasets:
        session.wb.datasets.create_sample()
    return session.wb.root
