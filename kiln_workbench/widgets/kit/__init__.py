"""The parts that panels are made of. They take plain data and know nothing of datasets or jobs."""

from kiln_workbench.widgets.kit.controls import Cards, PageState, SplitSlider
from kiln_workbench.widgets.kit.forms import Choice, Fold
from kiln_workbench.widgets.kit.grid import Column, Grid, GridRow
from kiln_workbench.widgets.kit.guard import on_change
from kiln_workbench.widgets.kit.layout import (
    Confirm,
    Html,
    button,
    card,
    fade,
    field,
    row,
    show,
    spacer,
    stack,
    tabs,
    toolbar,
)
from kiln_workbench.widgets.kit.pages import Pages
from kiln_workbench.widgets.kit.panel import Panel
from kiln_workbench.widgets.kit.transfer import Download, Upload

__all__ = [
    "Cards",
    "Choice",
    "Column",
    "Confirm",
    "Download",
    "Fold",
    "Grid",
    "GridRow",
    "Html",
    "PageState",
    "Pages",
    "Panel",
    "SplitSlider",
    "Upload",
    "button",
    "card",
    "fade",
    "field",
    "on_change",
    "row",
    "show",
    "spacer",
    "stack",
    "tabs",
    "toolbar",
]
