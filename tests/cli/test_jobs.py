import pytest

from kiln_workbench.api.job import BaseJob
from tests.http.server import toy_groups
from tests.jobs.helpers import ROWS, run_here, toy_suite
from tests.jobs.provider_stand_in import ProviderStandIn
from tests.models.tiny import toy_rows

GATED = "train toy --name mine --suite toy --overlap prompt --min-accuracy 0.7 --set threads=1 --json"


@pytest.fixture(autouse=True)
def toy(kiln, wb, tiny):
    wb.base_model = tiny
    wb.datasets.create("toy", ROWS, label="training")
    toy_suite(wb)


@pytest.fixture
def worked_here(monkeypatch):
    monkeypatch.setattr(BaseJob, "wait", lambda job, timeout: run_here(job))


def test_train_exits_by_the_gate(kiln, wb, worked_here):
    untaught = kiln(GATED, "--epochs", 1, "--learning-rate", 1e-9)
    assert (untaught.status, untaught.json["gate_outcome"]) == (1, "demoted")
    taught = kiln(GATED, "--epochs", 6, "--learning-rate", 3e-3)
    assert (taught.status, taught.json["gate_outcome"]) == (0, "promoted")

    job = wb.jobs[taught.json["job_id"]]
    shown = " ".join(kiln("jobs show", job.id[:8]).out.split())
    assert job.status.post_eval_verdict in shown and job.status.training_data.admitted_corpus_sha256 in shown
    assert kiln("jobs logs", job.id).out == job.logs()
    assert [line.split()[-1] for line in kiln("jobs").out.splitlines()[2:]] == ["promoted", "demoted"]


def test_a_refusal_shows_the_pairs(kiln, wb):
    wb.suites.create("seen", toy_rows(12))
    refused = kiln("train toy --suite seen --overlap prompt")
    assert refused.status == 2 and "example 0 and train row 1" in refused.err and "2 more pairs" in refused.err
    assert len(kiln("train toy --suite seen --overlap prompt --json").json["error"]["overlap"]["pairs"]) == 12
    assert "diagnostic" in kiln("train toy --suite seen --diagnostic --dry-run").out
    assert len(wb.jobs) == 0


def test_queue_wait_and_cancel(kiln, wb):
    wb.datasets.create("groups", toy_groups(5))
    queued = kiln("train groups --no-wait --json").json
    assert (queued["job_type"], queued["state"]) == ("grpo", "queued")
    assert kiln("jobs wait --timeout 0 --json", queued["job_id"]).json["error"]["code"] == "wait_timeout"
    assert kiln("jobs cancel --json", queued["job_id"]).json["status"] == "cancelled"
    assert kiln("jobs wait", queued["job_id"]).status == 1
    assert kiln("jobs cancel", queued["job_id"]).status == kiln("jobs cancel", "").status == 2


def test_a_worker_runs_what_was_queued(kiln, wb, monkeypatch):
    with ProviderStandIn() as provider:
        monkeypatch.setenv("OPENAI_BASE_URL", provider.base_url)
        job_id = kiln("train toy --name hosted --provider-model base --no-wait --json").json["job_id"]
        assert job_id in kiln("worker --idle-seconds 0").out
    assert kiln("jobs wait", job_id).status == 0 and "hosted" in wb.adapters
