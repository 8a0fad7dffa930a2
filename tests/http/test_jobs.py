import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from kiln_workbench import WorkbenchError
from kiln_workbench.http import service
from tests.http.replies import ok, refusal
from tests.http.server import toy_groups
from tests.jobs.helpers import run_here
from tests.models.tiny import toy_rows, turn

SUITE = {
    "name": "leaky",
    "default_scorer": {"kind": "exact_match"},
    "generation": {"max_tokens": 2},
    "examples": [{"messages": row["messages"][:1], "target": "billing"} for row in toy_rows(25)],
}
pytestmark = pytest.mark.usefixtures("toy")


def sft(client, **body):
    return client.post("/v1/train/sft", json=body)


def test_a_refusal_carries_every_pair_and_queues_nothing(client):
    ok(client.post("/v1/eval/suites", json=SUITE))
    response = sft(client, examples=toy_rows(25), post_eval={"suite": "leaky", "overlap": "prompt"})
    assert refusal(response) == (400, "training_invalid_request")
    pairs = response.json()["error"]["overlap"]["pairs"]
    assert [(pair["example_index"], pair["row_number"]) for pair in pairs] == [(at, at + 1) for at in range(25)]
    assert ok(client.get("/v1/train/status")) == []


def test_each_mistake_has_its_status_and_code(client, wb):
    wb.datasets.create("one", toy_rows(1))
    invalid = (400, "training_invalid_request")
    diagnostic = {"suite": "any", "data_scope": "train-set-eval", "min_accuracy": 0.5}
    for body, expected in [
        ({}, invalid),
        ({"dataset": "toy", "config": {"muon": 1}}, invalid),
        ({"dataset": "toy", "post_eval": {"suite": "absent"}}, invalid),
        ({"dataset": "toy", "post_eval": diagnostic}, invalid),
        ({"examples": toy_rows(2), "dataset_split": "train"}, invalid),
        ({"examples": toy_groups(2)}, invalid),
        *(({"dataset_path": path}, invalid) for path in ("", "\0", "x" * 5000, "~nobody-here/x", str(wb.root))),
        ({"dataset": "one", "dataset_split": "holdout"}, (400, "dataset_invalid")),
        ({"dataset": "toy", "config": {"output_name": "../x"}}, (400, "invalid_adapter_name")),
        ({"dataset": "absent"}, (404, "dataset_not_found")),
    ]:
        assert refusal(sft(client, **body)) == expected, body
    for text in (b"{", b'{"dataset": "\\ud800"}', b"\xff", b"[" * 5000):
        assert refusal(client.post("/v1/train/sft", content=text)) == invalid
    assert refusal(client.get("/v2")) == (404, "route_not_found")
    assert refusal(client.get("/v1/train/sft")) == (405, "method_not_allowed")
    assert len(wb.jobs) == 0


@pytest.mark.parametrize("depth", [130, 200, 600])
def test_nothing_is_queued_that_could_not_be_read_back(client, wb, depth):
    generation = {"chat_template_kwargs": json.loads('{"a":' * depth + "1" + "}" * depth)}
    response = client.post("/v1/eval/run", json={"inline_suite": SUITE, "generation": generation})
    assert refusal(response) == (400, "eval_invalid_request")
    with pytest.raises(WorkbenchError, match="nested"):
        wb.evaluate(wb.suites.register(SUITE).name, generation=generation)
    assert ok(client.get("/v1/eval/jobs")) == {"jobs": []}


def test_our_own_fault_is_enveloped_too(client, monkeypatch):
    monkeypatch.setattr("kiln_workbench.api.jobs.Jobs.statuses", lambda _: 1 / 0)
    tolerant = type(client)(client.app, base_url="http://127.0.0.1", raise_server_exceptions=False)
    assert refusal(tolerant.get("/v1/train/status")) == (500, "internal_error")


def test_caps_hold_for_inline_bodies_only(client, wb):
    too_large = (413, "training_will_not_fit")
    large_row = toy_rows(1)[0] | {"metadata": "x" * 4 * 2**20}
    assert refusal(sft(client, examples=[large_row])) == too_large
    assert refusal(sft(client, examples=[{"messages": [turn("user", "")]}] * 100_001)) == too_large
    of_unstated_length = (b" " * 2**20 for _ in range(65))
    assert refusal(client.post("/v1/train/grpo", content=of_unstated_length)) == too_large
    assert refusal(client.post("/v1/eval/suites", content=b" " * (32 * 2**20 + 1))) == (413, "request_too_large")
    wb.datasets.create("large", [large_row])
    ok(sft(client, dataset="large"))


