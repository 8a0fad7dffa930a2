import csv
import json
from contextlib import contextmanager

import pytest

from kiln_workbench import Workbench, WorkbenchError
from tests.jobs.provider_stand_in import ProviderStandIn
from tests.models.tiny import make_tokenizer, toy_rows, turn

CALL = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": {"city": "Oslo"}}}
CALLING = {"messages": [turn("user", "Weather?"), {"role": "assistant", "content": None, "tool_calls": [CALL]}]}
GROUP = {"messages": [turn("user", "2+2?")], "completions": [{"text": "4", "reward": 1}, {"text": "5", "reward": 0}]}


def chat(question, answer="yes", **rest):
    return {"messages": [turn("user", question), turn("assistant", answer)], **rest}


def stored(dataset):
    return [(item.id, item.row, item.split, item.tags, item.label) for item in dataset.rows()]


@contextmanager
def refused(dataset, code, match=None):
    before = dataset.manifest
    with pytest.raises(WorkbenchError, match=match) as caught:
        yield
    assert (caught.value.code, dataset.manifest) == (code, before)


@pytest.fixture
def ds(wb):
    return wb.datasets.create("toy", toy_rows(40))


@pytest.fixture
def raw(wb, tmp_path):
    (tmp_path / "notes.txt").write_text("one\ntwo\nthree\n")
    return wb.datasets.create("raw", tmp_path / "notes.txt", format="raw")


@pytest.fixture(scope="module")
def stand_in():
    with ProviderStandIn() as provider:
        yield provider


@pytest.fixture
def llm(stand_in):
    """Keywords for a model whose every reply is new."""
    stand_in.chats.clear()
    replies = iter(range(10**6))
    stand_in.reply = lambda _: f"reply {next(replies)}"
    return {"model": "writer", "base_url": stand_in.base_url}


def test_an_edit_replaces_only_what_it_names_and_moves_no_row(wb):
    turns = [turn("system", "Be brief."), turn("user", "Hi"), turn("assistant", "Hello"), turn("user", "Bye")]
    row = {"messages": [*turns, turn("assistant", "Bye!") | {"weight": 1}], "group_id": 2**53 + 1, "note": {"a": 1}}
    dataset = wb.datasets.create("chat", [*toy_rows(30), row])
    before = stored(dataset)
    change = dataset.edit(31, input="Later", output="See you", context="", tags=["seen", " "])
    messages = [*turns[1:3], turn("user", "Later"), turn("assistant", "See you") | {"weight": 1}]
    assert stored(dataset) == [*before[:30], (31, row | {"messages": messages}, before[30][2], ["seen"], None)]
    assert change.num_moved == 0


def test_tool_calls_are_edited_as_they_are_shown(wb):
    dataset = wb.datasets.create("calls", [CALLING])
    dataset.edit(1, output=dataset.item(1).output.replace("Oslo", "Lima"))
    lima = CALL | {"function": {"name": "weather", "arguments": {"city": "Lima"}}}
    assert dataset.item(1).row["messages"][1]["tool_calls"] == [lima]
    for broken in ('[{"name": ', "[1]", "[]"):
        with refused(dataset, "dataset_invalid"):
            dataset.edit(1, output=broken)
    dataset.edit(1, output="It is cold.")
    assert dataset.item(1).row["messages"][1] == turn("assistant", "It is cold.")


@pytest.mark.parametrize(
    "edit",
    [{"input": " "}, {"output": ""}, {"output": 5}, {"context": 5}, {"row": {}}, {"row": GROUP}, {"label": "maybe"}],
)
def test_a_bad_edit_changes_nothing(ds, edit):
    with refused(ds, "dataset_invalid"):
        ds.edit(1, tags=["half-done"], **edit)


def test_groups_and_raw_rows_take_the_edits_that_suit_them(wb, raw):
    groups = wb.datasets.create("groups", [GROUP])
    groups.edit(1, input="Two and two?")
    assert groups.item(1).row == GROUP | {"messages": [turn("user", "Two and two?")]}
    raw.edit(2, tags=["kept"])
    assert raw.item(2).tags == ["kept"]
    for dataset in (groups, raw):
        with refused(dataset, "dataset_invalid"):
            dataset.edit(1, output="four")


