import pytest
from fastapi.testclient import TestClient

from kiln_workbench.http.access import TOKEN_VARIABLE, Access
from kiln_workbench.http.server import create_app
from tests.http.server import QUIET
from tests.models.tiny import toy_rows


@pytest.fixture(autouse=True)
def quiet(monkeypatch):
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)
    for name, value in QUIET.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def connect(wb):
    """A client of the application under a policy. It opens no socket."""
    return lambda access: TestClient(create_app(wb, access), base_url="http://127.0.0.1:8420")


@pytest.fixture
def client(connect):
    return connect(Access())


@pytest.fixture
def toy(wb, tiny):
    wb.base_model = tiny
    return wb.datasets.create("toy", toy_rows(60))
