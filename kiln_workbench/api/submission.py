"""Putting a job in the queue, whole or not at all."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal

from kiln_workbench.api.adapters import Adapter
from kiln_workbench.api.admission import Admission, admitted
from kiln_workbench.api.job import EvalJob, Job
from kiln_workbench.api.overlap import find_overlap
from kiln_workbench.core.errors import WorkbenchError, require_extra
from kiln_workbench.core.generation import Generation
from kiln_workbench.core.suite import SuiteDefinition, overridden
from kiln_workbench.core.training_request import SftRequest, TrainingRequest
from kiln_workbench.jobs.cluster import cluster_executor
from kiln_workbench.jobs.evaluating import judge_names
from kiln_workbench.jobs.launch import wake
from kiln_workbench.jobs.queue import Queue
from kiln_workbench.jobs.records import Arm, EvalPlan, JobRecord, TrainingPlan
from kiln_workbench.models.endpoint import api_key, openai_client, resolve_base_url
from kiln_workbench.models.limits import resolve_model
from kiln_workbench.store.adapters import Endpoint
from kiln_workbench.store.admitted import read_admitted
from kiln_workbench.store.database import now_ms
from kiln_workbench.store.files import storage_errors
from kiln_workbench.store.job_files import JobFiles, sync_folder
from kiln_workbench.store.suites import StoredSuite

if TYPE_CHECKING:
    from kiln_workbench.api.workbench import Workbench

PROVIDER_NEEDS_MORE_THAN = 10
MOST_ARMS = 8


def submit_training(wb: Workbench, request: TrainingRequest) -> Job:
    provider, queue = _provider_of(request), Queue(wb.root)
    if not provider:
        require_extra("train")
    with _new_job(queue) as files:
        admission = admitted(wb, request, files.data)
        plan = _training_plan(admission, files, provider)
        _enqueue(wb, queue, files, training=plan, evaluation=_post_eval_plan(wb, admission, plan, files))
    job = Job(queue, files.job_id)
    job.admission = admission
    return job


def submit_evaluation(
    wb: Workbench,
    suite: str | SuiteDefinition,
    adapters: Sequence[str | None],
    generation: Generation | Mapping[str, Any] | None = None,
) -> EvalJob:
    """None or "" among `adapters` is the base model: that of the adapters beside it, else the workspace's."""
    if isinstance(adapters, str) or not 1 <= len(adapters) <= MOST_ARMS:
        message = f"Give a list of 1 to {MOST_ARMS} adapters."
        raise WorkbenchError("eval_invalid_request", message, 'None or "" stands for the base model.')
    stored = wb.suites[suite].stored if isinstance(suite, str) else StoredSuite.of(SuiteDefinition.parse(suite))
    named = {name: _audited(wb, wb.adapters[name], stored.definition) for name in adapters if name}
    base = next((_base_of(arm) for arm in named.values()), None)
    arms = [named[name] if name else base or wb.adapters.arm(None) for name in adapters]
    if len({arm.label for arm in arms}) < len(arms):
        raise WorkbenchError("eval_invalid_request", "An adapter is listed twice.", "List each one once.")
    override = None if generation is None else Generation.parse(generation)
    plan, queue = _eval_plan(wb, stored.definition, arms, override), Queue(wb.root)
    with _new_job(queue) as files:
        stored.write(files.suite)
        _enqueue(wb, queue, files, training=None, evaluation=plan)
    return EvalJob(queue, files.job_id)


@contextmanager
def _new_job(queue: Queue) -> Iterator[JobFiles]:
    files = queue.files(str(uuid.uuid4()))
    with queue.leftovers.tidying(files.job_id), storage_errors():
        files.data.mkdir(parents=True)
        files.folder.mkdir()
        yield files
    wake(queue)


def _enqueue(
    wb: Workbench, queue: Queue, files: JobFiles, *, training: TrainingPlan | None, evaluation: EvalPlan | None
) -> None:
    record = JobRecord(
        id=files.job_id, training=training, evaluation=evaluation, scheduler=wb.scheduler, submitted_unix_ms=now_ms()
    )
    if wb.scheduler:
        cluster_executor(wb.scheduler)  # a wrong address is refused now
    record.needs_key = record.uses_provider and bool(api_key())
    files.log("Submitted.")
    sync_folder(files.data)
    sync_folder(files.folder)
    queue.add(record)


