"""Correcting wrong outputs, to train on with `dataset="corrections:active"`."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from kiln_workbench.api.adapters import as_messages
from kiln_workbench.api.job import BaseJob
from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.identity import declared_id
from kiln_workbench.core.rows import Message, Row, message_text
from kiln_workbench.core.targets import parse_tool_calls
from kiln_workbench.store.corrections import Correction, CorrectionStore
from kiln_workbench.store.database import Database, now_ms
from kiln_workbench.views import html

if TYPE_CHECKING:
    import pandas as pd

    from kiln_workbench.api.workbench import Workbench

_MOST_LISTED = 20


class Corrections:
    """Oldest first. Correcting a prompt again replaces its correction, unless that has been trained on."""

    def __init__(self, wb: Workbench) -> None:
        self._store = CorrectionStore(Database(wb.root))

    def __len__(self) -> int:
        return len(self._store.all())

    def __iter__(self) -> Iterator[Correction]:
        return iter(self._store.all())

    def __getitem__(self, correction_id: str) -> Correction:
        return self._store.get(correction_id)

    def active(self) -> list[Correction]:
        """Those that no job has been trained on yet."""
        return self._store.active()

    def add(self, prompt: str | Sequence[Message], ideal: str, *, original: str | None = None) -> Correction:
        return self._add({"messages": as_messages(prompt)}, ideal, original, {"kind": "typed"})

    def add_row(self, row: Row, ideal: str) -> Correction:
        """Corrects the last answer of an sft_chat row, such as a log entry's."""
        messages = as_messages(row.get("messages") or [])
        original = message_text(messages.pop()) if messages[-1]["role"] == "assistant" else None
        return self._add({**row, "messages": as_messages(messages)}, ideal, original, {"kind": "row"})

    def add_example(self, job: BaseJob, index: int, ideal: str | None = None) -> Correction:
        """Corrects the output for a job's example, by default to its target. Its suite is then no longer held out
        from a job that trains on the corrections, and admission will say so."""
        examples = job.examples()
        if not 0 <= index < len(examples):
            message = f"Job {job.id} has no example {index}; it has results for {len(examples):,}."
            raise WorkbenchError("invalid_request", message, "job.examples() lists them, once it has finished.")
        example, suite = examples[index], job.suite
        assert suite is not None
        provenance = suite.examples[index].provenance
        source = provenance.row.model_dump() if provenance else suite.examples[index].metadata or {}
        return self._add(
            {**source, "messages": example.messages, "tools": example.tools},
            example.target or "" if ideal is None else ideal,
            example.candidate.output,
            {"kind": "eval", "job_id": job.id, "suite": suite.name, "example_id": example.candidate.id},
        )

    def remove(self, correction_id: str) -> None:
        self._store.remove(correction_id)

    def to_pandas(self) -> pd.DataFrame:
        import pandas as pd

        columns = ["id", "user", "original", "ideal", "trained_into"]
        return pd.DataFrame([[getattr(correction, name) for name in columns] for correction in self], columns=columns)

    def __repr__(self) -> str:
        return f"<{len(self):,} corrections, {len(self.active()):,} not yet trained on>"

    def _repr_html_(self) -> str:
        active = self.active()
        rows = [
            [html.text(text or "", 200) for text in (one.user, one.original, one.ideal)]
            for one in active[-_MOST_LISTED:]
        ]
        return html.styled(
            html.heading("Corrections", subtitle=f"{len(active):,} of {len(self):,} are not yet trained on"),
            html.table(["Prompt", "Was", "Should be"], rows) if rows else None,
        )

    def _add(self, asked: Row, ideal: str, original: str | None, source: dict[str, Any]) -> Correction:
        if not isinstance(ideal, str) or ideal.strip() in ("", (original or "").strip()):
            hint = "Write the answer that the model should have given."
            raise WorkbenchError("invalid_request", "The ideal answer is blank, or the same as the original.", hint)
        # Only the ideal answer is taught: the model's earlier turns may be as wrong as the one being corrected.
        context = [{**turn, "weight": 0} if turn["role"] == "assistant" else turn for turn in asked["messages"]]
        kept = {field: declared_id(asked, field) for field in ("group_id", "session_id")}
        kept["tools"] = asked.get("tools") or None
        row = {
            "messages": [*context, _answer(ideal)],
            **{key: value for key, value in kept.items() if value is not None},
        }
        fields = {"id": uuid.uuid4().hex, "created_unix_ms": now_ms(), "row": row, "original": original}
        correction = Correction.parse(fields | {"source": source})
        self._store.add(correction)
        return correction


def _answer(ideal: str) -> Message:
    """A target that stands for tool calls becomes those calls again."""
    if ideal.startswith('{"tool_calls"') and (calls := parse_tool_calls(ideal)):
        listed = [{"type": "function", "function": {"name": call.name, "arguments": call.arguments}} for call in calls]
        return {"role": "assistant", "content": "", "tool_calls": listed}
    return {"role": "assistant", "content": ideal}
