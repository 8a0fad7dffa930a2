"""The user's labels, and the automatic pins that keep rows in place between resplits."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from kiln_workbench.core.column import NONE, Column
from kiln_workbench.core.components import Components
from kiln_workbench.core.errors import WorkbenchError

Label = Literal["training", "evaluation", "optimize", "both"]
Partitions = NDArray[np.int8]  # indices into rows.PARTITIONS, or FREE

LABELS: tuple[Label, ...] = get_args(Label)
FREE, TRAIN, VALIDATION, HOLDOUT = NONE, 0, 1, 2
OPTIMIZE_PERCENTS = (80, 0, 20)
_LABEL_NAMES: dict[str, Label] = {label: label for label in LABELS} | {"train": "training", "holdout": "evaluation"}


def checked_label(label: object) -> Label | None:
    if label is None:
        return None
    if found := _LABEL_NAMES.get(str(label).strip().lower()):
        return found
    raise WorkbenchError("dataset_invalid", f"{label!r} is not a label.", f"Use one of: {', '.join(LABELS)}.")


@dataclass(frozen=True)
class Pins:
    """What the labels ask of each component."""

    partition: Partitions
    optimized: NDArray[np.bool_]

    @classmethod
    def of(cls, components: Components, labels: Column[Label]) -> Pins:
        for_training, for_evaluation = labels.where(["training", "both"]), labels.where(["evaluation"])
        _refuse_conflict(components, for_training, "pinned to train", for_evaluation)
        partition = np.full(len(components), FREE, np.int8)
        partition[components.touching(for_training)] = TRAIN
        partition[components.touching(for_evaluation)] = HOLDOUT
        return cls(partition, components.touching(labels.where(["optimize"])) & (partition == FREE))

    def over(self, held: Partitions) -> Partitions:
        return np.where(self.partition == FREE, held, self.partition)


def earliest(components: Components, partition_of_row: Partitions) -> Partitions:
    """For each component, the earliest partition that any of its rows is in."""
    found = np.full(len(components), FREE, np.int8)
    for partition in (HOLDOUT, VALIDATION, TRAIN):
        found[components.touching(partition_of_row == partition)] = partition
    return found


def refuse_pull_from_train(components: Components, before: Partitions, labels: Column[Label]) -> None:
    """A new tie must not let an old Evaluation pin take rows out of train: they may have been trained on."""
    _refuse_conflict(components, before == TRAIN, "in train", labels.where(["evaluation"]) & (before == HOLDOUT))


def _refuse_conflict(
    components: Components, in_train: NDArray[np.bool_], how: str, for_evaluation: NDArray[np.bool_]
) -> None:
    if not for_evaluation.any():
        return
    torn = (components.touching(in_train) & components.touching(for_evaluation))[components.of_row]
    if torn.any():
        raise WorkbenchError(
            "pin_conflict",
            f"Related rows cannot be in two partitions: {name_rows(torn & in_train)} ({how}) "
            f"would be tied to {name_rows(torn & for_evaluation)} (labelled Evaluation). Nothing was changed.",
            "Give these rows the same label, clear one side's label, or remove the row that ties them.",
        )


def name_rows(chosen: NDArray[np.bool_], most: int = 10) -> str:
    numbers = (np.flatnonzero(chosen) + 1).tolist()
    more = f" and {len(numbers) - most:,} more" if len(numbers) > most else ""
    return f"row{'s' * (len(numbers) != 1)} {', '.join(map(str, numbers[:most]))}{more}"
