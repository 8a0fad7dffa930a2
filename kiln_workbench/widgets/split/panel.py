"""The split's settings beside the counts that they give. Nothing is written until Apply."""

from __future__ import annotations

import threading
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ipywidgets import Text

from kiln_workbench.api.change import Change
from kiln_workbench.api.dataset import Dataset
from kiln_workbench.api.split_preview import SplitPreview
from kiln_workbench.api.workbench import Workbench
from kiln_workbench.core.manifest import Manifest
from kiln_workbench.views import html
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.context import Context, DatasetPicker
from kiln_workbench.widgets.levels import level_field
from kiln_workbench.widgets.split.details import SplitDetails

if TYPE_CHECKING:
    from kiln_workbench.views.charts import SplitChart
    from kiln_workbench.views.figure import Chart

_CHART_WIDTH = 500


class SplitPanel(kit.Panel):
    """`settings` are the controls as keywords of `resplit`, and `preview` is the `SplitPreview` on show."""

    def __init__(self, wb: Workbench | None = None, dataset: str | None = None, *, context: Context | None = None):
        super().__init__()
        self.wb, self.context = wb or Workbench(), context or Context()
        self.dataset: Dataset | None = None
        self.preview: SplitPreview | None = None
        self._saved: Manifest | None = None
        self._prepared: object = None
        self._updating = threading.RLock()
        if dataset:
            self.context.dataset = self.wb.datasets[dataset].name

        self.picker, self.slider, self.seed = DatasetPicker(self.wb, self.context), kit.SplitSlider(), Text("0")
        self.link, link_field = level_field("Keep together", "prompt")
        self.stratify_by = kit.Choice(lambda _: self._update())
        self.chart, self.standing, self.confirm = kit.Html(), kit.Html(), kit.Confirm()
        self.details = SplitDetails(lambda field: setattr(self.stratify_by, "value", field))
        self.apply = kit.button("Apply", self._ask, "primary")
        self.reset = kit.button("Reset", self._reset, "quiet")
        self.onward = kit.button("Next: make a suite", lambda: self.context.go("suites"), "primary")
        self._footer = kit.toolbar(self.standing, kit.spacer(), self.reset, self.apply, self.onward)

        seed_field = kit.field("Seed", self.seed, "The same seed always gives the same split.")
        stratify_field = kit.field("Stratify by", self.stratify_by, "Gives each partition the same mix of labels.")
        shares = kit.row(kit.stack(self.picker, kit.field("Requested shares", self.slider)), self.chart)
        settings = kit.card(
            shares, kit.row(seed_field, link_field, stratify_field), self.notice, self._footer, self.confirm
        )
        to_datasets = kit.button("Import a dataset", lambda: self.context.go("datasets"), "primary")
        self._empty = kit.stack(
            html.empty("Nothing to split yet", "Import a dataset, then choose here how its rows are shared out."),
            kit.show(to_datasets, self.context.in_app),
        )
        self._main = kit.stack(settings, self.details)
        self.set_body(kit.show(self._empty, False), kit.show(self._main, False))

        for control in (self.slider, self.seed, self.link):
            kit.on_change(control, lambda _: self._update())
        kit.on_change(self.confirm, lambda _: kit.show(self._footer, not self.confirm.asking), "_dom_classes")
        self.context.observe(self._follow, "dataset")
        self._offer(None)
        self.refresh()

    @property
    def settings(self) -> dict[str, Any]:
        train, validation = self.slider.value
        return {
            "seed": self.seed.value,
            "train_percent": train,
            "validation_percent": validation,
            "link": self.link.value,
            "stratify_by": self.stratify_by.value or None,
        }

    def refresh(self) -> None:
        self.run(lambda _: self._read(), self._load, key="dataset", label="Opening the dataset")

    def _follow(self, _: object) -> None:
        self._saved = None
        self.confirm.dismiss()
        self.clear_notice()
        self._offer(None)
        # In the app, a hidden panel waits for its tab: a preview of a large dataset is not free.
        if not self.context.in_app or self.context.tab == "split":
            self.refresh()

    def _read(self) -> tuple[Dataset, Manifest, dict[str, bool]] | None:
        self.picker.refresh()
        kit.show(self._empty, not self.context.dataset)
        kit.show(self._main, bool(self.context.dataset))
        if not self.context.dataset:
            return None
        dataset = self.wb.datasets[self.context.dataset]
        return dataset, dataset.manifest, dataset.label_fields()

    def _load(self, found: tuple[Dataset, Manifest, dict[str, bool]] | None) -> None:
        """Settings that are being tried stay, unless the saved ones have changed under them."""
        before, self._saved, self._prepared = self._saved, None, None
        if found is None:
            self.dataset = self.preview = None
            return
        self.dataset, manifest, fields = found
        names = [name for name in dict.fromkeys([*fields, manifest.split_policy.stratify_by]) if name]
        self.stratify_by.offer([("nothing", ""), *((name, name) for name in names)])
        self.details.offer(names, next((name for name, repeats in fields.items() if repeats), None))
        if before is None or _split_of(before) != _split_of(manifest):
            self._set_controls(manifest)
        self._saved = manifest
        self._update()

    def _reset(self) -> None:
        self._saved = None
        self.refresh()

    def _set_controls(self, manifest: Manifest) -> None:
        config, policy = manifest.split_config, manifest.split_policy
        self.slider.value, self.seed.value = config.percents[:2], str(config.seed)
        self.link.value, self.stratify_by.value = policy.link, policy.stratify_by or ""

    def _basis(self) -> object:
        """Whatever makes a preview slow. While it stays the same, new percentages are nearly free."""
        return self.dataset, self.seed.value, self.link.value, self.stratify_by.value

    def _update(self) -> None:
        # Controls and finished work both lead here, and the settings that were read last must be queued last.
        with self._updating:
            self._request_preview()

    def _request_preview(self) -> None:
        dataset, settings, basis = self.dataset, self.settings, self._basis()
        if dataset is None or self._saved is None:
            return
        self.confirm.dismiss()
        self.details.outdate()
        if basis == self._prepared:
            self.run(lambda _: self._draw(dataset, settings, basis), self._show, key="counts", live=True)
            return

        def prepared(_: object) -> None:
            if basis == self._basis():
                self._prepared = basis
                self._update()

        self._prepared = None
        self._offer(None)
        if self.error:
            self.clear_notice()
        # Each level works on its own thread, so that going back from a slow one does not wait for it.
        lane = f"{dataset.name}/{settings['link']}"
        self.run(lambda _: dataset.preview_split(**settings), prepared, key=lane, label="Working out the split")

    @cached_property
    def _figure(self) -> SplitChart:
        from kiln_workbench.views.charts import SplitChart

        return SplitChart(_CHART_WIDTH)

    def _draw(self, dataset: Dataset, settings: dict[str, Any], basis: object) -> tuple[SplitPreview, Chart, object]:
        preview = dataset.preview_split(**settings)
        return preview, self._figure.draw(list(dict(preview.counts).values()), *preview.config.percents[:2]), basis

    def _show(self, drawn: tuple[SplitPreview, Chart, object]) -> None:
        preview, chart, basis = drawn
        if basis == self._basis() and self._saved:
            self.preview = preview
            self.chart.set(chart)
            self._offer(preview)
            self.details.follow(preview)

    def _offer(self, preview: SplitPreview | None) -> None:
        """The one next step. With no preview yet, the old chart fades and nothing can be applied."""
        saved = preview is not None and preview.is_saved
        kit.fade(self.chart, preview is None)
        self.apply.disabled = preview is None
        kit.show(self.apply, not saved)
        kit.show(self.reset, not saved)
        kit.show(self.onward, saved and self.context.in_app)
        if saved:
            self.standing.set(html.inline(html.badge("saved", "success"), html.muted("This is the dataset's split.")))
        else:
            if preview and not self.error:
                self.clear_notice()  # "Split applied" no longer describes the controls
            self.standing.set(html.inline(html.badge("preview"), html.muted("Nothing is written until you apply it.")))

    def _ask(self) -> None:
        dataset, settings = self.dataset, self.settings
        assert dataset is not None

        def ask(change: Change) -> None:
            if (dataset, settings) == (self.dataset, self.settings):
                message = html.el("div", html.el("b", change.consequences), html.muted(f"Then: {change.split_counts}."))
                self.confirm.ask(message, "Apply the split", lambda: write(change), bool(change.spoiled_suites))

        def write(shown: Change) -> None:
            self.run(
                lambda _: dataset.resplit(if_version=shown.previous_version, **settings),
                self._applied,
                label="Writing the split",
                disable=[self.apply],
            )

        self.run(
            lambda _: dataset.resplit(dry_run=True, **settings),
            ask,
            label="Counting the rows that move",
            disable=[self.apply],
        )

    def _applied(self, change: Change) -> None:
        hint = "Make those suites again from the new holdout." if change.spoiled_suites else None
        self.notify(f"Split applied. {change.consequences}", "warning" if hint else "success", hint)
        self.refresh()


def _split_of(manifest: Manifest) -> object:
    return manifest.name, manifest.split_config, manifest.split_policy
