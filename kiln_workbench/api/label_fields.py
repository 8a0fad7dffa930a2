"""The fields that a dataset could be stratified by."""

from __future__ import annotations

from collections import Counter

from kiln_workbench.core.identity import ID_FIELDS
from kiln_workbench.core.rows import Row
from kiln_workbench.core.stratify import NO_LABEL, label_of
from kiln_workbench.store.state import State

_ROWS_SAMPLED = 500
_MOST_FIELDS = 30
_NOT_LABELS = {"messages", "tools", "completions", "rollouts", "metadata", "tags", *ID_FIELDS}


def label_fields(state: State) -> dict[str, bool]:
    """Judged on an even sample. Each field maps to whether its values repeat, as labels do and free text does not."""
    corpus = state.corpus
    rows = list(corpus.rows(corpus.everything[:: -(-len(corpus) // _ROWS_SAMPLED)]))
    own = [name for name, _ in Counter(name for row in rows for name in _fields_of(row)).most_common(_MOST_FIELDS)]
    found = {}
    for name in dict.fromkeys(["reward" if corpus.format == "grpo_groups" else "output", *own]):
        counts = Counter(label for row in rows if (label := label_of(row, name)) != NO_LABEL)
        if counts:
            found[name] = len(counts) > 1 and 2 * list(counts.values()).count(1) <= counts.total()
    if any(state.annotations.tags.used()):
        found["tag"] = True
    return found


def _fields_of(row: Row) -> list[str]:
    holders = (holder for holder in (row.get("metadata"), row) if isinstance(holder, dict))
    named = (item for holder in holders for item in holder.items())
    return [name for name, value in named if name and name not in _NOT_LABELS and not isinstance(value, dict)]
