import errno
import multiprocessing
import os
import resource
import shutil
import signal
import sqlite3
import sys
from contextlib import closing
from itertools import count
from types import SimpleNamespace

import pytest

from kiln_workbench import WorkbenchError
from tests.jobs.helpers import ROWS, gate, run_here, run_one_stage, submit_to, toy_suite

NOWHERE = SimpleNamespace(base_url="http://127.0.0.1:9/v1")
REFUSED = 3


def start_submitting(wb, prepare=lambda: None, **request):
    def submit():
        prepare()
        try:
            submit_to(wb, NOWHERE, **request)
        except WorkbenchError as error:
            os._exit(REFUSED if error.code == "storage_error" else 1)

    process = multiprocessing.get_context("fork").Process(target=submit)
    process.start()
    return process


def exit_code(process):
    process.join()
    return process.exitcode


def at_write(number, root, fault):
    writes = count(1)

    def watch(event, arguments):
        changes = event in ("os.mkdir", "os.rename", "os.remove", "os.link", "sqlite3.connect")
        changes = changes or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
        if changes and str(root) in str(arguments[0]) and next(writes) == number:
            (root.parent / "faulted").touch()
            fault(event)

    sys.addaudithook(watch)


def kill(event):
    os.kill(os.getpid(), signal.SIGKILL)


def fill_disk(event):
    if event == "sqlite3.connect":
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    else:
        raise OSError(errno.ENOSPC, "No space left on device")


def assert_only_whole_jobs(wb):
    ids = {job.id for job in wb.jobs}
    assert {path.name for path in wb.root.glob("admitted/*")} == ids
    assert {path.name for path in wb.root.glob("jobs/*-*-*")} == ids
    for job in wb.jobs:
        rows = (wb.root / "admitted" / job.id / "train.jsonl").read_bytes().splitlines()
        assert len(rows) == job.status.training_data.rows


@pytest.mark.parametrize("fault", [kill, fill_disk])
def test_a_fault_at_any_write_leaves_a_whole_job_or_none(wb, fault):
    toy_suite(wb)
    submit_to(wb, NOWHERE, post_eval=gate())
    faulted = wb.root.parent / "faulted"
    for number in count(1):
        before = len(wb.jobs)
        code = exit_code(start_submitting(wb, lambda: at_write(number, wb.root, fault), post_eval=gate()))  # noqa: B023
        assert len(wb.jobs) - before in {0: [1], REFUSED: [0], -signal.SIGKILL: [0, 1]}[code]
        if not faulted.exists():
            break
        faulted.unlink()
        submit_to(wb, NOWHERE)
        assert_only_whole_jobs(wb)
    assert number > 10


def test_eight_processes_submit_at_once_to_a_new_workspace(wb):
    processes = [start_submitting(wb, rows=ROWS[: 11 + at]) for at in range(8)]
    assert [exit_code(process) for process in processes] == [0] * 8
    assert sorted(job.status.training_data.rows for job in wb.jobs) == list(range(11, 19))
    assert_only_whole_jobs(wb)


def test_a_queued_job_is_cancelled_at_once_and_only_then_deleted(wb):
    older, job = submit_to(wb, NOWHERE), submit_to(wb, NOWHERE)
    assert (list(wb.jobs), wb.jobs.queued) == ([job, older], 2)
    for call, code in ((job.delete, "training_job_active"), (lambda: job.wait(0), "wait_timeout")):
        with pytest.raises(WorkbenchError) as refusal:
            call()
        assert refusal.value.code == code
    assert job.cancel() == "cancelled"
    assert (job.status.state, job.status.error, job.status.finished) == ("failed", "Cancelled.", True)
    with pytest.raises(WorkbenchError, match="already finished"):
        job.cancel()
    job.delete()
    with pytest.raises(WorkbenchError, match="no such job"):
        wb.jobs[job.id]
    assert_only_whole_jobs(wb)


def test_a_cancellation_wins_over_a_gate_that_would_have_passed(wb, provider):
    toy_suite(wb)
    job = run_one_stage(submit_to(wb, provider, post_eval=gate(min_accuracy=0)))
    assert job.cancel() == "cancelling"
    status = run_here(job).status
    assert (status.state, status.gate_outcome, status.error) == ("completed", "error", "Cancelled.")
    assert "hosted" not in wb.adapters and job.id in wb.adapters
    assert wb.jobs.evals[job.id].status.state == "cancelled"


@pytest.mark.parametrize("name", ["../up", "a/b", ".hidden", " "])
def test_an_adapter_name_is_checked(wb, name):
    with pytest.raises(WorkbenchError) as refusal:
        submit_to(wb, NOWHERE, name)
    assert refusal.value.code == "invalid_adapter_name"


def test_a_queue_from_a_later_release_is_left_alone(wb):
    submit_to(wb, NOWHERE)
    with closing(sqlite3.connect(wb.root / "jobs" / "queue.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(WorkbenchError, match="version 99"):
        submit_to(wb, NOWHERE)


def test_losing_the_queue_does_not_lose_adapters(wb, provider):
    adapter = run_here(submit_to(wb, provider)).adapter
    (wb.root / "jobs" / "queue.sqlite").unlink()
    submit_to(wb, provider)
    assert adapter.receipt["job_id"] == adapter.job_id and adapter.data_folder.is_dir()


def test_a_queued_job_survives_moving_its_workspace(wb, provider, tmp_path):
    job = submit_to(wb, provider)
    moved = type(wb)(shutil.move(wb.root, tmp_path / "moved"))
    assert run_here(moved.jobs[job.id]).status.state == "completed"
