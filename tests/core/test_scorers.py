import numpy as np
import pytest

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.scoring import describe_scorer, score, text
from tests.core.scoring_cases import SCORER, calls_target, example, rendered, suite

EXACT, NUMBER, CHOICE = {"kind": "exact_match"}, {"kind": "numeric_tolerance"}, {"kind": "multiple_choice"}
JSON, MARKED, F1 = {"kind": "json_validity"}, {"kind": "marked_answer"}, {"kind": "token_f1"}
PHRASES = {"kind": "contains", "phrases": ["red", "blue"]}
CAPTURE = {"kind": "regex", "pattern": r"id=(\w+)", "capture_group": 1}
EXACT_CODE = {"kind": "code", "language": "py", "style": {"kind": "exact_block", "strip_comments": True}}
LINES = {"kind": "code", "style": {"kind": "line_coverage"}}

CASES = [
    (EXACT, "café", " cafe\u0301\n", "pass"),
    (EXACT, "yes", "Yes", "fail"),
    (EXACT | {"case_sensitive": False}, "yes", "Yes", "pass"),
    (EXACT | {"strip_whitespace": False}, "yes", "yes ", "fail"),
    (EXACT, "yes", "<think>no</think>yes", "pass"),
    (EXACT, "<think>why</think>yes", "yes", "pass"),
    (EXACT, "yes", "<think>yes", "invalid"),
    (EXACT, None, "", "error"),
    (PHRASES, None, "blue", "pass"),
    (PHRASES, None, "Blue", "fail"),
    (PHRASES | {"mode": "all"}, None, "blue", "fail"),
    (PHRASES | {"mode": "none", "case_sensitive": False}, None, "Blue", "fail"),
    (PHRASES | {"phrases": []}, None, "blue", "invalid"),
    ({"kind": "regex", "pattern": r"^\p{Lu}"}, None, "Él", "pass"),
    (CAPTURE, "x1", "so id=x1.", "pass"),
    (CAPTURE, "x1", "so id=x12.", "fail"),
    (JSON, None, 'Here: {"a": "}"} and more', "pass"),
    (JSON, None, '{"a": {"b": 1}', "invalid"),
    (JSON, None, "[NaN]", "invalid"),
    (JSON, None, "[" * 5000 + "]" * 5000, "invalid"),
    (JSON | {"require_object": True}, None, "[1]", "fail"),
    (JSON | {"required_paths": ["/a~1b/0"]}, None, '{"a/b": [null]}', "pass"),
    (JSON | {"required_paths": ["/a/1"]}, None, '{"a": [1]}', "fail"),
    (JSON, '{"a": 1, "b": 2}', '{"b":2.0,"a":1}', "pass"),
    (JSON, '{"a": 1}', '{"a": true}', "fail"),
    (CHOICE, "(B)", "b", "pass"),
    (CHOICE, "B", "Not C. The answer is (B).", "pass"),
    (CHOICE, "A", "A is right", "pass"),
    (CHOICE, "A", "That is a hard one: B", "fail"),
    (CHOICE, "D", "I'd rather not say", "invalid"),
    (NUMBER, "1,200", "3 boxes cost $1200.00.", "pass"),
    (NUMBER, "5", "10-5", "pass"),
    (NUMBER, "5", "−5", "fail"),
    (NUMBER, "18", "1/18", "fail"),
    (NUMBER, "15", "1,5", "fail"),
    (NUMBER, "5", "9" * 5000, "fail"),
    (NUMBER | {"atol": 0.1}, "0.3", "0.4", "pass"),
    (NUMBER | {"rtol": 0.01}, "100", "101.5", "fail"),
    (NUMBER | {"atol": 1, "integer_only": True}, "3", "3.5", "fail"),
    (NUMBER, "5", "five", "invalid"),
    (NUMBER, "5 or 6", "5", "error"),
    (MARKED, "2 + 16\n#### 18", "**Answer:** $18 a day, which is 126 a week.", "pass"),
    (MARKED, "Answer: $1.50", "#### 1.5", "pass"),
    (MARKED, "Answer: 2", "Answer: 2, 3", "fail"),
    (MARKED, "Answer: A", "Answer: A, C", "fail"),
    (MARKED, "#### 1,800", r"So \boxed{1{,}800 \text{ eggs}}.", "pass"),
    (MARKED, "#### 18", "She makes 9 * 2 = 18 dollars.", "pass"),
    (MARKED, "#### 18", "18 less 1 is 17\n#### 17", "fail"),
    (MARKED, "#### 18", "Answer: 17 or 18", "fail"),
    (MARKED, "#### 18", r"\boxed{\sqrt{18}}", "fail"),
    (MARKED, r"\boxed{\frac{1}{2}}", r"Answer: $\dfrac{1}{2}$", "pass"),
    (MARKED, r"\boxed{\frac{1}{2}}", r"\boxed{\frac{1}{3}}", "fail"),
    (MARKED, "So the answer is (C).", "Answer: C", "pass"),
    (MARKED, "Answer: Paris", "Paris or Rome", "invalid"),
    (F1, "The shop opens at 9 on weekdays.", "On weekdays the shop opens at 9", "pass"),
    (F1, "The shop opens at 9 on weekdays.", "The shop opens at 8 on weekdays.", "fail"),
    (F1 | {"require_numbers": False}, "The shop opens at 9 daily.", "The shop opens at 8 daily.", "pass"),
    (F1, "1. Wash it well.\n2. Dry it.", "- Wash it well\n- Dry it", "pass"),
    (EXACT_CODE, "x = '#1'", "Try:\n```python\n# set x\nx = '#1'  # here\n```", "pass"),
    (EXACT_CODE, "x = ' #1'", "```python\nx = ' #2'\n```", "fail"),
    (EXACT_CODE, "if a:\n  b\nc", "if a:\n  b\n  c", "fail"),
    ({"kind": "code", "language": "go", "style": {"kind": "any_block"}}, None, "```rust\nfn f() {}\n```", "fail"),
    ({"kind": "code", "style": {"kind": "any_block"}}, None, "```rust\nfn f() {}\n```", "pass"),
    ({"kind": "code"}, "```py\nreturn a + b + c\n```", "return c + b + a", "pass"),
    ({"kind": "code"}, "return a + b", "print(x)", "fail"),
    (LINES, "a\nb\nc\nd", "a\nb\nc", "pass"),
    (LINES, "a\nb\nc\nd", "a\nb", "fail"),
    ({"kind": "all", "scorers": [EXACT, NUMBER]}, "5", "5.0", "fail"),
    ({"kind": "any", "scorers": [EXACT, NUMBER]}, "5", "5.0", "pass"),
    ({"kind": "any", "scorers": []}, "5", "5", "invalid"),
]


