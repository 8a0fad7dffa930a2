"""The durable queue. Each step of a job, with all that follows from it, is one transaction."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.jobs.leftovers import Leftovers
from kiln_workbench.jobs.records import CANCELLED, Arm, Evaluated, Failure, JobRecord, Outcome, Trained
from kiln_workbench.models.endpoint import api_key
from kiln_workbench.store.adapters import AdapterRecord, AdapterStore
from kiln_workbench.store.corrections import CorrectionStore
from kiln_workbench.store.database import Database, now_ms
from kiln_workbench.store.job_files import JobFiles

# A job that was submitted with an API key waits for a worker that has one, since keys are never stored.
_SERVABLE = "finished = 0 AND needs_key <= ?"


class Queue:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.database = Database(self.root)
        self.adapters = AdapterStore(self.database)
        self.corrections = CorrectionStore(self.database)
        self.leftovers = Leftovers(self.database, self.adapters)

    def files(self, job_id: str) -> JobFiles:
        return JobFiles(self.root, job_id)

    def find(self, job_id: str) -> JobRecord | None:
        return next(iter(self._where("id = ?", job_id)), None)

    def get(self, job_id: str, code: str = "training_job_not_found") -> JobRecord:
        if record := self.find(job_id):
            return record
        raise not_found(job_id, code)

    def ids(self, *, trains: bool) -> list[str]:
        """Newest first."""
        return [
            row[0] for row in self.database.read("SELECT id FROM jobs WHERE trains = ? ORDER BY number DESC", trains)
        ]

    def trainings(self) -> list[JobRecord]:
        return self._where("trains ORDER BY number DESC")

    def count(self, *, trains: bool) -> int:
        return self._count("jobs WHERE trains = ?", trains)

    def count_queued(self, *, trains: bool) -> int:
        return self._count(
            "jobs WHERE finished = 0 AND trains = ? AND json_extract(record, '$.state') = 'queued'", trains
        )

    def count_gates(self, suite_sha256: str) -> int:
        return self._count("gates WHERE suite_sha256 = ?", suite_sha256)

    def has_work(self) -> bool:
        return bool(self.database.read(f"SELECT 1 FROM jobs WHERE {_SERVABLE} LIMIT 1", bool(api_key())))

    def work(self) -> dict[str, str]:
        """The unfinished jobs that this process can serve, oldest first, as JSON by id."""
        return dict(
            self.database.read(f"SELECT id, record FROM jobs WHERE {_SERVABLE} ORDER BY number", bool(api_key()))
        )

    def add(self, record: JobRecord) -> None:
        with self.database.transaction():
            for adapter_id in record.adapter_ids:
                self.adapters.get(adapter_id)
            self.database.write(
                "INSERT INTO jobs (id, trains, finished, needs_key, record) VALUES (?, ?, 0, ?, ?)",
                record.id,
                record.training is not None,
                record.needs_key,
                record.model_dump_json(),
            )

    def start(self, job_id: str) -> bool:
        """False if the job was cancelled or deleted first."""
        with self._editing(job_id) as record:
            if record and record.state == "queued":
                record.state, record.started_unix_ms = "running", now_ms()
            return record is not None

    def cancel(self, job_id: str) -> JobRecord | None:
        """Ends a queued job, or asks the worker to stop a running one. None if it had finished."""
        with self._editing(job_id) as record:
            if record and record.state == "queued":
                self._fail(record, CANCELLED)
            elif record:
                record.cancelling = True
            return record

    def settle(self, job_id: str, outcome: Outcome) -> JobRecord | None:
        """Records how a stage ended. A cancellation that came first wins, however the stage ended."""
        with self.leftovers.tidying(job_id), self._editing(job_id) as record:
            if record is None:
                return None
            record.started_unix_ms = record.started_unix_ms or now_ms()
            if isinstance(outcome, Failure):
                self._fail(record, outcome)
            elif record.cancelling:
                self._fail(record, CANCELLED)
            elif isinstance(outcome, Trained):
                self._complete_training(record, outcome)
            else:
                self._complete_evaluation(record, outcome)
            return record

    def delete(self, job_id: str, code: str) -> None:
        with self.leftovers.tidying(job_id), self.database.transaction():
            if (record := self.find(job_id)) and not record.finished:
                raise WorkbenchError(code, f"Job {job_id} has not finished.", "Cancel it, or wait for it, first.")
            self.database.write("DELETE FROM jobs WHERE id = ?", job_id)

    def delete_adapter(self, adapter: AdapterRecord) -> None:
        line = [ancestor.job_id for ancestor in self.adapters.lineage(adapter)]
        with self.leftovers.tidying(*line), self.database.transaction():
            if users := [record.id for record in self._where("finished = 0") if adapter.job_id in record.adapter_ids]:
                message = f"Job {users[0]} still needs the adapter {adapter.name!r}."
                raise WorkbenchError("adapter_in_use", message, "Cancel that job, or wait for it, first.")
            self.adapters.remove(adapter.job_id)

    def _complete_training(self, record: JobRecord, trained: Trained) -> None:
        plan = record.training
        assert plan is not None
        adapter = AdapterRecord(
            job_id=record.id,
            name=plan.adapter_name,
            job_type=plan.job_type,
            base_model=plan.base_model,
            parent=plan.base_adapter_id,
            endpoint=trained.endpoint,
            training_data=plan.training_data,
            created_unix_ms=now_ms(),
        )
        record.state, record.trained = "completed", trained
        self.adapters.save(adapter)
        self.corrections.mark_trained(plan.correction_ids, record.id)
        if record.min_accuracy is None:
            self._release(adapter, activate=plan.request.config.auto_load)
        if record.evaluation:
            record.evaluation.arms.append(Arm.of(adapter, adapter.name))
        else:
            record.finished_unix_ms = now_ms()

    def _complete_evaluation(self, record: JobRecord, evaluated: Evaluated) -> None:
        record.state, record.evaluated, record.finished_unix_ms = "completed", evaluated, now_ms()
        if gate := evaluated.gate:
            record.earlier_gates = self.count_gates(gate.suite_hash)
            self.database.write("INSERT INTO gates VALUES (?, ?)", record.id, gate.suite_hash)
            adapter = self._note_gate(record)
            if gate.outcome in ("promoted", "kept"):
                self._release(adapter, activate=gate.outcome == "promoted")

    def _fail(self, record: JobRecord, failure: Failure) -> None:
        record.failure, record.finished_unix_ms = failure, now_ms()
        if not record.trained:
            record.state = "cancelled" if failure == CANCELLED and not record.training else "failed"
        elif record.gate_outcome:
            self._note_gate(record)

    def _note_gate(self, record: JobRecord) -> AdapterRecord:
        adapter = self.adapters.get(record.id).model_copy(update={"gate_outcome": record.gate_outcome})
        self.adapters.save(adapter)
        return adapter

    def _release(self, adapter: AdapterRecord, *, activate: bool) -> None:
        self.adapters.give_name(adapter)
        if activate:
            self.adapters.activate(adapter.job_id)

    @contextmanager
    def _editing(self, job_id: str) -> Iterator[JobRecord | None]:
        """The job if it is unfinished, saved afterwards."""
        with self.database.transaction():
            record = next(iter(self._where("id = ? AND finished = 0", job_id)), None)
            yield record
            if record:
                self.database.write(
                    "UPDATE jobs SET finished = ?, record = ? WHERE id = ?",
                    record.finished,
                    record.model_dump_json(),
                    job_id,
                )

    def _where(self, condition: str, *values: object) -> list[JobRecord]:
        rows = self.database.read(f"SELECT record FROM jobs WHERE {condition}", *values)
        return [JobRecord.model_validate_json(record) for (record,) in rows]

    def _count(self, source: str, *values: object) -> int:
        return sum(count for (count,) in self.database.read(f"SELECT count(*) FROM {source}", *values))


def not_found(job_id: str, code: str) -> WorkbenchError:
    hint = "wb.jobs lists training jobs, and wb.jobs.evals lists evaluations."
    return WorkbenchError(code, f"There is no such job: {job_id!r}.", hint)