def test_items_are_added_as_text_or_json(ds):
    ds.add("Where is it?", "shipping", context="Be brief.", label="Evaluation", tags=["typed"])
    ds.add(json.dumps(chat("Hi")["messages"]))
    typed, pasted = ds.items([41, 42])
    assert (typed.input, typed.output, typed.context) == ("Where is it?", "shipping", "Be brief.")
    assert (typed.split, typed.tags, typed.source) == ("holdout", ["typed"], "typed by hand")
    assert pasted.row == chat("Hi")
    with refused(ds, "dataset_invalid"):
        ds.add("No answer")


def test_tags_follow_their_rows_and_move_none(ds):
    ds.resplit(stratify_by="output")
    assert ds.tag([2, 5, 9], ["hard", "new"]).num_moved == 0
    ds.tag(5, remove="hard")
    ds.remove(1)
    assert (ds.find(tag="hard").tolist(), ds.find(tag="new").tolist(), ds.tags()) == (
        [1, 8],
        [1, 4, 8],
        ["hard", "new"],
    )


def test_a_label_pins_the_whole_component_and_a_conflict_names_the_rows(wb):
    dataset = wb.datasets.create("tied", [chat("Hi", "a"), chat("hi!", "b"), *toy_rows(30)], label="training")
    dataset.pin([1, 2], None)
    dataset.pin(1, "evaluation")
    dataset.resplit(seed=9)
    assert dataset.find(split="holdout").tolist() == [1, 2]
    assert dataset.find(label="Evaluation").tolist() == [1]
    with refused(dataset, "pin_conflict", "row 2 .* row 1"):
        dataset.pin(2, "training")


def test_optimize_holds_out_a_fifth_of_rows_labelled_both(wb):
    dataset = wb.datasets.create("both", toy_rows(500), label="both")
    assert dataset.manifest.split_counts.train == 500
    planned = dataset.pin(dataset.find(label="both"), "optimize", dry_run=True)
    assert dataset.manifest.version == 1
    counts = dataset.pin(dataset.find(label="both"), "optimize", if_version=planned.previous_version).split_counts
    assert counts == planned.split_counts and counts.validation == 0 and 70 < counts.holdout == planned.num_moved < 130


def test_a_stale_version_is_refused(ds):
    ds.remove(1)
    with refused(ds, "dataset_changed"):
        ds.remove(1, if_version=1)


def test_duplicates_are_shown_first_and_the_labelled_row_stays(wb):
    long = "My parcel was meant to arrive on Tuesday and the tracking page still says it is in the depot"
    rows = [chat("Hi"), chat("HI"), chat("hi!", "no"), chat(long), chat(f"{long} today"), chat("Other", group_id="g")]
    dataset = wb.datasets.create("repeats", [*rows, chat("Another", group_id="g")], label="training")
    dataset.pin([1, 3], None)
    found = {level: dataset.duplicates(level).kept_for for level in ("declared", "prompt", "near")}
    assert found == {"declared": {1: 2}, "prompt": {1: 2, 3: 2}, "near": {1: 2, 3: 2, 5: 4}}
    assert dataset.duplicates(rows=[4, 5, 6]).to_pandas()[["row_number", "kind"]].values.tolist() == [[5, "near"]]
    dataset.duplicates().remove()
    assert [item.id for item in dataset.rows()] == [2, 4, 6, 7]
    assert dataset.duplicates().remove() is None and "0 rows" in dataset.duplicates()._repr_html_()


