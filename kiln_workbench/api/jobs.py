"""A workspace's jobs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from kiln_workbench.api import job_views
from kiln_workbench.api.job import BaseJob, EvalJob, Job
from kiln_workbench.jobs.launch import revive
from kiln_workbench.jobs.queue import Queue, not_found
from kiln_workbench.jobs.records import JobRecord
from kiln_workbench.jobs.status import EvalStatus, JobStatus, eval_status, job_status
from kiln_workbench.views import html

if TYPE_CHECKING:
    import pandas as pd

    from kiln_workbench.api.workbench import Workbench
    from kiln_workbench.views.figure import Chart

AnyJob = TypeVar("AnyJob", bound=BaseJob)
_MOST_PLOTTED = 6
_MOST_LISTED = 20


class _JobList(Generic[AnyJob]):
    """Newest first. Looking at it resumes the queue, if its worker has died."""

    def __init__(self, queue: Queue, job_class: type[AnyJob]) -> None:
        self._queue, self._job_class, self._trains = queue, job_class, job_class is Job

    def __len__(self) -> int:
        revive(self._queue)
        return self._queue.count(trains=self._trains)

    def __iter__(self) -> Iterator[AnyJob]:
        revive(self._queue)
        return (self._job_class(self._queue, job_id) for job_id in self._queue.ids(trains=self._trains))

    def __contains__(self, job_id: object) -> bool:
        record = self._queue.find(job_id) if isinstance(job_id, str) else None
        return record is not None and (record.training if self._trains else record.evaluation) is not None

    def __getitem__(self, job_id: str) -> AnyJob:
        if job_id not in self:
            raise not_found(job_id, f"{self._job_class.kind}_job_not_found")
        revive(self._queue)
        return self._job_class(self._queue, job_id)

    def __repr__(self) -> str:
        return f"<{len(self):,} {self._job_class.kind} jobs, {self.queued:,} queued>"

    @property
    def queued(self) -> int:
        """How many have yet to start."""
        return self._queue.count_queued(trains=self._trains)


class EvalJobs(_JobList[EvalJob]):
    """Those of evaluate and compare. A training job's id gives the evaluation that follows it."""

    def statuses(self) -> list[EvalStatus]:
        records = filter(None, (self._queue.find(job.id) for job in self))
        return [eval_status(record, self._queue.files(record.id)) for record in records]


class Jobs(_JobList[Job]):
    """Training jobs."""

    def __init__(self, wb: Workbench) -> None:
        super().__init__(Queue(wb.root), Job)
        self._wb, self.evals = wb, EvalJobs(self._queue, EvalJob)

    def gates_judged(self, suite: str) -> int:
        """How many gates this suite, as it is now, has judged. Deleting a job does not lower it."""
        return self._queue.count_gates(self._wb.suites[suite].stored.definition.content_sha256)

    def statuses(self) -> list[JobStatus]:
        revive(self._queue)
        return [job_status(record, self._queue.files(record.id)) for record in self._queue.trainings()]

    def summaries(self) -> list[dict[str, Any]]:
        """Each job's settings and results."""
        revive(self._queue)
        return [self._summary(record) for record in self._queue.trainings()]

    def to_pandas(self) -> pd.DataFrame:
        import pandas as pd

        rows = self.summaries()
        return pd.DataFrame(rows) if rows else pd.DataFrame(columns=["job_id", "adapter_name", "state", "accuracy"])

    def plot(self, jobs: Sequence[Job | str] | None = None, width: int = 620) -> Chart:
        """The loss curves of these jobs, by default the newest few."""
        return job_views.loss_chart({label: job.loss_history for label, job in self._chosen(jobs).items()}, width)

    def plot_accuracy(self, jobs: Sequence[Job | str] | None = None, width: int = 620) -> Chart:
        """Their adapters' accuracies with intervals. Jobs that were not evaluated are left out."""
        results = {label: job.result for label, job in reversed(self._chosen(jobs).items())}
        return job_views.results_chart({label: result for label, result in results.items() if result}, None, width)

    def _repr_html_(self) -> str:
        rows = self.summaries()
        if not rows:
            return html.styled(html.empty("No jobs yet", "wb.train_sft(dataset=...) submits one."))
        more = html.muted(f"The newest {_MOST_LISTED}; to_pandas() has all.") if len(rows) > _MOST_LISTED else None
        return html.styled(job_views.jobs_table(rows[:_MOST_LISTED]), more)

    def _chosen(self, jobs: Sequence[Job | str] | None) -> dict[str, Job]:
        chosen = (
            list(self)[:_MOST_PLOTTED] if jobs is None else [self[job] if isinstance(job, str) else job for job in jobs]
        )
        names = [job.status.adapter_name for job in chosen]
        return {
            name if names.count(name) == 1 else f"{job.id[:4]} {name}": job
            for name, job in zip(names, chosen, strict=True)
        }

    def _summary(self, record: JobRecord) -> dict[str, Any]:
        status, plan = job_status(record, self._queue.files(record.id)), record.training
        assert plan is not None
        accuracies, config = record.evaluated.accuracies if record.evaluated else [], plan.request.config
        return {
            **status.model_dump(include={"job_id", "adapter_name", "job_type", "state", "phase", "gate_outcome"}),
            "dataset": status.training_data.dataset or status.training_data.source,
            "rows": status.training_data.rows,
            "suite": record.evaluation.suite_name if record.evaluation else None,
            "baseline_accuracy": accuracies[0] if len(accuracies) > 1 else None,
            "accuracy": accuracies[-1] if accuracies else None,
            "loss": status.current_loss,
            "validation_loss": record.trained.final_validation_loss if record.trained else None,
            "base_model": plan.base_model,
            "seed": config.seed,
            "epochs": getattr(config, "epochs", None),
            "learning_rate": None if plan.provider else config.rate,
            "lora_rank": None if plan.provider else config.lora_rank,
            "elapsed_secs": status.elapsed_secs,
        }
