from kiln_workbench.widgets.adapters.panel import AdaptersPanel

__all__ = ["AdaptersPanel"]