def test_every_version_is_restored_exactly(ds):
    changes = [
        lambda: ds.tag([1, 2], "a"),
        lambda: ds.remove([3, 4]),
        lambda: ds.pin(5, "evaluation"),
        lambda: ds.resplit(seed=3, link="near"),
        lambda: ds.edit(6, output="other"),
        lambda: ds.add("New", "row"),
    ]
    states = [stored(ds)]
    for change in changes:
        change()
        states.append(stored(ds))
    assert [each.version for each in ds.versions()] == [7, 6, 5, 4, 3, 2, 1]
    for version in (1, 7, 3, 5):
        ds.restore(version)
        assert stored(Workbench(ds.path.parents[1]).datasets["toy"]) == states[version - 1]
    with refused(ds, "version_not_found"):
        ds.restore(99)


def test_a_rename_keeps_rows_and_history(wb, ds):
    wb.datasets.create("taken", toy_rows(3))
    ds.tag(1, "a")
    before = stored(ds)
    for name, code in (("taken", "dataset_exists"), ("../out", "dataset_invalid")):
        with refused(ds, code):
            ds.rename(name)
    ds.rename("renamed")
    assert (wb.datasets.names(), stored(wb.datasets["renamed"])) == (["renamed", "taken"], before)
    ds.restore(1)
    assert (ds.manifest.name, ds.tags()) == ("renamed", [])


def test_copied_rows_bring_their_tags(wb, ds, raw):
    other = wb.datasets.create("other", [chat("One"), chat("Two", group_id="g")])
    other.tag(2, "picked")
    ds.copy_rows("other", [2], label="evaluation")
    item = ds.item(41)
    assert (item.input, item.identity["group_id"], item.tags, item.split) == ("Two", "g", ["picked"], "holdout")
    with refused(ds, "dataset_invalid"):
        ds.copy_rows("raw", [1])


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_an_export_imports_as_the_same_rows(wb, tmp_path, suffix):
    dataset = wb.datasets.create("odd", [chat("Skipped"), chat("=1+1", "007", group_id=2**53 + 1), CALLING])
    assert dataset.export(tmp_path / f"out.{suffix}", rows=[2, 3]) == 2
    formula, calling = wb.datasets.create("back", tmp_path / f"out.{suffix}").rows()
    assert (formula.input, formula.output, formula.identity["group_id"]) == ("=1+1", "007", "9007199254740993")
    assert calling.output == dataset.item(3).output


def test_an_export_takes_the_chosen_rows_of_a_partition(ds, tmp_path):
    ds.pin([1, 2, 3], "training")
    ds.pin(4, "evaluation")
    ds.export(tmp_path / "out.csv", rows=[2, 3, 4], split="train")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        assert [line["row_number"] for line in csv.DictReader(file)] == ["2", "3"]


def test_tokens_are_counted_and_past_a_thousand_rows_estimated(wb, tiny):
    wb.base_model, rows, tokenizer = tiny, toy_rows(2500), make_tokenizer()
    counts = [
        sum(len(tokenizer.encode(turn["content"], add_special_tokens=False)) for turn in row["messages"])
        for row in rows
    ]
    dataset = wb.datasets.create("many", rows)
    assert dataset.count_tokens([1, 2]) == (sum(counts[:2]), True)
    assert dataset.count_tokens() == (pytest.approx(sum(counts), rel=0.02), False)


def test_relabelling_is_a_proposal_until_accepted(ds, llm, stand_in):
    before = stored(ds)
    proposal = ds.relabel([1, 2, 3], "Name the intent.", generation={"n": 4}, **llm)
    assert (len(proposal), stored(ds)) == (3, before)
    assert any(f"Input: {ds.item(1).input}" in chat["messages"][0]["content"] for chat in stand_in.chats)
    proposal.accept([1])
    item = ds.item(2)
    assert (item.output, item.tags) == (proposal.suggestions[1].after, ["model-labelled"])
    assert item.row["metadata"] == {"model_labelled_by": "writer"}
    assert stored(ds)[::2] == before[::2]


def test_a_proposal_follows_its_rows_and_refuses_one_that_was_edited(ds, llm):
    proposal = ds.relabel([5, 6], "Reword it.", field="input", **llm)
    ds.edit(6, output="mine")
    ds.remove([1, 2])
    with refused(ds, "dataset_changed", "Row 6"):
        proposal.accept()
    proposal.accept([0])
    assert (ds.item(3).id, ds.item(3).input) == (5, proposal.suggestions[0].after)