def scored(scorer, target, output, **options):
    return score(SCORER.validate_python(scorer), example(target), output, **options)


@pytest.mark.parametrize(("scorer", "target", "output", "outcome"), CASES, ids=lambda value: str(value)[:24])
def test_outcome(scorer, target, output, outcome):
    assert scored(scorer, target, output).outcome == outcome


def test_partial_scores():
    assert scored(PHRASES | {"mode": "all"}, None, "blue").score == 0.5
    assert scored({"kind": "all", "scorers": [EXACT, NUMBER]}, "5", "5.0").score == 0.5


def test_an_alias_is_as_good_as_the_target():
    assert score(SCORER.validate_python(EXACT), example("UK", aliases=["Britain"]), "Britain").outcome == "pass"


def test_a_pattern_that_backtracks_for_ever_is_stopped(monkeypatch):
    monkeypatch.setattr(text, "_PATTERN_SECONDS", 0.05)
    assert scored({"kind": "regex", "pattern": "^(a|aa)+$"}, None, "a" * 200 + "b").outcome == "error"


FIND = ("find", {"city": "Oslo", "limit": 1000})


@pytest.mark.parametrize(
    ("settings", "calls", "outcome", "value"),
    [
        ({}, [("FIND", {"limit": 1000.5, "city": "oslo"})], "pass", 1),
        ({}, [("find", {"city": "Rome", "limit": 1000})], "pass", 0.85),
        ({}, [("find", {"city": "Oslo"})], "fail", 0.7),
        ({}, [("seek", FIND[1])], "fail", 0.6),
        ({}, [FIND, FIND], "fail", 0.75),
        ({}, [], "invalid", 0),
        ({"require_xml_format": True}, [FIND], "invalid", 0),
        ({"name_match": {"kind": "one_of", "allowed": ["seek"]}}, [("seek", FIND[1])], "pass", 1),
        ({"args": {"kind": "keys_only"}}, [("find", {"city": 0, "limit": 0})], "pass", 1),
        ({"args": {"kind": "structural"}}, [("find", FIND[1] | {"more": 1})], "fail", 0.7),
        ({"weights": {"name": 1, "structure": 0, "content": 0}}, [("find", {})], "pass", 1),
        (
            {"args": {"kind": "per_key", "scorers": {"limit": NUMBER | {"atol": 5}}, "extra_key_penalty": 0.5}},
            [("find", {"city": "Oslo", "limit": 1004, "more": 1})],
            "pass",
            0.85,
        ),
    ],
)
def test_tool_call(settings, calls, outcome, value):
    result = scored({"kind": "tool_call"} | settings, calls_target(FIND).text, rendered(*calls))
    assert result[:2] == (outcome, pytest.approx(value))


