"""Where rows to import come from: a dropped file, a path, a provider's file, or the keyboard."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from ipywidgets import Dropdown, Text, Textarea

from kiln_workbench.importers import openai_files
from kiln_workbench.importers.options import Source
from kiln_workbench.importers.reading import manual_row
from kiln_workbench.widgets import kit

UPLOAD, PATH, OPENAI, TYPED = "Upload", "Path", "OpenAI file", "Type by hand"


class Sources(kit.Panel):
    """Calls `on_chosen` whenever `file`, or the kind of source, has changed."""

    def __init__(self, on_chosen: Callable[[], object]) -> None:
        super().__init__()
        self._chosen = on_chosen
        self._downloads: TemporaryDirectory[str] | None = None
        self._downloaded: Path | None = None
        self.kind = kit.tabs([UPLOAD, PATH, OPENAI, TYPED])
        self.upload = kit.Upload(lambda _: on_chosen(), hint="JSONL, JSON, CSV, TSV, xlsx or Parquet, up to 1 GB")
        self.path = Text(placeholder="data/support.jsonl", continuous_update=False)
        self.openai_file = Dropdown()
        self.input, self.output, self.system = (
            Textarea(rows=4),
            Textarea(rows=4),
            Text(placeholder="The system message, if any"),
        )
        typed = kit.row(
            kit.field("Input", self.input, "Text, or JSON: messages, messages with tools, or prompt variables."),
            kit.field("Output", self.output, "The answer that the model should give."),
        )
        self._forms = {
            UPLOAD: self.upload,
            PATH: kit.field("File path", self.path, "A file of any size on the kernel's machine. Enter previews it."),
            OPENAI: kit.field("File", self.openai_file, "From the account whose key is in OPENAI_API_KEY."),
            TYPED: kit.stack(typed, kit.field("Context", self.system)),
        }
        kit.on_change(self.kind, self._switch)
        kit.on_change(self.path, lambda _: on_chosen())
        kit.on_change(self.openai_file, self._download)
        self.set_body(self.kind, self.notice, *self._forms.values())
        self._show_form()

    @property
    def is_typed(self) -> bool:
        return bool(self.kind.value == TYPED)

    @property
    def file(self) -> Path | None:
        path = self.path.value.strip()
        files = {UPLOAD: self.upload.path, PATH: Path(path) if path else None, OPENAI: self._downloaded}
        return files.get(self.kind.value)

    def source(self) -> Source:
        return self.file or [manual_row(self.input.value, self.output.value, self.system.value)]

    def clear(self) -> None:
        self.upload.clear()
        self._drop_download()
        self.openai_file.value = None
        self.path.value = self.input.value = self.output.value = ""
        self._chosen()

    def _switch(self, kind: str) -> None:
        self.clear_notice()
        self._show_form()
        if kind == OPENAI:
            self.run(lambda _: openai_files.list_files(), self._offer, key="files", label="Listing files")
        self._chosen()

    def _show_form(self) -> None:
        for kind, form in self._forms.items():
            kit.show(form, kind == self.kind.value)

    def _offer(self, files: list[openai_files.OpenAIFile]) -> None:
        self.openai_file.options = [
            (f"{file.filename} · {file.purpose} · {file.bytes:,} bytes · {file.created_at:%Y-%m-%d}", file.id)
            for file in files
        ]
        if not files:
            self.notify("This account has no files.", "info")

    def _download(self, file_id: str | None) -> None:
        def fetch(chosen: str) -> tuple[TemporaryDirectory[str], Path]:
            folder = TemporaryDirectory(prefix="kiln-workbench-")
            return folder, openai_files.download(chosen, Path(folder.name))

        def keep(found: tuple[TemporaryDirectory[str], Path]) -> None:
            self._downloads, self._downloaded = found
            self._chosen()

        self._drop_download()
        self._chosen()
        if file_id:
            self.run(lambda _: fetch(file_id), keep, key="download", label="Downloading")

    def _drop_download(self) -> None:
        if self._downloads:
            self._downloads.cleanup()
        self._downloads = self._downloaded = None
