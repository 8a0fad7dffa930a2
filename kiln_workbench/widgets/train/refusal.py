"""Why admission said no, and the ways out."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ipywidgets import VBox

from kiln_workbench.api.suite import Suite
from kiln_workbench.core.errors import BadRowsError, OverlapError, RowProblem
from kiln_workbench.core.overlap.report import OverlapReport
from kiln_workbench.core.overlap.sources import ID_KINDS
from kiln_workbench.core.wording import counted
from kiln_workbench.views import html
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.choices import make_primary

_PAIRS_A_PAGE = 4


class Refusal(VBox):  # type: ignore[misc]
    """`report` holds every overlapping pair, and `pages.shown` those in view."""

    def __init__(
        self, copy_dataset: Callable[[], object], copy_suite: Callable[[], object], diagnose: Callable[[], object]
    ) -> None:
        self.report: OverlapReport | None = None
        self.copy_dataset = kit.button("Copy the dataset without these rows", copy_dataset)
        self.copy_suite = kit.button("Copy the suite without these examples", copy_suite)
        self.diagnose = kit.button("Run it as a diagnostic", diagnose, "quiet")
        self.ways_out = kit.toolbar(self.copy_dataset, self.copy_suite, self.diagnose)
        self.why, self.pages = kit.Html(), kit.Pages("Pairs", html.pairs, _PAIRS_A_PAGE)
        super().__init__([self.why, self.ways_out, self.pages], _dom_classes=["kw-stack", "kw-unseen"])

    def set(self, error: OverlapError, suite: Suite, dataset: str | None) -> None:
        """`dataset` is None for data that has no partitions to copy."""
        self.report = report = error.report
        can_copy_dataset = dataset is not None and not any(pair.source for pair in report.pairs)
        can_copy_suite = len(report.example_indices) < len(suite)
        # An imported suite is a benchmark, and its scores are comparable only while it is whole.
        whole = suite.dataset is None
        ways = [(self.copy_dataset, can_copy_dataset), (self.copy_suite, can_copy_suite)][:: 1 if whole else -1]
        if suite.source_split == "train":
            ways = [(button, False) for button, _ in ways]
        first = next((button for button, possible in ways if possible), None)
        for button, possible in ways:
            kit.show(button, possible)
            make_primary(button, button is first)
        self.ways_out.children = [*(button for button, _ in ways), self.diagnose]
        hint = "A copy leaves the original as it is." if first else "Choose a suite that is made from the holdout."
        if whole and can_copy_dataset:
            hint += " Copying the dataset keeps the benchmark whole, and drops its rows from every partition."
        if suite.dataset != dataset and any(kind in report.counts for kind in ID_KINDS.values()):
            hint += " A group or session id that two sources share may be a coincidence."
        self.why.set(html.note(f"Refused. {error.message}", "error", hint))
        self.pages.set(report.pairs)


class UnusableRows(VBox):  # type: ignore[misc]
    """Rows that are too long, or that hold nothing to learn from."""

    def __init__(self, skip: Callable[[], object]) -> None:
        self.problems: list[RowProblem] = []
        columns = [kit.Column("line", "Row", "number", 80), kit.Column("cause", "Why it cannot be used")]
        self.why, self.grid = kit.Html(), kit.Grid(columns, self._fetch, key="line", page_size=5)
        self.skip = kit.button("", skip, "primary")
        super().__init__([self.why, self.grid, self.skip], _dom_classes=["kw-stack", "kw-unseen"])

    def set(self, error: BadRowsError, can_skip: bool) -> None:
        self.problems, rows = error.problems, counted(len(error.problems))
        hint = "Mend the data in Datasets, or raise the most tokens in a row under Advanced options."
        self.why.set(html.note(f"Refused. {rows} cannot be trained on.", "error", hint))
        self.skip.description = f"Skip {rows}"
        kit.show(self.skip, can_skip)
        self.grid.reload()

    def _fetch(self, offset: int, limit: int) -> tuple[list[dict[str, Any]], int]:
        return [problem._asdict() for problem in self.problems[offset:][:limit]], len(self.problems)
