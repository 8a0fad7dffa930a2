import pytest
from hypothesis import given
from hypothesis import strategies as st

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.evaluation import evaluate
from kiln_workbench.core.overlap.report import Pair
from kiln_workbench.core.synthesis import STRATEGIES, SynthesisRequest, suggest_strategies, synthesize
from tests.core.overlap_cases import chat
from tests.core.scoring_cases import rendered, said

DIGEST = "sha256:" + "0" * 64
CALL = {"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": '{"city": "北京"}'}}]}
RESULT = {"role": "tool", "content": "sunny"}
ASK, REPLY = {"role": "user", "content": "Weather?"}, {"role": "assistant", "content": "Sunny."}
TRAJECTORY = {"messages": [ASK, REPLY, ASK, CALL, RESULT, CALL, RESULT, RESULT, CALL, RESULT, REPLY, ASK, REPLY]}


def made(rows, dataset="d", related=None, mean_reward=None, **request):
    sources = ({"row_number": n, "content_sha256": DIGEST, "normalized_sha256": DIGEST} for n in range(1, 10**6))
    request = SynthesisRequest.parse({"suite_name": "s"} | request)
    return synthesize(
        zip(rows, sources, strict=False), request, dataset=dataset, mean_reward=mean_reward, related=related
    )


def numbered(count):
    return [chat(f"Question {number}", str(number)) for number in range(count)]


def targets(synthesis):
    return [example.target for example in synthesis.definition.examples]


@pytest.mark.parametrize(
    ("strategy", "positions", "tag"),
    [
        ("final_assistant", [12], "final_assistant"),
        ("first_assistant_turn", [1], "first_assistant"),
        ("every_assistant_turn", [1, 3, 5, 8, 10, 12], "every_assistant"),
        ("tool_call_predict", [3, 5, 8], "tool_call_predict"),
        ("tool_response_followup", [5, 10], "tool_response_followup"),
        ("end_of_trajectory_answer", [10], "end_of_trajectory"),
    ],
)
def test_a_prompt_is_all_before_its_turn_with_tool_results_kept(strategy, positions, tag):
    examples = made([TRAJECTORY], strategy=strategy).definition.examples
    assert [len(example.messages) for example in examples] == positions
    assert {example.tags[0] for example in examples} == {f"synth:{tag}"}


def test_tool_strategies_come_first_only_for_rows_with_calls():
    assert suggest_strategies(True)[0] == "tool_call_predict" and set(suggest_strategies(True)) == set(STRATEGIES)
    assert suggest_strategies(False) == ["final_assistant", "first_assistant_turn", "every_assistant_turn"]


def test_an_example_carries_its_source():
    row = chat("Sum?", "```py\n1 + 1\n```") | {"metadata": {"tags": ["hard"]}, "session_id": "s1"}
    (example,) = made([row], strategy="every_assistant_turn", source_split="validation").definition.examples
    assert example.tags == ["synth:every_assistant", "kind:code", "synth:turn_1", "synth:lang_py", "hard"]
    assert (example.metadata["session_id"], example.metadata["synth_language"]) == ("s1", "py")
    assert (example.provenance.dataset, example.provenance.source_split) == ("d", "validation")
    assert (example.target, example.scorer.kind) == ("1 + 1", "code")


def test_code_that_is_only_working_is_not_the_target():
    (example,) = made([chat("Sum?", "```py\n1 + 1\n```\nAnswer: 2")]).definition.examples
    assert example.scorer.kind == "marked_answer"


def test_every_skipped_row_is_counted_and_shown():
    rows = [chat("a", "x"), chat("a", "x"), chat("b"), chat("c" * 99, "x"), chat("d", "x" * 99)]
    _, stats, left_out = made(rows, sampling={"max_prompt_chars": 50, "max_target_chars": 50})
    reasons = ["duplicate", "no_target", "prompt_too_long", "target_too_long"]
    assert [(item.row_number, item.reason) for item in left_out] == list(enumerate(reasons, 2))
    assert [getattr(stats, f"skipped_{reason}") for reason in reasons] == [1, 1, 1, 1]
    assert (stats.trajectories_seen, stats.trajectories_used, stats.sample_kept) == (5, 1, 1)
    assert stats.model_dump(mode="json")["effective_seed"] == "0"
    nothing = made(rows[:1], strategy="tool_call_predict")
    assert (nothing.definition, nothing.stats.skipped_strategy_match) == (None, 1)


def test_different_documents_asked_one_question_are_not_duplicates():
    rows = [chat("Is it spam?", "no", system=document) for document in ("Dear Ann", "Dear Bob")]
    assert len(targets(made(rows))) == 2
    assert len(targets(made(rows, strip_system_prompt=True))) == 1


def test_a_cap_is_asked_for_and_seeded():
    assert len(targets(made(numbered(150)))) == 150
    first, again, other = (made(numbered(50), sampling={"max_examples": 5, "seed": seed}) for seed in (None, 0, "1"))
    assert targets(first) == targets(again) != targets(other)
    assert (first.stats.examples_generated, first.stats.sample_kept) == (50, 5)


