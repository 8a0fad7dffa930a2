"""One run from a file to a verdict, in the steps that the experiment notebook shows."""

from __future__ import annotations

import secrets
from functools import cached_property
from importlib.metadata import version
from typing import Any

from pydantic import ConfigDict, Field

from kiln_workbench.api.admission import Admission
from kiln_workbench.api.dataset import Dataset
from kiln_workbench.api.job import Job
from kiln_workbench.api.suite import Suite
from kiln_workbench.api.workbench import Workbench
from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.schema import Model, Seed
from kiln_workbench.sample import sample_path
from kiln_workbench.views import html


class Parameters(Model):
    """Papermill passes `-p train false` as text and `-p name 7` as a number, so each is read by its type."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    workspace: str | None
    data: str | None
    name: str
    seed: Seed
    train_percent: int
    validation_percent: int
    epochs: int = Field(ge=1)
    min_accuracy: float | None = Field(ge=0, le=1)
    train: bool


class Experiment:
    """Each step runs when it is first read. The dataset, suite and adapter take `name`, which no other run has."""

    def __init__(self, **parameters: Any) -> None:
        self.parameters = given = Parameters.parse(parameters)
        self.wb = Workbench(given.workspace)
        self.name = f"{given.name}-seed{given.seed}-{secrets.token_hex(4)}"

    @cached_property
    def dataset(self) -> Dataset:
        split = self.parameters.model_dump(include={"seed", "train_percent", "validation_percent"})
        return self.wb.datasets.create(self.name, self.parameters.data or sample_path(), **split)

    @cached_property
    def suite(self) -> Suite:
        return self.dataset.synthesize(self.name)

    @cached_property
    def admission(self) -> Admission:
        given = self.parameters
        # Runs of a sweep end in any order, so none of them changes the workspace's active adapter.
        config = {"output_name": self.name, "seed": given.seed, "auto_load": False}
        # GRPO makes one pass, and refuses to be asked for more.
        if given.epochs != 1 or self.dataset.manifest.format != "grpo_groups":
            config["epochs"] = given.epochs
        post_eval = {"suite": self.suite.name, "include_baseline": True, "min_accuracy": given.min_accuracy}
        return self.wb.admit(dataset=self.dataset.name, config=config, post_eval=post_eval)

    @cached_property
    def job(self) -> Job | None:
        """The finished job, whatever its outcome, or None if `train` is false."""
        request = self.admission.request
        return self.wb.submit(request).wait(progress=False) if self.parameters.train else None

    @property
    def provenance(self) -> dict[str, Any]:
        job = self.job
        detail = job.detail if job else None
        return {
            "run": self.name,
            **self.parameters.model_dump(mode="json"),
            "workspace": str(self.wb.root),
            **(detail or self.admission).training_data.model_dump(exclude={"source", "dataset"}),
            "suite_examples": len(self.suite),
            "suite_sha256": self.suite.definition.content_sha256,
            "base_model": self.admission.request.config.base_model,
            "job_id": detail and detail.job_id,
            "adapter_path": detail and detail.adapter_path,
            "kiln_workbench": version("kiln-workbench"),
        }

    def require_success(self) -> None:
        """Raises if the job failed or the gate did not pass, which makes papermill exit with an error."""
        if self.job is None or self.job.succeeded:
            return
        status = self.job.status
        if status.error:
            raise WorkbenchError(status.failure_code or "job_failed", status.error, status.error_hint or "")
        hint = f"See where it went wrong with wb.jobs[{self.job.id!r}].to_pandas()."
        raise WorkbenchError("gate_not_passed", f"The gate did not pass. {status.post_eval_verdict}", hint)

    def __repr__(self) -> str:
        return f"<Experiment {self.name!r}>"

    def _repr_html_(self) -> str:
        """The provenance, once the steps have run. Showing an experiment never starts one."""
        facts = self.provenance if "job" in vars(self) else self.parameters.model_dump(mode="json")
        shown = {name: html.code(value) for name, value in facts.items() if value is not None}
        return html.styled(html.heading(self.name), html.facts(shown))
