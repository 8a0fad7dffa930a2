import json
from importlib.resources import files

from kiln_workbench.core.rows import input_of, output_of, row_problem


def test_the_sample_is_what_the_docs_say_it_is():
    rows = [
        json.loads(line) for line in files("kiln_workbench").joinpath("sample/support.jsonl").read_bytes().splitlines()
    ]
    assert not any(row_problem(row, "sft_chat") for row in rows)
    assert all(output_of(row) == row["metadata"]["intent"] for row in rows)
    assert len(set(map(output_of, rows))) == 6
    assert 600 < len(set(map(input_of, rows))) < len(rows)
    assert 0.1 < sum("session_id" in row for row in rows) / len(rows) < 0.2
