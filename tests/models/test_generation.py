from collections import Counter

import pytest
import torch
from transformers import AutoModelForCausalLM

from kiln_workbench.core.generation import Completion, Generation, Prompt
from kiln_workbench.models.attention import FAST_MODEL_TYPES
from kiln_workbench.models.generation import LocalModel
from kiln_workbench.models.rendering import Renderer
from tests.models.tiny import CHAT_TEMPLATE, UNSUITED, make_tiny_model, turn

SUITED = {name: {"model_type": name, "sliding_window": None} for name in FAST_MODEL_TYPES}


def ask(text, **settings):
    return Prompt([turn("system", "Be brief"), turn("user", text)], Generation(**{"max_tokens": 12} | settings))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return make_tiny_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="module")
def model(folder):
    return LocalModel(str(folder), threads=1)


@pytest.mark.parametrize("settings", (SUITED | UNSUITED).values(), ids=SUITED | UNSUITED)
def test_a_batch_gives_what_the_stock_model_gives_each_prompt_alone(tmp_path, settings):
    folder = str(make_tiny_model(tmp_path, **settings))
    texts = ["my parcel", "my parcel", "my parcel is late again today", "why", "invoice 12345"]
    prompts = [ask(text, temperature=1, top_k=1, max_tokens=2 + 2 * at) for at, text in enumerate(texts)]
    stock, renderer = AutoModelForCausalLM.from_pretrained(folder), Renderer.load(folder)
    for prompt, (completion,) in zip(prompts, LocalModel(folder, threads=1)(prompts), strict=True):
        head = renderer.prompt(prompt.messages, None).ids
        logits = stock(torch.tensor([head + completion.token_ids])).logits[0, len(head) - 1 : -1]
        best = logits.log_softmax(-1).max(-1)
        assert completion.token_ids == best.indices.tolist()
        assert completion.logprobs == pytest.approx(best.values.tolist(), abs=1e-4)
        assert completion.cut_off == (completion.token_ids[-1] not in renderer.stop_ids)


def test_greedy_is_the_likeliest_token(model):
    (greedy,), (top,) = model([ask("hello"), ask("hello", temperature=5, top_p=1e-9)])
    assert greedy == Completion(top.text, cut_off=True) and len(top.token_ids) == 12


def test_samples_depend_on_the_seed_and_not_on_the_batch(model):
    def texts(*prompts):
        return [completion.text for completion in model(prompts)[-1]]

    prompt = ask("hello", temperature=1, n=4, seed=7)
    assert len(set(texts(prompt))) == 4
    assert texts(prompt) == texts(ask("another question", temperature=1, n=70), prompt)
    assert texts(prompt) != texts(ask("hello", temperature=1, n=4, seed=8))


def test_samples_follow_the_tempered_distribution(model):
    prompts = [ask("hello", temperature=0.5, top_k=3, n=100, max_tokens=1, seed=seed) for seed in range(10)]
    drawn = [completion for completions in model(prompts) for completion in completions]
    weights = {each.token_ids[0]: torch.tensor(each.logprobs[0] / 0.5).exp().item() for each in drawn}
    expected = {token: 1000 * weight / sum(weights.values()) for token, weight in weights.items()}
    assert len(weights) == 3 and Counter(each.token_ids[0] for each in drawn) == pytest.approx(expected, abs=45)


def test_a_stop_string_ends_the_text_before_it(model):
    whole = model([ask("hello", temperature=1, max_tokens=60)])[0][0]
    stop = next(stop for at in range(5, 50) if (stop := whole.text[at : at + 4]).isascii())
    stopped = model([ask("hello", temperature=1, max_tokens=60, stop=["", stop])])[0][0]
    assert stopped.text == whole.text[: whole.text.index(stop)] and not stopped.cut_off
    assert len(stopped.token_ids) < len(whole.token_ids)


@pytest.mark.parametrize("model_type", ["llama", "gpt2"])
def test_a_prompt_past_the_context_fails_alone(tmp_path, model_type):
    model, shares = LocalModel(str(make_tiny_model(tmp_path, model_type, max_position_embeddings=64))), []
    too_long, nearly, short = model([ask("z" * 99), ask("z" * 40, temperature=1), ask("why")], shares.append)
    assert too_long == [Completion("", cut_off=True)]
    assert nearly[0].cut_off and 0 < len(nearly[0].token_ids) < 12
    assert [short] == model([ask("why")])
    assert shares == sorted(shares) and shares[-1] == 1


def test_a_thought_that_the_template_opens_is_part_of_the_text(tmp_path):
    template = CHAT_TEMPLATE.replace("assistant\n", "assistant\n{{ '<think>' if thinking }}")
    model = LocalModel(str(make_tiny_model(tmp_path, chat_template=template)))
    thinking, plain = model([ask("why", chat_template_kwargs={"thinking": True}), ask("why")])
    assert thinking[0].text.startswith("<think>") and not plain[0].text.startswith("<think>")
