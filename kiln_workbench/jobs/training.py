"""The training stage: admitted rows in, an adapter and its receipt out."""

from __future__ import annotations

from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from kiln_workbench.core.errors import WorkbenchError, require_extra
from kiln_workbench.jobs.at_provider import train_at_provider
from kiln_workbench.jobs.records import JobRecord, Trained, TrainingPlan
from kiln_workbench.jobs.reporter import Reporter
from kiln_workbench.store.adapters import Endpoint
from kiln_workbench.store.job_files import JobFiles, LossPoint, read_rows, sync_folder

if TYPE_CHECKING:
    from kiln_workbench.models.training import Step

_RECEIPT_VERSION = 1
_LOG_LINES = 20


def train_adapter(record: JobRecord, reporter: Reporter) -> Trained:
    plan, files = record.training, reporter.files
    assert plan is not None
    if files.train_rows_sha256() != plan.train_rows_sha256:
        raise changed_since_admission("rows")
    endpoint, config = None, plan.request_fields["config"]
    if plan.provider:
        facts: dict[str, Any] = train_at_provider(plan, reporter)
        endpoint = Endpoint(model=facts["fine_tuned_model"], base_url=plan.provider.base_url)
        config = {name: config[name] for name in ("epochs", "batch_size", "seed")} | plan.request_fields["provider"]
    else:
        facts = _train_here(plan, reporter)
    files.write_receipt(
        {
            "schema_version": _RECEIPT_VERSION,
            "job_id": record.id,
            "job_type": plan.job_type,
            "adapter_name": plan.adapter_name,
            "base_model": plan.base_model,
            "base_adapter_job_id": plan.base_adapter_id,
            "training_data": plan.training_data.model_dump(mode="json", exclude_none=True),
            "config": config,
            "seed": config["seed"],
            **facts,
            "library_versions": {"kiln-workbench": version("kiln-workbench"), **facts["library_versions"]},
        }
    )
    sync_folder(files.adapter)
    losses = files.losses()
    return Trained(
        endpoint=endpoint,
        final_loss=losses[-1].loss if losses else None,
        final_validation_loss=facts.get("final_validation_loss"),
        epoch=losses[-1].epoch if losses else None,
    )


def changed_since_admission(what: str) -> WorkbenchError:
    message = f"The job's own copy of its {what} has changed since admission."
    return WorkbenchError("storage_error", message, "Submit the job again, and do not edit the workspace's files.")


def _train_here(plan: TrainingPlan, reporter: Reporter) -> dict[str, Any]:
    files, training = reporter.files, False
    reporter.begin("Resuming from a checkpoint" if files.latest_checkpoint() else "Loading the model")
    require_extra("train")
    from kiln_workbench.models.training import train

    def on_step(step: Step) -> None:
        nonlocal training
        if not training:
            training = True
            reporter.begin("Training")
        point = LossPoint(step=step.step, epoch=step.epoch, loss=step.loss, validation_loss=step.validation_loss)
        reporter.step(point, step.total_steps)
        if step.validation_loss is not None or step.step % max(1, step.total_steps // _LOG_LINES) == 0:
            held_out = "" if step.validation_loss is None else f", validation loss {step.validation_loss:.4f}"
            reporter.log(f"Step {step.step:,} of {step.total_steps:,}: loss {step.loss:.4f}{held_out}")

    result = train(
        list(read_rows(files.train_rows)),
        list(read_rows(files.validation_rows)),
        plan.request.config,
        output=files.adapter,
        checkpoints=files.checkpoints,
        base_adapter=JobFiles(files.root, plan.base_adapter_id).adapter if plan.base_adapter_id else None,
        on_step=on_step,
    )
    return result.model_dump(mode="json")
