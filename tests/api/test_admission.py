import json

import pytest

from kiln_workbench import BadRowsError, OverlapError, WorkbenchError, audit_files
from kiln_workbench.core.identity import canonical, digest
from tests.rows import chat, chats, first_in, group, question, write_jsonl

ASKED = "Where is the parcel that I ordered for my sister last Tuesday?"
TOOL_REPLY = {"role": "tool", "content": "in transit"}


@pytest.fixture
def dataset(wb):
    return wb.datasets.create("d", chats(100))


def register(wb, *examples, name="s"):
    return wb.suites.register({"name": name, "default_scorer": {"kind": "exact_match"}, "examples": examples})


def example(text, target="ok", **more):
    return {"messages": [{"role": "user", "content": text}], "target": target, **more}


def refusal(wb, level="near", **request):
    with pytest.raises(OverlapError) as caught:
        wb.admit(post_eval={"suite": "s", "overlap": level}, **request)
    assert caught.value.code == "training_invalid_request"
    return caught.value


def with_tool_reply(row):
    row["messages"].insert(-1, TOOL_REPLY)
    return row


@pytest.mark.parametrize(
    ("row", "level", "kind"),
    [
        (chat(ASKED), "declared", "exact prompt/target"),
        (chat(ASKED.upper(), " OK"), "declared", "normalized prompt/target"),
        (chat(ASKED, system="Be brief."), "declared", "exact prompt/target"),
        (with_tool_reply(chat(ASKED)), "declared", "exact prompt/target"),
        (with_tool_reply(chat(ASKED, system="Be brief.")), "declared", "exact prompt/target"),
        (chat(ASKED.rstrip("?"), "another answer"), "prompt", "prompt"),
        (chat(f"Answer the customer in one line.\n\n{ASKED}"), "near", "near"),
    ],
)
def test_each_content_overlap_is_refused_from_its_level_up(wb, row, level, kind):
    register(wb, example(question(500)), example(ASKED))
    [pair] = refusal(wb, level, examples=[*chats(5), row]).report.pairs
    assert (pair.example_index, pair.row_number, pair.kind) == (1, 6, kind)
    if below := {"prompt": "declared", "near": "prompt"}.get(level):
        assert wb.admit(examples=[*chats(5), row], post_eval={"suite": "s", "overlap": below}).rows == 6


@pytest.mark.parametrize("source", ["dataset", "dataset_path", "examples"])
@pytest.mark.parametrize(
    ("field", "kind"),
    [
        ("content_sha256", "source row"),
        ("normalized_sha256", "normalized source row"),
        ("group_id", "source group"),
        ("session_id", "source session"),
    ],
)
def test_each_source_overlap_is_refused_for_every_kind_of_data(wb, tmp_path, source, field, kind):
    rows = [chat("Hello There", group_id="g", metadata={"session_id": "s"})]
    identity = wb.datasets.create("d", rows).item(1).identity
    elsewhere = {"row_number": 1, "content_sha256": digest(b"a"), "normalized_sha256": digest(b"b")}
    provenance = {"dataset": "other", "source_split": "holdout", "row": elsewhere | {field: identity[field]}}
    register(wb, example(ASKED, metadata={"kiln_dataset_provenance": provenance}))
    data = {"dataset": "d", "dataset_path": write_jsonl(tmp_path / "rows.jsonl", rows), "examples": rows}[source]
    error = refusal(wb, "declared", **{source: data})
    assert error.report.counts == {kind: 1}
    assert ("coincidence" in error.hint) == field.endswith("_id")


def test_a_refusal_carries_every_pair_and_queues_nothing(wb, dataset):
    suite = dataset.synthesize("s", source_split="train")
    with pytest.raises(OverlapError, match="train-set-eval") as caught:
        wb.train_sft(dataset="d", post_eval={"suite": "s"})
    frame = caught.value.report.to_pandas()
    assert frame.example_index.tolist() == list(range(len(suite)))
    assert frame.row_number.tolist() == dataset.find(split="train").tolist()
    assert len(wb.jobs) == 0
    assert "diagnostic" in wb.admit(dataset="d", post_eval={"suite": "s", "data_scope": "train-set-eval"}).summary


@pytest.mark.parametrize(
    ("request_fields", "says"),
    [
        (
            {"dataset": "d", "post_eval": {"suite": "s", "data_scope": "train-set-eval", "min_accuracy": 0}},
            "diagnostic",
        ),
        ({"examples": chats(2), "dataset_split": "train"}, "dataset_split"),
        ({"dataset_path": "rows.jsonl", "dataset_split": "train"}, "dataset_split"),
        ({"dataset": "corrections:active", "dataset_split": "train"}, "dataset_split"),
        ({"dataset": "d", "examples": chats(2)}, "exactly one"),
        ({"dataset": "groups"}, "has the format grpo_groups"),
        ({"examples": [group("q")]}, "has the format grpo_groups"),
        ({"dataset": "d", "post_eval": {"suite": "absent"}}, "no suite named"),
        ({"dataset": "d", "config": {"optimizer": {"kind": "muon"}}}, "optimizer"),
        ({"dataset": "d", "config": {"warmup": 3}}, "warmup"),
    ],
)
def test_bad_requests_are_refused_by_name(wb, dataset, request_fields, says):
    wb.datasets.create("groups", [group("q")])
    with pytest.raises(WorkbenchError, match=says) as caught:
        wb.train_sft(**request_fields)
    assert (caught.value.code, len(wb.jobs)) == ("training_invalid_request", 0)


