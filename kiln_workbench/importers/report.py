"""What an import did, or would do."""

from __future__ import annotations

from typing import Any

from markupsafe import Markup

from kiln_workbench.core.errors import RowProblem
from kiln_workbench.core.rows import Format, input_of, output_of
from kiln_workbench.core.schema import Model
from kiln_workbench.core.wording import counted
from kiln_workbench.importers.values import text_of
from kiln_workbench.views import html

_PROBLEMS_SHOWN = 20
_CHARS_SHOWN = 300


class ImportReport(Model):
    source: str
    format: Format
    container: str
    layout: str
    columns: dict[str, str]
    found_columns: list[str]
    rows: int
    skipped: list[RowProblem]
    notes: list[str]

    @property
    def summary(self) -> str:
        skipped = f", skipping {len(self.skipped):,}" if self.skipped else ""
        return f"{counted(self.rows)} from {self.source}{skipped}"

    def view(self) -> Markup:
        """The report as an HTML fragment."""
        return html.flow(self._summary({"Rows": self.rows}), _problems("Skipped", self.skipped))

    def _repr_html_(self) -> str:
        return html.styled(self.view())

    def _summary(self, counts: dict[str, int]) -> object:
        mapping = ", ".join(f"{field} from {column!r}" for field, column in self.columns.items())
        facts = {"Read as": f"{self.container}, {self.layout}", "Format": self.format, "Columns": mapping or None}
        return html.heading(self.source), html.facts({**facts, **counts}), [html.note(note) for note in self.notes]


class ImportPreview(ImportReport):
    """Only the head of the source was read: `rows` counts the usable rows in it, and `problems` holds the others."""

    first_rows: list[Any]
    problems: list[RowProblem]

    def view(self) -> Markup:
        readers: dict[str, Any] = {"Row": text_of} if self.format == "raw" else {"Input": input_of, "Output": output_of}
        rows = ([html.text(read(row), _CHARS_SHOWN) for read in readers.values()] for row in self.first_rows)
        return html.flow(self._summary({}), html.table(list(readers), rows), _problems("Bad so far", self.problems))


class LogImportReport(ImportReport):
    """Of the `rows` that were read, `added` were new and `updated` brought new feedback."""

    added: int
    updated: int

    def view(self) -> Markup:
        counts = {"Entries read": self.rows, "New": self.added, "With new feedback": self.updated}
        return html.flow(self._summary(counts), _problems("Skipped", self.skipped))


def _problems(title: str, problems: list[RowProblem]) -> object:
    if not problems:
        return None
    count = f"{title}: {counted(len(problems))}"
    return html.note(count, "warning"), html.table(["Line", "Cause"], problems[:_PROBLEMS_SHOWN])
