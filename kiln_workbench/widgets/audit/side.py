"""One of the two files of an audit: where it is, and which of its columns to compare."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from ipywidgets import Dropdown, Text

from kiln_workbench.core.rows import input_of
from kiln_workbench.importers.layouts import UnknownColumnsError
from kiln_workbench.importers.options import ImportOptions
from kiln_workbench.importers.reading import ImportPreview, preview
from kiln_workbench.views import html
from kiln_workbench.widgets import kit

_CHARACTERS_SHOWN = 160


class FileSide(kit.Panel):
    """It is `ready` once the head of `file` has been read under `columns`."""

    def __init__(self, title: str, on_change: Callable[[], object]) -> None:
        super().__init__()
        self.file, self.ready, self._on_change = Path(), False, on_change
        self.upload = kit.Upload(self._dropped, hint="JSONL, JSON, CSV, Parquet or Excel, up to 1 GB")
        self.path = Text(placeholder="Or type a path, and press Enter", continuous_update=False)
        self.path.layout.width = "100%"
        self.input_column, self.output_column, self.reading = Dropdown(), Dropdown(), kit.Html()
        self._mapping = kit.row(
            kit.field("Question column", self.input_column), kit.field("Answer column", self.output_column)
        )
        self._listing = False
        self._offer([])
        self.set_body(kit.card(self.upload, self.path, self._mapping, self.notice, self.reading, title=title))
        kit.on_change(self.path, self._typed)
        for column in (self.input_column, self.output_column):
            kit.on_change(column, lambda _: self._listing or self._read())

    @property
    def columns(self) -> dict[str, str]:
        chosen = {"input": self.input_column.value, "output": self.output_column.value}
        return {field: column for field, column in chosen.items() if column}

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
        self._offer([])
        self._read()

    def _read(self) -> None:
        file, options = self.file, ImportOptions.parse({"columns": self.columns})
        self.ready = False
        self.reading.set()
        self._on_change()

        def work(_: object) -> ImportPreview | UnknownColumnsError | None:
            try:
                return preview(file, options) if file.name else None
            except UnknownColumnsError as unknown:
                return unknown

        self.run(work, self._show, key="head")

    def _show(self, found: ImportPreview | UnknownColumnsError | None) -> None:
        if found is None:
            return
        if not self.columns:
            self._offer(found.found_columns if isinstance(found, UnknownColumnsError) or found.columns else [])
        if isinstance(found, UnknownColumnsError):
            self.reading.set(html.note("Choose the column that holds the question."))
            return
        asked = html.text(input_of(found.first_rows[0]), _CHARACTERS_SHOWN) if found.first_rows else None
        mapped = ", ".join(f"{field} from {column!r}" for field, column in found.columns.items())
        self.reading.set(html.facts({"Read as": f"{found.container}, {mapped or found.layout}", "First row": asked}))
        self.ready = True
        self._on_change()

    def _offer(self, names: Sequence[str]) -> None:
        self._listing = True
        for column in (self.input_column, self.output_column):
            column.options = [("automatic", ""), *((name, name) for name in names)]
            column.value = ""
        self._listing = False
        kit.show(self._mapping, bool(names))
