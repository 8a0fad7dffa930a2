"""Voila and JupyterLab, set up so that only this user reaches them and kernels behave like the command itself."""

from __future__ import annotations

import logging
import secrets
import threading
import warnings
import webbrowser
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_core.utils import ensure_async
from jupyter_server.auth.identity import PasswordIdentityProvider
from jupyter_server.services.kernels.connection.channels import ZMQChannelsWebsocketConnection
from jupyter_server.services.kernels.kernelmanager import AsyncMappingKernelManager
from tornado.ioloop import IOLoop
from traitlets.config import Config
from voila.app import Voila
from voila.request_info_handler import RequestInfoSocketHandler

# Widgets need inline, eval and blob. Allowing no other host also stops Voila waiting for its CDN stylesheets.
_CONTENT_POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:; frame-ancestors 'self'"
_ABANDONED_SECONDS = 600
# Other users can listen to a kernel over TCP. A socket's path must be short, which the usual temporary folder's is not.
_TRANSPORT, _SOCKETS = "ipc", "/tmp"


class _ThisInterpreter(KernelSpecManager):
    """With no folders to search, the only kernel is the running Python."""

    def _kernel_dirs_default(self) -> list[str]:
        return []


class _KernelsHere(AsyncMappingKernelManager):
    """Starts kernels where the command was run, so that a relative path means what the user expects."""

    def cwd_for_path(self, path: str, **kwargs: Any) -> str:
        return str(Path.cwd())


class _PromptConnection(ZMQChannelsWebsocketConnection):
    """Sends small messages at once. Otherwise each reply to a gesture waits 40 ms for a delayed acknowledgement."""

    def connect(self) -> Any:
        self.websocket_handler.set_nodelay(True)
        return super().connect()


class _IdentityWithXsrf(PasswordIdentityProvider):
    """Voila's page needs the `_xsrf` cookie to end its kernel when the tab closes, but never sets it."""

    async def get_user(self, handler: Any) -> Any:
        handler.current_user = await ensure_async(super().get_user(handler))
        _ = handler.xsrf_token
        return handler.current_user


class _Apps(Voila):  # type: ignore[misc]
    notebooks: Sequence[Path] = ()
    wants_browser = False

    def init_handlers(self) -> list[Any]:
        # That handler repeats a request's query string, token and all, to a caller who has not logged in.
        return [route for route in super().init_handlers() if route[1] is not RequestInfoSocketHandler]

    def launch_browser(self) -> None:
        """Voila calls this once it is listening."""
        urls = [f"{self.connection_url}voila/render/{quote(app.name)}?token={self.token}" for app in self.notebooks]
        for app, url in zip(self.notebooks, urls, strict=True):
            print(f"{app.stem.replace('_', ' ').capitalize() + ':':<12}{url}")
        print("Press Ctrl+C to stop. Jobs keep running.", flush=True)
        if self.wants_browser:
            # Other users can read a browser's command line, so the token goes through a private file.
            redirect = Path(self.connection_dir) / "open.html"
            redirect.write_text(f'<meta http-equiv="refresh" content="0;url={urls[0]}">')
            threading.Thread(target=webbrowser.open, args=[redirect.as_uri()], daemon=True).start()


def run_voila(notebooks: Sequence[Path], ip: str, port: int, open_browser: bool) -> None:
    """The notebooks must be alone in one folder."""
    config = Config()
    config.VoilaConfiguration.update(
        file_denylist=[".*"],
        preheat_kernel=True,
        show_tracebacks=True,
        kernel_spec_manager_class=_ThisInterpreter,
        multi_kernel_manager_class=_KernelsHere,
    )
    config.MappingKernelManager.update(cull_idle_timeout=_ABANDONED_SECONDS, cull_interval=60)
    config.KernelManager.transport = _TRANSPORT
    app = _Apps(
        config=config,
        config_file_paths=[],  # Voila would run a voila.py that it found in the current folder.
        root_dir=str(notebooks[0].parent),
        connection_dir_root=_SOCKETS,
        ip=ip,
        port=port,
        port_retries=0,
        token=secrets.token_hex(24),
        identity_provider_class=_IdentityWithXsrf,
        kernel_websocket_connection_class=_PromptConnection,
        tornado_settings={"allow_remote_access": False, "headers": {"Content-Security-Policy": _CONTENT_POLICY}},
        log_level="ERROR",
    )
    _quieten()
    app.notebooks, app.wants_browser = notebooks, open_browser
    app.initialize([])
    app.start()


def run_lab(folder: Path, first: str, ip: str, port: int, open_browser: bool) -> None:
    from jupyterlab.labapp import LabApp

    _quieten()
    token, start = secrets.token_hex(24), f"/lab/tree/{quote(first)}"
    settings = {
        "ServerApp.ip": ip,
        "ServerApp.port": port,
        "ServerApp.port_retries": 0,
        "ServerApp.root_dir": folder,
        "ServerApp.allow_remote_access": False,
        "ServerApp.allow_root": True,  # Containers often have no other user.
        "ServerApp.log_level": "ERROR",
        "ServerApp.kernel_manager_class": f"{__name__}.{_KernelsHere.__name__}",
        "ServerApp.kernel_spec_manager_class": f"{__name__}.{_ThisInterpreter.__name__}",
        "ServerApp.kernel_websocket_connection_class": f"{__name__}.{_PromptConnection.__name__}",
        "ServerApp.open_browser": open_browser,
        "IdentityProvider.token": token,
        "KernelManager.transport": _TRANSPORT,
        "LabApp.default_url": start,
        "LabApp.log_level": "ERROR",
    }
    arguments = [f"--{name}={value}" for name, value in settings.items()]
    server = LabApp.initialize_server(arguments)  # type: ignore[no-untyped-call]
    address = f"JupyterLab: http://{ip}:{port}{start}?token={token}\nYour notebooks are in {folder}"
    IOLoop.current().add_callback(print, address, flush=True)  # the port is not open until the loop runs
    with TemporaryDirectory(dir=_SOCKETS) as server.kernel_manager.connection_dir:
        server.start()


def _quieten() -> None:
    """The servers warn about their own defaults, which would bury the address that we print."""
    warnings.simplefilter("ignore", DeprecationWarning)
    logging.getLogger("tornado.general").setLevel(logging.ERROR)
