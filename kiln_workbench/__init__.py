"""Split fine-tuning data without leaks, train an adapter, and gate it on a clean eval."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kiln_workbench.core.errors import BadRowsError, OverlapError, WorkbenchError

if TYPE_CHECKING:
    from kiln_workbench.api.audit import audit_files
    from kiln_workbench.api.workbench import Workbench
    from kiln_workbench.sample import sample_path

__all__ = ["BadRowsError", "OverlapError", "Workbench", "WorkbenchError", "audit_files", "sample_path"]

# Loaded on first use: every worker process imports this package, and needs none of them.
_HOMES = {"Workbench": "api.workbench", "audit_files": "api.audit", "sample_path": "sample"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
