"""Adapters, which never change and are kept by job, and the names that point at them."""

from __future__ import annotations

from typing import Literal

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.schema import Model
from kiln_workbench.core.training_request import TrainingData
from kiln_workbench.store.database import Database


class Endpoint(Model):
    """A model that a provider serves."""

    model: str
    base_url: str


class AdapterRecord(Model):
    job_id: str
    name: str
    job_type: Literal["sft", "grpo"]
    base_model: str
    parent: str | None = None
    endpoint: Endpoint | None = None
    training_data: TrainingData
    created_unix_ms: int
    gate_outcome: str | None = None


class AdapterStore:
    """A deleted adapter leaves its record behind, because its descendants' lineage runs through it."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def save(self, record: AdapterRecord) -> None:
        self._database.write(
            "INSERT INTO adapters VALUES (?, 0, ?) ON CONFLICT (job_id) DO UPDATE SET record = excluded.record",
            record.job_id,
            record.model_dump_json(),
        )

    def all(self) -> list[AdapterRecord]:
        """Newest first."""
        return self._where("NOT deleted ORDER BY rowid DESC")

    def named_for(self, dataset: str) -> list[AdapterRecord]:
        named = "job_id IN (SELECT job_id FROM adapter_names)"
        return self._where(
            f"{named} AND json_extract(record, '$.training_data.dataset') = ? ORDER BY rowid DESC", dataset
        )

    def find(self, reference: str) -> AdapterRecord | None:
        """By job id, else by name."""
        found = self._where("NOT deleted AND job_id = ?", reference) or self._where(
            "job_id = (SELECT job_id FROM adapter_names WHERE name = ?)", reference
        )
        return found[0] if found else None

    def get(self, reference: str) -> AdapterRecord:
        if record := self.find(reference):
            return record
        if unnamed := [record for record in self.all() if record.name == reference]:
            hint = f"A job made one that does not hold the name. Reach it by its job id, {unnamed[0].job_id!r}."
        else:
            hint = "wb.adapters lists them. A name exists once its job, and its gate if any, has succeeded."
        raise WorkbenchError("adapter_not_found", f"There is no adapter {reference!r}.", hint)

    def lineage(self, record: AdapterRecord) -> list[AdapterRecord]:
        """The adapter, then its ancestors."""
        line = [record]
        while line[-1].parent:
            line += self._where("job_id = ?", line[-1].parent)
        return line

    def is_in_a_lineage(self, job_id: str) -> bool:
        """Whether this job's adapter, or one that descends from it, still exists."""
        return bool(
            self._database.read(
                """WITH RECURSIVE line(job_id) AS (
                    SELECT job_id FROM adapters WHERE NOT deleted
                    UNION SELECT json_extract(record, '$.parent') FROM adapters JOIN line USING (job_id))
                SELECT 1 FROM line WHERE job_id = ?""",
                job_id,
            )
        )

    def holds_name(self, record: AdapterRecord) -> bool:
        return bool(self._database.read("SELECT 1 FROM adapter_names WHERE job_id = ?", record.job_id))

    def give_name(self, record: AdapterRecord) -> None:
        self._database.write("INSERT OR REPLACE INTO adapter_names VALUES (?, ?)", record.name, record.job_id)

    def active(self) -> AdapterRecord | None:
        return next(iter(self._where("job_id = (SELECT job_id FROM active_adapter)")), None)

    def activate(self, reference: str | None) -> None:
        with self._database.transaction():
            self._database.write("DELETE FROM active_adapter")
            if reference:
                self._database.write("INSERT INTO active_adapter VALUES (?)", self.get(reference).job_id)

    def remove(self, job_id: str) -> None:
        with self._database.transaction():
            self._database.write("UPDATE adapters SET deleted = 1 WHERE job_id = ?", job_id)
            self._database.write("DELETE FROM adapter_names WHERE job_id = ?", job_id)
            self._database.write("DELETE FROM active_adapter WHERE job_id = ?", job_id)

    def _where(self, condition: str, *values: object) -> list[AdapterRecord]:
        rows = self._database.read(f"SELECT record FROM adapters WHERE {condition}", *values)
        return [AdapterRecord.model_validate_json(record) for (record,) in rows]
