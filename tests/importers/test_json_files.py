import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kiln_workbench.core.identity import canonical
from kiln_workbench.importers import json_files
from tests.importers.helpers import Importer, chat, jsonl

ROWS = [chat("Café?", "Yes", group_id="a"), chat("Two", "No", weight=0.5)]
CLEAN = jsonl(*ROWS)


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN,
        "\ufeff" + jsonl(ROWS[0]) + "\ufeff" + jsonl(ROWS[1]),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n  \n" + CLEAN.replace("\n", "\n\n"),
        CLEAN.rstrip(),
        json.dumps(ROWS),
        json.dumps(ROWS, indent=2),
        json.dumps(ROWS, indent=2)[:-2] + ",\n]",
        "\n".join(json.dumps(row, indent=2) for row in ROWS),
        json.dumps({"data": ROWS, "meta": {"page": 1}}),
        gzip.compress(CLEAN.encode(), mtime=0),
        gzip.compress(json.dumps(ROWS).encode(), mtime=0),
    ],
    ids=range(13),
)
def test_a_file_saved_another_way_has_the_clean_files_identities(load, content):
    assert list(map(canonical, load(content, "rows.jsonl"))) == list(map(canonical, ROWS))


def test_valid_rows_are_kept_byte_for_byte_beside_converted_ones(load):
    odd = ' {"z": 1.10,  "messages":[{"content":"\\u00e9","role":"user"}], "id": 123456789012345678901234}\t\r\n'
    load(odd + '{"input": "a", "output": "b"}\n')
    assert load.staged.startswith(odd.encode())
    assert load.report.rows == 2


def test_an_array_is_stored_compact_and_sorted_as_kiln_does(load):
    load(json.dumps(ROWS, indent=1))
    assert load.staged == b"".join(canonical(row) + b"\n" for row in ROWS)


@pytest.mark.parametrize("character", ["\u2028", "\u2029", "\x85"])
def test_a_unicode_line_separator_does_not_end_a_row(load, character):
    assert load(jsonl(chat(f"a{character}b", "c"))) == [chat(f"a{character}b", "c")]


def test_every_bad_row_is_reported_at_once_and_can_be_skipped(load):
    good = jsonl(chat("q", "a"))
    content = (
        good
        + '\n{"messages": [{"role": "user", "content": "q"}], "completions": [{"text": "a", "reward": NaN}]}\n'
        + good.strip() * 2
        + "\n"
        + jsonl(chat("q", " "), {"messages": [{"role": "wizard", "content": "q"}]}, [1])
        + '{"messages": \n'
        + good
    )
    problems = load.problems(content)
    causes = {3: "NaN", 4: "more than one", 5: "output is empty", 6: "'wizard'", 7: "object", 8: "not valid JSON"}
    assert problems.keys() == causes.keys()
    assert all(causes[line] in problems[line] for line in causes)
    assert len(load(content, invalid_row_policy="skip")) == 2
    assert dict(load.report.skipped) == problems


def test_a_bad_first_line_does_not_change_how_the_rest_is_read(load):
    for first in ('{"messages": [', "[1, 2", "{", "rows"):
        assert load(f"{first}\n{CLEAN}", "rows.jsonl", invalid_row_policy="skip") == ROWS
        assert [problem.line for problem in load.report.skipped] == [1]


def test_a_bad_element_of_an_array_has_its_own_line(load):
    content = '[\n{"input": "a", "output": "b"},\n\n{"input": "a",\n"output": NaN},\n{"input": "c", "output": ""}]'
    assert load.problems(content) == {4: "NaN is not a JSON number", 6: "the output is empty"}


@pytest.mark.parametrize("cut", [-1, -9])
def test_an_array_that_is_cut_short_cannot_be_skipped_past(load, cut):
    error = load.error(json.dumps(ROWS, indent=1)[:cut], invalid_row_policy="skip")
    assert "skipping would lose" in error.hint


def test_a_second_list_in_a_wrapper_is_not_dropped(load):
    assert "second list" in load.error(json.dumps({"data": ROWS, "test": ROWS})).message


@given(st.lists(st.text(min_size=1).filter(str.strip), min_size=1, max_size=5), st.sampled_from([None, 1]))
def test_an_array_reads_the_same_in_pieces_of_any_size(tmp_path_factory, texts, indent):
    rows = [chat(text, text, n=12345.5, flag=False) for text in texts]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_files, "_CHUNK", 3)
        assert Importer(tmp_path_factory.getbasetemp())(json.dumps(rows, indent=indent)) == rows


def test_numbers_keep_their_digits(load):
    (row,) = load('{"input": "Version?", "output": 1.10, "group_id": 123456789012345678901234, "n": 0.5}')
    assert row == chat("Version?", "1.10", group_id="123456789012345678901234", metadata={"n": 0.5})


def test_raw_lines_need_not_be_json(load):
    with pytest.raises(json.JSONDecodeError):
        load('plain words\n\n{"a": 1}\n', format="raw")
    assert (load.staged, load.report.rows) == (b'plain words\n{"a": 1}\n', 2)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "no rows"),
        ("\ufeff\n \n", "no rows"),
        ("[]", "no rows"),
        ("input,output\n", "no rows"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.encode("utf-16-le", "ignore").replace(b"\xe9", b"e"), "not UTF-8"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "damaged gzip"),
        (b"PK\x03\x04 and no more", "damaged"),
        (b"PAR1 and no more", "Parquet"),
        (b"\xd0\xcf\x11\xe0", "xls"),
    ],
    ids=range(11),
)
def test_an_unreadable_file_says_why(load, content, said):
    assert said in load.error(content).message


def test_a_missing_file_or_a_folder_says_so(load, tmp_path):
    assert "no file at" in load.error(tmp_path / "absent.csv").message
    assert "not a file" in load.error(tmp_path).message


def test_a_line_may_be_a_bare_list_of_messages(load):
    assert load(jsonl(*(row["messages"] for row in ROWS))) == [chat("Café?", "Yes"), chat("Two", "No")]


def test_a_row_with_a_list_of_examples_is_not_taken_for_a_wrapper(load):
    row = {"examples": [{"input": "x", "output": "y"}], **chat("a", "b")}
    assert load(jsonl(row)) == [row]


@pytest.mark.parametrize("column", [{"0": "a", "1": "b"}, ["a", "b"]])
def test_a_table_saved_by_column_is_not_taken_for_one_row(load, column):
    assert "column by column" in load.problems(json.dumps({"input": column, "output": column}))[1]
