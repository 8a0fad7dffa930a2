"""What a release stored must open, whole, in every later one. Never edit or regenerate tests/workspaces."""

import shutil
from pathlib import Path

import pytest

from kiln_workbench import OverlapError, Workbench


@pytest.fixture
def first(tmp_path):
    stored = Path(__file__).parents[1] / "workspaces" / "0.1.0"
    return Workbench(shutil.copytree(stored, tmp_path / "workspace", copy_function=shutil.copyfile))


def test_datasets_keep_their_split_tags_pins_and_history(first):
    dataset = first.datasets["support"]
    assert dataset.manifest.split_manifest_sha256.startswith("sha256:ec797e16cfe46ad3")
    assert first.datasets["groups"].manifest.split_manifest_sha256.startswith("sha256:3f2f676ffffa68e5")
    assert "".join(item.split[0] for item in dataset.rows()) == "ttttttvhhthvhthh"
    assert (dataset.item(2).tags, dataset.item(2).output, dataset.item(16).label) == (
        ["checked"],
        "other",
        "evaluation",
    )
    dataset.restore(1)
    assert (len(dataset), dataset.item(2).tags) == (14, [])


def test_suites_logs_and_corrections_open(first):
    assert first.suites["holdout"].definition.content_sha256.startswith("sha256:1653120b52b9ca64")
    assert first.logs.filter(text="parcel").page(0, 5)[0].session_id == "s1"
    assert [correction.row["messages"][-1]["content"] for correction in first.corrections.active()] == ["delivery"]


def test_the_job_and_its_adapter_open_and_its_lineage_is_still_checked(first):
    [job] = first.jobs
    assert (job.status.state, job.status.training_data.rows, job.result.num_examples) == ("completed", 8, 6)
    assert [round(point.loss, 2) for point in job.loss_history] == [9.68]
    assert first.adapters.active.name == "v1"
    assert (first.adapters["v1"].path / "adapter_model.safetensors").exists()
    assert first.adapters["v1"].receipt["training_data"]["rows"] == 8
    first.datasets["support"].synthesize("seen", source_split="train")
    with pytest.raises(OverlapError, match="adapter v1"):
        first.admit(dataset="corrections:active", config={"base_adapter": "v1"}, post_eval={"suite": "seen"})
