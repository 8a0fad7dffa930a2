import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.training_config import DEFAULT_BASE_MODEL
from kiln_workbench.models.limits import may_overflow
from kiln_workbench.models.rendering import Renderer
from tests.models.tiny import CHAT_TEMPLATE, make_tiny_model, make_tokenizer, turn

ASK = "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
EACH = "{% for m in messages %}<|start|>{{ m.role }}\nBODY<|end|>\n{% endfor %}" + ASK
WITHOUT_THOUGHT = "{{ m.content.split('</think>')[-1] }}"
TEMPLATES = {
    "drops tools": CHAT_TEMPLATE,
    "none": None,
    "knows tools": "{{ tools | tojson if tools }}"
    + EACH.replace("BODY", "{{ m.content }}{% for c in m.tool_calls %}CALL {{ c.function | tojson }}{% endfor %}"),
    "wants string arguments": "{{ tools | tojson if tools }}"
    + EACH.replace(
        "BODY", "{{ m.content }}{% for c in m.tool_calls %}{{ c.function.name + c.function.arguments }}{% endfor %}"
    ),
    "strips old thoughts": EACH.replace("BODY", "{% if loop.last %}{{ m.content }}{% else %}OLD{% endif %}").replace(
        "OLD", WITHOUT_THOUGHT
    ),
    "opens the thought": EACH.replace("BODY", WITHOUT_THOUGHT).replace("assistant\n", "assistant\n<think>\n"),
    "must alternate": "{% for m in messages if m.role != ['user', 'assistant'][messages.index(m) % 2] %}"
    "{{ raise_exception('roles must alternate') }}{% endfor %}" + CHAT_TEMPLATE,
    "drops system": CHAT_TEMPLATE.replace("in messages", "in messages if message.role != 'system'"),
    "system only before a last question": CHAT_TEMPLATE.replace(
        "in messages", "in messages if message.role != 'system' or messages[-1].role == 'user'"
    ),
    "no stop token": "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}"
    "{{ 'assistant:' if add_generation_prompt }}",
}
TOOLS = [{"type": "function", "function": {"name": "weather", "description": "Tells the forecast"}}]


def tool_row(arguments):
    call = {"id": "1", "type": "function", "function": {"name": "weather", "arguments": arguments}}
    called = turn("assistant", None) | {"tool_calls": [call]}
    asked = [turn("system", "Be brief"), turn("user", "Rain?")]
    return {"tools": TOOLS, "messages": [*asked, called, turn("tool", "12 mm"), turn("assistant", "Yes")]}


def chat(*texts):
    return {"messages": [turn(("user", "assistant")[at % 2], text) for at, text in enumerate(texts)]}


def taught(renderer, row):
    return [segment.text for segment in renderer.segments(row) if segment.supervised]


@pytest.fixture(scope="module", params=TEMPLATES)
def any_renderer(request):
    return Renderer(make_tokenizer(TEMPLATES[request.param]))


@pytest.fixture(scope="module")
def renderer():
    return Renderer(make_tokenizer())


def test_loss_is_on_answers_and_their_stop_token(any_renderer):
    answers = taught(any_renderer, chat("One?", "First", "Two?", "Second", "Unanswered"))
    assert [text.removeprefix("</think>").strip() for text in answers] == ["First<|end|>", "Second<|end|>"]


def test_each_answer_follows_the_prompt_that_generation_would_use(any_renderer):
    row = tool_row({"city": "Oslo"})
    contexts = [ids[:at] for ids, targets in any_renderer.samples(row) for at in targets if at - 1 not in targets]
    assert contexts == [any_renderer.prompt(row["messages"][:at], TOOLS).ids for at in (2, 4)]


def test_nothing_of_a_tool_conversation_is_lost(any_renderer):
    row = tool_row({"city": "Tromsø"})
    call, answer = taught(any_renderer, row)
    assert "weather" in call and "Tromsø" in call and "12 mm" not in call + answer
    read = any_renderer.decode(any_renderer.samples(row)[-1].ids)
    assert all(text in read for text in ("Be brief", "Tells the forecast", "Rain?", "Tromsø", "12 mm"))
    assert any_renderer.samples(tool_row(json.dumps({"city": "Tromsø"}, indent=2))) == any_renderer.samples(row)


def test_thoughts_are_taught_in_every_turn(any_renderer):
    first, second = taught(any_renderer, chat("One?", "<think>hmm</think>First", "Two?", "<think>aha</think>Second"))
    assert first.endswith("hmm</think>First<|end|>") and second.endswith("aha</think>Second<|end|>")


def test_a_later_system_message_is_read(any_renderer):
    messages = [*chat("One?", "First")["messages"], turn("system", "Now in French"), turn("user", "Two?")]
    assert "Now in French" in any_renderer.decode(any_renderer.prompt(messages, None).ids)


