"""Production logs: import them, filter them, correct an output, and save a selection as a dataset."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ipywidgets import Text, Textarea

from kiln_workbench.api.dataset import Dataset
from kiln_workbench.api.logs import LogSelection
from kiln_workbench.api.workbench import Workbench
from kiln_workbench.core.errors import BadRowsError, WorkbenchError
from kiln_workbench.core.rows import Progress, input_of, output_of
from kiln_workbench.core.wording import counted
from kiln_workbench.importers.log_files import LogEntry
from kiln_workbench.importers.report import LogImportReport
from kiln_workbench.importers.values import text_of
from kiln_workbench.views import html
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.context import Context
from kiln_workbench.widgets.datasets.fields import BadRows, LabelField, any_or_one

_COLUMNS = [
    kit.Column("time", "Time (UTC)", width=136),
    kit.Column("model", "Model", width=130),
    kit.Column("feedback", "Feedback", width=110),
    kit.Column("input", "Input"),
    kit.Column("output", "Output"),
]


class LogsPanel(kit.Panel):
    """`matching` holds the entries that pass the filters."""

    def __init__(self, wb: Workbench | None = None, *, context: Context | None = None) -> None:
        super().__init__()
        self.wb, self.context = wb or Workbench(), context or Context()
        self.importer, self.entry = _LogImport(self), _EntryView(self.wb, self.context)
        self.import_logs = kit.button("Import logs", lambda: kit.show(self.importer))
        self.filters = {
            "text": Text(placeholder="Words in a message"),
            "model": kit.Choice(lambda _: self._filter()),
            "feedback": Text(placeholder="positive, none, >=4"),
            "since": Text(placeholder="YYYY-MM-DD", continuous_update=False),
            "until": Text(placeholder="YYYY-MM-DD", continuous_update=False),
        }
        for name in self.filters.keys() - {"model"}:
            kit.on_change(self.filters[name], lambda _: self._filter())
        self.grid = kit.Grid(_COLUMNS, self._fetch, key="id", on_open=self._open, selectable=True, page_size=10)
        self.grid.empty = "No entry passes these filters."
        self.name, self.label = Text(placeholder="from-logs"), LabelField()
        self.save = kit.button("Save dataset", self._save, "primary")
        for trait in ("selected_count", "total"):
            kit.on_change(self.grid, lambda _: self._name_save(), trait)
        fields = [kit.field(name.capitalize(), control) for name, control in self.filters.items()]
        saving = kit.row(kit.field("Dataset name", self.name), self.label, kit.toolbar(kit.spacer(), self.save))
        parts = kit.row(*fields, weights=[2, 1, 1, 1, 1]), self.grid, self.entry, saving.add_class("kw-last-step")
        about = "What your model was asked in production. Filter or tick entries, and save them as a dataset."
        self._browser = kit.card(*parts, title="Logs", subtitle=about, actions=[self.import_logs])
        self.set_body(kit.show(self.importer, False), kit.show(self._browser, False))
        self.refresh()

    @property
    def matching(self) -> LogSelection:
        return self.wb.logs.filter(**{name: (control.value or "").strip() for name, control in self.filters.items()})

    def refresh(self) -> None:
        def paint(found: tuple[int, list[str]]) -> None:
            count, models = found
            self.filters["model"].offer(any_or_one("Any", models))
            kit.show(self._browser, count > 0)
            kit.show(self.importer.dismiss, count > 0)
            if not count:
                kit.show(self.importer)
            self.grid.reload(keep_place=True)

        self.run(lambda _: (len(self.wb.logs), self.wb.logs.models()), paint, key="logs")

    def _filter(self) -> None:
        self.clear_notice()
        self.grid.reload()

    def _fetch(self, offset: int, limit: int) -> tuple[list[dict[str, object]], int]:
        matching = self.matching
        return list(map(_cells, matching.page(offset, limit))), len(matching)

    def _open(self, row: kit.GridRow) -> None:
        self.entry.show(row["entry"])

    def _name_save(self) -> None:
        selected, total = self.grid.selected_count, self.grid.total
        self.save.description = f"Save {f'{selected:,} selected' if selected else f'all {total:,}'} as a dataset"
        self.save.disabled = not total

    def _save(self) -> None:
        matching, (all_matching, marked) = self.matching, self.grid.selection
        name, label = self.name.value.strip() or self.name.placeholder, self.label.value

        def save(_: object) -> Dataset:
            # With no entry singled out, the dataset records the filter alone.
            chosen = matching.select(self.grid.selected_keys() if all_matching else marked) if marked else matching
            return chosen.save(name, label)

        def saved(dataset: Dataset) -> None:
            self.notify(f"Saved {counted(len(dataset))} as {dataset.name}.")
            self.grid.clear_selection()
            self.context.go("datasets", dataset=dataset.name)

        self.run(save, saved, label="Saving", disable=[self.save])


class _LogImport(kit.Panel):
    def __init__(self, owner: LogsPanel) -> None:
        super().__init__()
        self._owner = owner
        self.upload = kit.Upload(lambda _: self.bad_rows.set(()), "Drop a log file here")
        self.answers = kit.Upload(lambda _: self.bad_rows.set(()), "Drop the batch's output file here")
        self.path, self.answers_path = Text(placeholder="logs/requests.jsonl"), Text()
        self.bad_rows = BadRows(lambda: self._add("skip"))
        self.submit = kit.button("Add to the logs", lambda: self._add("fail"), "primary")
        self.dismiss = kit.button("Close", lambda: kit.show(self, False), "quiet")
        batch = kit.Fold("It is an OpenAI Batch input", self.answers, kit.field("Or its path", self.answers_path))
        last_step = kit.toolbar(kit.field("Or give its path", self.path), kit.spacer(), self.submit)
        about = "Request and response JSONL, Langfuse traces, or an OpenAI Batch input with its output."
        parts = self.upload, batch, last_step, self.notice, self.bad_rows
        self.set_body(kit.card(*parts, title="Import logs", subtitle=about, actions=[self.dismiss]))

    def _add(self, invalid_row_policy: str) -> None:
        log, answers = _file(self.upload, self.path), _file(self.answers, self.answers_path)
        if not log:
            raise WorkbenchError("dataset_invalid", "No file was given.", "Drop one above, or give its path.")

        def add(progress: Progress) -> LogImportReport | BadRowsError:
            try:
                return self._owner.wb.logs.add(log, answers, progress=progress, invalid_row_policy=invalid_row_policy)
            except BadRowsError as bad:
                return bad

        self.bad_rows.set(())
        self.run(add, self._added, label="Importing", disable=[self.submit, self.upload, self.answers])

    def _added(self, report: LogImportReport | BadRowsError) -> None:
        if isinstance(report, BadRowsError):
            self.bad_rows.set(report.problems)
            return
        self.upload.clear()
        self.answers.clear()
        self.path.value = self.answers_path.value = ""
        kit.show(self, False)
        counts = f"{report.added:,} new, {report.updated:,} with new feedback."
        self._owner.notify(f"Read {report.summary}.", hint=" ".join([counts, *report.notes]))
        self._owner.refresh()


class _EntryView(kit.Panel):
    def __init__(self, wb: Workbench, context: Context) -> None:
        super().__init__()
        self._wb = wb
        self.shown: LogEntry | None = None
        self.said, self.ideal = kit.Html(), Textarea(rows=4)
        self.correct = kit.button("Save correction", self._correct)
        self.train = kit.button("Train on corrections", lambda: context.go("train", corrections=True), "quiet")
        self._in_app = context.in_app
        hint = "A correction is kept beside the logs, for a later job to train on."
        fixing = kit.stack(kit.field("The right output", self.ideal, hint), kit.toolbar(self.correct, self.train))
        self.set_body(kit.card(kit.row(self.said, fixing, weights=[3, 2]), self.notice))
        kit.show(self, False)
        kit.show(self.train, False)

    def show(self, entry: LogEntry) -> None:
        self.shown, self.ideal.value = entry, output_of(entry.row)
        facts = {"Entry": entry.id, "Session": entry.session_id, "Feedback": text_of(entry.feedback) or None}
        self.said.set(html.conversation(entry.row["messages"]), html.facts(facts))
        self.clear_notice()
        kit.show(self)

    def _correct(self) -> None:
        assert self.shown
        row, ideal, corrections = self.shown.row, self.ideal.value, self._wb.corrections

        def add(_: object) -> int:
            corrections.add_row(row, ideal)
            return len(corrections.active())

        def added(waiting: int) -> None:
            self.notify("Correction saved.", hint=f"{counted(waiting, 'correction')} not yet trained on.")
            kit.show(self.train, self._in_app)

        self.run(add, added, disable=[self.correct])


def _file(upload: kit.Upload, path: Text) -> Path | None:
    return Path(path.value.strip()) if path.value.strip() else upload.path


def _cells(entry: LogEntry) -> dict[str, Any]:
    return {
        "id": entry.id,
        "entry": entry,
        "time": entry.time and f"{entry.time:%Y-%m-%d %H:%M}",
        "model": entry.model,
        "feedback": text_of(entry.feedback),
        "input": input_of(entry.row),
        "output": output_of(entry.row),
    }
