"""How the adapter will be judged."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ipywidgets import Checkbox, FloatSlider, VBox

from kiln_workbench.api.suite import Suite
from kiln_workbench.api.workbench import Workbench
from kiln_workbench.core.rows import Partition
from kiln_workbench.views import html
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.choices import make_primary
from kiln_workbench.widgets.context import Context
from kiln_workbench.widgets.levels import level_field

HELD_OUT, DIAGNOSTIC, NONE = "Held-out evaluation", "Train-set diagnostic", "None"
_MEANINGS = {
    HELD_OUT: "Scored on examples that training never sees. Any overlap refuses the job.",
    DIAGNOSTIC: "Overlap is allowed, so the score shows memorization. It cannot gate.",
    NONE: "The adapter is trained and not scored.",
}


class EvaluationForm(VBox):  # type: ignore[misc]
    """`overlap_field` belongs among the advanced options."""

    def __init__(
        self, wb: Workbench, context: Context, on_change: Callable[[], object], make_suite: Callable[[], object]
    ) -> None:
        self._wb, self._context, self._changed = wb, context, on_change
        self._settled: tuple[str, str] | None = None
        self.mode, self.meaning = kit.tabs(list(_MEANINGS)), kit.Html()
        self.suite = kit.Choice(self._pick)
        self.make_suite = kit.show(kit.button("", make_suite), False)
        self.gate = Checkbox(True, description="Activate the adapter only if it passes a gate", indent=False)
        self.min_accuracy = FloatSlider(0.8, min=0, max=1, step=0.01, readout_format=".0%", continuous_update=False)
        self.overlap, self.overlap_field = level_field("Refuse overlap at", "near")
        self._suite_field = kit.field("Suite", self.suite)
        hint = "The whole 95% interval must clear it, with no regression on the baseline."
        self._bar_field = kit.field("Minimum accuracy", self.min_accuracy, hint)
        kit.on_change(self.mode, self._switch)
        for control in (self.gate, self.min_accuracy, self.overlap):
            kit.on_change(control, lambda _: on_change())
        parts = self.mode, self.meaning, self._suite_field, self.make_suite, self.gate, self._bar_field
        super().__init__(kit.card(*parts, title="Evaluation").children, _dom_classes=["kw-card"])

    @property
    def lacks_suite(self) -> bool:
        return self.mode.value != NONE and not self.suite.value

    @property
    def partition(self) -> Partition:
        """Where this mode's suite would come from."""
        return "train" if self._context.diagnostic else "holdout"

    def post_eval(self, base_adapter: str) -> dict[str, Any] | None:
        if self.mode.value == NONE:
            return None
        fields: dict[str, Any] = {"suite": self.suite.value, "baseline": base_adapter}
        if self._context.diagnostic:
            return fields | {"data_scope": "train-set-eval"}
        bar = round(self.min_accuracy.value, 4) if self.gate.value else None
        return fields | {"overlap": self.overlap.value, "min_accuracy": bar}

    def use(self, dataset: str, suite: str) -> None:
        """Keeps these two together, even if the suite comes from another dataset."""
        self._settled = dataset, suite
        self._context.dataset, self._context.suite = dataset, suite

    def refresh(self) -> None:
        context = self._context
        if context.diagnostic != (self.mode.value == DIAGNOSTIC):
            self.mode.value = DIAGNOSTIC if context.diagnostic else HELD_OUT
        mode, suites, family = self.mode.value, list(self._wb.suites), self._family()
        fitting = [suite.name for suite in suites if suite.dataset in family and self._fits(suite)]
        wanted, dataset = context.suite, context.dataset
        # A suite of some other dataset is used only if it was chosen for this one.
        others = set(self._wb.datasets.names()) - family
        strays = {suite.name for suite in suites if suite.dataset in others}
        kept = [] if wanted in strays and self._settled != (dataset, wanted) else [wanted]
        options = [(_label(suite), suite.name) for suite in suites]
        self.suite.offer([("Choose a suite", ""), *options], *filter(None, kept), *fitting, "")
        if (context.suite, context.dataset) == (wanted, dataset) and self.suite.value:
            context.suite = self.suite.value
        self.meaning.set(html.muted(_MEANINGS[mode]))
        self.make_suite.description = f"Make a suite from {self.partition}"
        make_primary(self.make_suite, self.lacks_suite)
        kit.show(self.make_suite, mode != NONE and not fitting and bool(dataset) and not context.corrections)
        kit.show(self._suite_field, mode != NONE and bool(suites))
        kit.show(self.gate, mode != NONE)
        kit.show(self._bar_field, mode == HELD_OUT and self.gate.value)
        kit.show(self.overlap_field, mode == HELD_OUT)

    def _family(self) -> set[str]:
        """The dataset, and the one that it was copied or sampled from."""
        name = self._context.dataset
        origin = self._wb.datasets[name].origin if name else None
        return {name, (origin or {}).get("dataset", name)}

    def _fits(self, suite: Suite) -> bool:
        return (suite.source_split == "train") == self._context.diagnostic

    def _pick(self, suite: str) -> None:
        self.use(self._context.dataset, suite)
        self._changed()

    def _switch(self, mode: str) -> None:
        self._context.diagnostic = diagnostic = mode == DIAGNOSTIC
        self.gate.disabled, self.gate.value = diagnostic, not diagnostic
        self._changed()


def _label(suite: Suite) -> str:
    return f"{suite.name} ({len(suite):,} examples, {suite.source_split or 'imported'})"
