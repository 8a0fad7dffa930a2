"""Making, browsing and using suites."""

from __future__ import annotations

from typing import Any

from kiln_workbench.api.suite import Suite
from kiln_workbench.api.workbench import Workbench
from kiln_workbench.views import html
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.choices import make_primary
from kiln_workbench.widgets.context import Context
from kiln_workbench.widgets.suites.evaluating import EvaluationForm
from kiln_workbench.widgets.suites.importing import SuiteImportForm
from kiln_workbench.widgets.suites.preview import ExampleBrowser
from kiln_workbench.widgets.suites.synthesizing import SynthesisForm

FROM_DATASET, FROM_FILE = "From a dataset", "From a file"
_COLUMNS = [
    kit.Column("name", "Suite"),
    kit.Column("source", "Source", "badge", 110),
    kit.Column("dataset", "Dataset"),
    kit.Column("examples", "Examples", "number", 100),
    kit.Column("observations", "Independent", "number", 110),
    kit.Column("gates", "Gates judged", "number", 110),
]


class SuitesPanel(kit.Panel):
    """`suite` is the one that is open."""

    def __init__(self, wb: Workbench | None = None, *, context: Context | None = None) -> None:
        super().__init__()
        self.wb, self.context = wb or Workbench(), context or Context()
        self.suite: Suite | None = None
        self.source, self.confirm, self.about = kit.tabs([FROM_DATASET, FROM_FILE]), kit.Confirm(), kit.Html()
        self.form, self.importer = (
            SynthesisForm(self.wb, self.context, self._made),
            SuiteImportForm(self.wb, self._made),
        )
        self.grid = kit.Grid(_COLUMNS, self._fetch, key="name", on_open=self._open, page_size=5)
        self.browser, self.evaluation = ExampleBrowser("Examples", page_size=6), EvaluationForm(self.wb, self.context)
        self.evaluating = kit.Fold("Evaluate or compare without training", self.evaluation)
        self.delete = kit.button("Delete", self._ask_to_delete, "quiet")
        self.onward = kit.show(kit.button("Next: train", self._go_on, "primary"), self.context.in_app)
        top = kit.toolbar(self.about, kit.spacer(), self.delete, self.onward)
        self._stored = kit.card(top, self.confirm, self.grid, kit.Fold("Its examples", self.browser), self.evaluating)
        about = "The questions that an adapter is judged on, and how each answer is scored."
        making = kit.card(self.form, self.importer, title="New suite", subtitle=about, actions=[self.source])
        self.set_body(making, self.notice, kit.show(self._stored, False))
        kit.show(self.importer, False)
        kit.on_change(self.source, self._switch)
        kit.on_change(self.context, lambda _: self._follow(), "dataset")
        if not self.context.in_app:
            self.refresh()

    def refresh(self) -> None:
        self.form.refresh()
        self.evaluation.refresh()
        self._show_stored()

    def _follow(self) -> None:
        if self.context.shows("suites"):
            self.refresh()

    def _switch(self, source: str) -> None:
        self.clear_notice()
        kit.show(self.form, source == FROM_DATASET)
        kit.show(self.importer, source == FROM_FILE)

    def _made(self, suite: Suite) -> None:
        self.context.suite = suite.name
        left_out = f", leaving out {len(suite.left_out):,}" if suite.left_out else ""
        self.notify(f"Made {suite.name} with {len(suite):,} examples{left_out}.")
        self.refresh()

    def _open(self, row: Any) -> None:
        self.context.suite = row["name"]
        self.clear_notice()
        self._show_stored()

    def _show_stored(self) -> None:
        self.confirm.dismiss()
        self.run(lambda _: self._chosen(), self._show, key="suite")

    def _chosen(self) -> Suite | None:
        suites = {suite.name: suite for suite in self.wb.suites}
        own = (suite for suite in suites.values() if suite.dataset == self.context.dataset)
        return suites.get(self.context.suite) or next(own, None) or next(iter(suites.values()), None)

    def _show(self, suite: Suite | None) -> None:
        before, self.suite = self.suite, suite
        if suite:
            self.context.suite = self.grid.value = suite.name
            badge = html.badge(suite.source_split or "imported")
            self.about.set(html.heading(suite.name, badge, subtitle=suite.definition.description))
            make_primary(self.onward, suite.dataset in (None, self.context.dataset))
            if before is None or before.stored is not suite.stored:
                self.browser.set(suite.examples, suite.definition.default_scorer, suite.left_out)
        self.grid.reload(keep_place=True)
        kit.show(self._stored, suite is not None)

    def _fetch(self, offset: int, limit: int) -> tuple[list[dict[str, Any]], int]:
        suites = list(self.wb.suites)
        rows = [
            {
                "name": suite.name,
                "source": suite.source_split or "imported",
                "dataset": suite.dataset,
                "examples": len(suite),
                "observations": suite.observations,
                "gates": self.wb.jobs.gates_judged(suite.name),
            }
            for suite in suites[offset : offset + limit]
        ]
        return rows, len(suites)

    def _ask_to_delete(self) -> None:
        suite = self.suite
        assert suite is not None

        def delete() -> None:
            self.run(lambda _: suite.delete(), lambda _: self.refresh())

        self.confirm.ask(f"Jobs that used {suite.name} keep their own copy.", "Delete the suite", delete, danger=True)

    def _go_on(self) -> None:
        suite = self.suite
        assert suite is not None
        dataset = suite.dataset if suite.dataset and suite.dataset in self.wb.datasets else self.context.dataset
        self.clear_notice()
        self.context.go("train", dataset=dataset, suite=suite.name, diagnostic=suite.source_split == "train")
