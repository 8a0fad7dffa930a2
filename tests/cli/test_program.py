import socket
import subprocess
import sys

import pytest

from kiln_workbench.sample import SAMPLE_NAME
from tests.rows import chats


@pytest.mark.parametrize("command", [[], ["train"], ["jobs", "wait"]])
def test_help_imports_nothing_heavy(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "kiln_workbench", *command, "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout.startswith("Usage: kiln-workbench") and "typer" in imported
    assert not imported & {"numpy", "pydantic", "pandas", "rich", "fastapi"}


@pytest.mark.parametrize(
    "line", ["--workspace here jobs list", "jobs --workspace here list", "jobs list --workspace here"]
)
def test_shared_options_go_anywhere(kiln, tmp_path, line):
    assert kiln(f"--json {line}").json == kiln(f"{line} --json").json == {"jobs": []}
    assert [path.name for path in tmp_path.iterdir()] == ["here"]


def test_the_scheduler_reaches_the_worker(kiln):
    assert kiln("--scheduler nonsense://127.0.0.1:9 worker --json").json["error"]["code"] == "cluster_unreachable"


@pytest.mark.parametrize(
    "line",
    [
        "imprt",
        "import absent.csv",
        "import absent.csv --column input",
        "split absent",
        "split d --seed -1",
        "split d --train-percent 100",
        "synthesize d --strategy none",
        "synthesize d --set self=1",
        "train",
        "train d --min-accuracy 0.8",
        "train d --set muon=1",
        "export d out.docx",
        "jobs show absent",
        "import ~nobody-here/rows.csv",
        "datasets --workspace workspace/datasets/d/data.jsonl",
        "serve --allow-folder absent",
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(kiln, wb, line):
    wb.datasets.create("d", chats(5))
    failed = kiln(line)
    assert (failed.status, failed.out) == (2, "") and failed.err.startswith("Error: ")
    assert kiln(line, "--json").json["error"]["message"] in failed.err


@pytest.mark.parametrize("server", ["serve", "app --sample --no-browser", "lab --sample --no-browser"])
def test_a_taken_port_is_an_error_each_time(kiln, wb, server):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for _ in range(2):
            assert kiln(server, "--json", "--port", taken.getsockname()[1]).json["error"]["code"] == "port_unavailable"
    assert (SAMPLE_NAME in wb.datasets) == ("--sample" in server)
