"""Set FUZZ_EXAMPLES, FUZZ_SEED and FUZZ_PHASES to try harder."""

import os
import subprocess
import sys

from tests.http.replies import ok, refusal
from tests.http.server import serving

# Most requests name what exists and hold usable rows, so that they get past the first check. A full queue is a 503.
SETTINGS = """
[checks]
not_a_server_error.expected-statuses = ["2xx", "4xx", "503"]

[dictionaries.files]
values = ["input,output\\nHello,There", "Hello"]

[dictionaries.numbers]
values = [1, 2, 3, 5, 8, 13, 21, 34]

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
"body.file" = {{ dictionary = "files", probability = 0.8 }}
"body.ids[*]" = {{ dictionary = "numbers", probability = 0.9 }}

[[operations]]
include-operation-id = ["delete_dataset", "delete_suite"]
parameters = {{ "path.name" = "spare" }}
"""


def test_the_contract_describes_every_body_and_needs_no_cdn(client):
    contract = ok(client.get("/openapi.json"))
    writes = [path[method] for path in contract["paths"].values() for method in ("post", "put") if method in path]
    assert len(writes) > 10 and all("requestBody" in operation for operation in writes)
    assert "post_eval" in contract["components"]["schemas"]["SftRequestInput"]["properties"]
    assert refusal(client.get("/docs")) == refusal(client.get("/redoc")) == (404, "route_not_found")


def test_schemathesis_finds_no_server_error(wb, toy, tmp_path):
    toy.synthesize("toy", overlap="prompt")
    wb.datasets.create_sample("spare")
    job = wb.train_sft(dataset="toy", post_eval={"suite": "toy", "overlap": "prompt"})
    (tmp_path / "schemathesis.toml").write_text(SETTINGS.format(job=job.id))
    options = {
        "--checks": "not_a_server_error,response_schema_conformance,content_type_conformance",
        "--phases": os.environ.get("FUZZ_PHASES", "examples,fuzzing"),
        "--max-examples": os.environ.get("FUZZ_EXAMPLES", "8"),
        "--seed": os.environ.get("FUZZ_SEED", "1"),
        "--suppress-health-check": "all",
    }
    with serving(wb.root, HF_HUB_CACHE=str(tmp_path / "no-models")) as url:
        arguments = [f"{url}/openapi.json", *(f"{name}={value}" for name, value in options.items())]
        run = [sys.executable, "-m", "schemathesis.cli", "run", *arguments]
        done = subprocess.run(run, cwd=tmp_path, capture_output=True, text=True, check=False)
    print(done.stdout, done.stderr)
    assert done.returncode == 0
    assert "toy" in wb.datasets and toy.manifest.version > 1, "the requests never got as far as a change"