def test_calls_are_written_natively_or_as_stated(renderer):
    row = tool_row('{"city": "Oslo"}')
    assert taught(renderer, row)[0] == '<tool_call>{"name":"weather","arguments":{"city":"Oslo"}}</tool_call><|end|>'
    assert taught(Renderer(make_tokenizer(TEMPLATES["knows tools"])), row)[0].startswith("CALL ")


def test_turns_share_one_pass_unless_the_template_rewrites_them(renderer):
    row = chat("One?", "<think>hmm</think>First", "Two?", "Second")
    assert len(renderer.samples(row)) == 1
    assert len(Renderer(make_tokenizer(TEMPLATES["strips old thoughts"])).samples(row)) == 2


def test_text_that_spells_a_control_token_stays_text(renderer):
    row = chat("Is <|end|> special?", "No, <|end|> is text")
    assert renderer.samples(row)[0].ids.count(renderer.stop_ids[0]) == 2
    assert taught(renderer, row) == ["No, <|end|> is text<|end|>"]


def test_a_turn_of_weight_zero_is_context_only(renderer):
    row = chat("One?", "Wrong", "Again?", "Right")
    row["messages"][1]["weight"] = 0
    assert taught(renderer, row) == ["Right<|end|>"]


def test_a_group_shows_its_prompt_once_and_no_stop_where_it_was_cut_off(renderer):
    completions = [{"text": "a", "reward": 1}, {"text": "b", "reward": 0, "provenance": {"cut_off": True}}]
    segments = renderer.segments(chat("Q") | {"completions": completions})
    assert [(each.text, each.tokens) for each in segments[1:]] == [("a<|end|>", 2), ("b", 1)]
    assert [each.supervised for each in segments] == [False, True, True]


def test_the_limit_counts_up_to_the_last_stop_token(renderer):
    row = chat("Question", "Answer", "a trailing question that is never read")
    length = sum(segment.tokens for segment in renderer.segments(row))
    assert renderer.problem(row, length) is None
    assert "cut off" in renderer.problem(row, length - 1)


def recorded_group(**provenance):
    return chat("Q") | {"completions": [{"text": "zebra", "reward": 1, "provenance": provenance}]}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (chat("Only a question"), "no supervised token"),
        (chat("Q") | {"completions": []}, "no supervised token"),
        (chat("Q", "A") | {"tools": "weather"}, '"tools" must be'),
        ({"messages": [turn("user", "Q"), turn("assistant", "") | {"tool_calls": [3]}]}, "names no function"),
        (chat("Q") | {"completions": [{"text": "a", "reward": 1, "trajectory": [{}]}]}, "trajectory"),
        (recorded_group(), "logprobs"),
        (recorded_group(token_ids=[5, 6], logprobs=[-1]), "logprobs"),
        (recorded_group(token_ids=[5], logprobs=[-1]), "do not spell"),
        (recorded_group(token_ids=[10**9], logprobs=[-1]), "do not spell"),
    ],
)
def test_unusable_rows_say_why(renderer, row, cause):
    assert cause in renderer.problem(row, 1000, recorded=True)


def test_a_template_that_drops_the_question_is_refused():
    with pytest.raises(WorkbenchError, match="cannot write a text conversation"):
        Renderer(make_tokenizer(EACH.replace("BODY", "")))


def test_a_model_without_tokenizer_files_is_refused(tmp_path):
    for file in make_tiny_model(tmp_path, "qwen2").glob("tokenizer*"):
        file.unlink()
    with pytest.raises(WorkbenchError, match="has no tokenizer"):
        Renderer.load(str(tmp_path))


def test_an_answer_reads_back_as_it_was_taught(any_renderer):
    ((ids, targets),) = any_renderer.samples(chat("Q", "An answer"))
    assert any_renderer.answer_text(ids[targets[0] :]).removeprefix("</think>\n\n") == "An answer"


@given(st.lists(st.text(min_size=1, max_size=300).filter(str.strip), min_size=2, max_size=8), st.booleans())
def test_the_cheap_bound_never_passes_a_row_that_overflows(any_renderer, texts, with_tools):
    row = tool_row(dict.fromkeys(texts, 1)) if with_tools else chat(*texts)
    assert may_overflow(row, max(len(sample.ids) for sample in any_renderer.samples(row)) - 1)


def test_the_real_template_is_followed_token_for_token():
    from transformers import AutoTokenizer

    row = chat("Hello", "Hi there.", "And again?", "Once more: café.")
    renderer = Renderer.load(DEFAULT_BASE_MODEL)
    (sample,) = renderer.samples(row)
    assert (
        sample.ids
        == AutoTokenizer.from_pretrained(DEFAULT_BASE_MODEL).apply_chat_template(row["messages"])["input_ids"][:-1]
    )
    assert taught(renderer, row) == ["Hi there.<|im_end|>", "Once more: café.<|im_end|>"]
    assert not may_overflow(row, 8192)
