import pytest

from tests.importers.helpers import Importer


@pytest.fixture
def load(tmp_path):
    return Importer(tmp_path)
