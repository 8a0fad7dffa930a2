"""Looking for leaks."""

from kiln_workbench.widgets.audit.panel import AuditPanel

__all__ = ["AuditPanel"]
