import gzip
import json

import pytest

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.importers.openai_files import download, list_files
from kiln_workbench.importers.options import ImportOptions
from kiln_workbench.importers.reading import default_name, kiln_format, manual_row, preview, stage
from tests.importers.helpers import chat, jsonl
from tests.jobs.provider_stand_in import ProviderStandIn

KILN = jsonl(chat("a", "b"))
LONG_CSV = "input,output\n<b>q</b>,a\nq,\n" + "q,a\n" * 100_000


def test_a_preview_reads_only_the_head_and_escapes_it(load):
    seen = preview(load.file(LONG_CSV + "bad\n"), ImportOptions(), label="<i>.csv", limit=2)
    assert seen.first_rows == [chat("<b>q</b>", "a"), chat("q", "a")]
    assert seen.problems == [(3, "the output is empty")]
    assert (seen.source, seen.container, seen.found_columns) == ("<i>.csv", "csv", ["input", "output"])
    assert "&lt;b&gt;q" in seen._repr_html_()
    assert "<i>" not in seen._repr_html_()


def test_a_preview_does_not_use_up_an_iterator():
    rows = iter([chat("a", "b")])
    with pytest.raises(WorkbenchError, match="iterator"):
        preview(rows, ImportOptions())
    assert list(rows) == [chat("a", "b")]


def test_progress_rises_and_can_cancel(load):
    shares = []

    def cancel_halfway(share):
        shares.append(share)
        if share > 0.5:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        stage(load.file(LONG_CSV), ImportOptions(), load.destination, progress=cancel_halfway)
    assert shares == sorted(shares)
    assert shares[0] < 0.1 < shares[-1] < 0.6
    assert not load.destination.exists()


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("\n" + KILN, {}, "sft_chat"),
        (jsonl(chat("a", completions=[{"text": "b", "reward": 1}])), {}, "grpo_groups"),
        ("words", {"format": "raw"}, "raw"),
        (KILN, {"format": "grpo"}, None),
        (KILN, {"system_prompt": "Be kind"}, None),
        ("\ufeff" + KILN, {}, None),
        (f"[{KILN.strip()}]", {}, None),
        (gzip.compress(KILN.encode(), mtime=0), {"format": "raw"}, None),
        ("input,output\na,b", {}, None),
    ],
    ids=range(9),
)
def test_only_plain_kiln_jsonl_may_be_stored_as_it_came(load, content, options, expected):
    assert kiln_format(load.file(content), ImportOptions.parse(options)) == expected


def test_a_dataset_is_named_after_its_file():
    assert default_name("data/Support v1.2.JSONL.gz", None) == "Support v1.2"
    assert default_name("tmp8x1", "tickets.xlsx") == "tickets"
    assert default_name([chat("a", "b")], None) is None


def test_items_typed_by_hand():
    turns, tools = chat("a", "b", "c")["messages"], [{"type": "function", "function": {"name": "add"}}]
    system, *rest = manual_row("[1, 2]", '{"sum": 3}', "Add up:")["messages"]
    assert (system, rest) == ({"role": "system", "content": "Add up:"}, chat("[1, 2]", '{"sum": 3}')["messages"])
    assert manual_row(json.dumps(turns), "d") == chat("a", "b", "c", "d")
    assert manual_row(json.dumps({"messages": turns, "tools": tools}), "d") == chat("a", "b", "c", "d", tools=tools)
    assert manual_row('{"city": "Oslo"}', "Rain") == chat(
        "city: Oslo", "Rain", metadata={"variables": {"city": "Oslo"}}
    )


@pytest.mark.parametrize(
    ("typed", "output", "said"),
    [("a", " ", "output is empty"), ("", "b", "input is empty"), ('[{"role": "user",]', "b", "not valid JSON")],
)
def test_a_bad_item_says_why(typed, output, said):
    with pytest.raises(WorkbenchError, match=said):
        manual_row(typed, output)


def test_files_are_listed_and_downloaded_from_a_provider(load, tmp_path, monkeypatch):
    with ProviderStandIn() as provider:
        monkeypatch.setenv("OPENAI_BASE_URL", provider.base_url)
        ids = [provider.add_file(name, KILN.encode()) for name in ("a.jsonl", "b.jsonl", "../outside.jsonl")]
        assert [file.id for file in list_files()] == ids[::-1]
        assert download(ids[0], tmp_path) == tmp_path / "a.jsonl"
        assert download(ids[2], tmp_path) == tmp_path / ids[2]
        with pytest.raises(WorkbenchError, match="No such thing"):
            download("file-absent", tmp_path)
    assert load(tmp_path / "a.jsonl") == [chat("a", "b")]
