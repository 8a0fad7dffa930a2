"""Under nbval, the notebooks get a scratch workspace whose base model is the tiny one.

This file is here, and not beside them, because the wheel ships that folder.
"""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest


@cache
def scratch_workspace(config):
    from kiln_workbench import Workbench
    from tests.models.tiny import make_tiny_model

    folder = TemporaryDirectory(prefix="kiln-notebooks-")
    wb = Workbench(Path(folder.name, "workspace"))
    wb.base_model = make_tiny_model(Path(folder.name, "tiny"))
    config.add_cleanup(folder.cleanup)  # which also ends the workspace's worker
    return wb.root


# Fixtures do not reach nbval's cells, and its kernel inherits the environment of the first one.
@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    with pytest.MonkeyPatch.context() as patch:
        if item.path.suffix == ".ipynb":
            patch.setenv("KILN_WORKBENCH_HOME", str(scratch_workspace(item.config)))
            patch.setenv("OMP_NUM_THREADS", "1")
            patch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
        return (yield)
