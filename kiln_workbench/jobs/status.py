"""A job as people and the HTTP API see it. The field names are Kiln's, with a few more."""

from __future__ import annotations

from typing import Any, Literal

from kiln_workbench.core.evaluation import EvalResult
from kiln_workbench.core.gate import GateEvidence
from kiln_workbench.core.schema import Model, Seed
from kiln_workbench.core.training_request import TrainingData
from kiln_workbench.jobs.launch import obstacle
from kiln_workbench.jobs.records import BASE_LABEL, CANCELLED, JobRecord, State
from kiln_workbench.store.database import now_ms
from kiln_workbench.store.job_files import JobFiles, LossPoint, Pulse


class Status(Model):
    """`phase` is for people, and `phase_progress` is the share of it that is done. A training job is `completed`
    before its evaluation runs; `finished` says that nothing more will happen."""

    job_id: str
    state: State
    progress: float
    phase: str
    phase_progress: float
    finished: bool
    effective_seed: Seed
    started_at: str | None
    elapsed_secs: float
    submitted_unix_ms: int
    finished_unix_ms: int | None
    error: str | None
    failure_code: str | None
    error_hint: str | None


class JobStatus(Status):
    job_type: Literal["sft", "grpo"]
    adapter_name: str
    current_loss: float | None
    training_data: TrainingData
    post_eval_verdict: str | None
    gate_outcome: str | None
    post_eval_gate_evidence: list[GateEvidence]


class JobDetail(JobStatus):
    epoch: int | None
    base_model: str
    adapter_path: str | None
    auto_load: bool
    linked_eval_job_ids: list[str]
    loss_history: list[LossPoint]
    train_receipt: dict[str, Any] | None
    replay_request: dict[str, Any]
    latest_checkpoint: str | None
    suite_name: str | None
    min_accuracy: float | None
    passes_needed: int | None
    observations: int | None
    earlier_gates: int | None


class EvalStatus(Status):
    suite_name: str
    adapters: list[str | None]


class EvalRun(Model):
    """`adapter` is None for the base model. In an eval job, `seen_examples` overlap what it was trained on."""

    adapter: str | None
    base_model: str
    seen_examples: int | None
    caveat: str | None
    result: EvalResult

    @property
    def label(self) -> str:
        return self.adapter or BASE_LABEL


class EvalDetail(EvalStatus):
    runs: list[EvalRun]


def describe(record: JobRecord) -> str:
    """Where the job stands, in a sentence or two."""
    if record.failure:
        return (
            record.failure.message if record.failure == CANCELLED else f"{record.failure.message} {record.failure.hint}"
        )
    if record.evaluated:
        return record.evaluated.verdict
    return "Training has completed." if record.trained else f"The job is {record.state}."


def job_status(record: JobRecord, files: JobFiles) -> JobStatus:
    plan, pulse, evaluated = record.training, files.pulse() or Pulse(), record.evaluated
    assert plan is not None
    unjudged = f"Not evaluated. {record.failure.message}" if record.trained and record.failure else None
    return JobStatus(
        **_shared(record, files, pulse),
        state=record.state,
        progress=1.0 if record.trained else pulse.share,
        effective_seed=plan.request_fields["config"]["seed"],
        job_type=plan.job_type,
        adapter_name=plan.adapter_name,
        current_loss=record.trained.final_loss if record.trained else pulse.loss,
        training_data=plan.training_data,
        post_eval_verdict=evaluated.verdict if evaluated else unjudged,
        gate_outcome=record.gate_outcome,
        post_eval_gate_evidence=[evaluated.gate] if evaluated and evaluated.gate else [],
    )


def job_detail(record: JobRecord, files: JobFiles) -> JobDetail:
    plan, evaluation = record.training, record.evaluation
    assert plan is not None
    has_adapter = record.trained is not None and files.adapter.is_dir()
    checkpoint = files.latest_checkpoint()
    return JobDetail(
        **dict(job_status(record, files)),
        epoch=(record.trained or files.pulse() or Pulse()).epoch,
        base_model=plan.base_model,
        adapter_path=str(files.adapter) if has_adapter else None,
        auto_load=plan.request_fields["config"]["auto_load"],
        linked_eval_job_ids=[record.id] if evaluation and record.trained else [],
        loss_history=files.losses(),
        train_receipt=files.receipt() if has_adapter else None,
        replay_request=plan.request_fields,
        latest_checkpoint=str(checkpoint) if checkpoint else None,
        suite_name=evaluation.suite_name if evaluation else None,
        min_accuracy=record.min_accuracy,
        passes_needed=evaluation.passes_needed if evaluation else None,
        observations=evaluation.observations if evaluation else None,
        earlier_gates=record.earlier_gates,
    )


def eval_status(record: JobRecord, files: JobFiles) -> EvalStatus:
    """Of an eval job, or of the evaluation that follows a training job."""
    plan, pulse, state = record.evaluation, files.pulse() or Pulse(), record.state
    assert plan is not None
    if record.training and not record.evaluated:
        ended: State = "cancelled" if record.failure == CANCELLED else "failed"
        state = ended if record.finished else "running" if record.trained else "queued"
    return EvalStatus(
        **_shared(record, files, pulse),
        state=state,
        progress=1.0 if record.evaluated else 0.0 if pulse.arm is None else (pulse.arm + pulse.share) / len(plan.arms),
        effective_seed=plan.seed,
        suite_name=plan.suite_name,
        adapters=[arm.adapter_name for arm in plan.arms],
    )


def _shared(record: JobRecord, files: JobFiles, pulse: Pulse) -> dict[str, Any]:
    started, failure = record.started_unix_ms, record.failure
    return {
        "job_id": record.id,
        "phase": _phase(record, files, pulse),
        "phase_progress": 1.0 if record.finished else pulse.share,
        "finished": record.finished,
        "started_at": f"{max(0, now_ms() - started) // 1000}s ago" if started else None,
        "elapsed_secs": max(0, (record.finished_unix_ms or now_ms()) - started) / 1000 if started else 0.0,
        "submitted_unix_ms": record.submitted_unix_ms,
        "finished_unix_ms": record.finished_unix_ms,
        "error": failure.message if failure else None,
        "failure_code": failure.code if failure else None,
        "error_hint": failure.hint if failure else None,
    }


def _phase(record: JobRecord, files: JobFiles, pulse: Pulse) -> str:
    if record.finished:
        return "Cancelled" if record.failure == CANCELLED else "Failed" if record.failure else "Finished"
    doing = "Cancelling" if record.cancelling else "Queued" if record.state == "queued" else pulse.phase
    return obstacle(files.root, record.needs_key) or doing
