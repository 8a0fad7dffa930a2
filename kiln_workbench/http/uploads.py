"""A multipart form, with its file written straight to the workspace's disk."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

from fastapi import Request
from fastapi.concurrency import contextmanager_in_threadpool, run_in_threadpool
from python_multipart.multipart import MultipartParser, parse_options_header

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.schema import Model
from kiln_workbench.http.bodies import fields_given
from kiln_workbench.store.scratch import scratch

_MOST_BYTES_BESIDE_THE_FILE = 2**20


@asynccontextmanager
async def received(request: Request, form: type[Model], root: Path) -> AsyncIterator[dict[str, Any]]:
    """The form's fields as keywords, with `source` and `filename`. The file lasts until the block ends."""
    kind, options = parse_options_header(request.headers.get("content-type"))
    if kind.lower() != b"multipart/form-data" or not options.get(b"boundary"):
        raise _invalid("it is not a multipart form")
    async with contextmanager_in_threadpool(scratch(root)) as folder:
        with (source := folder / "upload").open("wb") as file:
            try:
                parts = _Parts(options[b"boundary"], file)
                async for chunk in request.stream():
                    await run_in_threadpool(parts.parser.write, chunk)
                fields = parts.fields()
            except ValueError as error:
                raise _invalid(str(error)) from None
        yield fields_given(form.parse(fields)) | {"source": source, "filename": parts.filename}


class _Parts:
    """Starlette's own reader would spool the file to the temporary folder, which may be small or held in memory."""

    def __init__(self, boundary: bytes, file: BinaryIO) -> None:
        self.filename = "upload"
        self._file = self._target = file
        self._parts: dict[str, BinaryIO] = {}
        self._header, self._disposition = bytearray(), b""
        self._held, self._ended = 0, False
        self.parser = MultipartParser(
            boundary,
            {
                "on_header_field": self._add_to_header,
                "on_header_value": self._add_to_header,
                "on_header_end": self._end_header,
                "on_headers_finished": self._begin_part,
                "on_part_data": self._add_to_part,
                "on_end": self._end,
            },
        )

    def fields(self) -> dict[str, str]:
        """An empty field counts as left out, as a browser's form sends it."""
        if not self._ended:
            raise ValueError("it was cut short")
        if "file" not in self._parts:
            raise ValueError("it has no field named file")
        texts = {name: part.getvalue().decode() for name, part in self._parts.items() if isinstance(part, BytesIO)}
        return {name: text for name, text in texts.items() if text}

    def _add_to_header(self, data: bytes, start: int, end: int) -> None:
        self._hold(end - start)
        self._header += data[start:end]

    def _end_header(self) -> None:
        if self._header.lower().startswith(b"content-disposition"):
            self._disposition = bytes(self._header[len(b"content-disposition") :])
        self._header.clear()

    def _begin_part(self) -> None:
        options, self._disposition = parse_options_header(self._disposition)[1], b""
        name = options.get(b"name", b"").decode()
        if name in self._parts:
            raise ValueError(f"the field {name!r} is given twice")
        self._target = self._parts[name] = self._file if name == "file" else BytesIO()
        if name == "file":
            self.filename = options.get(b"filename", b"").decode(errors="replace") or self.filename

    def _add_to_part(self, data: bytes, start: int, end: int) -> None:
        if self._target is not self._file:
            self._hold(end - start)
        self._target.write(data[start:end])

    def _end(self) -> None:
        self._ended = True

    def _hold(self, count: int) -> None:
        self._held += count
        if self._held > _MOST_BYTES_BESIDE_THE_FILE:
            raise ValueError("the fields other than file hold more than 1 MiB")


def _invalid(cause: str) -> WorkbenchError:
    hint = "Send it as in: curl URL -F name=support -F file=@support.jsonl"
    return WorkbenchError("dataset_invalid", f"The upload cannot be read: {cause.rstrip('.')}.", hint)
