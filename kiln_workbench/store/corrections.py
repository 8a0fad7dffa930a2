"""Better answers that people have written, kept until a job trains on them."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from typing import Any

import orjson

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.rows import Row, input_of, output_of
from kiln_workbench.core.schema import Model
from kiln_workbench.store.database import Database


class Correction(Model):
    """`row` is the whole prompt followed by the ideal answer. `trained_into` is the job that learned it."""

    id: str
    created_unix_ms: int
    row: Row
    original: str | None = None
    source: dict[str, Any]
    trained_into: str | None = None

    @property
    def user(self) -> str:
        return input_of(self.row)

    @property
    def ideal(self) -> str:
        return output_of(self.row)


class CorrectionStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, correction: Correction) -> None:
        """Replaces a waiting correction of the same prompt, so that no job is taught two answers."""
        asked = orjson.dumps(
            [correction.row["messages"][:-1], correction.row.get("tools")], option=orjson.OPT_SORT_KEYS
        )
        prompt = hashlib.sha256(asked).hexdigest()
        with self._database.transaction():
            self._database.write("DELETE FROM corrections WHERE prompt = ? AND trained_into IS NULL", prompt)
            self._database.write(
                "INSERT INTO corrections VALUES (?, ?, NULL, ?)", correction.id, prompt, correction.model_dump_json()
            )

    def all(self) -> list[Correction]:
        return self._where("1")

    def active(self) -> list[Correction]:
        return self._where("trained_into IS NULL")

    def get(self, correction_id: str) -> Correction:
        if found := self._where("id = ?", correction_id):
            return found[0]
        raise WorkbenchError(
            "correction_not_found", f"There is no correction {correction_id!r}.", "wb.corrections lists them."
        )

    def remove(self, correction_id: str) -> None:
        self._database.write("DELETE FROM corrections WHERE id = ?", self.get(correction_id).id)

    def mark_trained(self, correction_ids: Iterable[str], job_id: str) -> None:
        for correction_id in correction_ids:
            self._database.write("UPDATE corrections SET trained_into = ? WHERE id = ?", job_id, correction_id)

    def _where(self, condition: str, *values: object) -> list[Correction]:
        rows = self._database.read(
            f"SELECT record, trained_into FROM corrections WHERE {condition} ORDER BY rowid", *values
        )
        return [Correction.model_validate_json(record).model_copy(update={"trained_into": job}) for record, job in rows]
