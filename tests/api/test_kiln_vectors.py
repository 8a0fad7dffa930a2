"""At link="declared" we return what Kiln's own code does."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from kiln_workbench.core.identity import digest
from tests.benchmarks import corpus
from tests.rows import chat, splits

VECTORS = Path(__file__).parents[1] / "vectors"
EXPECTED = [json.loads(line) for line in (VECTORS / "expected.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("resplit", [False, True])
@pytest.mark.parametrize("case", EXPECTED, ids=lambda case: f"{case['file']}-{case['config']['seed']}")
def test_vector(wb, case, resplit):
    settings = case["config"] | {"link": "declared"}
    dataset = wb.datasets.create(
        "vectors", VECTORS / case["file"], format=case["format"], **{} if resplit else settings
    )
    if resplit:
        assert dataset.preview_split(**settings).counts.model_dump() == case["counts"]
        dataset.resplit(**settings)
    manifest = dataset.manifest.model_dump(mode="json")
    for field in ("corpus_sha256", "normalized_corpus_sha256", "split_manifest_sha256", "num_groups", "num_sessions"):
        assert manifest[field] == case[field]
    assert (manifest["split_config"], manifest["split_counts"]) == (case["config"], case["counts"])
    assert "".join(split[0] for split in splits(dataset)) == case["splits"]
    assert digest((dataset.path / "split.json").read_bytes()) == case["split_manifest_sha256"]
    assert (dataset.path / "data.jsonl").read_bytes() == (VECTORS / case["file"]).read_bytes()


def test_files_equal_a_plain_implementation_across_blocks(wb, tmp_path, public_data):
    with (source := tmp_path / "rows.jsonl").open("wb") as file:
        corpus.write(file, 17_000, seed=5)  # enough for several blocks and for worker processes
    plain = [
        sys.executable,
        public_data.parent / "tools" / "plain_split.py",
        source,
        "n",
        "9",
        "70",
        "15",
        tmp_path / "n",
    ]
    subprocess.run(plain, check=True, capture_output=True)
    ours = wb.datasets.create("n", source, link="declared", seed=9, train_percent=70, validation_percent=15)
    assert len(files := list((tmp_path / "n").iterdir())) == 6
    assert [file.name for file in files if file.read_bytes() != (ours.path / file.name).read_bytes()] == []


def identity_of(wb, tmp_path, line):
    (source := tmp_path / "row.jsonl").write_bytes(line)
    dataset = wb.datasets.create(f"d{len(wb.datasets)}", source, link="declared")
    return dataset.item(1).identity["content_sha256"]


def test_minus_zero_is_a_double(wb, tmp_path):
    line = json.dumps(chat("q", v="V")).encode()
    minus, double, zero = (identity_of(wb, tmp_path, line.replace(b'"V"', v)) for v in (b"-0", b"-0.0", b"0"))
    assert minus == double != zero


def test_partitions_hold_untrimmed_lines_with_line_feeds(wb, tmp_path):
    line = b"  " + json.dumps(chat("q")).encode() + b" "
    (source := tmp_path / "rows.jsonl").write_bytes(line + b"\r\n\r\n\xc2\xa0\n" + line)
    dataset = wb.datasets.create("d", source)
    assert (dataset.path / "train.jsonl").read_bytes() == (line + b"\n") * 2
    assert (dataset.path / "holdout.jsonl").read_bytes() == b""


def test_raw_lines_that_are_not_json_are_hashed_as_text(wb, tmp_path):
    (source := tmp_path / "notes.txt").write_text(" plain words \n[1, 2]\n")
    dataset = wb.datasets.create("d", source, format="raw")
    found = [item.identity["content_sha256"] for item in dataset.rows()]
    assert found == [digest(b'"plain words"'), digest(b"[1,2]")]
