import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from kiln_workbench import WorkbenchError
from kiln_workbench.core.components import lowest_connected
from kiln_workbench.core.rows import MAX_ROW_BYTES
from tests.rows import chat, chats
from tests.store.faults import CHANGES

PROJECT = Path(__file__).parents[2]
ALLOWED = {"kill": {"old killed", "new killed", "new finished"}, "full": {"old refused", "new finished"}}

BUSY_USER = """
import sys
from kiln_workbench import Workbench
from tests.rows import chats
wb, me = Workbench(sys.argv[1]), int(sys.argv[2])
dataset = wb.datasets["d"]
dataset.append(chats(2, first=1000 + 2 * me))
dataset.resplit(seed=me)
wb.train_sft(dataset="d")
dataset.edit(me + 1, output=f"edited by {me}", tags=[f"user-{me}"])
"""


@pytest.mark.parametrize("fault", ALLOWED)
@pytest.mark.parametrize("change", CHANGES)
def test_a_fault_at_any_write_leaves_the_old_state_or_the_new(tmp_path, change, fault):
    command = [sys.executable, "-m", "tests.store.faults", tmp_path, change, fault]
    outcomes = subprocess.check_output(command, cwd=PROJECT, text=True).splitlines()
    assert set(outcomes) <= ALLOWED[fault]
    assert outcomes[-1] == "new finished" and any(outcome.startswith("old") for outcome in outcomes)


def test_eight_processes_lose_no_change(wb, monkeypatch):
    monkeypatch.setenv("KILN_WORKBENCH_AUTOSTART", "0")
    dataset = wb.datasets.create("d", chats(50))
    users = [subprocess.Popen([sys.executable, "-c", BUSY_USER, wb.root, str(me)], cwd=PROJECT) for me in range(8)]
    assert [user.wait() for user in users] == [0] * 8
    assert (len(dataset), dataset.manifest.version, len(wb.jobs)) == (66, 25, 8)
    edited = [(item.output, item.tags) for item in dataset.items(range(1, 9))]
    assert edited == [(f"edited by {me}", [f"user-{me}"]) for me in range(8)]
    for job in wb.jobs:
        own_copy = wb.admit(dataset_path=wb.root / "admitted" / job.id / "train.jsonl").training_data
        recorded = job.status.training_data
        assert (own_copy.admitted_corpus_sha256, own_copy.rows) == (recorded.admitted_corpus_sha256, recorded.rows)


def test_a_chain_of_a_million_links_in_any_order_is_one_component():
    nodes = np.random.default_rng(0).permutation(10**6)
    assert not lowest_connected(10**6, np.stack([nodes[:-1], nodes[1:]], axis=1)).any()


@pytest.mark.parametrize("kind", ["chain", "equal"])
def test_a_million_tied_rows_are_split(wb, tmp_path, kind):
    """Anything worse than linear would not finish."""
    line = json.dumps(chat("turn %d", group_id="g%d", session_id="s%d")) + "\n"
    with (source := tmp_path / "rows.jsonl").open("w") as file:
        file.writelines(line % ((at, at // 2, (at + 1) // 2) if kind == "chain" else (0, 0, 0)) for at in range(10**6))
    dataset = wb.datasets.create("d", source)
    assert (dataset.manifest.num_components, dataset.manifest.split_counts.train) == (1, 10**6)
    dataset.delete()
    source.unlink()


def test_chains_and_equal_rows_do_not_blow_up_at_near(wb):
    chain = (chat(f"turn {at}", group_id=f"g{at // 2}", session_id=f"s{(at + 1) // 2}") for at in range(30_000))
    for name, rows in {"chain": chain, "equal": [chat("Is anybody out there at all?")] * 30_000}.items():
        assert wb.datasets.create(name, rows, link="near").manifest.num_components == 1


@pytest.mark.parametrize(
    ("extra", "says"),
    [('"' + "x" * MAX_ROW_BYTES + '"', "16 MiB"), ("[" * 130 + "]" * 130, "nested")],
    ids=["size", "depth"],
)
def test_a_row_past_a_limit_is_refused(wb, tmp_path, extra, says):
    line = json.dumps(chat("q", extra=0))
    (source := tmp_path / "rows.jsonl").write_text(f"{line}\n{line.replace('0', extra)}\n")
    with pytest.raises(WorkbenchError, match=f"line 2: .*{says}"):
        wb.datasets.create("d", source)
