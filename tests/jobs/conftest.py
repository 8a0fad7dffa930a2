import pytest

from kiln_workbench import Workbench
from kiln_workbench.jobs.launch import AUTOSTART
from tests.jobs.helpers import ROWS, stop_workers
from tests.jobs.provider_stand_in import ProviderStandIn


@pytest.fixture
def wb(tmp_path, monkeypatch):
    """Its jobs stay queued, unless the test asks for `autostart`."""
    monkeypatch.setenv(AUTOSTART, "0")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    workbench = Workbench(tmp_path / "workspace")
    yield workbench
    stop_workers(workbench)


@pytest.fixture
def autostart(wb, monkeypatch):
    monkeypatch.delenv(AUTOSTART)


@pytest.fixture
def train(wb, tiny):
    def submit(name, config, post_eval=None, **source):
        config = {"output_name": name, "base_model": tiny, **config}
        return wb.train_sft(**source or {"examples": ROWS}, config=config, post_eval=post_eval)

    return submit


@pytest.fixture
def provider():
    with ProviderStandIn() as stand_in:
        yield stand_in
