import json
import pickle

import pytest

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.overlap.prompts import prompt_hashes
from kiln_workbench.core.rows import input_of, messages_of
from kiln_workbench.core.targets import turn_target
from kiln_workbench.importers.options import ImportOptions
from tests.importers.helpers import chat, jsonl

USER = {"role": "user", "content": "Hi"}
CALL = {"type": "function", "function": {"name": "add", "arguments": '{"a":1}'}}


@pytest.mark.parametrize(
    "record",
    [
        {"input": "Hi", "output": "Hello"},
        {"prompt": "Hi", "completion": "Hello"},
        {"Question": "Hi", "Answer ": "Hello"},
        {"instruction": "Hi", "input": "", "output": "Hello", "history": []},
        {"conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}], "tools": "[]"},
        {"messages": [{"role": "Human", "content": "Hi"}, {"role": "AI", "content": "Hello"}]},
        {"messages": json.dumps(chat("Hi", "Hello")["messages"])},
        {"prompt": [USER], "completion": [{"role": "assistant", "content": "Hello"}]},
        {"input": [USER], "ideal": "Hello"},
        {"text": "Question: Hi\nAnswer: Hello"},
        {"text": "### Human: Hi### Assistant: Hello"},
    ],
)
def test_known_layouts_need_no_options(load, record):
    assert load(jsonl(record)) == [chat("Hi", "Hello")]


def test_context_system_and_history_are_seen_by_the_model(load):
    alpaca = {
        "instruction": "Sum up",
        "input": "A tale",
        "output": "Short",
        "system": "Be brief",
        "history": [["a", "b"]],
    }
    (row,) = load([alpaca], system_prompt="Unused")
    assert [turn["content"] for turn in row["messages"]] == ["Be brief", "a", "b", "Sum up\n\nA tale", "Short"]
    assert load("question,context,answer\nWho?,Ann won.,Ann") == [chat("Ann won.\n\nWho?", "Ann")]
    assert load([chat("a", "b")], system_prompt="Be kind")[0]["messages"][0] == {"role": "system", "content": "Be kind"}


def test_a_mapping_places_ids_and_tags_and_keeps_the_other_columns(load):
    content = 'Text,category,ticket,session_id,tags,zip,empty\nHi,greeting,007,s1,"a, b;a",01234,\n'
    assert load(content, columns={"input": "text", "output": "category", "group_id": "ticket"}) == [
        chat("Hi", "greeting", group_id="007", session_id="s1", metadata={"zip": "01234", "tags": ["a", "b"]})
    ]
    assert load.report.columns["input"] == "Text"


def test_mapping_input_alone_gives_prompts(load):
    assert load("text,source\nHi,web\n", columns={"input": "text"}) == [chat("Hi", metadata={"source": "web"})]
    rows = [{"text": "a", "answer": "b"}, {"text": "c"}]
    assert load.problems(rows, columns={"input": "text"}) == {2: "the output is missing"}


@pytest.mark.parametrize(
    ("content", "options", "said"),
    [
        ("My export\ntext,category\na,b\nc,d\n", {}, "no column is known to hold the input"),
        (jsonl({"text": "a", "category": "b"}), {}, "no column is known to hold the input"),
        ("text,category\na,b\n", {"columns": {"input": "txt"}}, "no column 'txt'"),
        ("text,category\na,b\n", {"columns": {"input": "text", "group_id": "ticket"}}, "no column 'ticket'"),
        ("text,category\na,b\n", {"template": "{txt}", "columns": {"output": "category"}}, "no column 'txt'"),
    ],
)
def test_unknown_columns_are_listed_with_how_to_map_them(load, content, options, said):
    error = load.error(content, **options)
    assert pickle.loads(pickle.dumps(error)).found_columns == ["text", "category"]
    assert said in error.message
    assert "columns={'input': 'text', 'output': 'category'}" in error.hint


def test_two_candidates_for_a_field_are_not_guessed_between(load):
    content = "input,output,expected_output\na,b,c\n"
    assert "'output' or 'expected_output'" in load.error(content).message
    assert load(content, columns={"output": "expected_output"}) == [chat("a", "c", metadata={"output": "b"})]


def test_a_mapping_written_backwards_says_so():
    with pytest.raises(WorkbenchError, match="Put our field first"):
        ImportOptions.parse({"columns": {"text": "input"}})


@pytest.mark.parametrize(
    "template", ['Put {word} in {Target language} as {"a": 1}', 'Put {{ word }} in {{target_language}} as {"a": 1}']
)
def test_a_template_is_filled_once_from_columns_or_variables(load, template):
    variables = {"word": "{word}", "target_language": "French"}
    rows = load([{**variables, "output": "x"}, {"input": variables, "output": "x"}], template=template)
    assert set(map(input_of, rows)) == {'Put {word} in French as {"a": 1}'}


def test_text_parts_are_the_same_prompt_and_image_parts_are_reported(load):
    def with_part(part):
        return chat([part], "Hello")

    (row,) = load(jsonl(with_part({"type": "text", "text": "Hi"})))
    assert messages_of(row) == chat("Hi", "Hello")["messages"]
    assert prompt_hashes(row["messages"]) == prompt_hashes([USER])
    assert "'image_url'" in load.problems(jsonl(with_part({"type": "image_url", "image_url": {"url": "a.png"}})))[1]


def test_every_spelling_of_a_tool_call_has_one_target(load):
    as_object = {"name": "add", "arguments": {"a": 1}}
    turns = [
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "assistant", "tool_calls": [{"function": as_object}]},
        {"role": "assistant", "content": None, "function_call": CALL["function"]},
        {"from": "function_call", "value": json.dumps(as_object)},
        {"role": "assistant", "content": [{"type": "tool_use", "name": "add", "input": {"a": 1}}]},
    ]
    rows = load(jsonl(*({"messages": [USER, turn]} for turn in turns)))
    assert {turn_target(row["messages"][1]).text for row in rows} == {
        '{"tool_calls":[{"arguments":{"a":1},"name":"add"}]}'
    }


