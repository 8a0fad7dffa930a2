import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime

import pytest

from kiln_workbench.core.errors import BadRowsError, WorkbenchError
from kiln_workbench.core.rows import input_of
from tests.importers.helpers import chat, jsonl, logged

RECORDS = [
    logged("Große <b>fee</b>?", "No", timestamp="2025-03-02T23:30:00Z", feedback="thumbs_up", session_id="s1"),
    logged("100% sure?", "Yes", timestamp="2025-03-01T10:00:00+02:00", feedback=False, session_id="s1"),
    logged("Stars", "Five", timestamp="2025-03-03T00:00:00Z", feedback=5, model="large"),
    logged("Scores", "Some", timestamp="2025-03-04", feedback={"toxicity": 0.1}, model="large"),
    logged("Undated", "Indeed"),
]


def written(folder, name, *records):
    (folder / name).write_text(jsonl(*records), encoding="utf-8")
    return folder / name


@pytest.fixture
def logs(wb, tmp_path):
    wb.logs.add(written(tmp_path, "log.jsonl", *RECORDS))
    return wb.logs


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ({"model": "", "text": ""}, "U 1 G St Sc"),
        ({"since": "2025-03-01T08:00:00Z", "until": date(2025, 3, 2)}, "1 G"),
        ({"until": "2025-03-02"}, "1 G"),
        ({"since": datetime(2025, 3, 3)}, "St Sc"),
        ({"model": "large", "feedback": ">=4"}, "St"),
        ({"feedback": "Positive"}, "G"),
        ({"feedback": False}, "1"),
        ({"feedback": 5}, "St"),
        ({"feedback": "none"}, "U"),
        ({"feedback": "toxicity < 0.2"}, "Sc"),
        ({"feedback": "toxicity>0.2"}, ""),
        ({"text": "GROSSE"}, "G"),
        ({"text": "%"}, "1"),
        ({"text": "indeed"}, "U"),
    ],
)
def test_filters(logs, conditions, expected):
    selection = logs.filter(**conditions)
    assert len(selection) == len(expected.split())
    assert all(map(str.startswith, selection.to_pandas()["input"], expected.split()))


def test_an_ambiguous_date_is_refused(logs):
    with pytest.raises(WorkbenchError, match="ISO 8601"):
        logs.filter(since="01/02/2025")


def test_entries_can_be_paged_read_and_deleted(logs):
    (entry,) = logs.filter().page(1, 1)
    assert logs[entry.id] == entry
    assert entry[1:5] == (datetime(2025, 3, 1, 8, tzinfo=UTC), "small", False, "s1")
    assert logs.models() == ["large", "small"]
    assert "&lt;b&gt;fee" in logs._repr_html_()
    with pytest.raises(WorkbenchError, match="no log entry"):
        logs.delete([entry.id, "absent"])
    assert (logs.delete([]), logs.delete([entry.id]), len(logs)) == (0, 1, 4)


def test_adding_again_only_brings_new_feedback(logs):
    unrated = {**RECORDS[2], "feedback": None}
    report = logs.add([RECORDS[0], unrated, {**RECORDS[4], "feedback": "good"}])
    assert (report.rows, report.added, report.updated, len(logs)) == (3, 0, 1, 5)
    assert (len(logs.filter(feedback="positive")), len(logs.filter(feedback=5))) == (2, 1)


def test_a_bad_record_adds_nothing_unless_it_is_skipped(wb):
    records = [logged("a", "b"), logged("c", ""), {"input": "d", "output": "e", "time": "noon"}]
    with pytest.raises(BadRowsError, match="2 bad rows"):
        wb.logs.add(records)
    assert len(wb.logs) == 0
    report = wb.logs.add(records, invalid_row_policy="skip")
    assert (report.rows, report.added, len(report.skipped)) == (1, 1, 2)


def test_flat_records_are_logs_too(wb):
    wb.logs.add([chat("a", response="b", model="small", Timestamp=1740821400, rating=1, session_id=7)])
    (entry,) = wb.logs
    assert entry[1:5] == (datetime(2025, 3, 1, 9, 30, tzinfo=UTC), "small", 1, "7")
    assert entry.row["messages"] == chat("a", "b")["messages"]


def test_batch_results_are_paired_by_id_and_the_unpaired_are_reported(wb, tmp_path):
    def result(name):
        return {"custom_id": name, "response": {"status_code": 200, "body": logged("", name.upper())["response"]}}

    requests = written(tmp_path, "in.jsonl", *({"custom_id": name, "body": chat(name)} for name in "abcd"))
    failed = {"custom_id": "c", "response": None, "error": {"message": "Expired"}}
    results = written(tmp_path, "out.jsonl", result("b"), failed, result("a"), result("z"))
    report = wb.logs.add(requests, results, invalid_row_policy="skip")
    assert wb.logs.filter().to_pandas()[["input", "output"]].values.tolist() == [["a", "A"], ["b", "B"]]
    assert report.skipped == [
        (3, "the request failed: Expired"),
        (4, "in out.jsonl, the result for 'z' has no request"),
        (4, "out.jsonl has no result for 'd'"),
    ]


def test_a_saved_selection_records_its_filter_and_keeps_sessions_together(logs):
    dataset = logs.filter(model="small", since="2025-03-01").save("rated")
    assert dataset.origin["filter"] == {"model": "small", "since": "2025-03-01T00:00:00Z"}
    assert dataset.manifest.num_sessions == 1
    assert dataset.to_pandas()["component"].nunique() == 1
    chosen = logs.filter().page(3, 1)[0]
    assert list(logs.filter().select([chosen.id]).save("one").to_pandas()["input"]) == [input_of(chosen.row)]
    with pytest.raises(WorkbenchError, match="No log entry"):
        logs.filter(text="absent").save("none")


def test_each_public_trace_is_one_component(wb, public_data):
    for path in (public_data / "langfuse-traces").glob("*.json"):
        wb.logs.add(path)
    assert wb.logs.models() == ["gpt-4.1-2025-04-14", "gpt-4o-2024-08-06"]
    assert len(wb.logs.filter(feedback="toxicity<0.5")) == 2
    assert wb.logs.filter().save("traces").manifest.num_groups == 2


def test_logs_from_a_later_release_are_left_alone(wb, logs):
    with closing(sqlite3.connect(wb.root / "logs" / "logs.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 2")
    with pytest.raises(WorkbenchError, match="version 2"):
        len(logs)
