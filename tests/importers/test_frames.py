from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tests.importers.helpers import chat


def test_a_dataframes_missing_values_and_types(load):
    frame = pd.DataFrame(
        {
            "input": ["a", "c"],
            "output": [1, 0],
            "group_id": pd.array([9007199254740993, None], "Int64"),
            "session_id": [7, np.nan],
            "tags": [np.array(["x"]), None],
            "at": pd.to_datetime(["2025-03-01", None]),
        }
    )
    details = {
        "group_id": "9007199254740993",
        "session_id": "7",
        "metadata": {"at": "2025-03-01T00:00:00", "tags": ["x"]},
    }
    assert load(frame) == [chat("a", "1", **details), chat("c", "0")]
    assert load(frame.set_index("group_id")) == load(frame)


def test_a_missing_output_or_an_id_that_has_lost_digits_is_a_bad_row(load):
    frame = pd.DataFrame({"input": ["a", "b"], "output": [np.nan, "c"], "group_id": [np.nan, 9007199254740993]})
    problems = load.problems(frame)
    assert problems[1] == "the output is empty"
    assert "lost digits" in problems[2]


def test_parquet_rows_lose_the_nulls_that_pad_them(load, tmp_path):
    named = {"messages": [{"role": "user", "content": "a", "name": "Ann"}, {"role": "assistant", "content": "b"}]}
    pq.write_table(pa.Table.from_pylist([named, chat("c", "d")]), tmp_path / "upload")
    assert load(tmp_path / "upload") == [named, chat("c", "d")]


def test_a_hugging_face_dataset_gives_its_label_names(load):
    import datasets

    features = datasets.Features({"text": datasets.Value("string"), "label": datasets.ClassLabel(names=["no", "yes"])})
    dataset = datasets.Dataset.from_dict({"text": ["a"], "label": [1]}, features).with_format("numpy")
    assert load(dataset, columns={"input": "text", "output": "label"}) == [chat("a", "yes")]
    assert 'source["train"]' in load.error(datasets.DatasetDict(train=dataset)).hint


def test_python_values_keep_their_digits_or_are_reported(load):
    assert load(iter([{"input": "a", "output": Decimal("1.10"), "group_id": 10**30}])) == [
        chat("a", "1.10", group_id=str(10**30))
    ]
    nan = chat("a", completions=[{"text": "b", "reward": float("nan")}])
    problems = load.problems([{"input": "a", "output": b"bytes"}, "text", nan, chat("\ud800", "b")])
    assert problems.keys() == {1, 2, 3, 4}
    assert "bytes" in problems[1]
    assert "reward" in problems[3]