def test_the_older_function_calling_becomes_tools(load):
    turns = [USER, {"role": "assistant", "function_call": CALL["function"]}, {"role": "function", "content": "2"}]
    (row,) = load([{"messages": turns, "functions": [{"name": "add"}], "extra": {"group_id": "g"}}])
    assert row == {
        "messages": [
            USER,
            {"role": "assistant", "content": "", "tool_calls": [CALL]},
            {"role": "tool", "content": "2"},
        ],
        "tools": [{"type": "function", "function": {"name": "add"}}],
        "extra": {"group_id": "g"},
    }


@pytest.mark.parametrize(
    "source",
    [
        "prompt;completion;reward\nHi;a;1\nBye;c;0\nHi;b;0,5\n",
        [{"prompt": "Hi", "completions": ["a", "b"], "rewards": [True, 0.5]}],
        [{"prompt": "Hi", "completions": [{"text": "a", "score": 1}, {"text": "b", "score": "0.5"}]}],
    ],
)
def test_scored_answers_become_groups(load, source):
    assert load(source)[0] == chat("Hi", completions=[{"text": "a", "reward": 1}, {"text": "b", "reward": 0.5}])
    assert load.report.format == "grpo_groups"


def test_a_reward_that_is_not_plainly_a_number_is_a_bad_row(load):
    content = "prompt;completion;reward\na;b;NaN\na;b;\na;b;1,000\na;b;1\n"
    assert load.problems(content).keys() == {2, 3, 4}
    assert load(content, format="sft")[0] == chat("a", "b", metadata={"reward": "NaN"})


def test_chats_and_groups_do_not_mix(load):
    group = chat("a", completions=[{"text": "b", "reward": 1}])
    assert load.problems([chat("a", "b"), group]).keys() == load.problems([group, chat("a", "b")]).keys() == {2}


def test_a_template_that_places_the_context_does_not_repeat_it(load):
    expected = [chat("Who? See: Ann won.", "Ann")["messages"]]
    by_name = load("question,context,answer\nWho?,Ann won.,Ann", template="{question} See: {context}")
    columns = {"input": "q", "context": "c"}
    by_field = load("q,c,answer\nWho?,Ann won.,Ann", template="{input} See: {context}", columns=columns)
    assert [row["messages"] for row in by_name] == [row["messages"] for row in by_field] == expected


def test_a_column_that_only_shares_a_fields_name_can_be_left_as_metadata(load):
    content = "input,output,history\na,b,Smoker\n"
    assert '{"history": None}' in load.problems(content)[2]
    assert load(content, columns={"history": None}) == [chat("a", "b", metadata={"history": "Smoker"})]


def test_one_broken_message_does_not_turn_the_list_into_text(load):
    assert "role" in load.problems([{"input": [{"content": "Be brief"}, USER], "output": "b"}])[1]


def test_a_group_gathers_its_rows_tags_and_each_completion_keeps_its_own_columns(load):
    (row,) = load("prompt,completion,reward,tags,judge\nHi,a,1,x,Ann\nHi,b,0,y,\n")
    assert row["metadata"] == {"tags": ["x", "y"]}
    assert [completion.get("metadata") for completion in row["completions"]] == [{"judge": "Ann"}, None]
