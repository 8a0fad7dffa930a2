"""Each example's outputs, and correcting one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ipywidgets import Textarea

from kiln_workbench.api.comparison import ExampleComparison
from kiln_workbench.api.job import BaseJob
from kiln_workbench.api.workbench import Workbench
from kiln_workbench.core.evaluation import ExampleResult
from kiln_workbench.views import html
from kiln_workbench.widgets import kit

_FILTERS: dict[str, Callable[[ExampleComparison], bool]] = {
    "All": lambda _: True,
    "Improved": lambda example: example.change == "improved",
    "Regressed": lambda example: example.change == "regressed",
    "Wrong": lambda example: example.candidate.outcome != "pass",
    "Cut off": lambda example: example.candidate.cut_off,
}
_NEEDS_BASELINE = ("Improved", "Regressed")


class Examples(kit.Panel):
    def __init__(self, wb: Workbench) -> None:
        super().__init__()
        self._wb = wb
        self._job: BaseJob | None = None
        self._examples: list[ExampleComparison] = []
        self.filter = kit.tabs(list(_FILTERS))
        self.grid = kit.Grid([], self._fetch, key="index", on_open=self._open, page_size=8, empty="None of these.")
        self.opened, self.ideal = kit.Html(), Textarea(rows=3)
        self.save = kit.button("Save correction", self._save)
        hint = "Once a job trains on this correction, this suite is no longer held out from it."
        self.correcting = kit.Fold("Correct this output", kit.field("It should have said", self.ideal, hint), self.save)
        kit.on_change(self.filter, lambda _: self._list())
        self.set_body(self.filter, self.grid, self.opened, self.correcting, self.notice)

    def load(self, job: BaseJob) -> None:
        self._job, self._examples = job, job.examples()
        labels = list(self._examples[0].results)
        compared = len(labels) > 1
        self.grid.columns = [
            kit.Column("input", "Prompt"),
            kit.Column("target", "Target", width=130),
            *[kit.Column("before", labels[0], width=170)] * compared,
            kit.Column("after", labels[-1], width=170),
            kit.Column("outcome", "Result", "badge", 160),
        ]
        names = [name for name in _FILTERS if compared or name not in _NEEDS_BASELINE]
        self.filter.options = [(f"{name} {sum(map(_FILTERS[name], self._examples)):,}", name) for name in names]
        self.filter.value = "All"
        self._list()

    def _list(self) -> None:
        self.grid.value = None
        self.opened.set()
        self.clear_notice()
        kit.show(self.correcting, False)
        self.grid.reload()

    def _fetch(self, offset: int, limit: int) -> tuple[list[dict[str, Any]], int]:
        kept = list(filter(_FILTERS[self.filter.value or "All"], self._examples))
        rows = [
            {
                "index": example.index,
                "input": example.input,
                "target": example.target,
                "before": example.baseline.output if example.baseline else None,
                "after": example.candidate.output,
                "outcome": [example.candidate.outcome, example.change if example.change != "tied" else None],
            }
            for example in kept[offset : offset + limit]
        ]
        return rows, len(kept)

    def _open(self, row: Any) -> None:
        example = self._examples[row["index"]]
        target = [html.el("div", "Target", cls="kw-label"), html.code(html.text(example.target or ""), block=True)]
        outputs = (_output(label, result) for label, result in example.results.items())
        self.opened.set(html.conversation(example.messages), html.columns(target, *outputs))
        self.ideal.value = example.target or ""
        self.clear_notice()
        kit.show(self.correcting)

    def _save(self) -> None:
        job, index, ideal = self._job, self.grid.value, self.ideal.value
        assert job is not None

        def saved(_: object) -> None:
            waiting = len(self._wb.corrections.active())
            self.notify("Correction saved.", hint=f"Train on corrections from the Train panel; {waiting:,} waiting.")

        self.run(lambda _: self._wb.corrections.add_example(job, index, ideal), saved, disable=[self.save])


def _output(label: str, result: ExampleResult) -> list[object]:
    cut_off = html.badge("cut off", "warning") if result.cut_off else None
    return [
        html.inline(html.el("span", label, cls="kw-label"), html.badge(result.outcome), cut_off),
        html.code(html.text(result.output) if result.output.strip() else html.muted("(nothing)"), block=True),
        html.muted(result.detail) if result.detail else None,
    ]
