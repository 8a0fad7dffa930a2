"""The bodies and replies that only HTTP has. The others are the public objects' own models."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

from pydantic import Field, Json, model_validator

from kiln_workbench.api.submission import MOST_ARMS
from kiln_workbench.core.generation import Generation
from kiln_workbench.core.manifest import SplitConfig, SplitCounts, SplitPolicy
from kiln_workbench.core.pins import Label
from kiln_workbench.core.rows import Level, Partition
from kiln_workbench.core.schema import Model, Seed
from kiln_workbench.core.suite import SourceRow, SuiteDefinition, SuiteSummary
from kiln_workbench.importers.options import ImportOptions
from kiln_workbench.jobs.records import State
from kiln_workbench.jobs.status import EvalStatus, JobStatus, Status

_ROW = {"messages": [{"role": "user", "content": "Where is my parcel?"}, {"role": "assistant", "content": "shipping"}]}
Rows = Annotated[list[Any], Field(min_length=1, examples=[[_ROW]])]
Ids = Annotated[list[int], Field(min_length=1)]


class _NewDataset(ImportOptions):
    name: str | None = Field(None, description="An upload's defaults to its file's name.")
    description: str | None = None
    label: Label | None = None
    seed: Seed | None = None
    train_percent: int | None = None
    validation_percent: int | None = None
    link: Level | None = None
    stratify_by: str | None = None


class _Edit(Model):
    error_code = "dataset_invalid"

    dry_run: bool = Field(False, description="Report what would change, and write nothing.")
    if_version: int | None = Field(None, description="Refuse if the dataset is no longer at this version.")


class _Addition(_Edit):
    label: Label | None = None


class _Form(Model):
    columns: Json[Any] = Field(None, description='As JSON: {"input": "text", "output": "category"}.')


class NewRows(_NewDataset):
    rows: Rows


class NewFile(_Form, _NewDataset):
    pass


class MoreRows(_Addition, ImportOptions):
    rows: Rows


class MoreFile(_Form, _Addition, ImportOptions):
    pass


class CopyRows(_Addition):
    dataset: str
    ids: Ids


class RemoveRows(_Edit):
    ids: Ids


class Resplit(SplitPolicy, SplitConfig):
    """`link` and `stratify_by` are kept if they are left out."""


class SplitRow(SourceRow):
    split: Partition


class SplitFile(Model):
    """The content of split.json."""

    schema_name: str = Field(alias="schema")
    dataset_name: str
    corpus_sha256: str
    normalized_corpus_sha256: str
    config: SplitConfig
    policy: dict[str, Any] | None = None
    counts: SplitCounts
    rows: list[SplitRow]


class Item(Model):
    """`id` never changes, while `row_number` shifts when earlier rows are removed."""

    id: int
    row_number: int
    split: Partition
    component: int
    tags: list[str]
    label: Label | None
    row: Any = Field(validation_alias="stored")


class Items(Model):
    total: int
    items: list[Item]


class Deleted(Model):
    status: Literal["deleted"] = "deleted"
    name: str


class SuiteList(Model):
    suites: list[SuiteSummary]


class SuiteSaved(Model):
    name: str
    path: str
    status: Literal["created", "overwritten"]


class _Evaluation(Model):
    error_code = "eval_invalid_request"

    seed: Seed | None = None
    generation: Generation | None = None

    @property
    def override(self) -> Generation | None:
        if self.seed is None:
            return self.generation
        return (self.generation or Generation.parse({})).model_copy(update={"seed": self.seed})


class EvalRequest(_Evaluation):
    suite: str | None = None
    inline_suite: SuiteDefinition | None = None
    adapter: str | None = Field(None, description="The base model, if left out or empty.")

    @model_validator(mode="after")
    def _one_suite(self) -> Self:
        if (self.suite is None) == (self.inline_suite is None):
            raise ValueError("Give exactly one of suite and inline_suite")
        return self


class CompareRequest(_Evaluation):
    suite: str
    adapters: list[str | None] = Field(min_length=1, max_length=MOST_ARMS, description="Empty is the base model.")


class Submitted(Model):
    job_id: str
    state: State
    effective_seed: Seed
    message: str

    @classmethod
    def of(cls, status: Status, message: str) -> Self:
        return cls(job_id=status.job_id, state=status.state, effective_seed=status.effective_seed, message=message)


class EvalJobList(Model):
    jobs: list[EvalStatus]


class TrainingQueue(Model):
    """A cluster or a provider runs several jobs at once: `running` is the oldest. `queued` is in the order of turns."""

    running: JobStatus | None
    also_running: list[JobStatus]
    queued: list[JobStatus]
    completed: list[JobStatus]


class JobEnded(Model):
    status: Literal["cancelled", "cancelling", "deleted"]
    job_id: str


class TrainingDeleted(JobEnded):
    removed_archive_file: bool
