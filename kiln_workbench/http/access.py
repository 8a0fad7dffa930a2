"""Who may call the server, and which of its files and keys a caller may put to use."""

from __future__ import annotations

import ipaddress
import os
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.training_request import SftRequest, TrainingRequest
from kiln_workbench.http.errors import error_response

TOKEN_VARIABLE = "KILN_WORKBENCH_TOKEN"


@dataclass(frozen=True)
class Access:
    """`folders` is None where a request may name any path."""

    loopback: bool = True
    token: str | None = field(default=None, repr=False)
    folders: tuple[Path, ...] | None = None

    @classmethod
    def at(cls, address: str, folders: tuple[Path, ...] = ()) -> Access:
        """The policy for a server that is bound to this address."""
        loopback = _is_loopback(address)
        token = token_from_environment() or (None if loopback else secrets.token_urlsafe(32))
        confined = tuple(folder.resolve() for folder in folders)
        return cls(loopback, token, None if loopback and not confined else confined)

    def check_caller(self, headers: Headers) -> None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        # A page whose own name has been pointed at 127.0.0.1 gives itself away by its Host.
        if self.loopback and not _is_loopback(re.sub(r":[0-9]+$", "", host).strip("[]")):
            raise WorkbenchError("forbidden_host", f"The Host {host!r} is refused.", "Call localhost or 127.0.0.1.")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            message = f"The Origin {origin!r} is refused."
            raise WorkbenchError("forbidden_origin", message, "Call this API from a script, not from a web page.")
        scheme, _, offered = headers.get("authorization", "").partition(" ")
        if self.token and not (
            scheme.lower() == "bearer"
            and secrets.compare_digest(offered.strip().encode("latin-1"), os.fsencode(self.token))
        ):
            hint = f"Send 'Authorization: Bearer TOKEN', with the server's ${TOKEN_VARIABLE} or the one it printed."
            raise WorkbenchError("unauthorized", "The token is missing or wrong.", hint)

    def confine(self, request: TrainingRequest, usual_model: str) -> None:
        """Refuses what a caller may not name, and replaces each path by the one that was checked."""
        provider = request.provider if isinstance(request, SftRequest) else None
        if provider and provider.base_url is not None:
            message = "provider.base_url is refused over HTTP, since the server's API key would be sent there."
            raise WorkbenchError(request.error_code, message, "Leave it out. The server's $OPENAI_BASE_URL decides.")
        if self.folders is None:
            return
        if request.dataset_path is not None:
            request.dataset_path = self._inside("dataset_path", request.dataset_path, "Upload the file")
        if not provider and (model := request.config.base_model) and model != usual_model:
            request.config.base_model = self._inside("config.base_model", model, "Leave it out")

    def _inside(self, name: str, given: str, way_out: str) -> str:
        """The refusal is the same whether or not the path exists."""
        with suppress(OSError, ValueError, RuntimeError):
            path = Path(given).expanduser().resolve(strict=True)
            if any(path.is_relative_to(folder) for folder in self.folders or ()):
                return str(path)
        message = f"{name} names nothing inside the folders that this server may read."
        raise WorkbenchError("forbidden_path", message, f"{way_out}, or start the server with --allow-folder.")


class Guard:
    """Checks every request, to any path, before its body is read."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] != "lifespan":
            try:
                self._access.check_caller(Headers(scope=scope))
            except WorkbenchError as error:
                app = error_response(error)
        await app(scope, receive, send)


def token_from_environment() -> str | None:
    return os.environ.get(TOKEN_VARIABLE, "").strip() or None


def _is_loopback(name: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(name).is_loopback
    return name == "localhost"
