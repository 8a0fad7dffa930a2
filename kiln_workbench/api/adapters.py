"""A workspace's adapters."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.generation import Generate, Generation, Prompt
from kiln_workbench.core.rows import Message, content_text, messages_of, row_problem
from kiln_workbench.jobs.evaluating import load_arm
from kiln_workbench.jobs.queue import Queue
from kiln_workbench.jobs.records import Arm
from kiln_workbench.models.limits import resolve_model
from kiln_workbench.store.adapters import AdapterRecord
from kiln_workbench.store.job_files import read_rows
from kiln_workbench.views import html

if TYPE_CHECKING:
    import pandas as pd

    from kiln_workbench.api.workbench import Workbench

_last_used: dict[tuple[Path, str], Generate] = {}
_loading = threading.Lock()


class Adapter:
    """What one job made. `name` is its job's `output_name`, which it holds only while `holds_name` says so."""

    def __init__(self, queue: Queue, record: AdapterRecord) -> None:
        self._queue, self._record, self._files = queue, record, queue.files(record.job_id)
        self.name, self.job_id, self.job_type = record.name, record.job_id, record.job_type
        self.base_model, self.endpoint, self.training_data = record.base_model, record.endpoint, record.training_data
        self.created_unix_ms, self.gate_outcome = record.created_unix_ms, record.gate_outcome
        self.path, self.data_folder = self._files.adapter, self._files.data

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Adapter) and other.path == self.path

    def __hash__(self) -> int:
        return hash(self.path)

    @property
    def holds_name(self) -> bool:
        return self._queue.adapters.holds_name(self._record)

    @property
    def reference(self) -> str:
        """What finds it in `wb.adapters`, `base_adapter` or `baseline`."""
        return self.name if self.holds_name else self.job_id

    @property
    def is_active(self) -> bool:
        active = self._queue.adapters.active()
        return active is not None and active.job_id == self.job_id

    @property
    def standing(self) -> list[str]:
        words = ["active" * self.is_active, self.gate_outcome, "by job id only" * (not self.holds_name)]
        return [word for word in words if word]

    @property
    def lineage(self) -> list[Adapter]:
        """Itself, then its ancestors. One that was deleted has its `data_folder` still, but no `path`."""
        return [Adapter(self._queue, record) for record in self._queue.adapters.lineage(self._record)]

    @property
    def receipt(self) -> dict[str, Any]:
        return self._files.receipt()

    @property
    def system_prompt(self) -> str | None:
        """That of the first row it was trained on. An adapter seldom does its task without it."""
        first = next(read_rows(self._files.train_rows))["messages"][0]
        return content_text(first.get("content")) if first["role"] == "system" else None

    @property
    def arm(self) -> Arm:
        return Arm.of(self._record, self.name if self.holds_name else f"{self.name} ({self.job_id[:8]})")

    def activate(self) -> None:
        self._queue.adapters.activate(self.job_id)

    def generate(self, prompt: str | Sequence[Message], **generation: Any) -> str:
        """Tries a prompt. The keywords are those of a suite's `generation`, and `tools`."""
        return _answer(self._queue.root, Arm.of(self._queue.adapters.get(self.job_id), self.name), prompt, generation)

    def delete(self) -> None:
        self._queue.delete_adapter(self._record)

    def summary(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "job_id": self.job_id,
            "holds_name": self.holds_name,
            "active": self.is_active,
            "gate_outcome": self.gate_outcome,
            "job_type": self.job_type,
            "base_model": self.base_model,
            "provider_model": self.endpoint.model if self.endpoint else None,
            "dataset": self.training_data.dataset,
            "rows": self.training_data.rows,
            "created_unix_ms": self.created_unix_ms,
        }

    def __repr__(self) -> str:
        return f"<Adapter {self.name!r} of {self.base_model}, from job {self.job_id}>"

    def view(self) -> Markup:
        """What it is and where it came from, as an HTML fragment."""
        data = self.training_data
        facts = {
            "Job": html.code(self.job_id),
            "Base model": self.base_model,
            "Trained on": f"{data.rows:,} rows of {data.dataset or data.source}",
            "Continues": " ← ".join(ancestor.name for ancestor in self.lineage[1:]) or None,
            "Where": html.code(f"{self.endpoint.model} at {self.endpoint.base_url}" if self.endpoint else self.path),
        }
        return html.flow(html.heading(self.name, *map(html.badge, self.standing)), html.facts(facts))

    def _repr_html_(self) -> str:
        return html.styled(self.view())


