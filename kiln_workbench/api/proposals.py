"""Rows that a model relabelled or wrote. They are only a proposal until the user accepts them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kiln_workbench.api.change import Change
from kiln_workbench.api.items import Item, RowNumbers, items_at, positions_of
from kiln_workbench.core.edits import edited_row
from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.generation import Generate, Generation, Prompt
from kiln_workbench.core.identity import DIGEST_PREFIX, ID_FIELDS
from kiln_workbench.core.row_index import short_digests
from kiln_workbench.core.rows import Progress, Row, with_metadata
from kiln_workbench.core.suite import overridden
from kiln_workbench.core.targets import without_reasoning
from kiln_workbench.jobs.evaluating import load_arm
from kiln_workbench.models.endpoint import EndpointModel
from kiln_workbench.store.snapshot import Snapshot
from kiln_workbench.views import html

if TYPE_CHECKING:
    import pandas as pd

    from kiln_workbench.api.dataset import Dataset
    from kiln_workbench.api.workbench import Workbench

MODEL_LABELLED = "model-labelled"
_REWORD = "Write this request again in different words. Keep its meaning, and every name and number in it."


class Suggestion(NamedTuple):
    row_number: int
    before: str
    after: str


class Author:
    """The model that is asked. Rows leave the machine only when `model` names one at an endpoint."""

    def __init__(
        self,
        wb: Workbench,
        *,
        adapter: str | None = None,
        model: str | None = None,
        base_url: str | None = None,
        generation: dict[str, Any] | None = None,
        progress: Progress | None = None,
    ) -> None:
        if (base_url and not model) or (model and adapter):
            hint = "Give `model` (and `base_url`) for an endpoint, or `adapter`, or neither for the workspace's model."
            raise WorkbenchError("invalid_request", "It is not clear which model to ask.", hint)
        self._generation, self._progress = Generation.parse(generation or {}), progress
        self._generate: Generate = (
            EndpointModel(model, base_url) if model else load_arm(wb.root, wb.adapters.arm(adapter))
        )
        self.name = model or adapter or wb.base_model

    def replies(self, requests: Sequence[str], **generation: Any) -> list[list[str]]:
        """The distinct, finished, non-empty replies to each request."""
        settings = overridden(Generation.parse(generation), self._generation)
        prompts = [Prompt([{"role": "user", "content": request}], settings) for request in requests]
        return [
            [*dict.fromkeys(text for each in completions if not each.cut_off and (text := _answer(each.text)))]
            for completions in self._generate(prompts, self._progress)
        ]


class Proposal:
    """`unanswered` are the rows for which the model gave nothing new, or was cut off."""

    def __init__(
        self,
        dataset: Dataset,
        snapshot: Snapshot,
        field: str | None,
        author: str,
        replies: Iterable[tuple[Item, list[str]]],
    ) -> None:
        self._dataset, self._snapshot, self.author = dataset, snapshot, author
        self.field = field  # None: each suggestion is the input of a new row
        self._items: dict[int, Item] = {}
        self.suggestions: list[Suggestion] = []
        for item, texts in replies:
            before = item.output if field == "output" else item.input
            self._items[item.row_number] = item
            self.suggestions += [Suggestion(item.row_number, before, text) for text in texts if text != before]
        self.unanswered = sorted(self._items.keys() - {each.row_number for each in self.suggestions})

    def __len__(self) -> int:
        return len(self.suggestions)

    def accept(self, indices: Iterable[int] | None = None, *, dry_run: bool = False) -> Change:
        """Applies all the suggestions, or those at these indices, as one version."""
        wanted = set(range(len(self)) if indices is None else indices)
        if not wanted or not wanted <= set(range(len(self))):
            raise WorkbenchError("invalid_request", "No such suggestion.", f"There are {len(self)}, counted from 0.")
        edits: dict[int, Row] = {}
        added = []
        for number, _, text in (self.suggestions[at] for at in sorted(wanted)):
            item = self._items[number]
            row = with_metadata(edited_row(item.row, **{self.field or "input": text}), model_labelled_by=self.author)
            if self.field:
                edits[number] = row
            else:
                added.append(row | self._tie_to(item, edits))
        version = self._snapshot.manifest.version
        return self._dataset.rewrite(
            edits, added, tag=MODEL_LABELLED, source=self.author, dry_run=dry_run, if_version=version
        )

    def to_pandas(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.suggestions, columns=list(Suggestion._fields))

    def __repr__(self) -> str:
        return f"<Proposal: {len(self):,} suggestions from {self.author}, not yet accepted>"

    def _repr_html_(self) -> str:
        rows = ((str(number), html.text(before), html.text(after)) for number, before, after in self.suggestions[:50])
        title = html.heading(f"{len(self):,} suggestions", html.badge(MODEL_LABELLED), subtitle=self.author)
        return html.styled(title, html.table(["Row", "Now", "Proposed"], rows))

    def _tie_to(self, item: Item, edits: dict[int, Row]) -> dict[str, str]:
        """The id that keeps a new row in its source's component, at any link level and after an export.

        A source with no id is given one, and so are its exact repeats, which would otherwise come loose from it.
        """
        corpus = self._snapshot.state.corpus
        declared = corpus.index.identity(item.row_number - 1, "declared")
        if ids := {field: declared[field] for field in ID_FIELDS if field in declared}:
            return ids
        fresh = f"source-{declared['normalized_sha256'].removeprefix(DIGEST_PREFIX)[:16]}"
        tie, digests = (
            {"group_id": item.identity.get("group_id", fresh)},
            short_digests(corpus.index.table["normalized"]),
        )
        for twin in items_at(self._snapshot, np.flatnonzero(digests == digests[item.row_number - 1])):
            edits[twin.row_number] = twin.row | tie
        return tie


def propose_relabelling(dataset: Dataset, rows: RowNumbers, instruction: str, field: str, author: Author) -> Proposal:
    if field not in ("input", "output") or not instruction.strip():
        hint = 'Say what the model should do, and to which field: "input" or "output".'
        raise WorkbenchError("invalid_request", "Relabelling needs an instruction and a field.", hint)
    snapshot = dataset.folder.current()
    items = list(items_at(snapshot, positions_of(snapshot, rows)))
    requests = [f"{instruction}\n\n{_shown(item)}\n\nReply with the new {field} and nothing else." for item in items]
    return Proposal(dataset, snapshot, field, author.name, zip(items, author.replies(requests), strict=True))


def propose_more(dataset: Dataset, rows: RowNumbers, count: int, instruction: str | None, author: Author) -> Proposal:
    snapshot = dataset.folder.current()
    items = list(items_at(snapshot, positions_of(snapshot, rows)))
    requests = [f"{instruction or _REWORD}\n\n{item.input}\n\nReply with the new request alone." for item in items]
    replies = author.replies(requests, n=count, temperature=0.9)
    return Proposal(dataset, snapshot, None, author.name, zip(items, replies, strict=True))


def _shown(item: Item) -> str:
    parts = {"Context": item.context, "Input": item.input, "Output": item.output}
    return "\n".join(f"{name}: {text}" for name, text in parts.items() if text)


def _answer(text: str) -> str:
    return (without_reasoning(text) or "").strip()
