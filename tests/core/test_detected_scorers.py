"""A target passes its own detected scorer, and a corrupted one fails."""

import json

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from kiln_workbench.core.scoring import detect_scorer
from kiln_workbench.core.targets import text_target
from tests.core.scoring_cases import calls_target, corruptions, glaive_calls, gsm8k_solutions, passes, rendered

CHINESE = "您的订单已经从上海的仓库发出，预计在3天之内送到您填写的地址。如果到时仍然没有收到，请联系我们的客服人员。"
PROSE = "You have 30 days to send the lamp back, and we repay the full price within 30 days of getting it."
PIECES = [
    "<think>",
    "</think>",
    "<tool_call>",
    "</tool_call>",
    "```",
    "```py\n",
    "```json\n",
    "\n```",
    "\n",
    " ",
    "#### ",
]
PIECES += [
    "Answer:",
    "A:",
    r"\boxed{",
    "}",
    "{",
    "[",
    "]",
    '"',
    "(B)",
    "I",
    "-",
    "1",
    "0",
    ".",
    ",",
    "/",
    "$",
    "x",
    "!" * 81,
]
PIECES += ['{"name":"f","arguments":{}}', "<function=f>", "# note", "**", "中", "\r\n", PROSE]

leaves = st.none() | st.booleans() | st.integers(-(2**62), 2**62) | st.floats(-1e9, 1e9) | st.text(max_size=8)
values = st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=4), inner), max_leaves=5)
arguments = st.dictionaries(st.text(max_size=4), values, min_size=1, max_size=4)


@pytest.mark.parametrize(
    ("reply", "kind", "also_right", "wrong"),
    [
        ("(B)", "multiple_choice", "B.", "(C)"),
        ("G", "multiple_choice", "Answer: G", "F, not G"),
        ("N", "exact_match", "n", "Y, not N"),
        ("007", "exact_match", "007\n", "7"),
        ("1,5", "exact_match", " 1,5", "15"),
        ("1.10", "exact_match", "1.10", "1.1"),
        ("nan", "exact_match", "NaN", "inf"),
        ("1234.5", "numeric_tolerance", "It is 1,234.50", "1234.6"),
        ("12345678901234567890", "numeric_tolerance", "12,345,678,901,234,567,890", "12345678901234567891"),
        ("card_arrival", "exact_match", "Card_Arrival", "card_arrival_time"),
        (
            "The review is positive in tone.",
            "exact_match",
            "the review is positive in tone.",
            "The review is negative.",
        ),
        ("3 + 4 = 7\nAnswer: 7", "marked_answer", "#### 7", "3 + 4 = 7\nAnswer: 8"),
        ("Bond's number.\nAnswer: 007", "marked_answer", "007", "Answer: 7"),
        ("<think>Is it 4? Answer: 4</think>5", "numeric_tolerance", "5", "4"),
        ("Use:\n```python\ndef f(a, b):\n  return a + b\n```", "code", "def f(a, b):\n  return a + b", "return a - b"),
        (
            "```sql\nSELECT a FROM t WHERE b > 1\n```",
            "code",
            "SELECT a FROM t WHERE b > 1 -- a",
            "SELECT a FROM t WHERE b < 1",
        ),
        ('```json\n{"a": [1, 2]}\n```', "json_validity", '{"a":[1,2]}', '{"a": [2, 1]}'),
        (
            '{"id": 123456789012345678901}',
            "json_validity",
            '{"id":123456789012345678901}',
            '{"id":123456789012345678902}',
        ),
        (PROSE, "token_f1", PROSE.replace("You have", "There are"), PROSE.replace("30 days of", "60 days of")),
        (CHINESE, "token_f1", CHINESE.replace("已经", "已"), CHINESE.replace("3", "5")),
        (
            f"{PROSE} So the answer is not as bad as you feared.",
            "token_f1",
            PROSE,
            "The answer is not as bad as you feared.",
        ),
        (CHINESE, "token_f1", CHINESE, "".join(sorted(CHINESE))),
    ],
)
def test_known_shapes(reply, kind, also_right, wrong):
    target = text_target(reply)
    assert detect_scorer(target).kind == kind
    assert passes(target, reply) and passes(target, also_right)
    assert not passes(target, wrong)


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join) | st.text())
def test_any_reply_passes_its_own_scorer_and_silence_does_not(reply):
    target = text_target(reply)
    assume(target)
    assert passes(target, reply) and passes(target, target.text) and passes(reply, reply)
    assert not passes(target, "")


@given(
    st.decimals(-1e9, 1e9, places=2) | st.integers(),
    st.sampled_from(["{}", "So:\n#### {}", r"\boxed{{{}}}", PROSE + " {}"]),
)
def test_another_final_number_fails(number, form):
    assert passes(form.format(number), form.format(number))
    assert not passes(form.format(number), form.format(number + 1))


@given(arguments | st.lists(values, min_size=1))
def test_one_wrong_json_value_fails(value):
    assert passes(json.dumps(value), json.dumps(value, indent=1, sort_keys=True))
    assert not any(passes(json.dumps(value), json.dumps(wrong)) for wrong in corruptions(value))


@given(arguments, st.integers(0, 5))
def test_one_wrong_argument_fails_among_any_number_of_calls(right, count):
    others = [("ping", {})] * count
    target = calls_target(*others, ("f", right))
    assert passes(target, rendered(*others, ("f", right)))
    assert not passes(target, rendered(*others, ("f", right), ("f", right)))
    assert not passes(target, rendered(*others))
    assert not any(passes(target, rendered(*others, ("f", wrong))) for wrong in corruptions(right))


def test_agrees_with_gsm8k_s_own_labels(public_data):
    agreed = [passes(target, solution) == correct for target, solution, correct in gsm8k_solutions(public_data)]
    assert len(agreed) == 5276
    assert sum(agreed) / len(agreed) >= 0.999


def test_every_glaive_call_fails_with_one_argument_changed(public_data):
    calls = glaive_calls(public_data)
    assert len(calls) > 200
    for name, right in calls:
        target = calls_target((name, right))
        assert passes(target, rendered((name, right)))
        assert not any(passes(target, rendered((name, wrong))) for wrong in corruptions(right))
