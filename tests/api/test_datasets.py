import json
import subprocess
import sys

import pytest

from kiln_workbench import BadRowsError, WorkbenchError
from kiln_workbench.core import scan
from kiln_workbench.store import blocks
from tests.benchmarks import corpus
from tests.rows import chat, chats, first_in, group, question, splits, write_jsonl


@pytest.fixture
def dataset(wb):
    return wb.datasets.create("d", chats(60))


def test_a_bad_row_names_file_line_and_cause_and_leaves_nothing(wb, tmp_path):
    good = json.dumps(chat("q"))
    (source := tmp_path / "rows.jsonl").write_text(f"{good}\n\n{{oops\n{good}\n{good.replace('user', 'robot')}\n")
    with pytest.raises(BadRowsError, match=r"rows\.jsonl") as caught:
        wb.datasets.create("d", source)
    assert [line for line, _ in caught.value.problems] == [3, 5]
    assert "robot" in caught.value.message
    assert [path for path in wb.root.rglob("*") if path.is_file()] == []
    skipped = wb.datasets.create("d", source, invalid_row_policy="skip")
    assert (len(skipped), len(skipped.import_report.skipped)) == (2, 2)


@pytest.mark.parametrize("name", ["../d", "a/b", "a\\b", ".", ".hidden", "a\0", "x" * 201, 5])
def test_names_cannot_leave_the_workspace(wb, name):
    with pytest.raises(WorkbenchError, match="cannot be a name"):
        wb.datasets.create(name, chats(1))


def test_an_import_never_overwrites_and_is_named_after_its_file(wb, tmp_path):
    source = write_jsonl(tmp_path / "tickets.jsonl", chats(3))
    assert wb.datasets.create(source).name == "tickets"
    with pytest.raises(WorkbenchError) as caught:
        wb.datasets.create("tickets", chats(5))
    assert (caught.value.code, len(wb.datasets["tickets"])) == ("dataset_exists", 3)


@pytest.mark.parametrize(
    "settings",
    [
        {"train_percent": 0},
        {"train_percent": 90, "validation_percent": 10},
        {"validation_percent": -1},
        {"train_percent": 70.5},
        {"seed": -1},
        {"seed": 2**64},
        {"seed": 1.5},
        {"link": "close"},
        {"stratify_by": "no-such-field"},
        {"holdout_percent": 10},
    ],
)
def test_bad_settings_change_nothing(dataset, settings):
    before = dataset.manifest
    for call in (dataset.preview_split, dataset.resplit):
        with pytest.raises(WorkbenchError):
            call(**settings)
    assert dataset.manifest == before


def test_a_resplit_keeps_what_it_is_not_given_and_seeds_are_text(dataset):
    dataset.resplit(seed=str(2**64 - 1), train_percent=50)
    dataset.resplit(validation_percent=20)
    stored = dataset.split_manifest()
    assert stored["config"] == {"seed": "18446744073709551615", "train_percent": 50, "validation_percent": 20}
    assert stored["policy"] == {"link": "prompt", "stratify_by": None}


def test_an_empty_partition_is_an_error_that_says_why(wb):
    dataset = wb.datasets.create("d", [row | {"group_id": "g"} for row in chats(12)])
    with pytest.raises(WorkbenchError, match="one component"):
        dataset.synthesize("s")
    with pytest.raises(WorkbenchError, match=r"validation partition .* is empty"):
        wb.admit(dataset="d", dataset_split="validation")
    assert "same group: 12 rows “g”" in dataset.preview_split().warning


def test_whole_number_ids_count_above_declared_and_keep_their_digits(wb):
    rows = [row | {"group_id": 9007199254740992 + at % 2} for at, row in enumerate(chats(6))]
    dataset = wb.datasets.create("d", rows)
    assert (dataset.manifest.num_groups, dataset.manifest.num_components) == (2, 2)
    assert dataset.to_pandas().group_id[1] == "9007199254740993"
    dataset.resplit(link="declared")
    assert (dataset.manifest.num_groups, dataset.manifest.num_components) == (0, 6)


def test_a_row_that_ties_two_partitions_sends_them_to_the_earlier(wb):
    dataset = wb.datasets.create("d", [row | {"session_id": f"s{at}"} for at, row in enumerate(chats(60))])
    trained, held = first_in(dataset, "train"), first_in(dataset, "holdout")
    dataset.synthesize("s")
    change = dataset.append([chat(trained.input, session_id=held.row["session_id"])])
    assert (change.moved, change.spoiled_suites) == ([(held.row_number, "holdout", "train")], {"s": 1})
    assert dataset.ties(61) == [(trained.row_number, "same prompt"), (held.row_number, f"same session s{held.id - 1}")]


def test_only_a_resplit_drops_automatic_pins_and_it_keeps_the_users(wb, dataset):
    pinned = first_in(dataset, "train").row_number
    dataset.pin(pinned, "evaluation")
    before = splits(dataset)
    for number in range(1, 21):
        dataset.edit(number, output="changed")
    assert splits(dataset) == before
    assert any(item.held for item in dataset.rows())
    dataset.resplit()
    expected = splits(wb.datasets.create("again", [item.row for item in dataset.rows()]))
    expected[pinned - 1] = "holdout"
    assert splits(dataset) == expected


