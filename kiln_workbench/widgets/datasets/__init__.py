"""Importing, browsing and curating datasets."""

from kiln_workbench.widgets.datasets.panel import DatasetsPanel

__all__ = ["DatasetsPanel"]
