import pytest

from tests.widgets.browser import chromium


# Playwright keeps an event loop running while it is open, which must not outlast the tests that use it.
@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched
