"""Fields and wording that several forms share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import datetime

from ipywidgets import Dropdown, VBox

from kiln_workbench.core.errors import RowProblem
from kiln_workbench.views import html
from kiln_workbench.widgets import kit

_LABELS = {
    None: ("None", "The dataset's seed and percentages place each row."),
    "both": ("Both", "Trained on, and open to diagnostic suites only."),
    "training": ("Training", "Pinned to train, with every related row."),
    "evaluation": ("Evaluation", "Pinned to holdout, with every related row."),
    "optimize": ("Optimize", "80% to train and 20% to holdout."),
}


class LabelField(VBox):  # type: ignore[misc]
    """`choice.value` is a label or None. The line under it says what that does."""

    def __init__(self) -> None:
        self.choice, meaning = Dropdown(options=[(name, label) for label, (name, _) in _LABELS.items()]), kit.Html()

        def explain(_: object) -> None:
            meaning.set(html.muted(_LABELS[self.choice.value][1]))

        # A dropdown takes the value None to mean that nothing is chosen, and then shows a blank.
        def mend_blank(index: int | None) -> None:
            if index is None:
                self.choice.index = 0

        kit.on_change(self.choice, explain)
        kit.on_change(self.choice, mend_blank, "index")
        explain(None)
        super().__init__([*kit.field("Label", self.choice).children, meaning], _dom_classes=["kw-field"])


class BadRows(VBox):  # type: ignore[misc]
    """Every row that an import cannot use, and the choice to go on without them."""

    def __init__(self, on_skip: Callable[[], object]) -> None:
        self.problems: Sequence[RowProblem] = ()
        columns = [kit.Column("line", "Line", "number", 80), kit.Column("cause", "Cause")]
        self.grid = kit.Grid(columns, self._fetch, key="line", page_size=6)
        self._note, self.skip = kit.Html(), kit.button("Skip them and import the rest", on_skip)
        super().__init__([self._note, self.grid, self.skip], _dom_classes=["kw-stack"])
        self.set(())

    def set(self, problems: Sequence[RowProblem]) -> None:
        self.problems = problems
        message = f"{counted(len(problems))} cannot be used, so nothing was imported."
        self._note.set(html.note(message, "error", "Mend the file and try again, or leave these rows out."))
        self.grid.reload()
        kit.show(self, bool(problems))

    def _fetch(self, offset: int, limit: int) -> tuple[list[dict[str, object]], int]:
        return [problem._asdict() for problem in self.problems[offset : offset + limit]], len(self.problems)


def offer(dropdown: Dropdown, nothing: str, values: Sequence[str]) -> None:
    """Keeps the choice if it is still on offer. "" stands for none of them."""
    options, chosen = ((nothing, ""), *((value, value) for value in values if value)), dropdown.value
    if options != dropdown.options:
        dropdown.options = options
        dropdown.value = chosen if chosen in values else ""


def counted(count: int, noun: str = "row") -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def local_time(stamp: str) -> str:
    """A manifest that Kiln wrote may have no time, or one that we cannot read."""
    try:
        return f"{datetime.fromisoformat(stamp).astimezone():%Y-%m-%d %H:%M}"
    except ValueError:
        return stamp
