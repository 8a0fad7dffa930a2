"""What the command line and the HTTP API tell a script about the public objects."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from kiln_workbench.core.manifest import Manifest, SplitCounts
from kiln_workbench.core.schema import Model
from kiln_workbench.core.suite import SuiteSummary
from kiln_workbench.core.synthesis_request import LeftOut, SynthesisStats
from kiln_workbench.importers.report import ImportReport

if TYPE_CHECKING:
    from kiln_workbench.api.change import Change
    from kiln_workbench.api.dataset import Dataset
    from kiln_workbench.api.datasets import Datasets
    from kiln_workbench.api.suite import Suite


class Imported(Manifest):
    """A new dataset's manifest, and how its file was read."""

    import_report: ImportReport | None

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        return cls(**dict(dataset.manifest), import_report=dataset.import_report)


class DatasetList(Model):
    """`damaged` says why each of the others does not open."""

    datasets: list[Manifest]
    damaged: dict[str, str]

    @classmethod
    def of(cls, datasets: Datasets) -> Self:
        manifests, damaged = datasets.survey()
        return cls(datasets=manifests, damaged={name: error.message for name, error in damaged.items()})


class Changed(Model):
    """`num_moved` old rows changed partition; `spoiled_suites` counts each suite's examples that entered train."""

    summary: str
    dry_run: bool
    previous_version: int
    split_counts: SplitCounts
    num_moved: int
    spoiled_suites: dict[str, int]
    import_report: ImportReport | None

    @classmethod
    def of(cls, change: Change) -> Self:
        return cls(**{field: getattr(change, field) for field in cls.model_fields})


class Synthesized(Model):
    suite: SuiteSummary
    stats: SynthesisStats | None
    left_out: list[LeftOut]
    queued_eval_job_ids: list[str]

    @classmethod
    def of(cls, suite: Suite) -> Self:
        queued = suite.queued_eval_job_ids
        return cls(suite=suite.summary(), stats=suite.stats, left_out=suite.left_out, queued_eval_job_ids=queued)
