"""An audit's result: how much leaks, and the pairs, a page at a time."""

from __future__ import annotations

from pathlib import Path

from markupsafe import Markup

from kiln_workbench.api.audit import Audit, Comparison
from kiln_workbench.views import html
from kiln_workbench.widgets import kit

PAGE_SIZE = 6


class Findings(kit.Panel):
    """`pairs.shown` are those on the page."""

    def __init__(self) -> None:
        super().__init__()
        self.audit: Audit | None = None
        self._shown: Comparison | None = None
        self.comparison, self.summary, self.advice = kit.tabs([]), kit.Html(), kit.Html()
        self.pairs = kit.Pages(
            "Pairs", lambda pairs: self._shown and pairs and self._shown.pairs_view(pairs), PAGE_SIZE
        )
        self.download = kit.Download("Download as HTML", self._save)
        top = kit.toolbar(html.heading("Findings"), self.comparison, kit.spacer(), self.download)
        self.set_body(kit.card(top, self.summary, self.advice, self.pairs))
        kit.on_change(self.comparison, lambda _: self._paint())

    def set(self, audit: Audit | None, advice: str = "") -> None:
        self.audit = None
        if audit is not None:
            # Only a dataset has several comparisons, so these titles are partitions' names and never users' text.
            several = audit.comparisons if len(audit.comparisons) > 1 else []
            self.comparison.options = [(f"{each.title} ({len(each.report):,})", at) for at, each in enumerate(several)]
            self.comparison.value = next((at for at, each in enumerate(several) if each.report), 0) if several else None
            kit.show(self.comparison, bool(several))
            self.advice.set(html.muted("The words that differ are ", html.el("mark", "marked"), f". {advice}"))
            self.audit = audit
            self._paint()
        kit.show(self, audit is not None)

    def _paint(self) -> None:
        if (audit := self.audit) is None:
            return
        self._shown = shown = audit.comparisons[self.comparison.value or 0] if audit.comparisons else None
        caveats = [html.note(caveat, "warning") for caveat in audit.caveats]
        self.summary.set(_verdict(shown) if shown else html.note(audit.summary), caveats)
        self.pairs.set(shown.report.pairs if shown else [])
        for part in (self.advice, self.pairs):
            kit.show(part, bool(self.pairs.shown))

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
