import json

import pytest

from kiln_workbench import OverlapError, WorkbenchError
from kiln_workbench.jobs import at_provider
from kiln_workbench.jobs.stages import run_stage
from tests.jobs.helpers import ROWS, gate, run_here, stop_workers, submit_to, toy_suite, until, workers_of
from tests.models.tiny import LABELS, toy_rows


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(at_provider, "_SECONDS_TO_APPEAR", 0)


def test_only_admitted_rows_and_the_gates_prompts_leave(wb, provider):
    def reply(request):
        words = request["messages"][-1]["content"].split()
        return next(LABELS[word] for word in words if word in LABELS) if request["model"] != "base" else "no idea"

    provider.reply = reply
    dataset = wb.datasets.create("toy", [{**row, "metadata": {"customer": "private"}} for row in ROWS])
    toy_suite(wb)
    hosted = {"base_model": "base", "base_url": provider.base_url}
    job = wb.train_sft(dataset="toy", provider=hosted, config={"output_name": "hosted", "epochs": 2}, post_eval=gate())
    assert provider.received == []

    run_here(job)
    ((sent,), (started,)) = provider.contents.values(), provider.jobs.values()
    assert list(map(json.loads, sent.splitlines())) == [
        {"messages": item.row["messages"]} for item in dataset.rows(split="train")
    ]
    assert (started["suffix"], started["method"]["supervised"]["hyperparameters"]["n_epochs"]) == ("hosted", 2)
    asked = [row["messages"][:1] for row in toy_rows(30, 96)]
    assert len(provider.chats) == 60 and all(chat["messages"] in asked for chat in provider.chats)
    assert job.status.gate_outcome == "promoted"
    assert [point.loss for point in job.loss_history] == [1, 1 / 2, 1 / 3]
    assert wb.adapters["hosted"].generate("my parcel") == "shipping"


def test_a_refused_job_sends_nothing(wb, provider):
    toy_suite(wb)
    with pytest.raises(WorkbenchError, match="more than 10 rows"):
        submit_to(wb, provider, rows=ROWS[:10])
    with pytest.raises(OverlapError):
        submit_to(wb, provider, rows=toy_rows(12, 90), post_eval=gate())
    hosted = {"base_model": "base", "base_url": provider.base_url}
    with pytest.raises(WorkbenchError, match="lora_rank"):
        wb.train_sft(examples=ROWS, provider=hosted, config={"output_name": "a", "lora_rank": 64})
    with pytest.raises(WorkbenchError, match="output_name"):
        wb.train_sft(examples=ROWS, provider=hosted)
    assert (len(wb.jobs), provider.received, list(wb.root.glob("admitted/*"))) == (0, [], [])


def test_a_lost_reply_and_an_outage_start_no_second_job(wb, provider):
    provider.faults["POST", "/v1/fine_tuning/jobs"] = [500]
    provider.faults["GET", "/v1/fine_tuning/jobs/ftjob-1"] = [503] * 4
    job = run_here(submit_to(wb, provider))
    assert (job.status.state, len(provider.jobs)) == ("completed", 1)
    assert "not available" in job.logs()


def test_a_stage_that_is_run_again_does_its_work_once(wb, provider):
    record = submit_to(wb, provider).record
    outcome, requests = run_stage(wb.root, record), len(provider.received)
    assert run_stage(wb.root, record) == outcome and len(provider.received) == requests


def test_a_job_that_died_before_it_heard_the_providers_reply_finds_it_again(wb, provider):
    job = submit_to(wb, provider)
    for number in range(3):
        provider.answer("POST", "/v1/fine_tuning/jobs", {}, {"model": "base", "training_file": f"file-{number}"})
    (wb.root / "jobs" / job.id / "provider.json").write_text('{"file_id": "file-0"}')
    assert run_here(job).adapter.receipt["provider_job_id"] == "ftjob-1"
    assert (len(provider.jobs), provider.files) == (3, {})


def test_a_failure_at_the_provider_fails_the_job(wb, provider):
    provider.outcome = "failed"
    job = run_here(submit_to(wb, provider))
    assert job.status.state == "failed" and "The training file was rejected." in job.status.error
    assert len(wb.adapters) == 0


def test_a_killed_worker_resumes_the_same_job_once_it_has_the_key(wb, provider, autostart, monkeypatch):
    provider.key, provider.hold = "made-up-key", True
    monkeypatch.setenv("OPENAI_API_KEY", provider.key)
    job = submit_to(wb, provider)
    until(lambda: provider.jobs)
    stop_workers(wb)

    monkeypatch.delenv("OPENAI_API_KEY")
    assert "OPENAI_API_KEY" in job.status.phase and not workers_of(wb)
    monkeypatch.setenv("OPENAI_API_KEY", provider.key)
    provider.hold = False
    assert job.wait(120).status.state == "completed"
    assert (len(provider.files), len(provider.jobs)) == (1, 1)
    assert not [path for path in wb.root.rglob("*") if path.is_file() and b"made-up-key" in path.read_bytes()]


def test_cancelling_reaches_the_provider_even_if_the_worker_had_died(wb, provider, autostart):
    provider.hold = True
    job = submit_to(wb, provider)
    until(lambda: provider.jobs)
    stop_workers(wb)
    assert job.cancel() == "cancelling"
    assert job.wait(120).status.error == "Cancelled."
    assert [started["status"] for started in provider.jobs.values()] == ["cancelled"]