@given(st.integers(1, 30), st.none() | st.integers(1, 30))
def test_the_very_list_that_is_kept_comes_back_clean(count, cap):
    def related(examples):
        """Depends on the company that an example keeps, as shared text does."""
        found = [at for at, example in enumerate(examples) if (int(example.target) + len(examples)) % 7 == 0]
        return [Pair(at, 99, "near", 0.9, "example", "train") for at in found]

    definition, stats, left_out = made(numbered(count), related=related, sampling={"max_examples": cap})
    assert definition is None or not related(definition.examples)
    assert stats.skipped_overlap == len(left_out) == count - stats.examples_generated
    assert stats.sample_kept == min(stats.examples_generated, cap or count)
    assert all((item.train_row_number, item.kind) == (99, "near") for item in left_out)


def test_a_group_gives_its_reference_or_a_good_completion_with_room_to_work():
    def group(question, reward, **fields):
        return chat(question) | {"completions": [{"text": "working " * 50, "reward": reward}]} | fields

    synthesis = made([group("a", 0, answer=18), group("b", 1), group("c", 0)], mean_reward=0.3)
    assert targets(synthesis) == ["18", "working " * 50]
    assert synthesis.stats.skipped_no_target == 1
    assert made([group("a", 0, answer=18)]).definition.generation.max_tokens > 400


def test_an_imported_file_stays_whole():
    rows = [chat("a", "x") | {"id": 7}, chat("a", "x") | {"id": 7}, chat("b" * 40000, "y"), chat("c", "z", "d")]
    rows += [chat("e") | {"target": "UK", "aliases": ["Britain"]}, chat("f") | {"answer": "g"}]
    synthesis = made(rows, dataset=None)
    examples = synthesis.definition.examples
    assert targets(synthesis) == ["x", "x", "y", None, "UK", "g"]
    assert [example.id for example in examples[:2]] == ["7", "7-2"] and examples[4].aliases == ["Britain"]
    assert not any(example.provenance for example in examples)


def test_an_imported_row_that_asks_nothing_is_refused_since_skipping_it_would_shift_the_rest():
    with pytest.raises(WorkbenchError, match="Row 2"):
        made([chat("a", "x"), {"messages": [REPLY]}], dataset=None)


def test_max_tokens_holds_any_reply_and_no_more_than_needed():
    def limit(row, **request):
        return made([row], **request).definition.generation.max_tokens

    assert limit(chat("?", "refund")) <= 16
    assert limit(chat("?", "龘" * 100)) > 300
    assert limit(chat("?", "Some words first. " * 9 + "\n```py\nx\n```")) > 162
    assert limit({"messages": [ASK, CALL]}) > len(rendered(("f", {"city": "北京"})))
    assert limit(chat("?", "refund"), generation={"temperature": 1}) <= 16
    assert limit(chat("?", "refund"), generation={"max_tokens": 99}) == 99


def test_each_example_keeps_the_tools_that_its_row_had():
    tools = [{"name": "f"}]
    rows = [chat("a", "x") | {"tools": tools}, chat("b", "x")]
    assert made(rows[:1]).definition.tools == tools
    assert [prompt.tools for prompt in made(rows).definition.prompts()] == [tools, None]
    assert [prompt.tools for prompt in made(rows, suite_tools=[{"name": "g"}]).definition.prompts()] == [
        [{"name": "g"}]
    ] * 2
    with pytest.raises(WorkbenchError, match=r"Row 1 .* a tool needs"):
        made([chat("a", "x") | {"tools": [{}]}])


@pytest.mark.parametrize(
    ("scorer", "kind"),
    [
        ({"kind": "auto_detect"}, "numeric_tolerance"),
        ({"kind": "fixed", "scorer": {"kind": "token_f1"}}, "token_f1"),
        ({"kind": "judge", "judge_adapter": "critic"}, "llm_judge"),
        ({"kind": "function", "name": "f"}, "function"),
        ("exact_match", "exact_match"),
    ],
)
def test_scorer_forms(scorer, kind):
    assert [each.kind for each in made(numbered(1), scorer=scorer).definition.scorers()] == [kind]


def test_k_completions_are_sampled():
    definition = made(numbered(1), aggregation={"kind": "pass_at_k", "k": 4}).definition
    assert (definition.generation.n, definition.schema_version) == (4, 2) and definition.generation.temperature > 0


def test_long_labels_that_differ_in_one_word_are_told_apart():
    good, bad = (
        f"Having read the whole of this review with care, I judge that its overall tone is {tone}."
        for tone in ("kind", "harsh")
    )
    definition = made([chat(f"Review {at}", label) for at, label in enumerate([good, good, bad, bad])]).definition
    assert evaluate(definition, said(good, good, good, good)).accuracy == 0.5
