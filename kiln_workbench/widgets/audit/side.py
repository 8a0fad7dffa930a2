"""One of the two files of an audit: where it is, and which of its columns to compare."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from ipywidgets import Text

from kiln_workbench.core.rows import input_of
from kiln_workbench.importers.layouts import UnknownColumnsError
from kiln_workbench.importers.options import ImportOptions
from kiln_workbench.importers.reading import ImportPreview, preview
from kiln_workbench.views import html
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.datasets.reading import ReadingOptions

_CHARACTERS_SHOWN = 160


class FileSide(kit.Panel):
    """It is `ready` once the head of `file` has been read under `reading.options`."""

    def __init__(self, title: str, on_change: Callable[[], object]) -> None:
        super().__init__()
        self.file, self.ready, self._on_change = Path(), False, on_change
        self.upload = kit.Upload(self._dropped, hint="JSONL, JSON, CSV, Parquet or Excel, up to 1 GB")
        self.path = Text(placeholder="Or type a path, and press Enter", continuous_update=False)
        self.path.layout.width = "100%"
        self.reading, self.head = kit.show(ReadingOptions(self._read), False), kit.Html()
        self.set_body(kit.card(self.upload, self.path, self.notice, self.head, self.reading, title=title))
        self.add_class("kw-stretch")
        kit.on_change(self.path, self._typed)

    def _dropped(self, path: Path) -> None:
        self.path.value = ""
        self._use(path)

    def _typed(self, text: str) -> None:
        if text.strip():
            self.upload.clear()
            self._use(Path(text.strip()))
        elif not self.upload.path:
            self._use(Path())

    def _use(self, file: Path) -> None:
        self.file = file
        self.reading.reset()
        kit.show(self.reading, bool(file.name))
        self._read()

    def _read(self) -> None:
        file, options = self.file, self.reading.options
        self.ready = False
        self.head.set()
        self._on_change()

        def work(_: object) -> ImportPreview | UnknownColumnsError | None:
            try:
                return preview(file, ImportOptions.parse(options)) if file.name else None
            except UnknownColumnsError as unknown:
                return unknown

        self.run(work, self._show, key="head")

    def _show(self, found: ImportPreview | UnknownColumnsError | None) -> None:
        if found is None:
            return
        self.reading.offer_columns(found.found_columns)
        if isinstance(found, UnknownColumnsError):
            self.head.set(html.note("Choose the column that holds the input."))
            self.reading.unfolded = True
            return
        asked = html.text(input_of(found.first_rows[0]), _CHARACTERS_SHOWN) if found.first_rows else None
        mapped = ", ".join(f"{field} from {column!r}" for field, column in found.columns.items())
        self.head.set(html.facts({"Read as": f"{found.container}, {mapped or found.layout}", "First input": asked}))
        self.ready = True
        self._on_change()
