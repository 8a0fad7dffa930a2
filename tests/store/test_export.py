import csv

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.rows import messages_of, tags_of
from kiln_workbench.store.export import export_rows
from tests.importers.helpers import Importer, chat

CALLS = [{"id": "c1", "type": "function", "function": {"name": "add", "arguments": '{"a": 1}'}}]
CHATS = [
    chat("=1+1", "-5", group_id="9007199254740993", session_id="007", metadata={"zip": "01234", "n": 2**60}),
    chat("'=quoted", "@NA", "more\r\nlines", "+1", group_id=9007199254740992, id=4, extra={"session_id": "s"}),
    chat('[{"role": "user", "content": "only text"}]', "null"),
    chat("no answer yet"),
    {"messages": [{"role": "system", "content": "Be brief"}, *chat("a", "b")["messages"]]},
    {"messages": [{"role": "system", "content": "Be brief"}, {"role": "assistant", "content": "b"}]},
    {"messages": [*chat("a")["messages"], {"role": "assistant", "tool_calls": CALLS}], "tools": [{"name": "add"}]},
    {"messages": [*chat("a")["messages"], {"role": "assistant", "content": "b", "tool_calls": [{"name": "add"}]}]},
]
GROUP = chat(
    "a", completions=[{"text": "b", "reward": 1.0}, {"text": "", "reward": -0.00012345678901234567}], reference="18"
)


def records(rows, tags=()):
    return [
        (row, {"row_number": at, "split": "train", "tags": list(tags), "line": orjson.dumps(row)})
        for at, row in enumerate(rows, 1)
    ]


def round_trip(folder, rows, suffix, tags=()):
    path = folder / f"export.{suffix}"
    assert export_rows(iter(records(rows, tags)), path, None) == len(rows)
    return Importer(folder)(path)


@pytest.mark.parametrize("rows", [CHATS, [GROUP]])
def test_jsonl_rows_are_unchanged(tmp_path, rows):
    assert round_trip(tmp_path, rows, "jsonl") == rows


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("tags", [["a", "b c"], ["-x", "y, z"]])
def test_a_table_imports_again_as_the_same_conversations_ids_and_tags(tmp_path, suffix, tags):
    again = round_trip(tmp_path, CHATS, suffix, tags)
    assert list(map(messages_of, again)) == list(map(messages_of, CHATS))
    assert {tags_of(row) for row in again} == {tuple(tags)}
    assert again[0] == {**CHATS[0], "metadata": {**CHATS[0]["metadata"], "tags": tags}}
    assert (again[1]["group_id"], again[1]["id"], again[1]["extra"]) == ("9007199254740992", 4, {"session_id": "s"})
    assert again[6]["tools"] == CHATS[6]["tools"]
    assert round_trip(tmp_path, [GROUP], suffix) == [GROUP]


texts = st.text(st.sampled_from("=+-@'\t\r\n \",;1a"), min_size=1).filter(str.strip)


@given(texts, texts)
def test_no_csv_cell_is_a_formula_and_each_comes_back(tmp_path_factory, question, answer):
    folder = tmp_path_factory.getbasetemp()
    assert round_trip(folder, [chat(question, answer)], "csv") == [chat(question, answer)]
    with (folder / "export.csv").open(encoding="utf-8-sig", newline="") as file:
        (cells,) = csv.DictReader(file)
    for cell in cells.values():
        assert not cell.lstrip().startswith(("=", "+", "-", "@")) or cell[1:].isdigit()


def test_an_edit_made_in_the_exported_table_is_imported(tmp_path):
    path = tmp_path / "export.csv"
    export_rows(records([chat("a", "b", "c", "wrong")]), path, None)
    assert Importer(tmp_path)(path.read_bytes().replace(b"wrong", b"right")) == [chat("a", "b", "c", "right")]


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_a_failed_export_leaves_the_old_file(tmp_path, suffix):
    def until_the_disk_fills():
        yield from records(CHATS)
        raise OSError(28, "No space left on device")

    (path := tmp_path / f"export.{suffix}").write_text("old")
    with pytest.raises(WorkbenchError, match="No space"):
        export_rows(until_the_disk_fills(), path, None)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(WorkbenchError, match="parquet"):
        export_rows([], tmp_path / "export.xlsx", None)
