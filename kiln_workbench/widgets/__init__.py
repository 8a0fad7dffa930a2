"""The panels. Each works alone in a cell, and `App` holds them all."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kiln_workbench.widgets.adapters import AdaptersPanel
    from kiln_workbench.widgets.app import App
    from kiln_workbench.widgets.audit import AuditPanel
    from kiln_workbench.widgets.datasets import DatasetsPanel
    from kiln_workbench.widgets.jobs import JobsPanel
    from kiln_workbench.widgets.logs import LogsPanel
    from kiln_workbench.widgets.split import SplitPanel
    from kiln_workbench.widgets.suites import SuitesPanel
    from kiln_workbench.widgets.train import TrainPanel

__all__ = [
    "AdaptersPanel",
    "App",
    "AuditPanel",
    "DatasetsPanel",
    "JobsPanel",
    "LogsPanel",
    "SplitPanel",
    "SuitesPanel",
    "TrainPanel",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{name.removesuffix('Panel').lower()}"), name)


def __dir__() -> list[str]:
    return __all__
