"""Every error that a user can cause."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from kiln_workbench.core.wording import counted

if TYPE_CHECKING:
    from kiln_workbench.core.overlap.report import OverlapReport

Extra = Literal["train", "http", "openai", "dask"]

_EXTRA_MODULES: dict[Extra, tuple[str, ...]] = {
    "train": ("torch", "transformers", "peft"),
    "http": ("fastapi", "uvicorn", "python_multipart"),
    "openai": ("openai",),
    "dask": ("distributed",),
}
_PROBLEMS_SHOWN = 20


class WorkbenchError(Exception):
    """`code` is for programs, `message` says what happened, and `hint` says what to do."""

    def __init__(self, code: str, message: str, hint: str) -> None:
        super().__init__(message)
        self.code, self.message, self.hint = code, message, hint

    def __str__(self) -> str:
        return f"{self.message}\nHint: {self.hint}"

    def to_json(self) -> dict[str, Any]:
        return {"code": self.code, "message": self.message, "hint": self.hint}

    def __reduce__(self) -> tuple[Any, ...]:
        # Errors cross process boundaries, and subclasses differ in their constructors.
        return Exception.__new__, (type(self), self.message), self.__dict__


class OverlapError(WorkbenchError):
    """Admission refused a job; `report` holds every overlapping pair."""

    def __init__(self, message: str, hint: str, report: OverlapReport) -> None:
        super().__init__("training_invalid_request", message, hint)
        self.report = report

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"overlap": self.report.to_json()}


class RowProblem(NamedTuple):
    """Why a row cannot be used. `line` counts from 1 in the user's own file or list."""

    line: int
    cause: str


class BadRowsError(WorkbenchError):
    """Some rows cannot be used; `problems` holds them all."""

    def __init__(self, code: str, source: str, problems: Sequence[RowProblem], hint: str, unit: str = "line") -> None:
        count = len(problems)
        listed = [f"  {unit} {line}: {cause}" for line, cause in problems[:_PROBLEMS_SHOWN]]
        if count > _PROBLEMS_SHOWN:
            listed.append(f"  and {count - _PROBLEMS_SHOWN:,} more")
        super().__init__(code, "\n".join([f"{source} has {counted(count, 'bad row')}:", *listed]), hint)
        self.problems = list(problems)

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"problems": [problem._asdict() for problem in self.problems]}


def has_extra(extra: Extra) -> bool:
    return all(find_spec(module) for module in _EXTRA_MODULES[extra])


def require_extra(extra: Extra) -> None:
    if not has_extra(extra):
        raise WorkbenchError(
            "missing_extra",
            f"This needs the '{extra}' extra, which is not installed.",
            f'In your copy of the project, run: pip install ".[{extra}]"',
        )
