"""Files between browser and kernel, in acknowledged chunks. Jupyter drops a message over 10 MiB without a word."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Any

from traitlets import Bool, Int, Unicode

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.widgets.kit.bridge import Bridge, script
from kiln_workbench.widgets.kit.lane import Lane

MAX_UPLOAD_BYTES = 2**30


class _Transfer(Bridge):
    """Holds one file at a time, in a folder that goes with the next file, the widget or the process."""

    chunk_bytes = Int(4 * 2**20).tag(sync=True)
    label = Unicode().tag(sync=True)
    disabled = Bool(False).tag(sync=True)
    _folder: TemporaryDirectory[str] | None = None

    def clear(self) -> None:
        if self._folder:
            self._folder.cleanup()
        self._folder = None

    def close(self) -> None:
        self.clear()
        super().close()

    def _new_folder(self) -> Path:
        self.clear()
        self._folder = TemporaryDirectory(prefix="kiln-workbench-")
        return Path(self._folder.name)

    def _on_clear(self) -> None:
        self.clear()


class Upload(_Transfer):
    """Calls `on_file(path)` once a whole file has arrived. It keeps its name, and stays at `path` until `clear()`."""

    _esm = script("upload")
    hint = Unicode().tag(sync=True)
    received = Unicode().tag(sync=True)
    path: Path | None = None
    _arriving: Path | None = None

    def __init__(self, on_file: Callable[[Path], object], label: str = "Drop a file here", hint: str = "Up to 1 GB"):
        super().__init__(label=label, hint=hint)
        self._deliver = on_file

    def clear(self) -> None:
        super().clear()
        self.path, self._arriving, self.received = None, None, ""

    def _on_begin(self, name: str, size: int) -> None:
        if size > MAX_UPLOAD_BYTES:
            raise WorkbenchError("upload_too_large", f"{name} is larger than 1 GB.", "Give the file's path instead.")
        # Windows' rules know both kinds of separator.
        self._arriving, self._size = self._new_folder() / (PureWindowsPath(name).name.strip(".") or "upload"), size
        self._arriving.touch()

    def _on_chunk(self, data: memoryview, offset: int) -> None:
        with self._file_holding(offset).open("ab") as file:
            file.write(data)

    def _on_end(self) -> None:
        self.path, self._arriving = self._file_holding(self._size), None
        self.received = self.path.name
        self._deliver(self.path)

    def _file_holding(self, size: int) -> Path:
        if self._arriving is None or self._arriving.stat().st_size != size:
            self.clear()
            raise WorkbenchError("upload_interrupted", "Part of the file did not arrive.", "Upload it again.")
        return self._arriving


class Download(_Transfer):
    """A button. `write(folder)` makes a file in that empty folder and returns its path; it may take long."""

    _esm = script("download")

    def __init__(self, label: str, write: Callable[[Path], Path]) -> None:
        super().__init__(label=label)
        self._write, self._lane = write, Lane()

    def _receive(self, _: object, request: dict[str, Any], buffers: list[memoryview]) -> None:
        self._lane.add(lambda: self._answer(request, buffers))

    def _on_begin(self) -> dict[str, object]:
        self._path = self._write(self._new_folder())
        return {"name": self._path.name, "size": self._path.stat().st_size}

    def _on_chunk(self, offset: int) -> bytes:
        with self._path.open("rb") as file:
            file.seek(offset)
            return file.read(self.chunk_bytes)
