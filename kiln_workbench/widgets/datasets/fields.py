"""Fields and wording that several forms share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime

from ipywidgets import Dropdown, VBox

from kiln_workbench.core.errors import RowProblem
from kiln_workbench.core.pins import Label, checked_label
from kiln_workbench.core.wording import counted
from kiln_workbench.views import html
from kiln_workbench.widgets import kit

_NO_LABEL = "No label"
_LABELS = {
    _NO_LABEL: "The split's seed and percentages place each row.",
    "Both": "Trained on, and open to diagnostic suites only.",
    "Training": "Pinned to train, with every related row.",
    "Evaluation": "Pinned to holdout, with every related row.",
    "Optimize": "80% to train and 20% to holdout.",
}


class LabelField(VBox):  # type: ignore[misc]
    """The line under the choice says what it does."""

    def __init__(self) -> None:
        self.choice, self._meaning = Dropdown(options=list(_LABELS)), kit.Html()
        super().__init__([*kit.field("Label", self.choice).children, self._meaning], _dom_classes=["kw-field"])
        kit.on_change(self.choice, self._explain)
        self._explain(self.choice.value)

    @property
    def value(self) -> Label | None:
        return checked_label(None if self.choice.value == _NO_LABEL else self.choice.value)

    @value.setter
    def value(self, label: Label | None) -> None:
        self.choice.value = label.capitalize() if label else _NO_LABEL

    def _explain(self, name: str) -> None:
        self._meaning.set(html.muted(_LABELS[name]))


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


def any_or_one(any_of_them: str, values: Iterable[str]) -> list[tuple[str, str]]:
    """Options for a `kit.Choice`, in which "" leaves the choice open."""
    return [(any_of_them, ""), *((value, value) for value in values if value)]


def local_time(stamp: str) -> str:
    """A manifest that Kiln wrote may have no time, or one that we cannot read."""
    try:
        return f"{datetime.fromisoformat(stamp).astimezone():%Y-%m-%d %H:%M}"
    except ValueError:
        return stamp
