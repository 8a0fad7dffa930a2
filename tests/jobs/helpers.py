import time

import psutil

from kiln_workbench.jobs.queue import Queue
from kiln_workbench.jobs.stages import run_stage
from tests.models.tiny import TOY_CONFIG, toy_rows

ROWS = toy_rows(96)
QUICK = {"epochs": 1, "threads": 1}
LEARNS = TOY_CONFIG
ENDLESS = {"epochs": 100_000, "threads": 1}


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return value


def toy_suite(wb, name="toy", count=30, **fields):
    """Prompts that are not among ROWS, though so alike that only `overlap="prompt"` admits them."""
    examples = [
        {"messages": row["messages"][:1], "target": row["messages"][1]["content"]} for row in toy_rows(count, 96)
    ]
    definition = {"name": name, "default_scorer": {"kind": "exact_match"}, "generation": {"max_tokens": 4}}
    return wb.suites.register({**definition, "examples": examples, **fields})


def gate(suite="toy", **fields):
    return {"suite": suite, "overlap": "prompt", "min_accuracy": 0.7, **fields}


def workers_of(wb):
    """The background workers that this test process started for the workspace."""
    return [child for child in psutil.Process().children() if str(wb.root) in _command(child)]


def task_process(worker):
    """The child in which a worker runs jobs."""
    return next((child for child in worker.children() if "--process-name" in _command(child)), None)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def stop_workers(wb):
    for worker in workers_of(wb):
        child = task_process(worker)
        worker.kill()
        until(lambda: has_ended(worker) and (child is None or has_ended(child)))  # noqa: B023


def _command(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


def run_one_stage(job):
    """What a worker does, but in this process, which has already paid for importing torch."""
    queue = Queue(job._files.root)
    queue.start(job.id)
    queue.settle(job.id, run_stage(queue.root, job.record))
    return job


def run_here(job):
    while not job.status.finished:
        run_one_stage(job)
    return job


def submit_to(wb, provider, name="hosted", rows=ROWS[:12], **request):
    """A job that needs no torch."""
    hosted = {"base_model": "base", "base_url": provider.base_url}
    return wb.train_sft(examples=rows, provider=hosted, config={"output_name": name}, **request)
