"""One job. These objects hold only an id, so whatever they show is current."""

from __future__ import annotations

import math
import time
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar, Literal, Self

from kiln_workbench.api import job_views
from kiln_workbench.api.adapters import Adapter
from kiln_workbench.api.comparison import Change, ExampleComparison, compare_examples, comparison_frame
from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.evaluation import EvalResult
from kiln_workbench.core.suite import SuiteDefinition
from kiln_workbench.jobs.launch import require_worker, revive
from kiln_workbench.jobs.queue import Queue
from kiln_workbench.jobs.records import JobRecord
from kiln_workbench.jobs.status import (
    EvalDetail,
    EvalRun,
    EvalStatus,
    JobDetail,
    JobStatus,
    Status,
    eval_status,
    job_detail,
    job_status,
)
from kiln_workbench.store.job_files import LossPoint
from kiln_workbench.store.suites import StoredSuite

if TYPE_CHECKING:
    import pandas as pd

    from kiln_workbench.api.admission import Admission
    from kiln_workbench.views.figure import Chart

_POLL_SECONDS = 0.1


class BaseJob(ABC):
    kind: ClassVar[str]

    def __init__(self, queue: Queue, job_id: str) -> None:
        self.id, self._queue, self._files = job_id, queue, queue.files(job_id)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other._files == self._files

    def __hash__(self) -> int:
        return hash(self._files)

    @property
    @abstractmethod
    def status(self) -> Status: ...

    @property
    def record(self) -> JobRecord:
        """The queue's own entry. Looking at an unfinished job resumes it, if its worker has died."""
        record = self._queue.get(self.id, f"{self.kind}_job_not_found")
        if not record.finished:
            revive(self._queue)
        return record

    @property
    def succeeded(self) -> bool:
        """Whether it has run to its end, and passed its gate if it had one."""
        record = self.record
        return record.finished and not record.failure and record.gate_outcome in (None, "promoted", "kept")

    def wait(self, timeout: float | None = None, *, progress: bool = True) -> Self:
        """Returns once nothing more will happen, whether the job succeeded or not. Interrupting it stops no job."""
        from tqdm.auto import tqdm

        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
        with tqdm(total=1.0, bar_format=layout, leave=False, disable=None if progress else True) as bar:
            while not (status := self.status).finished:
                if time.monotonic() >= deadline:
                    message = f"Job {self.id} has not finished after {timeout:g} seconds: {status.phase}."
                    raise WorkbenchError("wait_timeout", message, "It goes on. Wait again, or cancel it.")
                loss = getattr(status, "current_loss", None)
                bar.n = status.phase_progress
                bar.set_postfix_str("" if loss is None else f"loss {loss:.3f}", refresh=False)
                bar.set_description_str(status.phase)
                time.sleep(_POLL_SECONDS)
                require_worker(self._queue)
            bar.n = 1.0
        return self

    def cancel(self) -> Literal["cancelled", "cancelling"]:
        """A queued job ends now. A running one stops within seconds; `wait` returns when it has."""
        record = self._queue.cancel(self.record.id)
        if record is None:
            message = f"Job {self.id} has already finished."
            raise WorkbenchError(f"{self.kind}_job_not_cancellable", message, "Delete it, to clear it from the list.")
        return "cancelled" if record.finished else "cancelling"

    def delete(self) -> None:
        """Removes a finished job's record, logs and results. Its adapter stays."""
        self._queue.delete(self.record.id, f"{self.kind}_job_active")

    def logs(self) -> str:
        return self._queue.files(self.record.id).logs()

    @property
    def suite(self) -> SuiteDefinition | None:
        """The job's own copy, as it was at submission."""
        return StoredSuite.read(self._files.suite).definition if self.record.evaluation else None

    @property
    def runs(self) -> list[EvalRun]:
        """Each evaluated model with its result, the baseline first. Empty until the evaluation has ended."""
        record = self.record
        arms = record.evaluation.arms if record.evaluation and record.evaluated else []
        return [
            EvalRun(
                adapter=arm.adapter_name,
                base_model=arm.base_model,
                seen_examples=arm.seen_examples,
                caveat=arm.caveat,
                result=self._files.result(at),
            )
            for at, arm in enumerate(arms)
        ]

    @property
    def result(self) -> EvalResult | None:
        """That of the trained adapter, or of the last one compared."""
        count = self._result_count()
        return self._files.result(count - 1) if count else None

    @property
    def baseline_result(self) -> EvalResult | None:
        return self._files.result(0) if self._result_count() > 1 else None

    def examples(self, change: Change | None = None) -> list[ExampleComparison]:
        """Every example with each model's output, or those that "improved", "regressed" or "tied" on the baseline."""
        plan, runs = self.record.evaluation, self.runs
        suite = self.suite if runs else None
        return compare_examples(suite.prompts(plan.generation) if plan and suite else [], runs, change)

    def to_pandas(self, change: Change | None = None) -> pd.DataFrame:
        return comparison_frame(self.examples(change), [run.label for run in self.runs])

    def plot_accuracy(self, width: int = 620) -> Chart:
        """Each model's accuracy with its interval, beside the gate's threshold."""
        record = self.record
        if not record.evaluated:
            hint = "Wait for it to finish. A training job is evaluated only if it was given a post_eval."
            raise WorkbenchError("not_evaluated", f"Job {self.id} has no results.", hint)
        return job_views.accuracy_chart(self.runs, record.evaluated.gate, width)

    def _result_count(self) -> int:
        evaluated = self.record.evaluated
        return len(evaluated.accuracies) if evaluated else 0


