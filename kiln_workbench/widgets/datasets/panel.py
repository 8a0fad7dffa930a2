"""The list, the import form and the open dataset, together."""

from __future__ import annotations

from kiln_workbench.api.change import Change
from kiln_workbench.api.dataset import Dataset
from kiln_workbench.api.workbench import Workbench
from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.manifest import Manifest
from kiln_workbench.views import html
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.context import Context
from kiln_workbench.widgets.datasets.detail import DatasetView
from kiln_workbench.widgets.datasets.importing import ImportForm
from kiln_workbench.widgets.datasets.listing import DatasetList


class DatasetsPanel(kit.Panel):
    """`dataset` is the one that is open, and `selected_rows` the numbers of the rows ticked in its grid."""

    def __init__(self, wb: Workbench | None = None, *, context: Context | None = None) -> None:
        super().__init__()
        self.wb, self.context = wb or Workbench(), context or Context()
        self.listing = DatasetList(self.wb, lambda name: self.context.set_trait("dataset", name))
        self.importer = ImportForm(self.wb, self._imported)
        self.view = DatasetView(self.wb, self.context, self.refresh, lambda: self._open_importer(self.dataset))
        self.import_data = kit.button("Import data", lambda: self._open_importer(None))
        self.sample = kit.button("Load the sample", self._load_sample)
        self._list_card = kit.card(self.listing, title="Datasets", actions=[self.import_data])
        about = "No file at hand? Try model-written support requests, each with its intent."
        self._welcome = kit.card(title="Start with a sample", subtitle=about, actions=[self.sample])
        parts = self._list_card, self.importer, self._welcome, self.view
        self.set_body(*(kit.show(part, False) for part in parts))
        kit.on_change(self.context, self._follow, "dataset")
        self.refresh()

    @property
    def dataset(self) -> Dataset | None:
        return self.wb.datasets[self.context.dataset] if self.context.dataset else None

    @property
    def selected_rows(self) -> list[int]:
        return list(self.view.rows.chosen().numbers.tolist()) if self.view.rows.grid.selected_count else []

    def refresh(self) -> None:
        self.run(lambda _: self.wb.datasets.survey(), lambda found: self._paint(*found), key="survey")

    def _paint(self, manifests: list[Manifest], damaged: dict[str, WorkbenchError]) -> None:
        was_empty = not self.listing.names
        self.listing.set(manifests, damaged)
        names, name = self.listing.names, self.context.dataset
        if name not in names and name not in self.wb.datasets:
            name = self.context.dataset = names[0] if names else ""
        self.listing.grid.value = name
        for part, shown in ((self._list_card, names), (self.importer.dismiss, names), (self._welcome, not names)):
            kit.show(part, bool(shown))
        kit.show(self.view, name in names)
        if not names:
            self.importer.aim_at(None)
            kit.show(self.importer)
        elif was_empty or (self.importer.target and self.importer.target.name != name):
            self.importer.aim_at(None)
            kit.show(self.importer, False)
        if name in names:
            self.view.show(name)

    def _follow(self, _: str) -> None:
        self.clear_notice()
        self.refresh()

    def _open_importer(self, target: Dataset | None) -> None:
        self.clear_notice()
        self.importer.aim_at(target)
        kit.show(self.importer)
        self.importer.dismiss.focus()  # which scrolls the form into view

    def _load_sample(self) -> None:
        create = self.wb.datasets.create_sample
        self.run(lambda _: create(), lambda new: self._imported(new, None), label="Importing", disable=[self.sample])

    def _imported(self, dataset: Dataset, appended: Change | None) -> None:
        kit.show(self.importer, False)
        self.context.dataset = dataset.name
        if appended:
            self.view.changes.announce(dataset, appended)
        else:
            report = dataset.import_report
            self.notify(f"{dataset.manifest.change}.", hint=html.join(*report.notes) if report else None)
            self.refresh()
