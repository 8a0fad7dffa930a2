import json
from typing import NamedTuple

import pytest

from kiln_workbench.cli import run


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def kiln(tmp_path, monkeypatch, capsys):
    """Runs the command in an empty folder, on the workspace that `wb` opens. Jobs stay queued."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KILN_WORKBENCH_HOME", str(tmp_path / "workspace"))
    monkeypatch.setenv("KILN_WORKBENCH_AUTOSTART", "0")

    def call(line, *more):
        capsys.readouterr()
        return Ran(run([*line.split(), *map(str, more)]), *capsys.readouterr())

    return call
