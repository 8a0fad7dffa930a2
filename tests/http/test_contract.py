"""Set FUZZ_EXAMPLES and FUZZ_SEED to try harder."""

import os
import subprocess
import sys

from tests.http.replies import ok, refusal
from tests.http.server import serving

# Most requests name what exists, so that they get further than a 404.
SETTINGS = """
[dictionaries.names]
values = ["toy"]

[dictionaries.jobs]
values = ["{job}"]

[parameters]
"path.name" = {{ dictionary = "names", probability = 0.9 }}
"path.job_id" = {{ dictionary = "jobs", probability = 0.7 }}
"body.dataset" = {{ dictionary = "names", probability = 0.9 }}
"body.suite" = {{ dictionary = "names", probability = 0.9 }}
"body.post_eval.suite" = {{ dictionary = "names", probability = 0.9 }}
"""


def test_the_contract_describes_every_body_and_needs_no_cdn(client):
    contract = ok(client.get("/openapi.json"))
    writes = [path[method] for path in contract["paths"].values() for method in ("post", "put") if method in path]
    assert len(writes) > 10 and all("requestBody" in operation for operation in writes)
    assert "post_eval" in contract["components"]["schemas"]["SftRequestInput"]["properties"]
    assert refusal(client.get("/docs")) == refusal(client.get("/redoc")) == (404, "route_not_found")


def test_schemathesis_finds_no_server_error(wb, toy, tmp_path):
    toy.synthesize("toy", overlap="prompt")
    job = wb.train_sft(dataset="toy", post_eval={"suite": "toy", "overlap": "prompt"})
    (tmp_path / "schemathesis.toml").write_text(SETTINGS.format(job=job.id))
    options = {
        "--checks": "not_a_server_error,response_schema_conformance,content_type_conformance",
        "--phases": "fuzzing",
        "--max-examples": os.environ.get("FUZZ_EXAMPLES", "8"),
        "--seed": os.environ.get("FUZZ_SEED", "1"),
        "--suppress-health-check": "all",
    }
    with serving(wb.root) as url:
        arguments = [f"{url}/openapi.json", *(f"{name}={value}" for name, value in options.items())]
        run = [sys.executable, "-m", "schemathesis.cli", "run", *arguments]
        done = subprocess.run(run, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