def test_pins_take_the_whole_component_and_a_conflict_names_the_rows(wb):
    dataset = wb.datasets.create("d", [*chats(20), chat(question(3).upper())])
    dataset.pin(4, "evaluation")
    assert dataset.item(21).split == "holdout"
    with pytest.raises(WorkbenchError, match=r"row 21 .* row 4 ") as caught:
        dataset.pin(21, "training")
    assert (caught.value.code, dataset.item(21).label) == ("pin_conflict", None)


def test_a_new_tie_cannot_pull_a_row_out_of_train(wb):
    dataset = wb.datasets.create("d", [row | {"session_id": f"s{at}"} for at, row in enumerate(chats(30))])
    trained, held = first_in(dataset, "train"), first_in(dataset, "holdout")
    dataset.pin(held.row_number, "evaluation")
    with pytest.raises(WorkbenchError, match="cannot be in two partitions"):
        dataset.append([chat(trained.input, session_id=held.row["session_id"])])
    assert len(dataset) == 30


def test_optimize_is_eighty_twenty_and_both_trains(wb, dataset):
    dataset.append(chats(400, first=100), label="optimize")
    added = splits(dataset)[60:]
    assert ("validation" not in added) and 60 <= added.count("holdout") <= 100
    both = wb.datasets.create("both", chats(20), label="both")
    with pytest.raises(WorkbenchError, match="Optimize"):
        both.synthesize("s")
    assert both.pin(range(1, 21), "optimize").split_counts.holdout > 0


def test_formats_do_not_mix(wb, dataset):
    with pytest.raises(WorkbenchError, match="these are grpo_groups"):
        dataset.append([group("q")])


def test_a_stale_change_is_refused_and_a_dry_run_writes_nothing(dataset):
    planned = dataset.remove([1], dry_run=True)
    assert len(dataset) == 60
    dataset.remove([2])
    with pytest.raises(WorkbenchError, match="has changed since version 1"):
        dataset.remove([1], if_version=planned.previous_version)


def test_the_last_ten_versions_can_be_restored(dataset):
    states = {}
    for step in range(12):
        states[dataset.manifest.version] = dataset.to_pandas()
        [lambda: dataset.remove(1), lambda: dataset.tag(3, "t"), lambda: dataset.resplit(seed=len(states))][step % 3]()
    assert [each.version for each in dataset.versions()] == list(range(13, 2, -1))
    for version in (3, 8, 12):
        dataset.restore(version)
        assert dataset.to_pandas().equals(states[version])


def test_stratifying_balances_labels_and_names_those_that_are_missing(wb):
    dataset = wb.datasets.create("d", [*chats(300), chat("rare one", "rare")], stratify_by="output")
    balance = dataset.preview_split().balance()
    assert balance.counts[:3].tolist() == [[80, 10, 10]] * 3
    assert balance.missing == {"validation": ["rare"], "holdout": ["rare"]}


def test_no_old_row_is_parsed_to_resplit_or_append(wb, monkeypatch):
    wb.datasets.create("d", chats(1200), stratify_by="output")
    dataset, parsed, parse = type(wb)(wb.root).datasets["d"], [], scan.parse_line
    for module in (scan, blocks):
        monkeypatch.setattr(module, "parse_line", lambda line, *raw: parsed.append(line) or parse(line, *raw))
    dataset.resplit(seed=4, link="declared")
    dataset.append([chat("the new one")])
    assert parsed and all(b"the new one" in line for line in parsed)


@pytest.mark.parametrize("start_method", ["spawn", "fork"])
def test_a_script_with_no_main_guard_scans_in_parallel(tmp_path, start_method):
    with (tmp_path / "rows.jsonl").open("wb") as file:
        corpus.write(file, 16_000, seed=1)
    (tmp_path / "script.py").write_text(
        f"import multiprocessing, sys; multiprocessing.set_start_method({start_method!r})\n"
        "from kiln_workbench import Workbench\n"
        "print(len(Workbench('w').datasets.create('d', 'rows.jsonl')), 'loky' in sys.modules)\n"
    )
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == ("16000 True\n", "")


def test_splitting_loads_no_heavy_library(tmp_path):
    script = (
        "import sys; from kiln_workbench import Workbench; Workbench('w').datasets.create_sample()\n"
        "print(sorted({'torch', 'pandas', 'matplotlib', 'scipy', 'ipywidgets'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "[]\n"


def test_reprs_keep_text_as_text(wb):
    hostile = "<img src=x onerror=alert(1)>"
    rows = [chat(f"{hostile} {question(at // 2)}", hostile) for at in range(40)]
    dataset = wb.datasets.create("<b>", rows, description=hostile)
    suite = dataset.synthesize("<i>", source_split="train")
    things = [wb, wb.datasets, wb.suites, dataset, dataset.item(1), dataset.preview_split(), dataset.preview_suite()]
    for thing in [*things, suite, dataset.check_overlap(suite), dataset.audit(), dataset.duplicates()]:
        assert "<img src=x" not in (shown := thing._repr_html_()) and "<i>" not in shown
