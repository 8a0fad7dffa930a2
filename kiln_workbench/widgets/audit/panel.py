"""A leak audit of a dataset's partitions, or of any two files."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from ipywidgets import Checkbox

from kiln_workbench.api.audit import Audit, audit_files
from kiln_workbench.api.workbench import Workbench
from kiln_workbench.core.errors import BadRowsError
from kiln_workbench.views import html
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.audit.findings import Findings
from kiln_workbench.widgets.audit.side import FileSide
from kiln_workbench.widgets.choices import make_primary
from kiln_workbench.widgets.context import Context, DatasetPicker
from kiln_workbench.widgets.levels import level_field

_ADVICE = {
    "dataset": "To keep such rows in one partition, set “Keep together” to {level} in the Split panel.",
    "files": "To keep the eval whole, remove the overlapping rows from the training data.",
}


class AuditPanel(kit.Panel):
    """`audit` is the `Audit` on show. With `files_only` it needs no workspace, and makes none."""

    def __init__(
        self,
        wb: Workbench | None = None,
        dataset: str | None = None,
        *,
        files_only: bool = False,
        context: Context | None = None,
    ) -> None:
        super().__init__()
        self.wb, self.context = None if files_only else wb or Workbench(), context or Context()
        if dataset and self.wb:
            self.context.dataset = self.wb.datasets[dataset].name
        self._version: int | None = None
        self._question = object()

        choices = [("A dataset's partitions", "dataset"), ("Two files", "files")]
        self.source = kit.tabs(choices, value="files" if files_only else "dataset")
        self.picker = DatasetPicker(self.wb, self.context) if self.wb else None
        self.train, self.eval = FileSide("Training data", self._changed), FileSide("Eval data", self._changed)
        self.level, level = level_field("Count as a leak", "near")
        level.layout.max_width = "50%"
        self.skip_bad_rows = kit.show(Checkbox(description="Skip the bad rows", indent=False), False)
        self.start = kit.button("Look for leaks", self._start, "primary")
        self.findings = Findings()

        self._files = kit.row(self.train, self.eval)
        self._empty = kit.show(kit.Html(html.empty("No datasets yet", "Import one, or compare two files.")), False)
        title = html.el("div", "Leak audit", cls="kw-title")
        purpose = html.muted("Find the eval examples that a model would already have seen in training.")
        self.set_body(
            html.el("div", title, purpose) if files_only else kit.toolbar(self.source, purpose),
            self._files,
            self._empty,
            kit.card(kit.row(self.picker, level), self.notice, kit.toolbar(self.start, self.skip_bad_rows)),
            self.findings,
        )
        for control in (self.source, self.level, self.skip_bad_rows):
            kit.on_change(control, lambda _: self._changed())
        self.context.observe(lambda _: self._dataset_changed(), "dataset")
        self._changed()
        self.refresh()

    @property
    def audit(self) -> Audit | None:
        return self.findings.audit

    def refresh(self) -> None:
        if self.picker:
            self.run(lambda _: self._list_datasets(), key="datasets")

    def _list_datasets(self) -> None:
        assert self.picker and self.wb
        self.picker.refresh()
        name = self.context.dataset
        if not name or self.wb.datasets[name].manifest.version != self._version:
            self._dataset_changed()

    def _dataset_changed(self) -> None:
        if self.source.value == "dataset":
            self._changed()

    def _changed(self) -> None:
        """Findings answer one question, so they go when any part of it changes."""
        files = self.source.value == "files"
        self._question = object()
        self.findings.set(None)
        self.clear_notice()
        kit.show(self._files, files)
        kit.show(self._empty, not files and not self.context.dataset)
        if self.picker:
            kit.show(self.picker, not files)
        self.start.disabled = not (self.train.ready and self.eval.ready if files else self.context.dataset)
        make_primary(self.start, True)

    def _start(self) -> None:
        question, look = self._question, self._of_files() if self.source.value == "files" else self._of_dataset()

        def work(_: object) -> Audit:
            try:
                return look()
            except BadRowsError:
                kit.show(self.skip_bad_rows)
                raise

        def found(audit: Audit) -> None:
            if question is self._question:
                self.findings.set(audit, _ADVICE[self.source.value].format(level=self.level.value))
                make_primary(self.start, False)

        held = [self.start, self.source, self.train.upload, self.eval.upload]
        self.run(work, found, label="Comparing", disable=held)

    def _of_dataset(self) -> Callable[[], Audit]:
        wb, name, level = self.wb, self.context.dataset, self.level.value
        assert wb is not None

        def look() -> Audit:
            dataset = wb.datasets[name]
            self._version = dataset.manifest.version
            return dataset.audit(level)

        return look

    def _of_files(self) -> Callable[[], Audit]:
        policy = {"invalid_row_policy": "skip" if self.skip_bad_rows.value else "fail"}
        train, eval = (side.reading.options | policy for side in (self.train, self.eval))
        return partial(audit_files, self.train.file, self.eval.file, self.level.value, eval_options=eval, **train)
