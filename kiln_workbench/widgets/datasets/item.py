"""One row, beside the grid: what it says, where it is and why, and the way to edit it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from markupsafe import Markup

from kiln_workbench.api.items import Item
from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.rows import completions_of
from kiln_workbench.core.wording import counted
from kiln_workbench.views import html
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.datasets.changes import Changes, Shown
from kiln_workbench.widgets.datasets.item_form import ItemForm, as_json

_TIE_COLUMNS = [
    kit.Column("row_number", "Row", "number", 72),
    kit.Column("reason", "Why", width=190),
    kit.Column("input", "Input"),
]


class _Loaded(NamedTuple):
    shown: Shown
    item: Item
    ties: list[dict[str, object]]
    component_size: int


class ItemView(kit.Panel):
    """`on_shown` gets the number of the row on show, or None once it is closed."""

    def __init__(self, changes: Changes, on_shown: Callable[[int | None], object]) -> None:
        super().__init__()
        self._changes, self._on_shown = changes, on_shown
        self._loaded: _Loaded | None = None
        self.editing = False
        self.form = ItemForm()
        self.edit, self.save = (
            kit.button("Edit", partial(self._set_editing, True)),
            kit.button("Save", self._save, "primary"),
        )
        self.discard = kit.button("Cancel", partial(self._set_editing, False), "quiet")
        self.dismiss = kit.button("Close", self.hide, "quiet")
        self.ties = kit.Grid(_TIE_COLUMNS, self._tie_page, key="row_number", on_open=self._open_tie, page_size=4)
        self.title, self.said, self.about, self.tied, self._more = (kit.Html() for _ in range(5))
        self._view = kit.stack(self.said, self.about, self.tied, self.ties, self._more)
        top = kit.toolbar(self.title, kit.spacer(), self.edit, self.dismiss, self.discard, self.save)
        self.set_body(kit.card(top, self.notice, self._view, self.form))
        kit.show(self, False)

    @property
    def item(self) -> Item | None:
        return self._loaded.item if self._loaded else None

    def turn_to(self, shown: Shown, row_number: int) -> None:
        if self.item and self.editing and self.form.touched:
            self.notify("Save or cancel this edit first.", "warning")
            self._on_shown(self.item.row_number)
        else:
            self._show(shown, row_number)

    def _show(self, shown: Shown, row_number: int) -> None:
        def load(_: object) -> _Loaded:
            self._changes.require_current(shown)
            return _load(shown, row_number)

        self.run(load, self._paint, key="item")

    def follow(self, shown: Shown) -> None:
        """Shows the same row in a new version, if it still has its number."""
        if item := self.item:
            now = shown.dataset.item(item.row_number) if item.row_number <= shown.manifest.num_rows else None
            if now and now.id == item.id:
                self._show(shown, item.row_number)
            else:
                self.hide()

    def hide(self) -> None:
        self.run(lambda _: None, key="item")  # drops a row that is still loading
        self._loaded, self.editing = None, False
        kit.show(self, False)
        self._on_shown(None)

    def _paint(self, loaded: _Loaded) -> None:
        before, item = self.item, loaded.item
        self._loaded = loaded
        # What has been typed outlives a change to other rows.
        self._set_editing(self.editing and before is not None and _editable(before) == _editable(item))
        self.title.set(html.heading(f"Row {item.row_number:,}", html.badge(item.split)))
        self.said.set(html.conversation(item.row["messages"]), _completions(item))
        self.about.set(_facts(item, "…"))
        self.tied.set(_tied(loaded))
        self._more.set(_identities(item))
        kit.show(self.ties, bool(loaded.ties)).reload()
        kit.show(self)
        self._on_shown(item.row_number)
        self.run(lambda _: _facts(item, _tokens(loaded)), self.about.set, key="tokens")

    def _set_editing(self, editing: bool) -> None:
        if editing and not self.editing and self._loaded:
            self.form.fill(self._loaded.item, self._loaded.shown.manifest.format)
        self.editing = editing
        self.clear_notice()
        for part in (self.form, self.save, self.discard):
            kit.show(part, editing)
        for part in (self._view, self.edit, self.dismiss):
            kit.show(part, not editing)

    def _save(self) -> None:
        assert self._loaded
        shown, number, done = self._loaded.shown, self._loaded.item.row_number, partial(self._set_editing, False)
        if edits := self.form.edits():
            edit = partial(shown.dataset.edit, number, **edits)
            self._changes.make(shown, edit, "Save and move them", then=done, disable=[self.save])
        else:
            done()

    def _tie_page(self, offset: int, limit: int) -> tuple[list[dict[str, object]], int]:
        ties = self._loaded.ties if self._loaded else []
        return ties[offset : offset + limit], len(ties)

    def _open_tie(self, tie: kit.GridRow) -> None:
        if self._loaded:
            self.ties.value = None
            self._show(self._loaded.shown, tie["row_number"])


def _load(shown: Shown, row_number: int) -> _Loaded:
    dataset = shown.dataset
    item, reasons = dataset.item(row_number), dict(dataset.ties(row_number))
    inputs = {other.row_number: other.input for other in dataset.items(reasons)} if reasons else {}
    ties = [{"row_number": number, "reason": reason, "input": inputs[number]} for number, reason in reasons.items()]
    return _Loaded(shown, item, ties, len(dataset.find(component=item.component)))


def _editable(item: Item) -> object:
    return item.id, item.row, item.tags, item.label


def _tokens(loaded: _Loaded) -> str | None:
    with suppress(WorkbenchError):  # there may be no tokenizer at hand
        return str(loaded.shown.dataset.count_tokens(loaded.item.row_number))
    return None


def _completions(item: Item) -> Markup | None:
    rows = [(html.text(each["text"], 1000), float(each["reward"])) for each in completions_of(item.row)]
    return html.table(["Completion", "Reward"], rows) if rows else None


def _facts(item: Item, tokens: str | None) -> Markup:
    return html.facts(
        {
            "Label": item.label and item.label.capitalize(),
            "Held": f"In {item.split} until the next resplit" if item.held else None,
            "Tags": html.inline(*(html.badge(tag, "info") for tag in item.tags)) if item.tags else None,
            "Group": item.identity.get("group_id"),
            "Session": item.identity.get("session_id"),
            "Tokens": tokens,
            "Source": item.source,
        }
    )


def _tied(loaded: _Loaded) -> Markup:
    others = loaded.component_size - 1
    if not others:
        return html.muted("Tied to no other row.")
    some = f" The first {len(loaded.ties)}:" if len(loaded.ties) < others else ""
    return html.muted(f"Tied to {counted(others, 'other row')}, always in the same partition.{some}")


def _identities(item: Item) -> Markup:
    digests = {name.capitalize(): html.code(item.identity[f"{name}_sha256"]) for name in ("content", "normalized")}
    stored = html.code(html.text(as_json(item.row)), block=True)
    return html.details("Identities and JSON", html.facts(digests | {"Component": str(item.component)}), stored)
