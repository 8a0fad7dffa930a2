from kiln_workbench.widgets.jobs.panel import JobsPanel

__all__ = ["JobsPanel"]
