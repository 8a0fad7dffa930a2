import pytest

from tests.widgets.browser import chromium


# Playwright keeps an event loop running while it is open, which must not outlast the tests that use it.
@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def queued_only(wb, tiny, monkeypatch):
    """The workspace trains the tiny model, and no worker starts."""
    monkeypatch.setenv("KILN_WORKBENCH_AUTOSTART", "0")
    wb.base_model = tiny
