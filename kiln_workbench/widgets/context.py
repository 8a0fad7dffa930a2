"""Where panels meet: what the user is looking at, and the picker that chooses a dataset."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ipywidgets import VBox
from traitlets import Bool, HasTraits, Unicode

from kiln_workbench.widgets import kit

if TYPE_CHECKING:
    from kiln_workbench.api.workbench import Workbench


class Context(HasTraits):
    """Names are "" for none. Outside the app there is no other panel to go to, and `in_app` is false."""

    tab = Unicode("datasets")
    dataset = Unicode()
    suite = Unicode()
    job = Unicode()
    base_adapter = Unicode()
    diagnostic = Bool(False)
    corrections = Bool(False)  # whether to train on them, in place of the dataset
    in_app = Bool(False)

    def shows(self, tab: str) -> bool:
        return not self.in_app or self.tab == tab

    def go(self, tab: str, **traits: str | bool) -> None:
        """The tab changes last, so that its panel finds the rest in place."""
        if "dataset" in traits:
            self.corrections = False
        for name, value in {**traits, "tab": tab}.items():
            self.set_trait(name, value)


class DatasetPicker(VBox):  # type: ignore[misc]
    """Shows each dataset with its three counts, and follows and sets `context.dataset`. Empty until `refresh()`."""

    def __init__(self, wb: Workbench, context: Context, label: str = "Dataset") -> None:
        self._wb, self._context = wb, context
        self.dropdown = kit.Choice(lambda name: context.set_trait("dataset", name))
        super().__init__(kit.field(label, self.dropdown).children, _dom_classes=["kw-field"])
        context.observe(self._follow, "dataset")

    @property
    def value(self) -> str:
        return self.dropdown.value or ""

    @value.setter
    def value(self, name: str) -> None:
        self._context.dataset = name

    def refresh(self) -> None:
        """Lists the datasets as they are now. If the chosen one is gone, the latest takes its place."""
        names = self._list()
        if self._context.dataset not in names:
            self._context.dataset = names[0] if names else ""

    def close(self) -> None:
        if self.comm:
            self._context.unobserve(self._follow, "dataset")
        super().close()

    def _list(self) -> list[str]:
        options = {f"{each.name} ({each.split_counts})": each.name for each in self._wb.datasets.survey()[0]}
        self.dropdown.offer(options.items(), self._context.dataset)
        return list(options.values())

    def _follow(self, _: object) -> None:
        if self._context.dataset != self.value:
            self._list()