def test_unusable_replies_are_left_out_and_counted(wb, llm, stand_in):
    dataset = wb.datasets.create("odd", [chat("cut"), chat("same"), CALLING, chat("long", "word " * 400)])
    replies = {
        "cut": turn("assistant", "ha") | {"finish_reason": "length"},
        "same": "yes",
        "Weather?": "[{",
        "long": "ok",
    }
    stand_in.reply = lambda request: replies[request["messages"][0]["content"].split("Input: ")[1].split("\n")[0]]
    proposal = dataset.relabel([1, 2, 3, 4], "Improve it.", **llm)
    assert (proposal.unanswered, [each.after for each in proposal.suggestions]) == ([1, 2, 3], ["ok"])
    assert max(chat["max_tokens"] for chat in stand_in.chats) >= 800


def test_a_request_that_cannot_work_is_refused_before_the_model_is_asked(wb, ds, raw, llm, stand_in):
    groups = wb.datasets.create("groups", [GROUP])
    for ask in (
        lambda: groups.relabel(1, "Fix it.", **llm),
        lambda: raw.generate(1, **llm),
        lambda: ds.generate(1, 0, **llm),
        lambda: ds.relabel(1, " ", **llm),
        lambda: ds.relabel(99, "Fix it.", **llm),
        lambda: ds.generate(1, base_url=stand_in.base_url),
    ):
        with pytest.raises(WorkbenchError):
            ask()
    assert stand_in.chats == []


def test_generated_rows_are_added_once_and_again_after_an_undo(ds, llm):
    ds.tag(1, "hard")
    proposal = ds.generate(1, 3, **llm)
    change = proposal.accept([0, 1])
    with refused(ds, "invalid_request", "already"):
        proposal.accept()
    proposal.accept([2])
    new = {(item.output, item.source, *item.tags) for item in ds.items([41, 42, 43])}
    assert new == {(ds.item(1).output, "writer", "hard", "model-labelled")}
    ds.restore(change.previous_version)
    proposal.accept()
    assert len(ds) == 43


@pytest.mark.parametrize("asked_at", ["declared", "prompt", "near"])
def test_a_generated_row_stays_with_its_source_at_every_level_and_seed(wb, llm, tmp_path, asked_at):
    sources = [
        chat("No id"),
        chat("A text id", group_id="g"),
        chat("A number", group_id=7),
        chat("A nested number", metadata={"session_id": 8}),
        chat("A nested session", metadata={"session_id": "s"}),
        chat("A blank id", group_id=" "),
    ]
    kin = [chat("NO  ID"), chat("Kin", group_id="g"), chat("Kith", group_id=7), chat("Folk", session_id=8)]
    dataset = wb.datasets.create("tied", [*sources, *kin, *toy_rows(20)], link=asked_at)
    proposal = dataset.generate(range(1, 7), 2, **llm)
    proposal.accept()
    dataset.export(tmp_path / "out.jsonl")
    pairs = [(each.row_number, 31 + at) for at, each in enumerate(proposal.suggestions)] + [(1, 7), (2, 8)]
    assert len(pairs) == 14
    for each in (dataset, wb.datasets.create("again", tmp_path / "out.jsonl")):
        for seed, link in enumerate(["declared", "prompt", "near"] * 2):
            each.resplit(seed=seed, link=link, train_percent=34, validation_percent=33)
            place = {item.row_number: (item.component, item.split) for item in each.rows()}
            tied = pairs if link == "declared" else [*pairs, (3, 9), (4, 10)]
            assert [pair for pair in tied if place[pair[0]] != place[pair[1]]] == []


def test_the_local_model_is_asked_by_default(wb, ds, tiny):
    wb.base_model, shares = tiny, []
    proposal = ds.generate([1, 2], 2, generation={"max_tokens": 4}, progress=shares.append)
    assert proposal.author == wb.base_model and shares[-1] == 1
    assert {*proposal.unanswered, *(each.row_number for each in proposal.suggestions)} == {1, 2}
