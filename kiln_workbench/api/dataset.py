"""A dataset, and the ways on from it: suites, overlap checks, duplicates and a model's proposals."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from kiln_workbench.api.dataset_editor import DatasetEditor
from kiln_workbench.api.items import RowNumbers
from kiln_workbench.core.rows import Level, Partition

if TYPE_CHECKING:
    from kiln_workbench.api.audit import Audit
    from kiln_workbench.api.duplicates import Duplicates
    from kiln_workbench.api.proposals import Proposal
    from kiln_workbench.api.suite import Suite
    from kiln_workbench.api.synthesis import SuitePreview
    from kiln_workbench.core.overlap.report import OverlapReport


class Dataset(DatasetEditor):
    def preview_suite(self, suite_name: str = "preview", **request: Any) -> SuitePreview:
        """What `synthesize` would make of the partition's first `head_n` rows. Nothing is written."""
        from kiln_workbench.api.synthesis import preview_suite

        return preview_suite(self, request | {"suite_name": suite_name})

    def synthesize(self, /, suite_name: str, **request: Any) -> Suite:
        """Makes a suite from the holdout, leaving out examples that overlap train. `scorer` may be a function."""
        from kiln_workbench.api.synthesis import synthesize_suite

        return synthesize_suite(self._wb, self, request | {"suite_name": suite_name})

    def check_overlap(
        self, other: Suite | Dataset | str, split: Partition | None = "train", level: Level = "near"
    ) -> OverlapReport:
        """Compares a suite, given by name or not, or another dataset's rows, with a partition. None is every row."""
        from kiln_workbench.api.overlap import dataset_overlap

        return dataset_overlap(self, self._wb.suites[other] if isinstance(other, str) else other, split, level)

    def without_overlap(
        self, suite: Suite | str, name: str | None = None, *, split: Partition = "train", level: Level = "near"
    ) -> Dataset:
        """A copy that admission accepts with the suite. The rows that are left stay in their partitions."""
        from kiln_workbench.api.overlap import dataset_without_overlap

        suite = self._wb.suites[suite] if isinstance(suite, str) else suite
        return dataset_without_overlap(self._wb, self, suite, name, split, level)

    def audit(self, level: Level = "near") -> Audit:
        """Looks for leaks between its own partitions."""
        from kiln_workbench.api.audit import audit_dataset

        return audit_dataset(self, level)

    def duplicates(self, level: Level = "near", rows: RowNumbers | None = None) -> Duplicates:
        """The rows that repeat another, to be looked at before `.remove()`."""
        from kiln_workbench.api.duplicates import Duplicates

        return Duplicates(self, level, rows)

    def relabel(
        self, rows: RowNumbers, instruction: str, *, field: Literal["input", "output"] = "output", **model: Any
    ) -> Proposal:
        """Asks a model for a new input or output for each row. Nothing changes until the proposal is accepted.

        The model is the workspace's, an `adapter`, or a `model` at an OpenAI-compatible `base_url`.
        """
        from kiln_workbench.api.proposals import Author, propose_relabelling

        return propose_relabelling(self, rows, instruction, field, Author(self._wb, **model))

    def generate(self, rows: RowNumbers, count: int = 1, instruction: str | None = None, **model: Any) -> Proposal:
        """Asks a model for `count` more inputs like each row's, with the same answer, in that row's component."""
        from kiln_workbench.api.proposals import Author, propose_more

        return propose_more(self, rows, count, instruction, Author(self._wb, **model))
