"""Production logs: add them, filter them, and save a selection as a dataset."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import date
from typing import TYPE_CHECKING, Any

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.rows import Progress, input_of, output_of
from kiln_workbench.importers.log_files import LogEntry, open_log, read_entries
from kiln_workbench.importers.log_filter import LogFilter
from kiln_workbench.importers.options import ImportOptions, Source
from kiln_workbench.importers.report import LogImportReport
from kiln_workbench.store.logs import LogStore
from kiln_workbench.views import html

if TYPE_CHECKING:
    import pandas as pd

    from kiln_workbench.api.dataset import Dataset
    from kiln_workbench.api.workbench import Workbench
    from kiln_workbench.core.pins import Label

_COLUMNS = ("id", "time", "model", "feedback", "session_id", "input", "output")
_ENTRIES_SHOWN = 10


class Logs:
    def __init__(self, workbench: Workbench) -> None:
        self._workbench = workbench
        self._store = LogStore(workbench.root)

    def add(
        self,
        path: Source,
        output_path: Source | None = None,
        *,
        label: str | None = None,
        progress: Progress | None = None,
        **options: Any,
    ) -> LogImportReport:
        """Adds request/response records, Langfuse traces, or an OpenAI Batch input with its `output_path`.

        Entries that are already here are not added again. `options` are those of any import, such as
        `invalid_row_policy`; `label` names the file in messages when `path` is a temporary copy.
        """
        with open_log(path, output_path, ImportOptions.parse({"format": "sft_chat", **options}), label) as reader:
            added, updated = self._store.add(read_entries(reader, progress))
        return LogImportReport(**dict(reader.report()), added=added, updated=updated)

    def filter(
        self,
        *,
        since: str | date | None = None,
        until: str | date | None = None,
        model: str | None = None,
        feedback: str | float | None = None,
        text: str | None = None,
    ) -> LogSelection:
        """`feedback` is "positive", "negative", "any", "none", a value, or a comparison such as "toxicity<0.2"."""
        conditions = {"since": since, "until": until, "model": model, "feedback": feedback, "text": text}
        return LogSelection(self._workbench, LogFilter.parse(conditions))

    def models(self) -> list[str]:
        return self._store.models()

    def delete(self, ids: Iterable[str]) -> int:
        """Datasets that were saved from these entries keep their rows."""
        return self._store.delete(self.filter().select(ids).filter)

    def __len__(self) -> int:
        return len(self.filter())

    def __iter__(self) -> Iterator[LogEntry]:
        return iter(self.filter())

    def __getitem__(self, entry_id: str) -> LogEntry:
        return self.filter().select([entry_id]).page()[0]

    def __repr__(self) -> str:
        return f"<Logs: {len(self):,} entries>"

    def _repr_html_(self) -> str:
        if not len(self):
            return html.styled(html.empty("No logs yet", 'Add some with wb.logs.add("requests.jsonl").'))
        return self.filter()._repr_html_()


class LogSelection:
    """The entries that match `filter` whenever it is read, oldest first."""

    def __init__(self, workbench: Workbench, filter: LogFilter) -> None:
        self._workbench, self.filter = workbench, filter
        self._store = LogStore(workbench.root)

    def page(self, offset: int = 0, limit: int = 50) -> list[LogEntry]:
        return list(self._store.entries(self.filter, max(offset, 0), max(limit, 0)))

    def select(self, ids: Iterable[str]) -> LogSelection:
        """Only these entries of the selection."""
        listed = [ids] if isinstance(ids, str) else list(ids)
        chosen = LogFilter.parse({**dict(self.filter), "ids": listed})
        self._store.require(chosen)
        return LogSelection(self._workbench, chosen)

    def to_pandas(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(map(_cells, self._store.entries(self.filter)), columns=_COLUMNS)

    def save(self, name: str, label: Label | None = None) -> Dataset:
        """A new dataset of these entries, which records the filter and does not follow later changes to the logs."""
        if not len(self):
            raise WorkbenchError("dataset_invalid", "No log entry is selected.", "Widen the filter, or add logs.")
        origin = {"source": "logs", "filter": self.filter.model_dump(mode="json", exclude_none=True)}
        rows = (entry.row for entry in self._store.entries(self.filter))
        return self._workbench.datasets.create(name, rows, label=label, origin=origin)

    def __len__(self) -> int:
        return self._store.count(self.filter)

    def __iter__(self) -> Iterator[LogEntry]:
        # Read whole, so that a loop that deletes entries does not wait on its own read.
        return iter(list(self._store.entries(self.filter)))

    def __repr__(self) -> str:
        return f"<LogSelection: {len(self):,} entries>"

    def _repr_html_(self) -> str:
        conditions = self.filter.model_dump(mode="json", exclude_none=True, exclude={"ids"})
        rows = (
            [html.text("" if cell is None else str(cell), 120) for cell in _cells(entry)]
            for entry in self.page(0, _ENTRIES_SHOWN)
        )
        title = html.heading(f"{len(self):,} log entries")
        return html.styled(title, html.facts(conditions), html.table(_COLUMNS, rows))


def _cells(entry: LogEntry) -> tuple[Any, ...]:
    return (
        entry.id,
        entry.time,
        entry.model,
        entry.feedback,
        entry.session_id,
        input_of(entry.row),
        output_of(entry.row),
    )