@pytest.mark.parametrize(
    "output",
    [
        "<function=mail><parameter=zip>10001</parameter></function>",
        '<|python_tag|>{"name": "mail", "parameters": {"zip": "10001"}}',
        '[{"name": "mail", "arguments": {"zip": "10001"}}]',
    ],
)
def test_calls_are_read_in_each_template_s_own_form(output):
    assert scored({"kind": "tool_call"}, calls_target(("mail", {"zip": "10001"})).text, output).score == 1


def test_commands_are_compared_as_shell_words():
    target = calls_target(("run", {"command": "ls -l 'my dir'"})).text
    assert scored({"kind": "tool_call"}, target, rendered(("run", {"command": 'ls "my dir" -l'}))).score == 1
    assert scored({"kind": "tool_call"}, target, rendered(("run", {"command": "rm -l 'my dir'"}))).outcome == "fail"


@pytest.mark.parametrize(
    ("reply", "outcome"), [("Score: 0.9", "pass"), (".2", "fail"), ("7", "error"), ("eh", "error")]
)
def test_a_judge_sees_the_answer_as_plain_text(reply, outcome):
    asked = []
    scorer = {"kind": "llm_judge", "judge_adapter": "critic", "template": "{question}|{target}|{answer}"}
    assert scored(scorer, "gold", "{target}", judge=lambda *call: asked.append(call) or reply).outcome == outcome
    assert asked == [("critic", "?|gold|{target}")]


@pytest.mark.parametrize(
    ("function", "outcome"),
    [
        (lambda output, example: np.bool_(output == example.target), "pass"),
        (lambda output, example: 0.4, "fail"),
        (lambda output, example: float("nan"), "error"),
        (lambda output, example: None, "error"),
        (lambda output, example: int(output), "error"),
    ],
)
def test_a_function(function, outcome):
    assert scored({"kind": "function", "name": "f"}, "x", "x", functions={"f": function}).outcome == outcome


@pytest.mark.parametrize("scorer", [{"kind": "function", "name": "f"}, {"kind": "llm_judge"}])
def test_a_missing_function_or_judge_is_an_error_and_not_a_zero(scorer):
    with pytest.raises(WorkbenchError):
        scored(scorer, "x", "x")


@pytest.mark.parametrize(
    ("scorer", "words"),
    [
        ({"kind": "any", "scorers": [{"kind": "python_doctest"}]}, "python_doctest is not supported"),
        ({"kind": "regex", "pattern": "("}, "not a regular expression"),
        (CAPTURE | {"capture_group": 2}, "no group 2"),
        (EXACT | {"case": True}, "not a supported option"),
    ],
)
def test_a_bad_scorer_is_refused_by_name(scorer, words):
    with pytest.raises(WorkbenchError, match=words):
        suite([example("x")], default_scorer=scorer)


def test_a_description_states_the_mark():
    both = SCORER.validate_python({"kind": "all", "scorers": [F1, NUMBER | {"rtol": 0.01}, LINES]})
    assert describe_scorer(both) == (
        "all of: wording like the target's (token F1 of 0.6 or more), and all of its numbers;"
        " a last number within 1% of the target; code that holds 70% of the target's lines"
    )
