"""A workspace, and the way in to everything that it holds."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from kiln_workbench.api.dataset import Dataset
from kiln_workbench.api.datasets import Datasets
from kiln_workbench.core.training_request import CORRECTIONS, GrpoRequest, SftRequest, TrainingRequest
from kiln_workbench.importers.sources import user_path
from kiln_workbench.models.embeddings import Embedder
from kiln_workbench.store.compute import Compute
from kiln_workbench.store.files import storage_errors
from kiln_workbench.store.settings import Settings
from kiln_workbench.views import html

if TYPE_CHECKING:
    from kiln_workbench.api.adapters import Adapters
    from kiln_workbench.api.admission import Admission
    from kiln_workbench.api.corrections import Corrections
    from kiln_workbench.api.job import EvalJob, Job
    from kiln_workbench.api.jobs import Jobs
    from kiln_workbench.api.logs import Logs
    from kiln_workbench.api.suite import Suite
    from kiln_workbench.api.suites import Suites
    from kiln_workbench.core.generation import Generation
    from kiln_workbench.core.suite import SuiteDefinition

HOME_VARIABLE = "KILN_WORKBENCH_HOME"
_COUNTED = ("datasets", "suites", "jobs", "adapters")


class Workbench:
    """`root` defaults to $KILN_WORKBENCH_HOME, else ./kiln-workspace. With a Dask `scheduler`, work runs there.

    Each part is loaded when first used, so a script that only splits pays nothing for the rest.
    """

    def __init__(self, root: str | os.PathLike[str] | None = None, *, scheduler: str | None = None) -> None:
        self.root = user_path(root or os.environ.get(HOME_VARIABLE) or "kiln-workspace").resolve()
        with storage_errors():
            self.root.mkdir(parents=True, exist_ok=True)
        self.scheduler = scheduler
        cluster = partial(_cluster, scheduler) if scheduler else None
        self.compute = Compute(Embedder(self.root / "cache" / "embeddings.sqlite"), cluster)
        self.datasets = Datasets(self)

    @cached_property
    def suites(self) -> Suites:
        from kiln_workbench.api.suites import Suites

        return Suites(self)

    @cached_property
    def jobs(self) -> Jobs:
        from kiln_workbench.api.jobs import Jobs

        return Jobs(self)

    @cached_property
    def adapters(self) -> Adapters:
        from kiln_workbench.api.adapters import Adapters

        return Adapters(self)

    @cached_property
    def corrections(self) -> Corrections:
        from kiln_workbench.api.corrections import Corrections

        return Corrections(self)

    @cached_property
    def logs(self) -> Logs:
        from kiln_workbench.api.logs import Logs

        return Logs(self)

    @property
    def base_model(self) -> str:
        """The model that a job trains unless it names another. Setting it is remembered in the workspace."""
        return Settings.read(self.root).base_model

    @base_model.setter
    def base_model(self, name: str | os.PathLike[str]) -> None:
        from kiln_workbench.models.limits import resolve_model

        Settings(base_model=resolve_model(os.fspath(name)).name).write(self.root)

    def admit(self, **request: Any) -> Admission:
        """Runs every check that `train_sft` or `train_grpo` would, and queues nothing."""
        from kiln_workbench.api.admission import admitted

        return admitted(self, self._fitting_request(request), None)

    def train(self, **request: Any) -> Job:
        """`train_grpo` if the data is reward groups, else `train_sft`."""
        return self.submit(self._fitting_request(request))

    def train_sft(self, **request: Any) -> Job:
        """Takes one of `dataset`, `dataset_path` and `examples`, and `config`, `post_eval` and `provider`."""
        return self.submit(SftRequest.parse(_as_fields(request)))

    def train_grpo(self, **request: Any) -> Job:
        """Takes one of `dataset`, `dataset_path` and `groups`, and `config` and `post_eval`."""
        return self.submit(GrpoRequest.parse(_as_fields(request)))

    def submit(self, request: TrainingRequest) -> Job:
        from kiln_workbench.api.submission import submit_training

        return submit_training(self, request)

    def evaluate(
        self,
        suite: str | Suite | SuiteDefinition,
        adapter: str | None = None,
        generation: Generation | Mapping[str, Any] | None = None,
    ) -> EvalJob:
        """Scores an adapter, or the base model, without training."""
        return self.compare(suite, [adapter], generation)

    def compare(
        self,
        suite: str | Suite | SuiteDefinition,
        adapters: Sequence[str | None],
        generation: Generation | Mapping[str, Any] | None = None,
    ) -> EvalJob:
        """None stands for the base model."""
        from kiln_workbench.api.submission import submit_evaluation

        return submit_evaluation(self, _suite_name(suite), adapters, generation)

    def sample_groups(self, dataset: str, name: str, **options: Any) -> Dataset:
        """Samples `k` completions of each train prompt and rewards them, as a new dataset for GRPO."""
        from kiln_workbench.api.sampling import sample_groups

        return sample_groups(self, dataset, name, **options)

    def ui(self) -> Any:
        """The whole app. Each of its panels is also in `kiln_workbench.widgets`."""
        from kiln_workbench.widgets.app import App

        return App(self)

    def __repr__(self) -> str:
        return f"Workbench({str(self.root)!r})"

    def _repr_html_(self) -> str:
        return html.styled(
            html.heading("Kiln Workbench", subtitle=str(self.root)),
            html.tiles(*(html.tile(part.title(), len(getattr(self, part))) for part in _COUNTED)),
            html.muted("wb.ui() opens the app."),
        )

    def _fitting_request(self, fields: dict[str, Any]) -> TrainingRequest:
        fields = _as_fields(fields)
        return (GrpoRequest if self._holds_groups(fields) else SftRequest).parse(fields)

    def _holds_groups(self, request: dict[str, Any]) -> bool:
        if isinstance(name := request.get("dataset"), str) and name != CORRECTIONS:
            return self.datasets[name].manifest.format == "grpo_groups"
        if isinstance(path := request.get("dataset_path"), str):
            return self.datasets.preview(path).format == "grpo_groups"
        return "groups" in request or "agentic_groups" in request


def _as_fields(request: dict[str, Any]) -> dict[str, Any]:
    """From Python, a dataset or a suite may be given in place of its name, and a path as a Path."""
    fields = dict(request)
    if isinstance(path := fields.get("dataset_path"), os.PathLike):
        fields["dataset_path"] = os.fspath(path)
    if isinstance(dataset := fields.get("dataset"), Dataset):
        fields["dataset"] = dataset.name
    if isinstance(post_eval := fields.get("post_eval"), dict) and "suite" in post_eval:
        fields["post_eval"] = post_eval | {"suite": _suite_name(post_eval["suite"])}
    return fields


def _suite_name(suite: Any) -> Any:
    return suite.name if hasattr(suite, "stored") else suite


def _cluster(address: str) -> Executor:
    from kiln_workbench.jobs.cluster import cluster_executor

    return cluster_executor(address)
