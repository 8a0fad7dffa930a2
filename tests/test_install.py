"""The project as users get it: installed outside the checkout, from a wheel and from a git URL."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests

from kiln_workbench import Workbench, sample_path
from tests.http.server import QUIET, curl, running, serving

CHECKOUT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


def call(*command, folder):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("GIT_", "PYTHONPATH"))}
    return subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as one commit, so that uncommitted work is tested too."""
    copy = tmp_path_factory.mktemp("repository")
    for name in ("kiln_workbench", "notebooks"):
        shutil.copytree(CHECKOUT / name, copy / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(CHECKOUT / name, copy)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for step in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message=All"]):
        call(*git, *step, folder=copy)
    return copy


@pytest.fixture(scope="module", params=["wheel", "git"])
def program(request, repository, tmp_path_factory):
    home = tmp_path_factory.mktemp(request.param)
    venv.create(home, symlinks=True)
    # A folder that a .pth file names lends its packages, but not its own .pth files, so not the editable copy.
    (next(home.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    source, python = f"git+{repository.as_uri()}", home / "bin" / "python"
    if request.param == "wheel":
        call(*PIP, "wheel", *OFFLINE, repository, folder=home)
        source = next(home.glob("*.whl"))
    call(python, *PIP[1:], "install", *OFFLINE, "--ignore-installed", source, folder=home)
    found = call(python, "-c", "import kiln_workbench; print(kiln_workbench.sample_path())", folder=home).strip()
    assert Path(found).is_relative_to(home) and Path(found).is_file()
    return home / "bin" / "kiln-workbench"


def test_import_and_the_curl_steps(program, tiny, tmp_path):
    Workbench(tmp_path / "workspace").base_model = tiny
    shutil.copy(sample_path(), tmp_path / "support-corrections.jsonl")
    imported = call(program, "import", sample_path(), "--workspace", "workspace", "--json", folder=tmp_path)
    with serving(tmp_path / "workspace", command=[program]) as url:
        assert curl("upload", url, tmp_path)["corpus_sha256"] == json.loads(imported)["corpus_sha256"]
        counts = curl("resplit", url, tmp_path)["counts"]
        assert curl("synthesize", url, tmp_path)["suite"]["num_examples"] > 20
        status = curl("status", url, tmp_path, JOB=curl("gate", url, tmp_path)["job_id"])
    assert (status["state"], status["training_data"]["rows"]) == ("queued", counts["train"])


@pytest.mark.parametrize(
    ("server", "page", "content"),
    [
        ("app", "/voila/render/workbench.ipynb", "application/vnd.jupyter.widget-view+json"),
        ("lab", "/api/contents", "tutorial.ipynb"),
    ],
)
def test_app_and_lab_answer_to_their_token(program, tmp_path, monkeypatch, server, page, content):
    monkeypatch.setenv("no_proxy", QUIET["no_proxy"])
    homes = dict.fromkeys(("JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"), str(tmp_path / "jupyter"))
    # Voila and JupyterLab keep their pages beside their packages, which are borrowed too.
    shared = {"JUPYTER_PATH": f"{sys.prefix}/share/jupyter", "JUPYTERLAB_DIR": f"{sys.prefix}/share/jupyter/lab"}
    with running([program, server, "--no-browser", "--port", "0"], tmp_path, **homes, **shared) as url:
        printed = urlsplit(url)
        address = f"http://{printed.netloc}{page}"
        assert requests.get(address, allow_redirects=False, timeout=60).status_code in (302, 403)
        assert requests.get(url, timeout=60).status_code == 200
        assert content in requests.get(f"{address}?{printed.query}", timeout=60).text
