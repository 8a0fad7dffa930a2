"""What the queue keeps of a job: what was asked, which never changes, and how far it has come."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.gate import GateEvidence
from kiln_workbench.core.generation import Generation
from kiln_workbench.core.schema import Model, Seed
from kiln_workbench.core.training_request import GrpoRequest, SftRequest, TrainingData, TrainingRequest
from kiln_workbench.store.adapters import AdapterRecord, Endpoint

State = Literal["queued", "running", "completed", "failed", "cancelled"]
Stage = Literal["training", "evaluation"]
BASE_LABEL = "base model"


class Arm(Model):
    """A model that answers prompts: a base model, an adapter on one, or either of those at a provider."""

    base_model: str
    adapter_id: str | None = None
    adapter_name: str | None = None
    endpoint: Endpoint | None = None
    seen_examples: int | None = None

    @classmethod
    def of(cls, adapter: AdapterRecord, name: str) -> Arm:
        return cls(
            base_model=adapter.base_model, adapter_id=adapter.job_id, adapter_name=name, endpoint=adapter.endpoint
        )

    @property
    def label(self) -> str:
        return self.adapter_name or BASE_LABEL

    @property
    def caveat(self) -> str | None:
        if not self.seen_examples:
            return None
        return f"{self.label} was trained on rows that overlap {self.seen_examples:,} of these examples."


class TrainingPlan(Model):
    job_type: Literal["sft", "grpo"]
    request_fields: dict[str, Any]
    adapter_name: str
    base_model: str
    base_adapter_id: str | None = None
    provider: Endpoint | None = None
    training_data: TrainingData
    train_rows_sha256: str
    correction_ids: list[str] = Field(default_factory=list)

    @property
    def request(self) -> TrainingRequest:
        return (SftRequest if self.job_type == "sft" else GrpoRequest).parse(self.request_fields)


class EvalPlan(Model):
    """After training, the new adapter joins `arms` as the last; the first is then its baseline."""

    suite_name: str
    suite_sha256: str
    arms: list[Arm]
    judges: dict[str, Arm] = Field(default_factory=dict)
    generation_fields: dict[str, Any] | None = None
    seed: Seed = 0
    min_accuracy: float | None = None
    passes_needed: int | None = None
    observations: int | None = None

    @property
    def generation(self) -> Generation | None:
        """Only the fields that were given override the suite's."""
        return None if self.generation_fields is None else Generation.parse(self.generation_fields)


class Failure(Model):
    code: str
    message: str
    hint: str

    @classmethod
    def of(cls, error: WorkbenchError) -> Failure:
        return cls(code=error.code, message=error.message, hint=error.hint)

    def error(self) -> WorkbenchError:
        return WorkbenchError(self.code, self.message, self.hint)


class Trained(Model):
    endpoint: Endpoint | None = None
    final_loss: float | None = None
    final_validation_loss: float | None = None
    epoch: int | None = None


class Evaluated(Model):
    accuracies: list[float]
    verdict: str
    gate: GateEvidence | None = None


Outcome = Trained | Evaluated | Failure
CANCELLED = Failure(code="cancelled", message="Cancelled.", hint="Submit the job again to start over.")


class JobRecord(Model):
    id: str
    training: TrainingPlan | None = None
    evaluation: EvalPlan | None = None
    scheduler: str | None = None
    needs_key: bool = False

    state: State = "queued"
    cancelling: bool = False
    submitted_unix_ms: int
    started_unix_ms: int | None = None
    finished_unix_ms: int | None = None
    trained: Trained | None = None
    evaluated: Evaluated | None = None
    failure: Failure | None = None
    earlier_gates: int | None = None

    @property
    def finished(self) -> bool:
        return self.finished_unix_ms is not None

    @property
    def stage(self) -> Stage:
        return "training" if self.training and not self.trained else "evaluation"

    @property
    def min_accuracy(self) -> float | None:
        return self.evaluation.min_accuracy if self.evaluation else None

    @property
    def arms(self) -> list[Arm]:
        """Every model that the evaluation will call."""
        return [*self.evaluation.arms, *self.evaluation.judges.values()] if self.evaluation else []

    @property
    def uses_provider(self) -> bool:
        return bool(self.training and self.training.provider) or any(arm.endpoint for arm in self.arms)

    @property
    def adapter_ids(self) -> set[str]:
        """The adapters that must exist until the job has finished."""
        continued = self.training.base_adapter_id if self.training else None
        return {adapter_id for adapter_id in (continued, *(arm.adapter_id for arm in self.arms)) if adapter_id}

    @property
    def gate_outcome(self) -> str | None:
        if self.evaluated and self.evaluated.gate:
            return self.evaluated.gate.outcome
        return "error" if self.trained and self.failure and self.min_accuracy is not None else None
