from kiln_workbench.widgets.suites.panel import SuitesPanel

__all__ = ["SuitesPanel"]
