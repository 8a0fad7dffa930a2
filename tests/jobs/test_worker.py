"""Real background workers. Each child pays for importing torch, so a test covers several things in turn."""

import shutil
import time

import pytest
from filelock import FileLock

from kiln_workbench import WorkbenchError
from kiln_workbench.jobs import worker
from tests.jobs.helpers import (
    ENDLESS,
    LEARNS,
    QUICK,
    gate,
    has_ended,
    run_here,
    submit_to,
    task_process,
    toy_suite,
    until,
    workers_of,
)
from tests.models.tiny import toy_rows


def test_a_job_resumes_after_its_worker_is_killed(wb, train, monkeypatch):
    toy_suite(wb)
    config = {**LEARNS, "epochs": 12, "checkpoint_interval": 5}
    undisturbed = run_here(train("undisturbed", config))
    monkeypatch.delenv("KILN_WORKBENCH_AUTOSTART")
    job = train("resumed", config, gate())
    until(lambda: len(job.loss_history) > 7)
    (killed,) = workers_of(wb)
    orphan = task_process(killed)
    killed.kill()
    until(lambda: has_ended(orphan))

    assert job.wait(180).status.gate_outcome == "promoted"
    assert job.adapter.receipt["resumed_from_step"] >= 5
    assert job.loss_history == undisturbed.loss_history
    weights = [(one.adapter.path / "adapter_model.safetensors").read_bytes() for one in (job, undisturbed)]
    assert weights[0] == weights[1]
    assert job.detail.latest_checkpoint is None and wb.jobs.gates_judged("toy") == 1
    until(lambda: not workers_of(wb), 30)


def test_cancelling_and_running_out_of_memory_each_let_the_next_job_start(wb, train, autostart):
    def never_returns(output, example):
        time.sleep(1000)

    wb.suites.create("stuck", toy_rows(2, 96), scorer=never_returns)
    cancelled, too_big = train("a", ENDLESS), train("b", ENDLESS)
    until(lambda: cancelled.status.phase == "Training")
    serving = until(lambda: [one for one in workers_of(wb) if task_process(one)])[0]
    child = task_process(serving)
    assert too_big.status.state == "queued"
    assert cancelled.cancel() == "cancelling"
    assert (cancelled.wait(60).status.state, cancelled.status.error) == ("failed", "Cancelled.")

    until(lambda: too_big.status.phase == "Training")
    assert task_process(serving) == child
    stuck = train("c", QUICK, gate("stuck"))
    child.kill()
    assert (too_big.wait(60).status.failure_code, too_big.status.state) == ("out_of_memory", "failed")
    assert "smaller" in too_big.status.error_hint

    until(lambda: stuck.status.phase.startswith("Evaluating") and list(wb.root.glob("cache/outputs/base/*/*.json")))
    stuck.cancel()
    assert stuck.wait(60).status.gate_outcome == "error"
    assert [adapter.reference for adapter in wb.adapters] == [stuck.id]


def test_a_job_added_as_the_worker_leaves_is_not_missed(wb, provider, monkeypatch):
    close, added = worker._Coordinator.close, []

    def close_just_after_a_submission(coordinator):
        if not added:
            added.append(submit_to(wb, provider))
        close(coordinator)

    monkeypatch.setattr(worker._Coordinator, "close", close_just_after_a_submission)
    worker.run_worker(wb.root, idle_seconds=0)
    assert added[0].status.state == "completed"


def test_a_worker_and_its_child_end_when_the_workspace_is_deleted(wb, provider, autostart):
    provider.hold = True
    job = submit_to(wb, provider)
    until(lambda: job.loss_history)
    (serving,) = workers_of(wb)
    child = task_process(serving)
    shutil.rmtree(wb.root.rename(wb.root.with_name("deleted")))
    until(lambda: has_ended(serving) and has_ended(child), 30)
    assert not wb.root.exists()


def test_no_worker_is_started_beside_another(wb, provider, autostart, monkeypatch):
    with FileLock(wb.root / "jobs" / "worker.lock"):
        assert submit_to(wb, provider).status.phase == "Queued"
        monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
        assert submit_to(wb, provider).status.phase == "Waiting for a worker that has $OPENAI_API_KEY"
        assert not workers_of(wb)


def test_waiting_tells_of_a_worker_that_cannot_start(wb, provider, autostart, monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "not a number")
    job = submit_to(wb, provider)
    with pytest.raises(WorkbenchError, match=r"worker\.log"):
        job.wait(60)
    assert job.record.state == "queued"
