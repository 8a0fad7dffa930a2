import hashlib

import pytest

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.generation import Generation
from kiln_workbench.core.suite import PROVENANCE_KEY, Example, SuiteDefinition
from tests.core.scoring_cases import example, suite

USER = [{"role": "user", "content": "hi"}]
DIGEST = "sha256:" + "0" * 64
ROW = {"row_number": 3, "content_sha256": DIGEST, "normalized_sha256": DIGEST}
PROVENANCE = {"dataset": "d", "source_split": "holdout", "row": ROW}


def test_the_resolved_id_is_kiln_s():
    expected = hashlib.sha256(b"user\0hi\0|t|yes|a|y").hexdigest()[:16]
    assert example("yes", "hi", aliases=["y"]).resolved_id == expected


def test_examples_that_differ_only_in_tool_calls_keep_their_own_ids():
    def calling(name):
        turns = [{"role": "assistant", "tool_calls": [{"name": name}]}, {"role": "tool", "content": "ok"}]
        return Example(messages=USER + turns, target="done")

    definition = suite([calling("a"), calling("b"), example(id=f"{calling('a').resolved_id}-2")])
    assert len({each.resolved_id for each in definition.examples}) == 3
    assert SuiteDefinition.model_validate_json(definition.model_dump_json()) == definition


def test_the_wire_form_leaves_out_what_is_absent():
    assert Example(messages=USER).model_dump(mode="json") == {"messages": USER, "weight": 1.0}
    provenance = example(metadata={PROVENANCE_KEY: PROVENANCE}).provenance
    assert provenance.model_dump(mode="json") == PROVENANCE


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"examples": []}, "at least 1"),
        ({"examples": [{"messages": []}]}, "at least one message"),
        ({"examples": [{"messages": [{"role": "robot"}]}]}, "unknown role"),
        ({"examples": [{"messages": USER, "id": " "}]}, "id"),
        ({"examples": [{"messages": USER, "id": "a"}] * 2}, "more than one example has the id 'a'"),
        ({"examples": [{"messages": USER, "weight": -1}]}, "weight"),
        ({"examples": [{"messages": USER, "metadata": {"x": object()}}]}, "cannot be written as JSON"),
        ({"examples": [{"messages": [{"role": "user", "content": "\ud800"}]}]}, "cannot be written as JSON"),
        ({"examples": [{"messages": USER, "metadata": {PROVENANCE_KEY: None}}]}, "malformed"),
        ({"examples": [{"messages": USER, "metadata": {PROVENANCE_KEY: PROVENANCE | {"x": 1}}}]}, "malformed"),
        ({"tools": [{"function": {}}]}, "a tool needs"),
        ({"generation": {"n": 2}}, "needs 1"),
        ({"generation": {"thinking_budget_ms": 5}}, "thinking_budget_ms: not a supported option"),
        ({"aggregation": {"kind": "pass_at_k", "k": 2}, "generation": {"n": 2}}, "schema_version 2"),
        ({"aggregation": {"kind": "majority_at_k", "k": 2}}, "odd k"),
        ({"aggregation": {"kind": "mean_at_k"}}, "needs k"),
    ],
)
def test_an_invalid_suite_is_refused(fields, words):
    with pytest.raises(WorkbenchError, match=words) as refusal:
        suite(**{"examples": [example()]} | fields)
    assert refusal.value.code == "eval_invalid_request"


def test_prompts_layer_the_suite_the_example_and_the_override_even_after_saving():
    own = Example(messages=[{"role": "system", "content": "mine"}, *USER], generation={"max_tokens": 9}, tools=[])
    saved = suite(
        [Example(messages=USER), own],
        system_prompt="shared",
        tools=[{"name": "f"}],
        generation={"max_tokens": 20, "stop": ["!"]},
    ).model_dump_json()
    first, second = SuiteDefinition.model_validate_json(saved).prompts(Generation(temperature=0.5))
    assert [prompt.messages[0]["content"] for prompt in (first, second)] == ["shared", "mine"]
    assert (first.tools, second.tools) == ([{"name": "f"}], None)
    assert first.generation == Generation(max_tokens=20, stop=["!"], temperature=0.5)
    assert second.generation == Generation(max_tokens=9, stop=["!"], temperature=0.5)


def test_an_override_cannot_change_the_number_of_completions():
    with pytest.raises(WorkbenchError, match="n is 3"):
        suite([example()]).prompts(Generation(n=3))


def test_digests_follow_content():
    definition = suite([example("a", metadata={"x": 1, "y": 2})])
    assert definition.content_sha256 == suite([example("a", metadata={"y": 2, "x": 1})]).content_sha256
    assert definition.content_sha256 != suite([example("b", metadata={"x": 1, "y": 2})]).content_sha256
    assert definition.generation_sha256() != definition.generation_sha256(Generation(max_tokens=5))


def test_summary_and_what_scoring_will_need():
    nested = {"kind": "any", "scorers": [{"kind": "function", "name": "f"}]}
    definition = suite([example("a", tags=["x", "y"]), example(tags=["x"]), example(scorer=nested)])
    assert (definition.summary().num_examples, definition.summary().tags) == (3, {"x": 2, "y": 1})
    assert definition.unscorable() == [1]
    assert {scorer.kind for scorer in definition.scorers()} == {"exact_match", "any", "function"}
