"""Splitting so that every partition has the same mix of labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from kiln_workbench.core.apportion import stratified_partitions
from kiln_workbench.core.rows import PARTITIONS, Partition, Row, completions_of, last_position, output_of
from kiln_workbench.core.targets import as_text, parse_tool_calls, turn_target

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["NO_LABEL", "Balance", "balance", "label_of", "stratified_partitions"]

NO_LABEL = "(none)"
_LABELS_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class Balance:
    """`counts[i]` holds the rows labelled `names[i]` in train, validation and holdout."""

    names: list[str]
    counts: NDArray[np.int64]

    @property
    def missing(self) -> dict[Partition, list[str]]:
        """The labels that each partition lacks. One that lacks none, or is empty, is left out."""
        columns = zip(PARTITIONS, self.counts.T, strict=True)
        return {
            partition: [self.names[at] for at in np.flatnonzero(column == 0)]
            for partition, column in columns
            if column.any() and not column.all()
        }

    def to_pandas(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.counts, index=pd.Index(self.names, name="label"), columns=list(PARTITIONS))

    def __repr__(self) -> str:
        gaps = [
            f"{partition} lacks {len(names):,} ({', '.join(name[:40] for name in names[:_LABELS_SHOWN])})"
            for partition, names in self.missing.items()
        ]
        return f"<Balance of {len(self.names):,} labels: {'; '.join(gaps) or 'no partition lacks any'}>"


def balance(labels: NDArray[np.integer], names: Sequence[str], partition_of_row: NDArray[np.integer]) -> Balance:
    cells = labels.astype(np.int64) * len(PARTITIONS) + partition_of_row
    return Balance(list(names), np.bincount(cells, minlength=len(names) * len(PARTITIONS)).reshape(-1, len(PARTITIONS)))


def label_of(row: Row, stratify_by: str, tags: Sequence[str] = ()) -> str:
    """`stratify_by` is "output", "reward", "tag", or a field of the metadata or the row, with dots for nesting."""
    if stratify_by == "output":
        return _output_label(row) or NO_LABEL
    if stratify_by == "tag" and tags:
        return _value_label(list(tags))
    if stratify_by == "reward" and (completions := completions_of(row)):
        return _binned(sum(completion["reward"] / len(completions) for completion in completions))
    fields = ("tag", "tags") if stratify_by == "tag" else (stratify_by,)
    values = (_look_up(place, field) for field in fields for place in (row.get("metadata"), row))
    value = next((value for value in values if value is not None), None)
    return _binned(value) if stratify_by == "reward" and type(value) in (int, float) else _value_label(value)


def _output_label(row: Row) -> str:
    """For a tool call, the tools' names: its arguments would make nearly every row a label of its own."""
    at = None if completions_of(row) else last_position(row, "assistant")
    if at is not None and row["messages"][at].get("tool_calls") and (target := turn_target(row["messages"][at])):
        return ", ".join(call.name for call in parse_tool_calls(target.text))
    return output_of(row).strip()


def _look_up(value: Any, path: str) -> Any:
    if isinstance(value, dict) and path in value:
        return value[path]
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _value_label(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(sorted(set(map(as_text, value)))) or NO_LABEL
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else _binned(value)
    return NO_LABEL if value is None else as_text(value).strip() or NO_LABEL


def _binned(value: Any) -> str:
    """To the nearest tenth up to 1, and to one significant digit beyond."""
    rounded = round(value, 1) + 0.0 if abs(value) < 1 else float(f"{value:.0e}")  # adding 0.0 turns -0.0 into 0.0
    return f"{rounded:g}"
