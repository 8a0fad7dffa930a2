import pytest

from kiln_workbench.core.rows import output_of

ROWS = {
    "banking77/test.csv": 3080,
    "banking77/train.csv": 10003,
    "fastchat/dummy_conversation.json": 500,
    "gsm8k/example_model_solutions.jsonl": 1319,
    "gsm8k/test.jsonl": 1319,
    "gsm8k/test_socratic.jsonl": 1319,
    "gsm8k/train.jsonl": 7473,
    "langfuse-traces/langgraph-python-2025-08-22.trace.json": 2,
    "langfuse-traces/openai-agents-2025-09-30.trace.json": 2,
    "llama-factory/glaive_toolcall_en_demo.json": 300,
    "llama-factory/identity.json": 91,
    "llm-decontaminator/rephrase_gsm8k.jsonl": 1319,
    "openai-cookbook/drone_training.jsonl": 103,
    "openai-cookbook/toy_chat_fine_tuning.jsonl": 5,
}


@pytest.mark.parametrize("name", ROWS)
def test_every_public_file_imports(load, public_data, name):
    columns = {"input": "text", "output": "category"} if name.endswith(".csv") else {}
    rows = load(public_data / name, columns=columns)
    assert len(rows) == load.report.rows == ROWS[name]
    assert all(map(output_of, rows))
    assert (load.staged == (public_data / name).read_bytes()) == name.startswith("openai-cookbook")


def test_model_solutions_are_groups_with_a_reference(load, public_data):
    rows = load(public_data / "gsm8k/example_model_solutions.jsonl")
    assert load.report.format == "grpo_groups"
    assert rows[0]["reference"].endswith("A: 18")
    assert {len(row["completions"]) for row in rows} == {4}
    assert sum(len({each["reward"] for each in row["completions"]}) == 1 for row in rows) == 588


def test_traces_keep_their_tools_calls_and_results(load, public_data):
    for path in (public_data / "langfuse-traces").glob("*.json"):
        _, row = load(path)
        call, result, answer = row["messages"][-3:]
        assert call["tool_calls"][0]["function"]["name"] == row["tools"][0]["function"]["name"]
        assert call["tool_calls"][0]["id"] == result["tool_call_id"]
        assert answer["content"].startswith("The ")
