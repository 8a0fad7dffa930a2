"""Choosing a dataset's split."""

from kiln_workbench.widgets.split.panel import SplitPanel

__all__ = ["SplitPanel"]
