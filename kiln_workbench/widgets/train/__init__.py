from kiln_workbench.widgets.train.panel import TrainPanel

__all__ = ["TrainPanel"]
