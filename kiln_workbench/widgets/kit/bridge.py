"""The base of widgets that have a script of their own, in static/."""

from __future__ import annotations

from importlib.resources import files
from typing import Any

from anywidget import AnyWidget

from kiln_workbench.widgets.kit.guard import guard


def script(name: str) -> str:
    """A widget's module. anywidget loads it from a blob, where it cannot import, so the helpers are put before it."""
    folder = files(__package__) / "static"
    return "\n".join((folder / f"{part}.js").read_text("utf-8") for part in ("helpers", name))


class Bridge(AnyWidget):  # type: ignore[misc]
    """The script's `ask(model, "x", fields)` calls `_on_x(**fields)`, and gets back what that returns."""

    def __init__(self, **traits: Any) -> None:
        super().__init__(**traits)
        self.on_msg(self._receive)

    def _receive(self, _: object, request: dict[str, Any], buffers: list[memoryview]) -> None:
        self._answer(request, buffers)

    def _answer(self, request: dict[str, Any], buffers: list[memoryview]) -> None:
        reply: dict[str, Any] = {"id": request["id"], "failed": True}
        data = []
        try:
            with guard(self):
                result = getattr(self, f"_on_{request['action']}")(*buffers, **request["fields"])
                if isinstance(result, bytes):
                    result, data = None, [result]
                reply = {"id": request["id"], "result": result}
        finally:
            self.send(reply, data)