def test_training_data_follows_kilns_three_definitions(wb, dataset, tmp_path):
    rows = [digest(b"kiln.sft-parsed-row.v1\0" + canonical(item.row)) for item in dataset.rows("train")]
    combined = b"kiln.sft-kept-corpus.v1\0" + b"".join((71).to_bytes(8, "big") + row.encode() for row in rows)
    assert wb.admit(dataset="d").training_data.model_dump() == {
        "source": "named_dataset",
        "dataset": "d",
        "split": "train",
        "dataset_corpus_sha256": dataset.manifest.corpus_sha256,
        "split_manifest_sha256": dataset.manifest.split_manifest_sha256,
        "admitted_corpus_sha256": digest(combined),
        "rows": len(rows),
    }
    groups = [group(question(at), note="left out") for at in range(9)]
    path, named = write_jsonl(tmp_path / "groups.jsonl", groups), wb.datasets.create("g", groups)
    parsed = json.loads(json.dumps([group(question(at)) for at in range(9)]), parse_int=float)
    for request, data in [
        ({"dataset": "g"}, (named.path / "train.jsonl").read_bytes()),
        ({"dataset_path": path}, path.read_bytes()),
        ({"groups": groups}, canonical(parsed)),
    ]:
        assert wb.admit(**request).training_data.admitted_corpus_sha256 == digest(data)


def test_rows_that_cannot_be_trained_on_are_counted_and_refused_or_skipped(wb):
    unanswered = {"messages": [{"role": "user", "content": "Anyone there?"}]}
    wb.datasets.create("d", [*chats(3), chat("Count.", "one two " * 200), unanswered], label="training")
    with pytest.raises(BadRowsError) as caught:
        wb.admit(dataset="d", config={"max_seq_length": 200})
    assert [row for row, _ in caught.value.problems] == [4, 5]
    admission = wb.admit(dataset="d", config={"max_seq_length": 200, "invalid_row_policy": "skip"})
    assert (admission.training_data.rows, len(admission.skipped)) == (3, 2)


def test_admission_says_what_the_gate_needs(wb, dataset):
    gate = {"suite": "s", "min_accuracy": 0.8}
    dataset.synthesize("s")
    assert "too small" in wb.admit(dataset="d", post_eval=gate).summary
    wb.suites.create("s", chats(80, first=1000), force=True)
    assert wb.admit(dataset="d", post_eval=gate).passes_needed == 72


def test_both_ways_out_of_a_refusal_are_admitted(wb, dataset):
    leaked = [first_in(dataset, split) for split in ("train", "holdout")]
    suite = wb.suites.create("s", [*chats(4, first=1000), *(item.row for item in leaked)])
    error = refusal(wb, dataset="d")
    assert error.hint.index("drop the rows") < error.hint.index("drop the examples")

    clean = dataset.without_overlap(suite)
    expected = {item.input: item.split for item in dataset.rows() if item not in leaked}
    assert {item.input: item.split for item in clean.rows()} == expected
    assert wb.admit(dataset=clean.name, post_eval={"suite": "s"}).rows == dataset.manifest.split_counts.train - 1

    for against in (dataset, error.report):
        smaller = suite.without_overlap(against)
        assert wb.admit(dataset=dataset, post_eval={"suite": smaller}).observations == 5
    assert (len(wb.suites["s"]), len(dataset)) == (6, 100)


def test_synthesis_leaves_out_what_overlaps_train_and_keeps_provenance(wb):
    dataset = wb.datasets.create("d", [chat(ASKED), *chats(5)], label="training")
    dataset.append(
        [chat(ASKED.replace("Tuesday", "Tuesdy")), chat(question(99), "7", group_id="g")], label="evaluation"
    )
    dataset.tag(8, "numbers")
    assert dataset.preview_suite(head_n=1).examples == []
    suite = dataset.synthesize("s")
    assert [(item.row_number, item.train_row_number) for item in suite.left_out] == [(7, 1)]
    [kept] = suite.examples
    provenance = {"dataset": "d", "source_split": "holdout", "row": dataset.item(8).identity}
    assert (kept.metadata["kiln_dataset_provenance"], kept.scorer.kind) == (provenance, "numeric_tolerance")
    assert "numbers" in kept.tags
    with pytest.raises(WorkbenchError, match="already exists"):
        dataset.synthesize("s")
    assert len(dataset.synthesize("s", force=True, overlap="prompt")) == 2


def test_audits_name_rows_and_save_as_one_file(wb, tmp_path):
    dataset = wb.datasets.create("d", [chat(ASKED), *chats(5)], label="training")
    dataset.append([*chats(2, first=50), chat(ASKED.replace("sister", "<script>"))], label="evaluation")
    audit = dataset.audit()
    assert audit.to_pandas()[["eval", "eval_row_number", "row_number"]].values.tolist() == [["holdout", 9, 1]]
    page = audit.save(tmp_path / "audit.html").read_text()
    assert "&lt;" in page and "<script" not in page
    files = (dataset.path / f"{split}.jsonl" for split in ("train", "holdout"))
    assert [len(audit_files(*pair, level)) for pair in [tuple(files)] for level in ("prompt", "near")] == [0, 1]
