"""Making a suite from a dataset's partition, with a live preview."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ipywidgets import Text

from kiln_workbench.api.suite import Suite
from kiln_workbench.api.synthesis import SuitePreview
from kiln_workbench.api.workbench import Workbench
from kiln_workbench.core.strategies import STRATEGIES, suggest_strategies
from kiln_workbench.views import html
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.choices import ScorerField, make_primary, name_in
from kiln_workbench.widgets.context import Context, DatasetPicker
from kiln_workbench.widgets.levels import level_field
from kiln_workbench.widgets.suites.preview import ExampleBrowser
from kiln_workbench.widgets.suites.saving import save_suite

_ROWS_PREVIEWED = 2000
_PARTITIONS = [
    ("holdout", "holdout"),
    ("validation", "validation"),
    ("train, for a diagnostic only", "train"),
]


class SynthesisForm(kit.Panel):
    """`settings` are the controls as keywords of `synthesize`, and `preview` is what they would make."""

    def __init__(self, wb: Workbench, context: Context, on_made: Callable[[Suite], object]) -> None:
        super().__init__()
        self._wb, self._context, self._made = wb, context, on_made
        self.preview: SuitePreview | None = None
        self._offered_for, self._for_diagnostic, self._previewed = "", False, object()
        self.picker, self.name = DatasetPicker(wb, context), Text()
        self.partition = kit.Choice(lambda _: self.refresh(), _PARTITIONS)
        self.strategy, self.scorer = kit.Choice(lambda _: self.refresh()), ScorerField("Scorer", self.refresh)
        self.overlap, overlap_field = level_field("Leave out what overlaps train at", "near")
        self.max_examples = Text(placeholder="All", continuous_update=False)
        self.suggestion, self.summary, self.confirm = kit.Html(), kit.Html(), kit.Confirm()
        self.browser = ExampleBrowser("First examples", page_size=5)
        self.create = kit.button("Create suite", self._create, "primary")
        most = kit.field("Most examples", self.max_examples, "A seeded sample, for a quicker evaluation.")
        self.options = kit.Fold("Scorer and overlap", self.scorer, overlap_field, most)
        strategy = kit.field("Strategy", self.strategy)
        strategy.children += (self.suggestion,)
        named = kit.field("Suite name", self.name)
        form = kit.stack(
            self.picker, kit.field("Partition", self.partition), strategy, named, self.options, self.create
        )
        self._shown = kit.stack(self.summary, self.browser)
        self._main = kit.row(form, kit.stack(self.notice, self._shown), weights=[3, 5])
        self._empty = kit.Html(html.empty("No dataset yet", "Import one first, or import a suite from a file."))
        self.set_body(kit.show(self._empty, False), self._main, self.confirm)
        for control in (self.overlap, self.max_examples):
            kit.on_change(control, lambda _: self.refresh())

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "source_split": self.partition.value,
            "strategy": self.strategy.value,
            "scorer": self.scorer.scorer(),
            "overlap": self.overlap.value,
            "sampling": {"max_examples": self.max_examples.value.strip() or None},
        }

    def refresh(self) -> None:
        self.confirm.dismiss()
        self.run(lambda _: self._look(), key="preview", label="Previewing the suite")

    def _look(self) -> None:
        self.picker.refresh()
        name = self._context.dataset
        kit.show(self._empty, not name)
        kit.show(self._main, bool(name))
        if not name:
            return
        dataset = self._wb.datasets[name]
        manifest = dataset.manifest
        if name != self._offered_for:
            self._offer_strategies(manifest.stats.num_with_tool_calls > 0)
            self._offered_for, self.name.value = name, ""
        if self._context.diagnostic != self._for_diagnostic:
            self._for_diagnostic = self._context.diagnostic
            self.partition.offer(_PARTITIONS, "train" if self._for_diagnostic else "holdout")
        self.name.placeholder = f"{name}-{self.partition.value}"
        made = {(suite.dataset, suite.source_split) for suite in self._wb.suites}
        make_primary(self.create, (name, self.partition.value) not in made)
        try:
            settings = self.settings
            basis = name, manifest.updated_at, manifest.version, settings
            if basis != self._previewed:
                kit.fade(self._shown)
                preview = dataset.preview_suite(**settings, head_n=_ROWS_PREVIEWED)
                self._show(preview, getattr(manifest.split_counts, settings["source_split"]), settings["source_split"])
                self._previewed = basis
        except Exception:
            self.preview, self._previewed = None, None
            raise
        finally:
            kit.fade(self._shown, False)
            kit.show(self._shown, self.preview is not None)

    def _offer_strategies(self, has_tool_calls: bool) -> None:
        suited = suggest_strategies(has_tool_calls)
        self.strategy.offer([(STRATEGIES[name], name) for name in dict.fromkeys([*suited, *STRATEGIES])], suited[0])
        advice = "These rows hold tool calls, so the tool strategies come first."
        self.suggestion.set(html.muted(advice) if has_tool_calls else None)

    def _show(self, preview: SuitePreview, rows: int, partition: str) -> None:
        stats = preview.stats
        whole = stats.trajectories_seen >= rows
        skipped = {name.removeprefix("skipped_"): count for name, count in stats if name.startswith("skipped_")}
        reasons = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in skipped.items() if count)
        caution = "The model trains on these rows, so this suite can show memorization but cannot gate."
        self.summary.set(
            html.tiles(
                html.tile(partition.capitalize(), rows, "rows" if whole else f"rows; {_ROWS_PREVIEWED:,} previewed"),
                html.tile("Examples", stats.sample_kept, "in the suite" if whole else "from the rows previewed"),
                html.tile("Left out", len(preview.left_out), reasons or "none"),
            ),
            html.note(caution, "warning") if partition == "train" else None,
        )
        self.browser.set(preview.examples, preview.default_scorer, preview.left_out)
        self.preview = preview

    def _create(self) -> None:
        dataset, name, settings = self._wb.datasets[self._context.dataset], name_in(self.name), self.settings

        def make(force: bool) -> None:
            def work(_: object) -> Suite:
                return dataset.synthesize(name, **settings, force=force)

            self.run(work, self._made, label="Making the suite", disable=[self.create])

        save_suite(self._wb, name, self.confirm, make)
