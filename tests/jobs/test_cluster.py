import os
import signal

import pytest
from distributed import Client, Nanny, Scheduler, SpecCluster

from kiln_workbench import Workbench, WorkbenchError, sample_path
from kiln_workbench.jobs.cluster import disconnect
from kiln_workbench.jobs.queue import Queue
from kiln_workbench.jobs.runners import ClusterRunner
from kiln_workbench.store import compute
from tests.jobs.helpers import ENDLESS, LEARNS, ROWS, gate, run_here, submit_to, toy_suite, until

LOOPBACK = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
WORKER = {**LOOPBACK, "nthreads": 1, "memory_limit": 0}


@pytest.fixture(scope="module")
def client():
    workers = {name: {"cls": Nanny, "options": WORKER} for name in ("one", "two")}
    with SpecCluster(workers, {"cls": Scheduler, "options": LOOPBACK}) as cluster, Client(cluster) as connected:
        connected.wait_for_workers(2)
        yield connected
        disconnect(cluster.scheduler_address)


def busy_workers(client):
    return [address for address, tasks in client.processing().items() if tasks]


def test_jobs_run_at_once_and_one_whose_worker_is_killed_finishes_once(wb, train, tiny, client, monkeypatch):
    toy_suite(wb)
    config = {**LEARNS, "epochs": 12, "checkpoint_interval": 5, "base_model": tiny}
    local = run_here(train("local", config))
    monkeypatch.delenv("KILN_WORKBENCH_AUTOSTART")
    shared = Workbench(wb.root, scheduler=client.scheduler.address)

    endless = shared.train_sft(examples=ROWS, config={**ENDLESS, "base_model": tiny})
    (first,) = until(lambda: busy_workers(client))
    ((_, pid),) = client.run(os.getpid, workers=list(set(client.nthreads()) - {first})).items()
    job = shared.train_sft(examples=ROWS, config=config, post_eval=gate())
    until(lambda: len(job.loss_history) > 7 and endless.status.state == "running")
    assert len(busy_workers(client)) == 2
    os.kill(pid, signal.SIGKILL)
    endless.cancel()

    assert job.wait(180).status.gate_outcome == "promoted"
    assert endless.wait(60).status.error == "Cancelled."
    assert job.adapter.receipt["resumed_from_step"] >= 5
    assert job.status.training_data == local.status.training_data
    weights = [(one.adapter.path / "adapter_model.safetensors").read_bytes() for one in (job, local)]
    assert weights[0] == weights[1]
    assert (len(wb.adapters), wb.jobs.gates_judged("toy")) == (2, 1)


def test_a_cuda_job_waits_for_a_worker_with_a_gpu(wb, train, client):
    job = train("gpu", {"device": "cuda"})
    future = ClusterRunner(client.scheduler.address).submit(Queue(wb.root).root, job.record)
    states = lambda dask_scheduler: [task.state for task in dask_scheduler.tasks.values()]  # noqa: E731
    until(lambda: "no-worker" in client.run_on_scheduler(states))

    (wb.root / "jobs" / job.id / "stop").touch()
    client.cluster.worker_spec["gpu"] = {"cls": Nanny, "options": {**WORKER, "resources": {"GPU": 1}}}
    client.cluster.scale(3)
    assert future.result(60).code == "cancelled"


def test_scanning_on_the_cluster_gives_the_same_digests(wb, client, tmp_path, monkeypatch):
    local = wb.datasets.create("support", sample_path()).manifest
    monkeypatch.setattr(compute, "_PARALLEL_BYTES", 0)
    shared = Workbench(tmp_path / "shared", scheduler=client.scheduler.address)
    tasks_seen = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
    remote = shared.datasets.create("support", sample_path()).manifest
    assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > tasks_seen
    digests = {"corpus_sha256", "normalized_corpus_sha256", "split_manifest_sha256"}
    assert remote.model_dump(include=digests) == local.model_dump(include=digests)


def test_a_bad_address_is_refused_at_submission(wb, provider):
    with pytest.raises(WorkbenchError, match="No Dask scheduler"):
        submit_to(Workbench(wb.root, scheduler="nonsense://127.0.0.1:9"), provider)
    assert len(wb.jobs) == 0
