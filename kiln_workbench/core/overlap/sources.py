"""Overlap by where an example came from: its source row, group or session."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from kiln_workbench.core.column import Column, Positions
from kiln_workbench.core.components import Keys, equal_key_edges, lowest_connected
from kiln_workbench.core.identity import DIGEST_PREFIX, ID_FIELDS, counted_id, declared_id
from kiln_workbench.core.overlap.links import prompt_keys
from kiln_workbench.core.overlap.prompts import prompt_hashes
from kiln_workbench.core.row_index import RowIndex, short_digests
from kiln_workbench.core.rows import Level
from kiln_workbench.core.suite import Example

_DIGEST_KINDS = {"content": "source row", "normalized": "normalized source row"}
ID_KINDS = {"group_id": "source group", "session_id": "source session"}

Source = dict[str, int | str]


def source_of(example: Example, level: Level = "prompt") -> Source:
    """Its row's digests, by their first 64 bits, and its ids. An imported example has only the ids."""
    found: Source = {}
    for field in ID_FIELDS:
        if text := counted_id(declared_id(example.metadata or {}, field), level):
            found[field] = text
    if provenance := example.provenance:
        row = provenance.row.model_dump()
        found |= {field: row[field] for field in ID_FIELDS if field in row}
        found |= {name: int(row[f"{name}_sha256"].removeprefix(DIGEST_PREFIX)[:16], 16) for name in _DIGEST_KINDS}
    return found


def source_matches(
    index: RowIndex, positions: Positions, examples: Sequence[Example], level: Level
) -> dict[tuple[int, int], str]:
    """The kind of each match, by example and row position, in Kiln's order of preference."""
    sources, kinds = [source_of(example, level) for example in examples], _DIGEST_KINDS | ID_KINDS
    found: dict[tuple[int, int], str] = {}
    for field, kind in kinds.items():
        wanting = defaultdict(list)
        for at, source in enumerate(sources):
            if field in source:
                wanting[source[field]].append(at)
        for position, value in _rows_with(index, positions, field, list(wanting), level) if wanting else ():
            for at in wanting[value]:
                found.setdefault((at, position), kind)
    return found


def _rows_with(
    index: RowIndex, positions: Positions, field: str, values: list[int | str], level: Level
) -> Iterator[tuple[int, int | str]]:
    if field in _DIGEST_KINDS:
        digests = short_digests(index.table[field])[positions]
        hits = np.isin(digests, np.array(values, np.uint64))
        yield from zip(positions[hits].tolist(), digests[hits].tolist(), strict=True)
    else:
        ids = index.ids(level)[field]
        for position in positions[ids.where(map(str, values))[positions]].tolist():
            yield position, str(ids[position])


def group_examples(examples: Sequence[Example]) -> list[int]:
    """Components at the `prompt` level, for a suite that no dataset has grouped."""
    system, question = np.array([prompt_hashes(example.messages) for example in examples], np.uint64).T
    sources = [source_of(example) for example in examples]
    keys: list[Keys] = [prompt_keys(system, question)]
    keys += [Column.of(source.get(field) for source in sources).codes + 1 for field in ("normalized", *ID_FIELDS)]
    edges = np.concatenate([equal_key_edges(each) for each in keys])
    components: list[int] = lowest_connected(len(examples), edges).tolist()
    return components
