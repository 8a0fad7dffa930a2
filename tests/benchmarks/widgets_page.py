"""The page that the widgets' benchmark drives. Each button builds a panel on a workspace that has loaded nothing."""

import ipywidgets
import matplotlib.pyplot as plt
import numpy as np

from kiln_workbench import Workbench
from kiln_workbench.core.rows import PARTITIONS
from kiln_workbench.widgets import DatasetsPanel, SplitPanel, kit
from kiln_workbench.widgets.context import Context


def stock_recipe(rows):
    """The usual way: `interactive` with pyplot. Its rows' buckets are ready, so it only counts and draws."""
    buckets = np.random.default_rng(0).integers(100, size=rows)

    def draw(train):
        plt.figure(figsize=(5, 1.8))
        plt.barh(PARTITIONS, np.bincount(np.digitize(buckets, [train, 90]), minlength=3))
        plt.show()

    return ipywidgets.interactive(draw, train=ipywidgets.IntSlider(80, min=1, max=89))


def page(sizes):
    stage = ipywidgets.VBox()
    builders = {
        "datasets": lambda rows: DatasetsPanel(Workbench(), context=Context(dataset=f"rows-{rows}")),
        "split": lambda rows: SplitPanel(Workbench(), f"rows-{rows}"),
        "stock": stock_recipe,
    }

    def opener(kind, rows):
        def open_it():
            for child in stage.children:
                child.close()
            stage.children = [builders[kind](rows)] if kind in builders else []

        return kit.button(f"{kind} {rows}", open_it)

    buttons = [opener("nothing", 0), *(opener(kind, rows) for rows in sizes for kind in builders)]
    return ipywidgets.VBox([ipywidgets.HBox(buttons), stage])
