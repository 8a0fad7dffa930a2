from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.models.tiny import make_tiny_model

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """Real public files, kept beside the project and never in it."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data is absent")
    return folder


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return str(make_tiny_model(tmp_path_factory.mktemp("tiny")))


@pytest.fixture
def wb(tmp_path):
    from kiln_workbench import Workbench

    return Workbench(tmp_path / "workspace")


@pytest.fixture(autouse=True)
def no_real_provider(monkeypatch):
    """A client that a test forgets to point at its stand-in stays on loopback, with no real key."""
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
