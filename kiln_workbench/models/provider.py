"""Fine-tuning at an OpenAI-compatible provider."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable
from itertools import takewhile
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.rows import Row, messages_of
from kiln_workbench.core.training_request import SftRequest
from kiln_workbench.models.endpoint import openai_client, provider_errors, wire_messages, wire_tools, without_key

if TYPE_CHECKING:
    from openai.types.fine_tuning import FineTuningJob

_ENDED = ("succeeded", "failed", "cancelled")


class Event(NamedTuple):
    message: str
    step: int | None = None
    total_steps: int | None = None
    loss: float | None = None


class FineTuning:
    """One fine-tune. It is known by its uploaded file, so it can be found even if the reply that made it was lost."""

    def __init__(self, base_url: str) -> None:
        self._client = openai_client(base_url)
        self._last_event: str | None = None

    def upload(self, rows: Iterable[Row], filename: str) -> str:
        with tempfile.TemporaryFile() as file, provider_errors():
            file.writelines(orjson.dumps(_what_leaves(row), option=orjson.OPT_APPEND_NEWLINE) for row in rows)
            file.seek(0)
            return self._client.files.create(file=(filename, file), purpose="fine-tune").id

    def find(self, file_id: str) -> str | None:
        with provider_errors():
            jobs = self._client.fine_tuning.jobs.list(limit=100)
            return next((job.id for job in jobs if job.training_file == file_id), None)

    def start(self, file_id: str, request: SftRequest) -> str:
        assert request.provider is not None
        config = request.config
        hyperparameters: Any = {"n_epochs": config.epochs, "batch_size": config.batch_size}
        if multiplier := request.provider.learning_rate_multiplier:
            hyperparameters["learning_rate_multiplier"] = multiplier
        with provider_errors():
            # The SDK would send the request again after a lost reply, and pay for two jobs.
            job = self._client.with_options(max_retries=0).fine_tuning.jobs.create(
                model=request.provider.base_model,
                training_file=file_id,
                suffix=config.output_name,
                seed=config.seed,
                method={"type": "supervised", "supervised": {"hyperparameters": hyperparameters}},
            )
        return job.id

    def new_events(self, job_id: str) -> list[Event]:
        """Those since the last call, oldest first."""
        with provider_errors():
            listed = self._client.fine_tuning.jobs.list_events(job_id, limit=100)
            events = list(takewhile(lambda event: event.id != self._last_event, listed))
        self._last_event = events[0].id if events else self._last_event
        return [_event(event.message, event.data) for event in reversed(events)]

    def model(self, job_id: str) -> str | None:
        """The fine-tuned model's name, or None while the job runs."""
        with provider_errors():
            job = self._client.fine_tuning.jobs.retrieve(job_id)
        if job.status in _ENDED and not (job.status == "succeeded" and job.fine_tuned_model):
            raise _failure(job)
        return job.fine_tuned_model if job.status in _ENDED else None

    def cancel(self, job_id: str) -> None:
        with provider_errors():
            if self._client.fine_tuning.jobs.retrieve(job_id).status not in _ENDED:
                self._client.fine_tuning.jobs.cancel(job_id)


def _what_leaves(row: Row) -> Row:
    messages = [
        {**message, "weight": 0} if original.get("weight") == 0 else message
        for message, original in zip(wire_messages(messages_of(row)), row["messages"], strict=True)
    ]
    return {"messages": messages, "tools": wire_tools(row["tools"])} if row.get("tools") else {"messages": messages}


def _event(message: str, data: object) -> Event:
    metrics = data if isinstance(data, dict) else {}
    return Event(without_key(message), metrics.get("step"), metrics.get("total_steps"), metrics.get("train_loss"))


def _failure(job: FineTuningJob) -> WorkbenchError:
    cause = f" {job.error.message}" if job.error and job.error.message else ""
    message = without_key(f"The provider's job {job.id} ended as {job.status!r} with no model.{cause}")
    return WorkbenchError("provider_job_failed", message, "The job's logs hold the provider's events.")