def _provider_of(request: TrainingRequest) -> Endpoint | None:
    if not isinstance(request, SftRequest) or request.provider is None:
        return None
    # Fixed now, so that the rows go where the submitter meant, whatever the worker's environment says.
    address = resolve_base_url(request.provider.base_url)
    openai_client(address).close()
    return Endpoint(model=request.provider.base_model, base_url=address)


def _training_plan(admission: Admission, files: JobFiles, provider: Endpoint | None) -> TrainingPlan:
    request, rows, continued = admission.request, admission.training_data.rows, admission.base_adapter
    if provider and rows <= PROVIDER_NEEDS_MORE_THAN:
        message = f"A provider needs more than {PROVIDER_NEEDS_MORE_THAN} rows, and {rows} were admitted."
        raise WorkbenchError(request.error_code, message, "Add rows, or train on this machine.")
    if continued and continued.endpoint:
        message = f"{continued.name!r} lives at a provider, so it cannot be trained further here."
        raise WorkbenchError(request.error_code, message, "Leave out base_adapter.")
    fields = request.model_dump(mode="json", exclude={request.inline_field, "post_eval"})
    fields["post_eval"] = request.post_eval and request.post_eval.model_dump(mode="json", exclude_unset=True)
    if request.inline_rows is not None:
        fields["dataset_path"] = str(files.train_rows)
    if provider:
        fields["provider"]["base_url"] = provider.base_url
    job_type: Literal["sft", "grpo"] = "sft" if isinstance(request, SftRequest) else "grpo"
    return TrainingPlan(
        job_type=job_type,
        request_fields=fields,
        adapter_name=(request.config.output_name or "").strip() or f"{job_type}-{files.job_id[:8]}",
        base_model=provider.model if provider else fields["config"]["base_model"],
        base_adapter_id=continued.job_id if continued else None,
        provider=provider,
        training_data=admission.training_data,
        train_rows_sha256=files.train_rows_sha256(),
        correction_ids=list(admission.correction_ids),
    )


def _post_eval_plan(wb: Workbench, admission: Admission, training: TrainingPlan, files: JobFiles) -> EvalPlan | None:
    post_eval = admission.request.post_eval
    if post_eval is None:
        return None
    arms = []
    compares = post_eval.min_accuracy is not None or post_eval.include_baseline or post_eval.baseline is not None
    if compares and admission.baseline:
        arms.append(baseline := admission.baseline.arm)
        if baseline.adapter_name == training.adapter_name:
            baseline.adapter_name = f"{baseline.adapter_name} ({admission.baseline.job_id[:8]})"
    if post_eval.include_baseline or (compares and not arms):
        arms.append(Arm(base_model=training.base_model, endpoint=training.provider))
    plan = _eval_plan(wb, StoredSuite.read(files.suite).definition, arms, post_eval.generation)
    plan.min_accuracy = post_eval.min_accuracy
    plan.passes_needed, plan.observations = admission.passes_needed, admission.observations
    return plan


def _eval_plan(wb: Workbench, suite: SuiteDefinition, arms: list[Arm], override: Generation | None) -> EvalPlan:
    suite.prompts(override)  # an override that does not suit the suite is refused now, not after training
    if unscorable := suite.unscorable():
        message = f"{len(unscorable):,} of the examples of {suite.name!r}, from index {unscorable[0]}, have no target."
        raise WorkbenchError("eval_invalid_request", message, "Give them targets, or a scorer that needs none.")
    return EvalPlan(
        suite_name=suite.name,
        suite_sha256=suite.content_sha256,
        arms=arms,
        judges={name: wb.adapters.arm(name) for name in judge_names(suite)},
        generation_fields=override.model_dump(mode="json", exclude_unset=True) if override else None,
        seed=overridden(suite.generation, override).seed or 0,
    )


def _audited(wb: Workbench, adapter: Adapter, suite: SuiteDefinition) -> Arm:
    corpora = (read_admitted(each.data_folder, wb.compute) for each in adapter.lineage)
    reports = (find_overlap(corpus, corpus.everything, suite.examples, "near") for corpus in corpora)
    seen = {pair.example_index for report in reports for pair in report.pairs}
    return adapter.arm.model_copy(update={"seen_examples": len(seen)})


def _base_of(arm: Arm) -> Arm:
    if arm.endpoint:
        return Arm(base_model=arm.base_model, endpoint=Endpoint(model=arm.base_model, base_url=arm.endpoint.base_url))
    return Arm(base_model=resolve_model(arm.base_model).name)
