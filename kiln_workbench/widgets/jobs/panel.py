"""The queue: a card for each job, and the chosen one in full."""

from __future__ import annotations

import threading
from typing import NamedTuple

from kiln_workbench.api.job import EvalJob, Job
from kiln_workbench.api.workbench import Workbench
from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.views import html
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.context import Context
from kiln_workbench.widgets.jobs.cards import card
from kiln_workbench.widgets.jobs.comparing import Comparing
from kiln_workbench.widgets.jobs.detail import Detail

_CARDS_AT_FIRST, _CARDS_MORE = 6, 24


class _Entry(NamedTuple):
    job: Job | EvalJob
    submitted_unix_ms: int
    finished: bool
    card: list[object]


class JobsPanel(kit.Panel):
    """`job` is the chosen one; `open_job(id)` chooses another."""

    def __init__(self, wb: Workbench | None = None, *, context: Context | None = None) -> None:
        super().__init__()
        self.wb, self.context = wb or Workbench(), context or Context()
        self._entries: dict[str, _Entry] = {}
        self._most_cards, self._updating = _CARDS_AT_FIRST, threading.Lock()
        self.cards, self.more = kit.Cards(self.open_job), kit.button("Show older jobs", self._show_more, "quiet")
        self.detail, self.comparing = Detail(self.wb, self.context, self.refresh), Comparing(self.wb)
        self.compare = kit.Fold("Compare jobs", self.comparing)
        start = kit.button("Train an adapter", lambda: self.context.go("train"), "primary")
        advice = html.empty("No jobs yet", "Submit one from the Train panel. It keeps running if you close this page.")
        self._empty = kit.stack(advice, start if self.context.in_app else None).add_class("kw-centred")
        kit.on_change(self.compare, lambda _: self._refresh_comparison(), "unfolded")
        hidden = (self._empty, self.more, self.compare, self.detail)
        self.set_body(self.cards, *(kit.show(part, False) for part in hidden))
        if not self.context.in_app:
            self.refresh()
        self.poll(self._tick)

    @property
    def job(self) -> Job | EvalJob | None:
        return self.detail.job if self._entries else None

    def open_job(self, job_id: str) -> None:
        self.context.job = job_id
        self.refresh()

    def refresh(self) -> None:
        self.run(lambda _: self._update(), key="jobs", live=True)

    def _tick(self) -> None:
        if self.context.shows("jobs"):
            self._update()

    def _show_more(self) -> None:
        self._most_cards += _CARDS_MORE
        self.refresh()

    def _update(self) -> None:
        with self._updating:
            self._show_jobs()

    def _show_jobs(self) -> None:
        wanted, before = self.context.job, self._entries
        jobs: list[Job | EvalJob] = [*self.wb.jobs, *self.wb.jobs.evals]
        newest_first = sorted(filter(None, map(self._entry, jobs)), key=lambda entry: -entry.submitted_unix_ms)
        self._entries = entries = {entry.job.id: entry for entry in newest_first}
        chosen = wanted if wanted in entries else next(iter(entries), "")
        if self.context.job == wanted:
            self.context.job = chosen
        shown = [
            entry
            for at, entry in enumerate(newest_first)
            if at < self._most_cards or not entry.finished or entry.job.id == chosen
        ]
        self.cards.set({entry.job.id: entry.card for entry in shown})
        self.cards.value = chosen
        kit.show(self._empty, not entries)
        kit.show(self.cards, bool(entries))
        kit.show(self.more, len(shown) < len(entries))
        kit.show(self.compare, sum(isinstance(job, Job) for job in jobs) > 1)
        if chosen:
            self.detail.update(entries[chosen].job)
        kit.show(self.detail, bool(chosen))
        if _standings(before) != _standings(entries):
            self._refresh_comparison()

    def _entry(self, job: Job | EvalJob) -> _Entry | None:
        known = self._entries.get(job.id)
        if known and known.finished:
            return known
        try:
            status = job.status
            return _Entry(job, status.submitted_unix_ms, status.finished, card(job, status))
        except WorkbenchError as error:
            if error.code.endswith("job_not_found"):  # deleted since it was listed
                return None
            raise

    def _refresh_comparison(self) -> None:
        if self.compare.unfolded:
            self.comparing.refresh()


def _standings(entries: dict[str, _Entry]) -> dict[str, bool]:
    return {job_id: entry.finished for job_id, entry in entries.items()}
