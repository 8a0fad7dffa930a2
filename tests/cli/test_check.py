from pathlib import Path

import pytest

from tests.rows import chats, question, write_jsonl


@pytest.fixture(autouse=True)
def files(kiln):
    write_jsonl(Path("train.jsonl"), chats(20))
    write_jsonl(Path("clean.jsonl"), chats(5, first=20))
    Path("leaky.csv").write_text(f"a,b\n{question(99)},no\n{question(4).upper()}?,another answer\n")


def test_the_status_says_whether_there_is_overlap(kiln):
    leaky = "check train.jsonl leaky.csv --eval-column input=a --eval-column output=b"
    found = kiln(leaky, "--html", "pairs.html")
    assert found.status == 1 and "eval row 2 and train row 5" in found.out
    assert question(4) in found.out and question(4) in Path("pairs.html").read_text()
    (pair,) = kiln(leaky, "--json").json["pairs"]
    assert (pair["eval_row_number"], pair["row_number"]) == (2, 5)
    assert kiln(leaky, "--level", "declared").status == kiln("check train.jsonl clean.jsonl").status == 0
    assert not [path for path in Path().iterdir() if path.is_dir()]


@pytest.mark.parametrize("rest", ["", "absent.csv", "leaky.csv", "train.jsonl --level far", "train.jsonl --html ."])
def test_an_error_is_never_taken_for_a_finding(kiln, rest):
    failed = kiln(f"check train.jsonl {rest}")
    assert failed.status == 2 and failed.err.startswith("Error: ") and "\nHint: " in failed.err
    assert kiln(f"check train.jsonl {rest} --json").json["error"]["code"] != "internal_error"


@pytest.mark.parametrize("fault", [MemoryError, EOFError, BrokenPipeError, SystemExit(1)])
def test_nor_is_an_unexpected_one(kiln, monkeypatch, fault):
    def fail(*_, **__):
        raise fault

    monkeypatch.setattr("kiln_workbench.api.audit.audit_files", fail)
    assert kiln("check train.jsonl clean.jsonl").status == 2
