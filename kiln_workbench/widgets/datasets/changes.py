"""Every change that the page makes to a dataset: checked against what was shown, announced, and open to undo."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from ipywidgets import Widget

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.manifest import Manifest
from kiln_workbench.views import html
from kiln_workbench.widgets import kit

if TYPE_CHECKING:
    from kiln_workbench.api.change import Change
    from kiln_workbench.api.dataset import Dataset


class Shown(NamedTuple):
    """A dataset, and the version of it that the page's row numbers belong to."""

    dataset: Dataset
    manifest: Manifest

    @classmethod
    def now(cls, dataset: Dataset) -> Shown:
        return cls(dataset, dataset.manifest)

    @property
    def dataset_key(self) -> str:
        """The same through edits and a rename, and different for a new dataset under an old name."""
        return self.manifest.created_at or self.manifest.name

    def is_current(self) -> bool:
        # Not by number alone: a dataset that was deleted and imported again starts from 1.
        return self.dataset.path.is_dir() and self.dataset.manifest == self.manifest


class Changes(kit.Panel):
    def __init__(self, on_changed: Callable[[], object]) -> None:
        super().__init__()
        self.on_changed = on_changed
        self.confirm, self.undo, self.done = kit.Confirm(), kit.button("Undo", self._undo), kit.Html()
        self._done_bar = kit.toolbar(self.done, self.undo).add_class("kw-done")
        self._last: tuple[Shown, int] | None = None
        self._listed_at = ""
        self.set_body(self.confirm, self._done_bar)
        self.reset()

    def make(
        self,
        shown: Shown,
        change: Callable[..., Change],
        verb: str,
        *,
        question: str | None = None,
        then: Callable[[], object] | None = None,
        disable: Sequence[Widget] = (),
    ) -> None:
        """`change` takes `dry_run` and `if_version`. If it moves rows, or there is a `question`, the user is asked."""

        def attempt(dry_run: bool) -> Change:
            self.require_current(shown)
            return change(dry_run=dry_run, if_version=shown.manifest.version)

        def first(_: object) -> Change:
            planned = attempt(True)
            return planned if question or planned.num_moved else attempt(False)

        def report(outcome: Change) -> None:
            if outcome.dry_run and self._request is not request:  # the user has turned to something else
                return
            if outcome.dry_run:
                message = html.el("b", question, " ") if question else None, outcome.consequences
                go_on = partial(self.run, lambda _: attempt(False), report, label="Saving", disable=disable)
                self.confirm.ask(html.el("div", message), verb, go_on, danger=bool(question))
                return
            if then:
                then()
            self.announce(shown.dataset, outcome)

        self.reset()
        request = self._request
        self.run(first, report, label="Saving", disable=disable)

    def require_current(self, shown: Shown) -> None:
        if not shown.is_current():
            self.on_changed()
            message = f"{shown.manifest.name!r} was changed elsewhere ({shown.dataset.manifest.change})."
            raise WorkbenchError("dataset_changed", message, "Nothing was done. The page now shows it; try again.")

    def announce(self, dataset: Dataset, change: Change) -> None:
        now = Shown.now(dataset)
        self._last = now, change.previous_version
        self.done.set(html.note(f"{change.summary}.", "success", change.consequences if change.num_moved else None))
        kit.show(self.undo, now.manifest.version == change.previous_version + 1)
        self._show_done()
        self.on_changed()

    def caught_up(self, shown: Shown) -> None:
        """A change is reported once the grid has caught up with it, so the next one starts from the right rows."""
        self._listed_at = shown.manifest.updated_at
        self._show_done()

    def reset(self) -> None:
        self._last, self._request = None, object()
        self.confirm.dismiss()
        self.clear_notice()
        self._show_done()

    def _show_done(self) -> None:
        last = self._last
        kit.show(self._done_bar, last is not None and last[0].manifest.updated_at <= self._listed_at)

    def _undo(self) -> None:
        if self._last:
            shown, version = self._last
            self.make(shown, partial(shown.dataset.restore, version), "Undo")