class Adapters:
    """Newest first, with those that hold no name. `wb.adapters[...]` takes a name or a job id."""

    def __init__(self, wb: Workbench) -> None:
        self._wb, self._queue = wb, Queue(wb.root)
        self._store = self._queue.adapters

    def __len__(self) -> int:
        return len(self._store.all())

    def __iter__(self) -> Iterator[Adapter]:
        return (Adapter(self._queue, record) for record in self._store.all())

    def __contains__(self, reference: object) -> bool:
        return isinstance(reference, str) and self._store.find(reference.strip()) is not None

    def __getitem__(self, reference: str) -> Adapter:
        return Adapter(self._queue, self._store.get(str(reference).strip()))

    @property
    def active(self) -> Adapter | None:
        """The one in use; None is the base model."""
        record = self._store.active()
        return Adapter(self._queue, record) if record else None

    def activate(self, reference: str | None) -> None:
        self._store.activate(self[reference].job_id if reference else None)

    def delete(self, reference: str) -> None:
        self[reference].delete()

    def trained_on(self, dataset: str) -> list[Adapter]:
        """Those that hold a name and were trained on this dataset."""
        return [Adapter(self._queue, record) for record in self._store.named_for(dataset)]

    def generate(self, prompt: str | Sequence[Message], **generation: Any) -> str:
        """Tries a prompt on the active adapter, or on the base model if there is none."""
        if active := self.active:
            return active.generate(prompt, **generation)
        return _answer(self._queue.root, self.arm(None), prompt, generation)

    def arm(self, reference: str | None) -> Arm:
        """An adapter as a job refers to it. None or "" is the workspace's base model."""
        return self[reference].arm if reference else Arm(base_model=resolve_model(self._wb.base_model).name)

    def to_pandas(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame([adapter.summary() for adapter in self] or {"name": [], "job_id": []})

    def __repr__(self) -> str:
        return f"<Adapters: {', '.join(adapter.reference for adapter in self) or 'none'}>"

    def _repr_html_(self) -> str:
        rows = [
            (one.name, html.inline(*map(html.badge, one.standing)), one.base_model, html.code(one.job_id))
            for one in self
        ]
        if not rows:
            return html.styled(html.empty("No adapters yet", "A training job makes one."))
        return html.styled(html.table(["Adapter", "Standing", "Base model", "Job"], rows))


def as_messages(prompt: str | Sequence[Message]) -> list[Message]:
    """A prompt as a person gives it: what the user says, or a whole conversation."""
    messages = list(prompt) if isinstance(prompt, list | tuple) else [{"role": "user", "content": prompt}]
    problem = row_problem({"messages": messages}, "sft_chat")
    parsed = [] if problem else messages_of({"messages": messages})
    if not any(message["content"].strip() for message in parsed):
        hint = 'Give some text, or a list of messages such as {"role": "user", "content": "Hello"}.'
        raise WorkbenchError("invalid_request", f"The prompt cannot be used: {problem or 'it is empty'}.", hint)
    return parsed


def _answer(root: Path, arm: Arm, prompt: str | Sequence[Message], generation: dict[str, Any]) -> str:
    tools = generation.pop("tools", None)
    asked, key = Prompt(as_messages(prompt), Generation.parse(generation), tools), (root, arm.model_dump_json())
    with _loading:
        if key not in _last_used:
            _last_used.clear()  # first, so that two models are never in memory
            _last_used[key] = load_arm(root, arm)
        model = _last_used[key]
    return model([asked])[0][0].text
