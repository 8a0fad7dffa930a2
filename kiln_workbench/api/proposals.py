"""Rows that a model relabelled or wrote. They are only a proposal until the user accepts them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kiln_workbench.api.change import Change
from kiln_workbench.api.items import Item, RowNumbers, items_at, positions_of
from kiln_workbench.core.edits import edited_row, refuse_raw
from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.generation import Generation, Prompt
from kiln_workbench.core.identity import DIGEST_PREFIX, ID_FIELDS
from kiln_workbench.core.row_index import short_digests
from kiln_workbench.core.rows import Progress, Row, last_position, message_text, with_metadata, with_tags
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
_LEAST_TOKENS = 256
_MOST_FOR_A_ROW = 128


class Suggestion(NamedTuple):
    row_number: int
    before: str
    after: str


class Author:
    """The model that is asked. Rows leave the machine only when it is one at an endpoint."""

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
        self._wb, self._adapter, self._endpoint = wb, adapter, EndpointModel(model, base_url) if model else None
        self._generation, self._progress = Generation.parse(generation or {}), progress
        self.name = model or adapter or wb.base_model

    def replies(self, requests: Sequence[tuple[str, str]], count: int, temperature: float) -> list[list[str]]:
        """For each request and the text that it rewrites, the distinct, finished, non-empty replies."""
        prompts = []
        for request, text in requests:
            room = Generation(temperature=temperature, max_tokens=max(_LEAST_TOKENS, len(text.encode()) // 2))
            settings = overridden(room, self._generation).model_copy(update={"n": count})
            prompts.append(Prompt([{"role": "user", "content": request}], settings))
        generate = self._endpoint or load_arm(self._wb.root, self._wb.adapters.arm(self._adapter))
        return [
            [*dict.fromkeys(text for each in completions if not each.cut_off and (text := _answer(each.text)))]
            for completions in generate(prompts, self._progress)
        ]


class Proposal:
    """`unanswered` are the rows for which the model gave nothing new and usable, or was cut off.

    Row numbers are those of the time of asking. The rows are found again by id, so others may change meanwhile.
    """

    def __init__(
        self, dataset: Dataset, field: str | None, author: str, replies: Iterable[tuple[Item, list[str]]]
    ) -> None:
        self._dataset, self.author = dataset, author
        self.field = field  # None: each suggestion is the input of a new row
        self._items: dict[int, Item] = {}
        self._added_ids: dict[int, int] = {}
        self.suggestions: list[Suggestion] = []
        for item, texts in replies:
            before = getattr(item, field or "input")
            self._items[item.row_number] = item
            new = [text for text in texts if text != before.strip() and not _problem(item, field or "input", text)]
            self.suggestions += [Suggestion(item.row_number, before, text) for text in new]
        self.unanswered = sorted(self._items.keys() - {each.row_number for each in self.suggestions})

    def __len__(self) -> int:
        return len(self.suggestions)

    def accept(
        self, indices: Iterable[int] | None = None, *, dry_run: bool = False, if_version: int | None = None
    ) -> Change:
        """Applies all the suggestions, or those at these indices, as one version."""
        wanted = sorted(set(range(len(self)) if indices is None else indices))
        if not wanted or not set(wanted) <= set(range(len(self))):
            raise WorkbenchError("invalid_request", "No such suggestion.", f"There are {len(self)}, counted from 0.")
        snapshot = self._dataset.folder.current()
        self._refuse_repeats(snapshot, wanted)
        sources = self._sources_now(snapshot, {self.suggestions[at].row_number for at in wanted})
        ties, edits = ({}, {}) if self.field else _ties(snapshot, sources.values())
        added = []
        for number, _, text in (self.suggestions[at] for at in wanted):
            item = sources[number]
            row = with_metadata(edited_row(item.row, **{self.field or "input": text}), model_labelled_by=self.author)
            if self.field:
                edits[item.row_number] = row
            else:
                added.append(with_tags(row, item.tags) | ties[item.row_number])
        version = snapshot.manifest.version if if_version is None else if_version
        change = self._dataset.rewrite(
            edits, added, tag=MODEL_LABELLED, source=self.author, dry_run=dry_run, if_version=version
        )
        if added and not dry_run:
            self._added_ids |= {at: snapshot.state.annotations.next_id + step for step, at in enumerate(wanted)}
        return change

    def to_pandas(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.suggestions, columns=list(Suggestion._fields))

    def __repr__(self) -> str:
        return f"<Proposal: {len(self):,} suggestions from {self.author}>"

    def _repr_html_(self) -> str:
        shown = enumerate(self.suggestions[:50])
        rows = ((str(at), str(number), html.text(before), html.text(after)) for at, (number, before, after) in shown)
        title = html.heading(f"{len(self):,} suggestions", html.badge(MODEL_LABELLED), subtitle=self.author)
        return html.styled(title, html.table(["Index", "Row", "Now", "Proposed"], rows))

    def _refuse_repeats(self, snapshot: Snapshot, wanted: list[int]) -> None:
        ids = np.array([self._added_ids[at] for at in wanted if at in self._added_ids], np.int64)
        if (snapshot.state.annotations.positions_of(ids) >= 0).any():
            message = "Some of these suggestions are already in the dataset."
            raise WorkbenchError("invalid_request", message, "Give the indices of the others.")

    def _sources_now(self, snapshot: Snapshot, numbers: set[int]) -> dict[int, Item]:
        """Each source as it is now, under the number that it had."""
        asked = [self._items[number] for number in sorted(numbers)]
        positions = snapshot.state.annotations.positions_of(np.array([item.id for item in asked]))
        by_id = {item.id: item for item in items_at(snapshot, np.sort(positions[positions >= 0]))}
        for item in asked:
            if item.id not in by_id or by_id[item.id].row["messages"] != item.row["messages"]:
                message = f"Row {item.row_number} has been edited or removed since the model saw it."
                raise WorkbenchError("dataset_changed", message, "Accept the other suggestions, or ask again.")
        return {item.row_number: by_id[item.id] for item in asked}


def propose_relabelling(dataset: Dataset, rows: RowNumbers, instruction: str, field: str, author: Author) -> Proposal:
    if field not in ("input", "output") or not instruction.strip():
        hint = 'Say what the model should do, and to which field: "input" or "output".'
        raise WorkbenchError("invalid_request", "Relabelling needs an instruction and a field.", hint)
    items, closing = _editable_items(dataset, rows, field), f"Reply with the new {field} and nothing else."
    requests = [(f"{instruction}\n\n{_shown(item)}\n\n{closing}", getattr(item, field)) for item in items]
    return Proposal(dataset, field, author.name, zip(items, author.replies(requests, 1, 0), strict=True))


def propose_more(dataset: Dataset, rows: RowNumbers, count: int, instruction: str | None, author: Author) -> Proposal:
    if count not in range(1, _MOST_FOR_A_ROW + 1):
        hint = f"Ask for 1 to {_MOST_FOR_A_ROW} new rows for each."
        raise WorkbenchError("invalid_request", f"{count!r} is not a usable count.", hint)
    items, opening = _editable_items(dataset, rows, "input"), (instruction or "").strip() or _REWORD
    requests = [(f"{opening}\n\n{item.input}\n\nReply with the new request alone.", item.input) for item in items]
    return Proposal(dataset, None, author.name, zip(items, author.replies(requests, int(count), 0.9), strict=True))


def _editable_items(dataset: Dataset, rows: RowNumbers, field: str) -> list[Item]:
    """Refuses before the model is asked, since its replies cost time or money."""
    snapshot = dataset.folder.current()
    refuse_raw(snapshot.manifest.format)
    items = list(items_at(snapshot, positions_of(snapshot, rows)))
    for item in items:
        if error := _problem(item, field, f"Not {getattr(item, field)}"):
            raise WorkbenchError(error.code, f"Row {item.row_number}: {error.message}", "Leave such rows out.")
    return items


def _problem(item: Item, field: str, text: str) -> WorkbenchError | None:
    try:
        edited_row(item.row, **{field: text})
    except WorkbenchError as error:
        return error
    return None


def _ties(snapshot: Snapshot, sources: Iterable[Item]) -> tuple[dict[int, dict[str, str]], dict[int, Row]]:
    """The ids that keep new rows with each source, at any link level and after an export, and the edits they need.

    A source with no id is given one, and so are its exact repeats, which would otherwise come loose from it.
    """
    index, ties, given = snapshot.state.corpus.index, {}, {}
    digests = short_digests(index.table["normalized"])
    for item in sources:
        position = item.row_number - 1
        declared, counted = (_ids(index.identity(position, level)) for level in ("declared", "prompt"))
        # A whole number is an id only above `declared`. Written as text, it is the same id at every level.
        fresh = {"group_id": f"source-{item.identity['normalized_sha256'].removeprefix(DIGEST_PREFIX)[:16]}"}
        ties[item.row_number] = declared or counted or fresh
        if not declared:
            given[digests[position]] = ties[item.row_number]
    twins = items_at(snapshot, np.flatnonzero(np.isin(digests, np.array(list(given), digests.dtype))))
    return ties, {twin.row_number: twin.row | given[digests[twin.row_number - 1]] for twin in twins}


def _ids(identity: dict[str, Any]) -> dict[str, str]:
    return {field: identity[field] for field in ID_FIELDS if field in identity}


def _shown(item: Item) -> str:
    earlier = item.row["messages"][: last_position(item.row, "user") or 0]
    turns = [f"{turn['role']}: {message_text(turn)}" for turn in earlier if turn["role"] != "system"]
    parts = {"Context": item.context, "Earlier turns": "\n".join(turns), "Input": item.input, "Output": item.output}
    return "\n".join(f"{name}: {text}" for name, text in parts.items() if text)


def _answer(text: str) -> str:
    return (without_reasoning(text) or "").strip()
