"""Training at a provider: starting its job once, however often we are interrupted, and following it to the end."""

from __future__ import annotations

from contextlib import suppress
from importlib.metadata import version
from typing import Any

from pydantic import ValidationError

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.schema import Model
from kiln_workbench.core.training_request import SftRequest
from kiln_workbench.jobs.records import CANCELLED, TrainingPlan
from kiln_workbench.jobs.reporter import Reporter
from kiln_workbench.models.provider import FineTuning
from kiln_workbench.store.files import write_atomically
from kiln_workbench.store.job_files import LossPoint, read_rows

_TRIES_TO_START = 3
_SECONDS_TO_APPEAR = 2.0
_LONGEST_PAUSE = 15.0


class _Sent(Model):
    file_id: str | None = None
    job_id: str | None = None


def train_at_provider(plan: TrainingPlan, reporter: Reporter) -> dict[str, Any]:
    """Returns the facts for the receipt."""
    return _ProviderRun(plan, reporter).run()


class _ProviderRun:
    def __init__(self, plan: TrainingPlan, reporter: Reporter) -> None:
        request = plan.request
        assert plan.provider is not None and isinstance(request, SftRequest)
        self._request, self._reporter, self._files = request, reporter, reporter.files
        self._provider = FineTuning(plan.provider.base_url)
        saved = self._files.provider_state
        self._sent = _Sent.model_validate_json(saved.read_bytes()) if saved.exists() else _Sent()

    def run(self) -> dict[str, Any]:
        try:
            model = self._follow(self._sent.job_id or self._start())
        except WorkbenchError as error:
            if error.code == CANCELLED.code:
                self._cancel()
            raise
        return {
            "provider_job_id": self._sent.job_id,
            "provider_file_id": self._sent.file_id,
            "fine_tuned_model": model,
            "library_versions": {"openai": version("openai")},
        }

    def _start(self) -> str:
        self._reporter.begin("Sending the rows to the provider")
        may_exist = self._sent.file_id is not None
        if self._sent.file_id is None:
            filename = f"kiln-workbench-{self._files.job_id}.jsonl"
            self._sent.file_id = self._provider.upload(read_rows(self._files.train_rows), filename)
            self._save()
        tries = 0
        while self._sent.job_id is None:
            self._reporter.sleep(_SECONDS_TO_APPEAR if may_exist else 0)
            self._reporter.check()
            try:
                found = self._provider.find(self._sent.file_id) if may_exist else None
                self._sent.job_id = found or self._provider.start(self._sent.file_id, self._request)
            except WorkbenchError as error:
                may_exist, tries = True, tries + 1
                if error.code != "provider_unavailable":
                    raise
                if tries == _TRIES_TO_START:
                    raise self._may_still_run(error) from None
        self._save()
        self._reporter.log(f"The provider's job is {self._sent.job_id}.")
        return self._sent.job_id

    def _follow(self, job_id: str) -> str:
        """An outage never fails the job, which is paid for and goes on without us."""
        self._reporter.begin("Training at the provider")
        pause = 0.2
        while True:
            try:
                try:
                    model = self._provider.model(job_id)
                finally:
                    self._note_events(job_id)
                if model:
                    return model
            except WorkbenchError as error:
                if error.code != "provider_unavailable":
                    raise self._may_still_run(error) if error.code == "provider_error" else error from None
                self._reporter.log(error.message)
            self._reporter.sleep(pause)
            pause = min(pause * 1.5, _LONGEST_PAUSE)

    def _note_events(self, job_id: str) -> None:
        try:
            events = self._provider.new_events(job_id)
        except WorkbenchError:  # not every provider lists events, and the job does not depend on them
            return
        for event in events:
            self._reporter.log(event.message)
            with suppress(ValidationError):  # only some events hold a loss
                point = LossPoint.model_validate({"step": event.step, "loss": event.loss})
                self._reporter.step(point, event.total_steps)

    def _cancel(self) -> None:
        try:
            if job_id := self._sent.job_id or (self._sent.file_id and self._provider.find(self._sent.file_id)):
                self._provider.cancel(job_id)
        except WorkbenchError as error:
            raise self._may_still_run(error) from None

    def _may_still_run(self, error: WorkbenchError) -> WorkbenchError:
        hint = f"A job on the file {self._sent.file_id} may be running at the provider. Look there, and cancel it."
        return WorkbenchError(error.code, error.message, hint)

    def _save(self) -> None:
        write_atomically(self._files.provider_state, self._sent.model_dump_json().encode())
