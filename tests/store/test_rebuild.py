"""Folders that Kiln wrote, and folders whose files were changed or lost."""

import json
import shutil

import pytest

from kiln_workbench import Workbench, WorkbenchError
from kiln_workbench.core.identity import digest
from kiln_workbench.store.layout import DERIVED
from tests.rows import chat, chats, splits, write_jsonl

OURS_ONLY = ("split_policy", "num_components", "has_annotations", "version", "change", "creator", "origin")


@pytest.fixture
def dataset(wb):
    made = wb.datasets.create("d", chats(40), seed=5, train_percent=60, validation_percent=20)
    made.pin(2, "evaluation")
    made.tag(7, "kept")
    return made


def edit_json(path, change):
    path.write_text(json.dumps(change(json.loads(path.read_text())), indent=2))


def as_kiln_wrote_it(wb, rows):
    folder = wb.datasets.create("k", rows, link="declared", seed=3).path
    for name in ("annotations.json", "index.npz", "stamps.json"):
        (folder / name).unlink()
    edit_json(folder / "manifest.json", lambda found: {key: found[key] for key in found if key not in OURS_ONLY})
    return folder


def test_a_kiln_folder_opens_at_declared_with_the_same_bytes(wb):
    folder = as_kiln_wrote_it(wb, [chat("same question", f"answer {at}") for at in range(30)])
    before = (folder / "split.json").read_bytes()
    assert wb.datasets["k"].manifest.split_policy.link == "declared"
    assert (folder / "split.json").read_bytes() == before


def test_a_tie_that_kiln_broke_another_way_stays_as_it_was(wb):
    folder = as_kiln_wrote_it(wb, chats(3))
    swapped = (folder / "split.json").read_text().replace(': "train"', ': "x"').replace(': "holdout"', ': "train"')
    (folder / "split.json").write_text(swapped := swapped.replace(': "x"', ': "holdout"'))
    edit_json(folder / "manifest.json", lambda found: found | {"split_manifest_sha256": digest(swapped.encode())})
    assert splits(wb.datasets["k"]) == [row["split"] for row in json.loads(swapped)["rows"]]


@pytest.mark.parametrize("config", [None, {"seed": "7", "train_percent": 50, "validation_percent": 25}])
def test_a_folder_from_before_splits_is_rebuilt_with_any_config_that_it_has(wb, config):
    (folder := wb.root / "datasets" / "old").mkdir(parents=True)
    write_jsonl(folder / "data.jsonl", [*chats(29), {"messages": [{"role": "narrator", "content": "Kiln took this."}]}])
    manifest = {"name": "old", "format": "sft_chat", "description": "kept", "created_at": "2025-01-01T00:00:00Z"}
    (folder / "manifest.json").write_text(json.dumps(manifest | ({"split_config": config} if config else {})))
    found = wb.datasets["old"].manifest.model_dump(mode="json")
    assert found["split_config"] == (config or {"seed": "0", "train_percent": 80, "validation_percent": 10})
    assert found.items() >= (manifest | {"schema_version": 2, "num_rows": 30}).items()
    assert all((folder / name).exists() for name in DERIVED)


def test_a_newer_format_is_refused_and_left_alone(wb, dataset):
    edit_json(dataset.path / "manifest.json", lambda found: found | {"schema_version": 3})
    with pytest.raises(WorkbenchError, match="format version 3"):
        wb.datasets["d"]
    assert json.loads((dataset.path / "manifest.json").read_text())["schema_version"] == 3


@pytest.mark.parametrize("harm", [lambda path: path.unlink(), lambda path: path.write_bytes(b'{"messages": []}\n')])
@pytest.mark.parametrize("name", [*DERIVED, "stamps.json"])
def test_a_derived_file_is_rebuilt_and_never_trained_on(wb, dataset, name, harm):
    def contents():
        return {name: (dataset.path / name).read_bytes() for name in (*DERIVED, "manifest.json") if name != "index.npz"}

    admitted, before = wb.admit(dataset="d").training_data, contents()
    harm(dataset.path / name)
    assert wb.admit(dataset="d").training_data == admitted
    assert contents() == before


@pytest.mark.parametrize("lost", [["data.jsonl"], ["annotations.json"], ["manifest.json", "stamps.json"]])
def test_a_lost_source_is_named_and_other_datasets_still_list(wb, dataset, lost):
    wb.datasets.create("other", chats(3))
    for name in lost:
        (dataset.path / name).unlink()
    with pytest.raises(WorkbenchError, match=lost[0]):
        wb.datasets["d"]
    assert [each.name for each in wb.datasets] == ["other"]
    assert list(wb.datasets.survey()[1]) == ["d"]
    wb.datasets.delete("d")


def test_a_lost_manifest_comes_back_from_its_copy(dataset):
    before = dataset.manifest
    (dataset.path / "manifest.json").unlink()
    with pytest.warns(UserWarning, match="was lost"):
        assert dataset.manifest == before


def test_rows_changed_by_hand_keep_their_pins_tags_and_partitions(dataset):
    before = {item.input: (item.split, item.label, item.tags) for item in dataset.rows()}
    write_jsonl(dataset.path / "data.jsonl", [chat("brand new"), *reversed(chats(38))])
    with pytest.warns(UserWarning, match="had 40 rows and has 39"):
        _, *after = dataset.rows()
    assert all(before[item.input] == (item.split, item.label, item.tags) for item in after)
    assert sum(len(file.read_text().splitlines()) for file in dataset.path.glob("history/3/*.jsonl")) == 40


def test_a_copied_or_renamed_dataset_is_the_same(wb, dataset, tmp_path):
    before = dataset.to_pandas()
    copy = shutil.copytree(wb.root, tmp_path / "copy", copy_function=shutil.copyfile)
    assert Workbench(copy).datasets["d"].to_pandas().equals(before)
    dataset.rename("e")
    assert (wb.datasets.names(), dataset.split_manifest()["dataset_name"]) == (["e"], "e")
    assert wb.datasets["e"].to_pandas().equals(before)
    dataset.restore(1)
    assert dataset.item(7).tags == []
