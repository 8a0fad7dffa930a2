"""The ways from a dataset to the other panels."""

from __future__ import annotations

from functools import partial

from kiln_workbench.core.wording import counted
from kiln_workbench.views import html
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.context import Context
from kiln_workbench.widgets.datasets.changes import Changes, Shown


class NextSteps:
    """`buttons` go beside the dataset's name. `offer` appears when "Add eval" meets rows labelled Both."""

    def __init__(self, context: Context, changes: Changes) -> None:
        self._context, self._changes = context, changes
        self._shown: Shown | None = None
        self._labelled_both = 0
        self.split = kit.button("Split", partial(self._go, "split"))
        self.add_eval = kit.button("Add eval", self._add_eval, "primary")
        self.fine_tune = kit.button("Fine-tune", partial(self._go, "train"))
        self.buttons = [self.split, self.add_eval, self.fine_tune] if context.in_app else []
        self.optimize = kit.button("Label them Optimize", self._optimize, "primary")
        self.diagnostic = kit.button("Make a diagnostic", partial(self._go, "suites", diagnostic=True))
        self.holdout = kit.button("Use the other rows' holdout", partial(self._go, "suites"))
        self._why = kit.Html()
        choices = kit.toolbar(self.optimize, self.diagnostic, self.holdout, kit.button("Cancel", self._fold, "quiet"))
        self.offer = kit.stack(self._why, choices).add_class("kw-tray")
        self._fold()

    def show(self, shown: Shown, labelled_both: int) -> None:
        self._shown, self._labelled_both = shown, labelled_both
        self._fold()

    def _fold(self) -> None:
        kit.show(self.offer, False)

    def _go(self, tab: str, diagnostic: bool = False) -> None:
        assert self._shown
        self._fold()
        self._context.go(tab, dataset=self._shown.manifest.name, diagnostic=diagnostic)

    def _add_eval(self) -> None:
        if not (self._shown and self._labelled_both):
            self._go("suites")
            return
        title = f"A score on the {counted(self._labelled_both)} labelled Both would not be held out"
        why = "They are all trained on. Optimize holds out 20% of them. A diagnostic scores train, and cannot gate."
        self._why.set(html.heading(title, subtitle=why))
        kit.show(self.holdout, self._shown.manifest.split_counts.holdout > 0)
        kit.show(self.offer)

    def _optimize(self) -> None:
        assert self._shown
        dataset = self._shown.dataset
        pin = partial(dataset.pin, dataset.find(label="both"), "optimize")
        self._fold()
        self._changes.make(self._shown, pin, "Label and go on", then=partial(self._go, "suites"))