class Job(BaseJob):
    """A training job, with its evaluation and gate."""

    kind = "training"
    admission: Admission | None = None  # on the object that submitting returns

    @property
    def status(self) -> JobStatus:
        return job_status(self.record, self._files)

    @property
    def detail(self) -> JobDetail:
        return job_detail(self.record, self._files)

    @property
    def loss_history(self) -> list[LossPoint]:
        return self._queue.files(self.record.id).losses()

    @property
    def adapter(self) -> Adapter | None:
        """What the job made, whatever its gate said."""
        record = self._queue.adapters.find(self.id)
        return Adapter(self._queue, record) if record else None

    @property
    def is_diagnostic(self) -> bool:
        """Whether it is scored on a suite that may overlap what it trains on."""
        plan = self.record.training
        post_eval = plan.request.post_eval if plan else None
        return post_eval is not None and post_eval.data_scope == "train-set-eval"

    @property
    def earlier_gates(self) -> int | None:
        """How many gates the suite had judged before this one. Each makes it less of an unseen test."""
        return self.record.earlier_gates

    def plot_loss(self, width: int = 620) -> Chart:
        return job_views.loss_chart({self.status.adapter_name: self.loss_history}, width)

    def __repr__(self) -> str:
        status = self.status
        return f"<Job {self.id} {status.adapter_name!r}: {job_views.headline(status, status.post_eval_verdict)}>"

    def _repr_html_(self) -> str:
        return job_views.job_html(self)


class EvalJob(BaseJob):
    """Some adapters, and perhaps the base model, on one suite."""

    kind = "eval"

    @property
    def status(self) -> EvalStatus:
        return eval_status(self.record, self._files)

    @property
    def detail(self) -> EvalDetail:
        return EvalDetail(**dict(self.status), runs=self.runs)

    def delete(self) -> None:
        if self.record.training:
            message = f"This evaluation is part of the training job {self.id}."
            raise WorkbenchError("eval_job_active", message, "Delete that job to remove both.")
        super().delete()

    def __repr__(self) -> str:
        evaluated = self.record.evaluated
        return f"<EvalJob {self.id}: {job_views.headline(self.status, evaluated.verdict if evaluated else None)}>"

    def _repr_html_(self) -> str:
        return job_views.eval_html(self)
