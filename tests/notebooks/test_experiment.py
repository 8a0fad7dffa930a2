import shutil
import subprocess
import sys

import nbformat
import orjson
import papermill
import pytest

from kiln_workbench import Workbench, WorkbenchError
from kiln_workbench.api.experiment import Experiment
from kiln_workbench.jobs.launch import AUTOSTART
from kiln_workbench.widgets.launch import shipped_notebooks
from tests.core.overlap_cases import chat
from tests.models.tiny import make_tiny_model, toy_rows

NOTEBOOK = shipped_notebooks() / "experiment.ipynb"
LAST_SEED = 2**64 - 1
DEFAULTS = {name: eval(about["default"]) for name, about in papermill.inspect_notebook(NOTEBOOK).items()}


def jsonl(path, rows):
    path.write_bytes(b"\n".join(map(orjson.dumps, rows)))
    return str(path)


@pytest.fixture(scope="module")
def wb(tmp_path_factory):
    workbench = Workbench(tmp_path_factory.mktemp("experiments") / "workspace")
    workbench.base_model = make_tiny_model(tmp_path_factory.mktemp("tiny"))
    yield workbench
    shutil.rmtree(workbench.root)  # which also ends its worker


@pytest.fixture(scope="module")
def runs(wb):
    """Four runs of the real command at once, in one workspace: each one's exit status and outputs."""
    folder = wb.root.parent
    toy = {"data": jsonl(folder / "toy.jsonl", toy_rows(300))}
    dry = {"name": "dry", "train": "false", "seed": LAST_SEED}
    asked = {
        "dry": dry,
        "dry again": dry,
        "passes": toy | {"name": "passes", "epochs": 6, "min_accuracy": 0.6},
        "fails": toy | {"name": "fails", "min_accuracy": 1},
    }

    def start(run, parameters):
        flags = [str(word) for item in (parameters | {"workspace": wb.root}).items() for word in ("-p", *item)]
        return subprocess.Popen([sys.executable, "-m", "papermill", NOTEBOOK, folder / f"{run}.ipynb", *flags])

    def outputs(run):
        cells = nbformat.read(folder / f"{run}.ipynb", 4).cells
        return {cell.id: cell.outputs[-1] for cell in cells if cell.get("outputs")}

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        started = {run: start(run, parameters) for run, parameters in asked.items()}
    try:
        return {run: (process.wait(300), outputs(run)) for run, process in started.items()}
    finally:
        for process in started.values():
            process.kill()


def test_the_same_dry_run_twice_at_once_stops_after_admission(wb, runs):
    for status, outputs in (runs["dry"], runs["dry again"]):
        assert status == 0 and "Admitted" in outputs["admission"].data["text/html"] and "job" not in outputs
    first, second = (dataset.manifest for dataset in wb.datasets if dataset.name.startswith("dry-"))
    assert first.split_config.seed == LAST_SEED and first.split_counts == second.split_counts
    assert first.name in wb.suites and second.name in wb.suites
    assert not any(job.status.adapter_name.startswith("dry-") for job in wb.jobs)


def test_a_passing_run_is_a_static_report(wb, runs):
    status, outputs = runs["passes"]
    (job,) = (job for job in wb.jobs if job.status.adapter_name.startswith("passes-"))
    assert (status, job.status.gate_outcome) == (0, "kept") and wb.adapters.active is None
    assert "image/png" in outputs["chart"].data and outputs["job"].data["text/html"].count("<img") == 2
    for fact in (job.id, job.status.training_data.admitted_corpus_sha256):
        assert fact in outputs["provenance"].data["text/html"]
    assert "jupyter.widget" not in str(outputs)


def test_a_failed_gate_fails_the_run_after_its_report(runs):
    status, outputs = runs["fails"]
    assert status != 0 and "The gate did not pass" in outputs["verdict"].evalue and "provenance" in outputs


def test_a_refusal_is_an_error_even_in_a_dry_run(wb, tmp_path):
    data = jsonl(tmp_path / "long.jsonl", [chat(f"{n}" + "ö" * 3000 * (n < 9), "yes") for n in range(30)])
    experiment = Experiment(**DEFAULTS | {"workspace": str(wb.root), "data": data, "train": False})
    with pytest.raises(WorkbenchError, match="would be cut off"):
        experiment.require_success()


def test_reward_groups_are_admitted_for_one_pass_only(wb, tmp_path):
    completions = [{"text": "yes", "reward": 1}, {"text": "no", "reward": 0}]
    data = jsonl(tmp_path / "groups.jsonl", [chat(f"{n} + {n}?") | {"completions": completions} for n in range(30)])
    parameters = DEFAULTS | {"workspace": str(wb.root), "data": data}
    assert Experiment(**parameters).admission.request.row_format == "grpo_groups"
    with pytest.raises(WorkbenchError, match="epochs"):
        Experiment(**parameters | {"epochs": 2}).require_success()


def test_a_job_that_did_not_finish_is_an_error(wb, tmp_path, monkeypatch):
    monkeypatch.setenv(AUTOSTART, "0")
    experiment = Experiment(**DEFAULTS | {"workspace": str(tmp_path)})
    experiment.wb.base_model = wb.base_model
    experiment.job = experiment.wb.submit(experiment.admission.request)
    experiment.job.cancel()
    with pytest.raises(WorkbenchError, match=r"(?i)cancelled"):
        experiment.require_success()


@pytest.mark.parametrize("wrong", [{"seed": LAST_SEED + 1}, {"train": "perhaps"}, {"min_accuracy": 80}])
def test_a_bad_parameter_is_named_before_anything_is_made(tmp_path, wrong):
    with pytest.raises(WorkbenchError, match=next(iter(wrong))):
        Experiment(**DEFAULTS | {"workspace": str(tmp_path / "new")} | wrong)
    assert not (tmp_path / "new").exists()
