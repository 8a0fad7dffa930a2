"""What an import did, or would do."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape
from typing import Any

from kiln_workbench.core.errors import RowProblem
from kiln_workbench.core.rows import Format, input_of, output_of
from kiln_workbench.core.schema import Model
from kiln_workbench.importers.values import text_of

_PROBLEMS_SHOWN = 20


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

    def _repr_html_(self) -> str:
        return self._summary(f"{self.rows:,} rows") + _problems("Skipped", self.skipped)

    def _summary(self, amount: str) -> str:
        mapping = ", ".join(f"{field} from {column!r}" for field, column in self.columns.items())
        lines = [f"{self.source}: {amount} of {self.format}, read as {self.container} ({self.layout}).", mapping]
        return "".join(f"<p>{escape(line)}</p>" for line in [*lines, *self.notes] if line)


class ImportPreview(ImportReport):
    """Only the head of the source was read: `rows` counts the usable rows in it, and `problems` holds the others."""

    first_rows: list[Any]
    problems: list[RowProblem]

    def _repr_html_(self) -> str:
        if self.format == "raw":
            shown = _table(["Row"], ([text_of(row)] for row in self.first_rows))
        else:
            shown = _table(["Input", "Output"], ([input_of(row), output_of(row)] for row in self.first_rows))
        return self._summary("the first rows") + shown + _problems("Bad rows so far", self.problems)


def _problems(title: str, problems: list[RowProblem]) -> str:
    if not problems:
        return ""
    return f"<p>{title}: {len(problems):,}</p>" + _table(["Line", "Cause"], problems[:_PROBLEMS_SHOWN])


def _table(headings: list[str], rows: Iterable[Iterable[object]]) -> str:
    def line(tag: str, cells: Iterable[object]) -> str:
        shown = (f'<{tag} style="text-align:left">{escape(str(cell)[:300])}</{tag}>' for cell in cells)
        return f"<tr>{''.join(shown)}</tr>"

    return f"<table>{line('th', headings)}{''.join(line('td', row) for row in rows)}</table>"
