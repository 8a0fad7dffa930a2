"""An audit's result: how much leaks, and the pairs, a page at a time."""

from __future__ import annotations

from pathlib import Path

from markupsafe import Markup

from kiln_workbench.api.audit import Audit, Comparison
from kiln_workbench.core.overlap.report import Pair
from kiln_workbench.views import html
from kiln_workbench.widgets import kit

PAGE_SIZE = 6


class Findings(kit.Panel):
    """`pairs` are those on the page."""

    def __init__(self) -> None:
        super().__init__()
        self.audit: Audit | None = None
        self.pairs: list[Pair] = []
        self._offset = 0
        self.comparison, self.summary, self.page, self.place = kit.tabs([]), kit.Html(), kit.Html(), kit.Html()
        self.advice = kit.Html()
        self.previous = kit.button("Previous", lambda: self._turn_to(self._offset - PAGE_SIZE))
        self.next = kit.button("Next", lambda: self._turn_to(self._offset + PAGE_SIZE))
        self.download = kit.Download("Download as HTML", self._save)
        self._pager = kit.toolbar(self.place, kit.spacer(), self.previous, self.next)
        top = kit.toolbar(html.heading("Findings"), self.comparison, kit.spacer(), self.download)
        self.set_body(kit.card(top, self.summary, self.advice, self._pager, self.page))
        kit.on_change(self.comparison, lambda _: self._turn_to(0))

    def set(self, audit: Audit | None, advice: str | None = None) -> None:
        self.audit = None
        self.advice.set(html.note(advice) if audit and advice else None)
        if audit is not None:
            # Only a dataset has several comparisons, so these titles are partitions' names and never users' text.
            several = audit.comparisons if len(audit.comparisons) > 1 else []
            self.comparison.options = [(f"{each.title} ({len(each.report):,})", at) for at, each in enumerate(several)]
            self.comparison.value = next((at for at, each in enumerate(several) if each.report), 0) if several else None
            kit.show(self.comparison, bool(several))
        self.audit = audit
        self._turn_to(0)
        kit.show(self, audit is not None)

    def _turn_to(self, offset: int) -> None:
        audit = self.audit
        shown = audit.comparisons[self.comparison.value or 0] if audit is not None and audit.comparisons else None
        every = shown.report.pairs if shown else []
        self._offset, self.pairs = offset, list(every[offset : offset + PAGE_SIZE])
        self.previous.disabled, self.next.disabled = offset == 0, offset + PAGE_SIZE >= len(every)
        kit.show(self._pager, bool(every))
        for button in (self.previous, self.next):
            kit.show(button, len(every) > PAGE_SIZE)
        where = f"Pairs {offset + 1:,}–{offset + len(self.pairs):,} of {len(every):,}. The words that differ are "
        self.place.set(html.muted(where, html.el("mark", "marked"), "."))
        self.page.set(shown.pairs_view(self.pairs) if shown and every else None)
        if audit is not None:
            caveats = [html.note(caveat, "warning") for caveat in audit.caveats]
            self.summary.set(_verdict(shown) if shown else html.note(audit.summary), caveats)

    def _save(self, folder: Path) -> Path:
        assert self.audit is not None
        return self.audit.save(folder / "leak-audit.html")


def _verdict(comparison: Comparison) -> Markup:
    report = comparison.report
    if not report:
        return html.note(report.summary, "success", "A leak of a kind that this level does not see may remain.")
    leaked = len(report.example_indices)
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in report.counts.items())
    return html.tiles(
        html.tile("Leaked share", f"{leaked / report.num_examples:.1%}", f"at level {report.level}"),
        html.tile("Leaked rows", leaked, f"of {report.num_examples:,} in {comparison.eval}"),
        html.tile("Rows that leak them", len(report.row_numbers), f"of {report.num_rows:,} in {comparison.train}"),
        html.tile("Pairs", len(report), kinds),
    )
