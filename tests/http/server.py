"""The real command as a server on a loopback port, and the guide's curl commands."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.models.tiny import toy_rows

COMMAND = [sys.executable, "-m", "kiln_workbench"]
QUIET = {"KILN_WORKBENCH_AUTOSTART": "0", "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1", "no_proxy": "*"}
STEPS = dict(re.findall(r"# ([a-z ]+)\n(.+?)\n(?:\n|$)", Path(__file__).with_name("steps.sh").read_text(), re.S))


@contextmanager
def running(command, folder, **environment):
    """Yields the first address that the command prints, and ends the command afterwards."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("KILN_", "PYTHONPATH"))}
    settings = inherited | QUIET | environment
    with subprocess.Popen(command, cwd=folder, env=settings, stdout=subprocess.PIPE, text=True) as process:
        try:
            found = next(filter(None, (re.search(r"http://127\.0\.0\.1:\S+", line) for line in process.stdout)), None)
            assert found, "it ended without printing an address"
            yield found[0]
        finally:
            process.terminate()
            try:
                process.wait(20)
            finally:
                process.kill()


def serving(workspace, *options, command=COMMAND, **environment):
    arguments = ["serve", "--port", "0", "--workspace", workspace, *options]
    return running([*command, *arguments], workspace.parent, **environment)


def curl(step, url, folder, **variables):
    script = STEPS[step].replace(":8420", f":{url.rpartition(':')[2]}")
    done = subprocess.run(
        ["sh", "-c", script], cwd=folder, env=os.environ | QUIET | variables, capture_output=True, check=True
    )
    return json.loads(done.stdout)


def toy_groups(count):
    return [
        {
            "messages": row["messages"][:1],
            "completions": [{"text": row["messages"][1]["content"], "reward": 1}, {"text": "thanks", "reward": 0}],
        }
        for row in toy_rows(count)
    ]


def jsonl(rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows)
