"""What lies behind a split's counts: components, lengths and labels. They follow once the controls rest."""

from __future__ import annotations

import time
from collections.abc import Callable

from markupsafe import Markup

from kiln_workbench.api.split_preview import SplitPreview
from kiln_workbench.core.rows import PARTITIONS, Progress
from kiln_workbench.core.stratify import Balance
from kiln_workbench.core.wording import counted
from kiln_workbench.views import html
from kiln_workbench.widgets import kit

_REST_SECONDS = 0.3
_CHART_WIDTH = 480
_LABELS_NAMED = 8


class SplitDetails(kit.Panel):
    """`balance` is the `Balance` on show. `stratify(field)` is called when the user wants to mend it."""

    def __init__(self, stratify: Callable[[str], object]) -> None:
        super().__init__()
        self.balance: Balance | None = None
        self._preview: SplitPreview | None = None
        self._stratified_by: str | None = None
        self.warning, self.sizes, self.lengths, self.largest, self.labels = (kit.Html() for _ in range(5))
        self.label_field = kit.Choice(lambda _: self.follow(self._preview) if self._preview else None)
        self.mend = kit.show(kit.button("Stratify by this", lambda: stratify(str(self.label_field.value))), False)
        self._cards = kit.stack(
            kit.row(
                kit.card(self.sizes, title="Components", subtitle="Related rows form one, which is never divided."),
                kit.card(self.lengths, title="Row lengths", subtitle="In a fair split, the three shapes are alike."),
            ),
            kit.row(
                kit.card(self.largest, title="Largest components"),
                kit.card(self.labels, self.mend, title="Label balance", actions=[self.label_field]),
            ),
        )
        self.set_body(self.warning, kit.show(self._cards, False))

    def offer(self, fields: list[str], likeliest: str | None) -> None:
        self.label_field.offer(((name, name) for name in fields), self.label_field.value, likeliest)
        kit.show(self.label_field, bool(fields))

    def outdate(self) -> None:
        self._preview = None
        kit.fade(self)

    def follow(self, preview: SplitPreview) -> None:
        if self._stratified_by != (field := preview.policy.stratify_by):
            self._stratified_by, self.label_field.value = field, field or self.label_field.value
        self._preview = preview
        self.run(lambda progress: self._draw(preview, progress), key="details")

    def _draw(self, preview: SplitPreview, progress: Progress) -> None:
        from kiln_workbench.views import charts

        field = self.label_field.value
        views: dict[kit.Html, Callable[[], object]] = {
            self.warning: lambda: preview.warning and html.note(preview.warning, "warning", _advice(preview)),
            self.sizes: lambda: charts.component_sizes(preview.component_sizes(), _CHART_WIDTH),
            self.largest: lambda: _largest(preview),
            self.lengths: lambda: charts.lengths(preview.lengths(), "Bytes", _CHART_WIDTH),  # type: ignore[arg-type]
            self.labels: lambda: self._labels(preview, field),
        }
        time.sleep(_REST_SECONDS)
        drawn: dict[kit.Html, object] = {}
        for place, view in views.items():
            # Drawing competes with the slider's chart, so it stops as soon as a control moves.
            progress(len(drawn) / len(views))
            if preview is not self._preview:
                return
            drawn[place] = view()
        if preview is self._preview:
            for place, fragment in drawn.items():
                place.set(fragment)
            kit.show(self.mend, bool(self.balance and self.balance.missing) and field != preview.policy.stratify_by)
            kit.show(self._cards)
            kit.fade(self, False)

    def _labels(self, preview: SplitPreview, field: str | None) -> object:
        from kiln_workbench.views import charts

        self.balance = balance = preview.balance(field) if field else None
        if balance is None:
            return html.muted("No field of these rows looks like a label.")
        commonest = (-balance.counts.sum(axis=1)).argsort(kind="stable")[: charts.MOST_LABELS]
        counts = {
            balance.names[at]: dict(zip(PARTITIONS, balance.counts[at].tolist(), strict=True)) for at in commonest
        }
        gaps = [_gap(partition, names) for partition, names in balance.missing.items()]
        return html.flow(
            charts.label_balance(counts, _CHART_WIDTH, len(balance.names)),
            gaps or html.muted("No partition lacks a label."),
        )


def _advice(preview: SplitPreview) -> str:
    lower = "keep less together, or " * (preview.policy.link != "declared")
    return f"The counts cannot follow the shares. If those rows are not really related, {lower}mend what they share."


def _largest(preview: SplitPreview) -> Markup:
    rows = [
        (each.rows, html.badge(each.split), str(each.first_row_number), html.text("\n".join(each.tied_by)))
        for each in preview.largest_components()
    ]
    if not rows:
        return html.muted("No two rows are related, so each is a component of its own.")
    return html.flow(
        html.table(["Rows", "Partition", "First row", "Tied by"], rows),
        html.muted(f"In all, {preview.num_rows:,} rows form {counted(preview.num_components, 'component')}."),
    )


def _gap(partition: str, names: list[str]) -> Markup:
    listed = ", ".join(name if len(name) <= 40 else f"{name[:39]}…" for name in names[:_LABELS_NAMED])
    rest = f" and {len(names) - _LABELS_NAMED:,} more" if len(names) > _LABELS_NAMED else ""
    return html.note(f"{partition.capitalize()} has no row labelled {listed}{rest}.", "warning")
