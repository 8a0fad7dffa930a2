import pytest

from kiln_workbench.core.targets import Target, group_target, parse_tool_calls, turn_target

WEATHER = Target('{"tool_calls":[{"arguments":{"city":"Oslo","days":2},"name":"weather"}]}', "tool_call")
CALL = '{"name": "weather", "arguments": {"days": 2, "city": "Oslo"}}'


@pytest.mark.parametrize(
    "call",
    [
        {"id": "1", "type": "function", "function": {"name": "weather", "arguments": '{"days":2,"city":"Oslo"}'}},
        {"name": "weather", "arguments": {"days": 2, "city": "Oslo"}},
    ],
)
def test_structured_calls_win_over_text(call):
    assert turn_target({"content": "Let me look.", "tool_calls": [call]}) == WEATHER


@pytest.mark.parametrize(
    "content",
    [
        CALL,
        WEATHER.text,
        f'{{"tool_call": {CALL}}}',
        f'{{"function": {CALL}}}',
        f"One moment.\n<tool_call>\n{CALL}\n</tool_call>",
        f"```tool_call\n{CALL}\n```",
        f"<think>Maybe <tool_call>{{}}</tool_call></think>{CALL}",
        "<tool_call><function=weather><parameter=city>\nOslo\n</parameter><parameter=days>2</parameter></function>",
    ],
)
def test_a_call_written_as_text_has_the_same_target(content):
    assert turn_target({"content": content}) == WEATHER


@pytest.mark.parametrize(
    "content",
    [
        '{"function": "sort", "cost": "n log n"}',
        '{"name": "Ada"}',
        "[]",
        "Use <tool_call> tags.",
        "```\none\n```",
        " a ",
    ],
)
def test_other_text_is_prose_and_untrimmed(content):
    assert turn_target({"content": content}) == Target(content, "prose")


def test_code_is_the_first_block_with_a_body():
    assert turn_target({"content": "```\n```\nSo:\n```Python\nx = 1\n```\nDone."}) == Target("x = 1", "code", "python")
    assert turn_target({"content": "````\na\n```\n````"}) == Target("a\n```", "code")


@pytest.mark.parametrize("content", [None, "", " \n", []])
def test_a_blank_turn_has_no_target(content):
    assert turn_target({"content": content}) is None


@pytest.mark.parametrize("call", [7, {}, {"name": "f", "arguments": "not json"}, {"arguments": "[" * 500 + "]" * 500}])
def test_any_json_in_tool_calls_gives_a_target(call):
    assert turn_target({"tool_calls": [call]}).kind == "tool_call"


def test_a_broken_call_beside_a_good_one_still_counts():
    calls = parse_tool_calls(f"<tool_call>{CALL}</tool_call><tool_call>{{oops</tool_call>")
    assert [call.name for call in calls] == ["weather", ""]


def test_a_group_prefers_its_reference_then_a_better_than_average_completion():
    row = {"completions": [{"text": "poor", "reward": 0}, {"text": "good", "reward": 0.6}]}
    assert group_target(row | {"metadata": {"ground_truth": 0}}, 0.5).text == "0"
    assert group_target(row | {"answer": " "}, 0.5).text == "good"
    assert group_target(row, 0.6) is None
    assert group_target({"completions": []}, 0.0) is None
