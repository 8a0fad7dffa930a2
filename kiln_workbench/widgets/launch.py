"""Starts the apps under Voila, or the notebooks in JupyterLab."""

from __future__ import annotations

import os
import shutil
import socket
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from kiln_workbench.core.errors import WorkbenchError

LOOPBACK = "127.0.0.1"
APPS = ("workbench.ipynb", "leak_audit.ipynb")


def serve_apps(workspace: Path, port: int | None, open_browser: bool) -> None:
    """Serves until interrupted."""
    _use(workspace)
    serve_notebooks([shipped_notebooks() / name for name in APPS], port, open_browser)


def open_lab(workspace: Path, port: int | None, open_browser: bool) -> None:
    """Serves until interrupted. The copies are in the workspace's `notebooks` folder."""
    from kiln_workbench.widgets.servers import run_lab

    port = _free_port(port, usual=8888)
    run_lab(copy_notebooks(_use(workspace) / "notebooks"), APPS[0], LOOPBACK, port, open_browser)


def serve_notebooks(notebooks: Sequence[Path], port: int | None, open_browser: bool) -> None:
    from kiln_workbench.widgets.servers import run_voila

    port = _free_port(port, usual=8866)
    # Voila runs every notebook in its folder ahead of time, so the apps get a folder to themselves.
    with TemporaryDirectory(prefix="kiln-workbench-") as folder:
        copies = [Path(shutil.copy(notebook, folder)) for notebook in notebooks]
        run_voila(copies, LOOPBACK, port, open_browser)


def shipped_notebooks() -> Path:
    """They lie beside the package in a checkout, and inside it in a wheel."""
    package = Path(__file__).parents[1]
    return package / "notebooks" if (package / "notebooks").is_dir() else package.parent / "notebooks"


def copy_notebooks(folder: Path) -> Path:
    """Adds the notebooks that are missing, and leaves the user's edits alone."""
    folder.mkdir(parents=True, exist_ok=True)
    for notebook in shipped_notebooks().glob("*.ipynb"):
        if not (folder / notebook.name).exists():
            shutil.copyfile(notebook, folder / notebook.name)
    return folder


def _use(workspace: Path) -> Path:
    """Kernels inherit this process's environment."""
    workspace = workspace.expanduser().resolve()
    os.environ["KILN_WORKBENCH_HOME"] = str(workspace)
    return workspace


def _free_port(wanted: int | None, usual: int) -> int:
    for port in (usual, 0) if wanted is None else (wanted,):
        with suppress(OSError, OverflowError), socket.create_server((LOOPBACK, port)) as probe:
            return int(probe.getsockname()[1])
    raise WorkbenchError("port_unavailable", f"Port {wanted} cannot be used.", "Choose another, or leave --port out.")
