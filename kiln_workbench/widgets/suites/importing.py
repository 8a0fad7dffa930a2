"""Importing a benchmark as a suite."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ipywidgets import Text

from kiln_workbench.api.suite import Suite
from kiln_workbench.api.workbench import Workbench
from kiln_workbench.core.errors import BadRowsError
from kiln_workbench.core.rows import Progress
from kiln_workbench.importers.layouts import UnknownColumnsError
from kiln_workbench.importers.reading import default_name
from kiln_workbench.views import html
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.choices import ScorerField, name_in
from kiln_workbench.widgets.datasets.fields import BadRows
from kiln_workbench.widgets.datasets.reading import ReadingOptions
from kiln_workbench.widgets.datasets.sources import PATH, UPLOAD, Sources
from kiln_workbench.widgets.suites.saving import save_suite


class SuiteImportForm(kit.Panel):
    def __init__(self, wb: Workbench, on_made: Callable[[Suite], object]) -> None:
        super().__init__()
        self._wb, self._made = wb, on_made
        self.sources, self.reading = Sources(self._file_changed), ReadingOptions(self._preview)
        self.name, self.scorer, self.head, self.confirm = Text(), ScorerField("Scorer"), kit.Html(), kit.Confirm()
        self.bad_rows = BadRows(partial(self._import, "skip"))
        self.submit = kit.button("Import suite", partial(self._import, "fail"), "primary")
        footer = kit.toolbar(kit.field("Suite name", self.name), self.scorer, self.submit)
        self._rest = kit.show(kit.stack(self.head, self.reading, footer, self.bad_rows, self.confirm), False)
        self.sources.kind.options = [UPLOAD, PATH]
        self.set_body(self.sources, self.notice, self._rest)

    def _file_changed(self) -> None:
        file = self.sources.file
        self.name.placeholder = (default_name(file) if file else None) or "my-suite"
        kit.show(self._rest, file is not None)
        self.reading.reset()
        self._preview()

    def _preview(self) -> None:
        file, options = self.sources.file, self.reading.options
        self.confirm.dismiss()
        self.bad_rows.set(())

        def look(_: object) -> None:
            self.head.set()
            try:
                if file:
                    found = self._wb.datasets.preview(file, **options)
                    self.reading.offer_columns(found.found_columns)
                    self.head.set(found.view())
            except UnknownColumnsError as unknown:
                self.reading.offer_columns(unknown.found_columns)
                self.reading.unfolded = True
                self.head.set(html.note("Say which column holds the prompt (input), and which the target (output)."))

        self.run(look, key="preview", label="Reading")

    def _import(self, invalid_row_policy: str) -> None:
        name, file = name_in(self.name), self.sources.source()
        options: dict[str, Any] = self.reading.options
        options |= {"scorer": self.scorer.scorer(), "invalid_row_policy": invalid_row_policy}

        def work(force: bool, progress: Progress) -> None:
            try:
                suite = self._wb.suites.create(name, file, progress=progress, force=force, **options)
            except BadRowsError as bad:
                self.bad_rows.set(bad.problems)
            else:
                self.name.value = ""
                self.sources.clear()
                self._made(suite)

        def make(force: bool) -> None:
            self.run(partial(work, force), label="Importing", disable=[self.submit, self.sources.upload])

        save_suite(self._wb, name, self.confirm, make)