def test_a_burst_does_not_overfill_the_queue(client, wb):
    with ThreadPoolExecutor(8) as pool:
        responses = list(pool.map(lambda _: sft(client, dataset="toy"), range(36)))
    refused = [(*refusal(each), each.headers["retry-after"]) for each in responses if each.status_code != 200]
    assert refused == [(503, "training_queue_full", "30")] * 4
    ok(client.delete(f"/v1/train/queue/{next(iter(wb.jobs)).id}"))
    ok(sft(client, dataset="toy"))


def test_a_job_is_cancelled_and_then_deleted(client):
    first, second = (ok(sft(client, examples=toy_rows(3)))["job_id"] for _ in range(2))
    assert [job["job_id"] for job in ok(client.get("/v1/train/queue"))["queued"]] == [first, second]
    data = ok(client.get(f"/v1/train/status/{first}"))["training_data"]
    assert list(data) == ["source", "admitted_corpus_sha256", "rows"]
    assert refusal(client.delete(f"/v1/train/jobs/{first}")) == (409, "training_job_active")
    assert ok(client.delete(f"/v1/train/queue/{first}")) == {"status": "cancelled", "job_id": first}
    assert refusal(client.delete(f"/v1/train/queue/{first}")) == (409, "training_job_not_cancellable")
    queue = ok(client.get("/v1/train/queue"))
    assert (queue["running"], [job["state"] for job in queue["completed"]]) == (None, ["failed"])
    assert ok(client.delete(f"/v1/train/jobs/{first}"))["status"] == "deleted"
    assert refusal(client.get(f"/v1/train/jobs/{first}")) == (404, "training_job_not_found")


def test_suites(client):
    assert ok(client.post("/v1/eval/suites", json=SUITE))["status"] == "created"
    assert refusal(client.post("/v1/eval/suites", json=SUITE)) == (409, "eval_suite_exists")
    stored = ok(client.get("/v1/eval/suites/leaky"))
    assert ok(client.post("/v1/eval/suites?force=true", json=stored))["status"] == "overwritten"
    for fault in ({"examples": []}, {"default_scorer": {"kind": "regex", "pattern": "(" * 2000 + ")" * 2000}}):
        assert refusal(client.post("/v1/eval/suites", json=SUITE | fault)) == (400, "eval_invalid_request")
    assert [suite["num_examples"] for suite in ok(client.get("/v1/eval/suites"))["suites"]] == [25]
    assert ok(client.delete("/v1/eval/suites/leaky")) == {"status": "deleted", "name": "leaky"}
    assert refusal(client.get("/v1/eval/suites/leaky")) == (404, "eval_suite_not_found")


def test_an_evaluation_from_start_to_deletion(client, wb, monkeypatch):
    ok(client.post("/v1/eval/suites", json=SUITE))
    submitted = ok(client.post("/v1/eval/run", json={"inline_suite": SUITE, "seed": "9"}))
    job = f"/v1/eval/jobs/{submitted['job_id']}"
    assert (submitted["state"], submitted["effective_seed"]) == ("queued", "9")
    assert wb.jobs.evals[submitted["job_id"]].record.evaluation.generation_fields == {"seed": "9"}
    compared = ok(client.post("/v1/eval/compare", json={"suite": "leaky", "adapters": [""]}))["job_id"]
    assert refusal(client.post("/v1/eval/run", json={"suite": "leaky", "adapter": "x"})) == (404, "adapter_not_found")
    monkeypatch.setattr(service, "MOST_QUEUED", 2)
    assert refusal(client.post("/v1/eval/run", json={"suite": "leaky"})) == (503, "eval_queue_full")
    assert ok(client.delete(f"/v1/eval/jobs/{compared}"))["status"] == "cancelled"
    run_here(wb.jobs.evals[submitted["job_id"]])
    assert [each["state"] for each in ok(client.get("/v1/eval/jobs"))["jobs"]] == ["cancelled", "completed"]
    assert ok(client.get(job))["runs"][0]["result"]["num_examples"] == 25
    assert ok(client.delete(job))["status"] == "deleted"
    assert refusal(client.get(job)) == (404, "eval_job_not_found")
