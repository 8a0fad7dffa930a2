"""The ladder of overlap, as a field."""

from __future__ import annotations

from ipywidgets import Dropdown, VBox

from kiln_workbench.core.rows import LEVELS, Level
from kiln_workbench.views import html
from kiln_workbench.widgets import kit

_MEANINGS: dict[Level, str] = {
    "declared": "Equal rows, and rows that share a group or session id.",
    "prompt": "Also rows that ask the same thing, whatever the answer.",
    "near": "Also light edits, and a question quoted inside another row.",
    "paraphrase": "Also the same question in other words. Slow: it runs an embedding model.",
}


def level_field(label: str, value: Level) -> tuple[Dropdown, VBox]:
    """The choice, and the field that shows it above what the chosen level means."""
    choice, meaning = Dropdown(options=LEVELS, value=value), kit.Html(html.muted(_MEANINGS[value]))
    kit.on_change(choice, lambda level: meaning.set(html.muted(_MEANINGS[level])))
    field = kit.field(label, choice)
    field.children += (meaning,)
    return choice, field
