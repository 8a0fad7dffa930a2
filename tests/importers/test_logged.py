import json

import pytest

from tests.importers.helpers import chat, jsonl, logged

REPLY = {"choices": [{"message": {"role": "assistant", "content": "b"}}]}
ITEM = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "b"}]}


@pytest.mark.parametrize(
    "record",
    [
        {"request": chat("a"), "response": REPLY},
        {"request": json.dumps(chat("a")), "response": json.dumps(REPLY)},
        {"request": {"body": chat("a")}, "response": {"status_code": 200, "body": REPLY}},
        {"request": {"prompt": "a"}, "response": {"choices": [{"text": "b"}]}},
        {"request": {"input": "a"}, "response": {"object": "response", "output": [{"type": "reasoning"}, ITEM]}},
        {"request": chat("a"), "response": ITEM},
        {"request": chat("a"), "response": "b"},
        {"request": chat("a"), "response": {"message": {"role": "assistant", "content": "b"}}},
        {"prompt": "a", "response": REPLY},
    ],
)
def test_a_logged_call_becomes_its_conversation(load, record):
    assert load(jsonl(record))[0]["messages"] == chat("a", "b")["messages"]


def test_ids_and_details_are_kept(load):
    record = logged("a", "b", id="r1", timestamp=1740821400000, feedback=0, user=7, metadata={"session_id": 12})
    details = {"log_id": "r1", "model": "small", "feedback": 0, "time": "2025-03-01T09:30:00+00:00"}
    assert load([record], columns={"group_id": "user"}) == [
        chat("a", "b", session_id="12", group_id="7", metadata=details)
    ]


def test_failed_calls_are_reported_and_never_taken_for_answers(load):
    records = [
        logged("a", "b"),
        {"request": chat("a"), "response": {"error": {"message": "Overloaded"}}},
        {"request": chat("a"), "response": {"status_code": 502, "body": "Bad gateway"}},
        {"request": chat("a"), "response": None},
        {"request": '{"messages": [', "response": "b"},
        logged("a", "b", timestamp="01/02/2025"),
        {"custom_id": "r1", "body": chat("a")},
        {"request": {"messages": [{"content": "a"}]}, "response": "b"},
        {"request": chat("a"), "response": {"candidates": ["b"]}},
    ]
    causes = ["Overloaded", "502", "no response", "JSON", "01/02/2025", "batch_output", "role", "candidates"]
    problems = load.problems(records)
    assert list(problems) == [2, 3, 4, 5, 6, 7, 8, 9]
    assert all(cause in problem for cause, problem in zip(causes, problems.values(), strict=True))


def test_a_traces_generations_share_its_group_and_session(load):
    def generation(name, **keys):
        return {"id": name, "type": "GENERATION", "input": chat(name)["messages"], "output": '{"ok": 1}', **keys}

    scores = [{"name": "tone", "value": 1}, {"name": "right", "value": 0, "observationId": "second"}]
    observations = [
        generation("second", startTime="2025-03-02"),
        {"type": "SPAN"},
        generation("first", startTime="2025-03-01"),
    ]
    trace = {"id": "t1", "timestamp": "2025-03-01", "sessionId": "s1", "scores": scores, "observations": observations}
    first, second = load(json.dumps({"data": [trace]}, indent=2))
    assert first["messages"] == chat("first", '{"ok": 1}')["messages"]
    assert (first["group_id"], first["session_id"]) == (second["group_id"], second["session_id"]) == ("t1", "s1")
    assert (first["metadata"]["feedback"], second["metadata"]["feedback"]) == ({"tone": 1}, {"tone": 1, "right": 0})


@pytest.mark.parametrize(
    "time",
    [1740821400, 1740821400.0, "1740821400000", 1740821400 * 10**9, "2025-03-01 10:30+01:00", "2025-03-01 09:30 UTC"],
)
def test_spellings_of_one_time(load, time):
    assert load([logged("a", "b", timestamp=time)])[0]["metadata"]["time"] == "2025-03-01T09:30:00+00:00"
