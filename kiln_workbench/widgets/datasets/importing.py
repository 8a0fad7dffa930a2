"""Importing a source, as a new dataset or onto the end of one."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ipywidgets import Text

from kiln_workbench.api.change import Change
from kiln_workbench.api.dataset import Dataset
from kiln_workbench.core.errors import BadRowsError
from kiln_workbench.core.rows import Progress
from kiln_workbench.core.wording import counted
from kiln_workbench.importers.layouts import UnknownColumnsError
from kiln_workbench.importers.reading import ImportPreview, default_name
from kiln_workbench.views import html
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.datasets.fields import BadRows, LabelField
from kiln_workbench.widgets.datasets.reading import ReadingOptions
from kiln_workbench.widgets.datasets.sources import Sources

if TYPE_CHECKING:
    from kiln_workbench.api.workbench import Workbench

T = TypeVar("T")


class ImportForm(kit.Panel):
    """`on_done` gets the dataset and, after an append, the change. `target` is None for a new dataset."""

    def __init__(self, wb: Workbench, on_done: Callable[[Dataset, Change | None], object]) -> None:
        super().__init__()
        self._wb, self._done = wb, on_done
        self.target: Dataset | None = None
        self.preview: ImportPreview | None = None
        self.sources, self.reading = Sources(self._source_changed), ReadingOptions(self._preview)
        self.name, self.label, self.confirm = Text(), LabelField(), kit.Confirm()
        self.bad_rows = BadRows(lambda: self._import("skip"))
        self.submit = kit.button("Import", lambda: self._import("fail"), "primary")
        self.dismiss = kit.button("Close", lambda: kit.show(self, False), "quiet")
        self._title, self.previewed, self._name_field = kit.Html(), kit.Html(), kit.field("Dataset name", self.name)
        self._last_step = kit.row(self._name_field, self.label, kit.toolbar(kit.spacer(), self.submit))
        self._last_step.add_class("kw-last-step")
        top = kit.toolbar(self._title, kit.spacer(), self.dismiss)
        parts = self.sources, self.reading, self.previewed, self._last_step, self.notice, self.bad_rows, self.confirm
        self.set_body(kit.card(top, *parts))
        self._source_changed()
        self.aim_at(None)

    def aim_at(self, target: Dataset | None) -> None:
        self.target = target
        title = f"Add rows to {target.name}" if target else "Import a dataset"
        self._title.set(html.heading(title, subtitle="You see how it is read before anything is stored."))
        self.confirm.dismiss()
        kit.show(self._name_field, target is None)

    def _source_changed(self) -> None:
        file = self.sources.file
        self.name.placeholder = (default_name(file) if file else None) or "my-dataset"
        self.reading.reset()
        kit.show(self.reading, file is not None)
        kit.show(self._last_step, file is not None or self.sources.is_typed)
        self._preview()

    def _preview(self) -> None:
        file, options = self.sources.file, self.reading.options
        self.clear_notice()
        self.confirm.dismiss()
        self.bad_rows.set(())
        self.submit.disabled = False
        self.run(lambda _: self._read_head(file, options), self._show_preview, key="preview", label="Reading")

    def _read_head(self, file: Path | None, options: dict[str, Any]) -> ImportPreview | UnknownColumnsError | None:
        self.preview = None
        self.previewed.set()
        try:
            return self._wb.datasets.preview(file, **options) if file else None
        except UnknownColumnsError as unknown:
            return unknown

    def _show_preview(self, found: ImportPreview | UnknownColumnsError | None) -> None:
        if found is None:
            return
        self.reading.offer_columns(found.found_columns)
        if isinstance(found, UnknownColumnsError):
            hint = f"The columns are {', '.join(found.found_columns[:40])}. Say above which is which."
            self.previewed.set(html.note(f"{found.cause[:1].upper()}{found.cause[1:]}.", "warning", hint))
            self.reading.unfolded = True
            self.submit.disabled = True
        else:
            self.preview = found
            self.previewed.set(found.model_copy(update={"problems": []}).view(), _first_problem(found))

    def _import(self, invalid_row_policy: str) -> None:
        source, target = self.sources.source(), self.target
        options = self.reading.options
        options.update(label=self.label.value, invalid_row_policy=invalid_row_policy)
        if self.sources.is_typed:
            options["filename"] = "typed by hand"
        if target:
            self._append(target, partial(target.append, source, **options))
        else:
            name = self.name.value.strip() or self.name.placeholder
            self._start(partial(self._wb.datasets.create, name, source, **options), lambda new: self._finish(new, None))

    def _append(self, target: Dataset, append: Callable[..., Change]) -> None:
        def tried(planned: Change) -> None:
            for_real = partial(append, if_version=planned.previous_version)
            go_on = partial(self._start, for_real, partial(self._finish, target))
            if planned.num_moved:
                self.confirm.ask(planned.consequences, "Add the rows", go_on)
            else:
                go_on()

        self._start(partial(append, dry_run=True), tried)

    def _start(self, work: Callable[..., T], then: Callable[[T], object]) -> None:
        def attempt(progress: Progress) -> T | BadRowsError:
            try:
                return work(progress=progress)
            except BadRowsError as bad:
                return bad

        def report(outcome: T | BadRowsError) -> None:
            if isinstance(outcome, BadRowsError):
                self.bad_rows.set(outcome.problems)
            else:
                then(outcome)

        self.bad_rows.set(())
        self.run(attempt, report, label="Importing", disable=[self.submit, self.sources.upload])

    def _finish(self, dataset: Dataset, change: Change | None) -> None:
        self.name.value, self.label.value = "", None
        self.sources.clear()
        self._done(dataset, change)


def _first_problem(preview: ImportPreview) -> object:
    if not preview.problems:
        return None
    line, cause = preview.problems[0]
    message = f"{counted(len(preview.problems))} near the top cannot be used. Line {line:,}: {cause}."
    return html.note(message, "warning", "Import lists every bad row, and offers to skip them.")
