import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kiln_workbench.core.overlap.links import prompt_keys
from kiln_workbench.core.overlap.prompts import fold, prompt_hashes
from tests.core.overlap_cases import Example, chat, components, flagged, pairs


def kinds(train, suite, level="prompt"):
    return [pair.kind for pair in pairs(train, suite, level)]


def distinct_keys(rows):
    hashes = np.array([prompt_hashes(row["messages"]) for row in rows], np.uint64)
    return len(set(prompt_keys(*hashes.T).tolist()))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("What is 2+2?", " what is  2 + 2 "),
        ("Hello, I can’t top-up!", "hello I cant top up"),
        ("Hello,world.", "hello world"),
        ("Cafe\u0301 STRASSE", "café Straße"),
        ("ＡＢＣ　１２", "abc 12"),
        ("你好,怎么退款?", "你好 怎么 退款"),
        ("¿Dónde está?", "dónde está…"),
        ('Say "yes".', "say “yes”"),
        ("It costs 15.", "it costs 15"),
        ("zero\u200bwidth", "zerowidth"),
    ],
)
def test_folding_joins(one, other):
    assert fold(one) == fold(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("2+2", "2-2"),
        ("1.5", "15"),
        ("1.5", "1 5"),
        (".5", "5"),
        ("-5", "5"),
        ("a != b", "a = b"),
        ("a!=b", "a=b"),
        ("if !done", "if done"),
        ("5!", "5"),
        ("2³", "23"),
        ("x-y", "x y"),
        ("a[1:]", "a[:1]"),
        ("a[:n]", "a[n]"),
        ("f'(x)", "f(x)"),
        ("C++", "C#"),
        ("now here", "nowhere"),
        ("👍", "👎"),
        ("कल", "काल"),
    ],
)
def test_folding_keeps_apart(one, other):
    assert fold(one) != fold(other)


@given(st.text("abC \n.,;?\"'"))
def test_plain_text_folds_like_any_other(text):
    assert fold(f"é {text}").split()[1:] == fold(text).split()


def test_hashes_read_parts_and_keep_turns_in_order():
    parts = [{"role": "user", "content": [{"type": "text", "text": "Hi "}, {"type": "text", "text": "there"}]}]
    assert prompt_hashes([*parts, {"role": "assistant", "content": None}]) == prompt_hashes(
        chat("hi there")["messages"]
    )
    assert distinct_keys([chat("a", "x", "b"), chat("b", "x", "a"), chat("a b"), chat("a", "y", "b")]) == 3


def test_rows_that_ask_nothing_are_not_tied():
    poem = {"messages": [{"role": "system", "content": "Be a poet."}, {"role": "assistant", "content": "Roses."}]}
    assert len(set(components([poem, poem, "?", "...", "🙂", "🙁", "", " "]))) == 8


def test_hashing_needs_neither_numpy_nor_pydantic():
    code = "import sys, kiln_workbench.core.overlap.scan; sys.exit(bool({'numpy', 'pydantic'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_shared_system_message_is_ignored():
    five = [chat(f"question {n}", system="Be brief.") for n in range(5)]
    assert distinct_keys([*five, chat("question 0")]) == 5
    shops = [chat(f"order {shop} {n}", system=f"Shop {shop}") for shop in range(100) for n in range(4)]
    assert distinct_keys(shops + [chat("Where is it?", system=f"Shop {shop}") for shop in range(100)]) == 401
    assert distinct_keys([chat(f"question {n}", system=tone) for n in range(50) for tone in ("Kind", "Curt")]) == 50


@pytest.mark.parametrize(("documents", "questions"), [(2, 1), (200, 1), (3, 3), (200, 3), (10, 40), (200, 40)])
def test_a_document_is_part_of_its_fixed_questions(documents, questions):
    rows = [chat(f"question {q}", system=f"document {d}") for d in range(documents) for q in range(questions)]
    assert distinct_keys(rows) == len(rows)
    assert flagged(rows, [chat("question 0", system="another document")], "prompt") == set()
    assert [pair.row_number for pair in pairs(rows, [rows[-1]], "prompt")] == [len(rows) - 1]


def test_each_pair_comes_once_under_its_strongest_kind():
    train = [chat("What is it?", "A cat"), chat("what  is it?", "a cat"), chat("What is it", "A dog"), "Who is it?"]
    suite = [chat("What is it?", "A cat")]
    assert kinds(train, suite, "near") == ["exact prompt/target", "normalized prompt/target", "prompt"]
    assert kinds(train, suite, "declared") == ["exact prompt/target", "normalized prompt/target"]


@pytest.mark.parametrize("with_system", [True, False])
@pytest.mark.parametrize("with_result", [True, False])
def test_declared_tries_all_four_variants(with_system, with_result):
    call = {
        "role": "assistant",
        "content": "",
        "tool_calls": [{"id": "1", "function": {"name": "f", "arguments": "{}"}}],
    }
    system, user = chat("Weather?", system="Use tools.")["messages"]
    result = {"role": "tool", "content": "rain", "tool_call_id": "1"}
    row = {"messages": [system, user, call, result, {"role": "assistant", "content": "Rain."}]}
    example = Example([system] * with_system + [user, call] + [result] * with_result, "Rain.")
    assert kinds([row], [example], "declared") == ["exact prompt/target"]
    other_ids = [user, {**call, "tool_calls": [{**call["tool_calls"][0], "id": "2"}]}, {**result, "tool_call_id": "2"}]
    assert kinds([row], [Example(other_ids, "Rain.")]) == ["prompt"]


def test_groups_and_bare_prompts_are_checked():
    group = chat("Name a prime.") | {"completions": [{"text": "4", "reward": 0}, {"text": "7", "reward": 1}]}
    assert kinds([group, chat("Name a prime")], [chat("Name a prime.", "4")]) == ["exact prompt/target", "prompt"]


def test_what_precedes_each_assistant_turn_is_compared():
    row = chat("Hello", "Hi", "Bye", "Bye")
    assert flagged([row], ["hello", chat("hello", "Hey", "bye"), "Bye"], "prompt") == {0, 1}


@pytest.mark.parametrize("ours", [None, "Be kind."])
@pytest.mark.parametrize("theirs", [None, "Be curt."])
@pytest.mark.parametrize("examples", [1, 3])
def test_system_messages_hide_no_match(ours, theirs, examples):
    train = [chat(f"question {n}", "a", system=theirs) for n in range(3)]
    assert kinds(train, [chat(f"question {n}", "b", system=ours) for n in range(examples)]) == ["prompt"] * examples
