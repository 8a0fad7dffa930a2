"""Our loss and gradients against a plain computation: one row at a time, all logits, stock layers."""

import copy
from itertools import count

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from kiln_workbench.core.training_config import DEFAULT_BASE_MODEL, GrpoConfig, SftConfig
from kiln_workbench.models.attention import FAST_MODEL_TYPES
from kiln_workbench.models.limits import resolve_model
from kiln_workbench.models.lora import trainable_adapter
from kiln_workbench.models.objectives import Grpo, Sft
from kiln_workbench.models.policy import Policy
from kiln_workbench.models.prefix_tree import PrefixTree, packs
from kiln_workbench.models.rendering import Renderer
from kiln_workbench.models.runtime import computing, load_model
from tests.models.tiny import UNSUITED, make_tiny_model, turn

SYSTEM = turn("system", "Route the message.")
FIRST = [SYSTEM, turn("user", "my parcel"), turn("assistant", "shipping")]
ROWS = [
    {"messages": FIRST},
    {"messages": FIRST},
    {"messages": [*FIRST, turn("user", "and my invoice?"), turn("assistant", "billing")]},
    {"messages": [*FIRST[:2], turn("assistant", "shipping, I think")]},
    {"messages": [turn("user", "no system message"), turn("assistant", "account")]},
]
TEXTS, REWARDS = ["shipping", "shipping now", "billing", "shipping"], [1.0, 0.25, -1.0, 0.5]


@pytest.fixture(autouse=True)
def one_thread():
    with computing(1):
        yield


def twins(base_model):
    """Our policy and a stock copy, with an adapter that is not zero, so that every weight has a gradient."""
    stock = trainable_adapter(load_model(resolve_model(str(base_model)), torch.device("cpu")), SftConfig(), None)
    noise = torch.Generator().manual_seed(1)
    for name, weight in stock.named_parameters():
        if "lora_B" in name:
            weight.data.normal_(std=0.02, generator=noise)
    return Policy(copy.deepcopy(stock)), stock, Renderer.load(str(base_model))


def plain_logprobs(model, sample):
    table = model(torch.tensor([sample.ids])).logits[0].log_softmax(-1)
    return torch.stack([table[at - 1, sample.ids[at]] for at in sample.targets])


def assert_same(policy, loss, stock, plain_loss):
    plain_loss.backward()
    ours, plain = (
        torch.cat([weight.grad.flatten() for weight in model.parameters() if weight.requires_grad])
        for model in (policy.adapted, stock)
    )
    assert loss == pytest.approx(plain_loss.item(), abs=2e-5)
    assert (ours - plain).norm() < 1e-4 * plain.norm()


def check_sft(policy, stock, renderer, rows=ROWS):
    objective = Sft(rows, SftConfig(), renderer, 1000)
    terms = [term for row in rows for term in objective.terms(row)]
    plain_loss = -torch.cat([plain_logprobs(stock, term.sample) for term in terms]).mean()
    assert_same(policy, objective.backward(policy, terms), stock, plain_loss)


@pytest.mark.parametrize("model_type", FAST_MODEL_TYPES)
def test_sft_on_the_fast_path(tmp_path, model_type):
    policy, *rest = twins(make_tiny_model(tmp_path, model_type, sliding_window=None))
    assert policy.fast
    check_sft(policy, *rest)


@pytest.mark.parametrize("settings", UNSUITED.values(), ids=UNSUITED)
def test_sft_on_the_plain_path(tmp_path, settings):
    policy, *rest = twins(make_tiny_model(tmp_path, **settings))
    assert not policy.fast
    check_sft(policy, *rest)


@pytest.mark.parametrize("model_type", ["llama", "gpt2"])
@pytest.mark.parametrize("budget", [1, 25, 50])
def test_micro_batches_and_recomputed_layers_change_nothing(tmp_path, model_type, budget):
    policy, *rest = twins(make_tiny_model(tmp_path, model_type))
    policy.token_budget = budget
    check_sft(policy, *rest)


def test_sft_with_wide_biased_layers_and_a_long_answer(tmp_path):
    folder = make_tiny_model(tmp_path, hidden_size=256, attention_bias=True, mlp_bias=True, vocab_size=2**15)
    policy, stock, renderer = twins(folder)
    for model in (policy.adapted, stock):
        for name, weight in model.named_parameters():
            if name.endswith("bias"):
                weight.data.fill_(0.1)
    check_sft(policy, stock, renderer, [{"messages": [turn("user", "count"), turn("assistant", "0123456789" * 15)]}])


def test_sft_on_the_real_model():
    check_sft(*twins(DEFAULT_BASE_MODEL), ROWS[2:4])


def test_a_long_row_keeps_no_more_than_its_budget(tmp_path):
    policy, _, renderer = twins(make_tiny_model(tmp_path))
    samples = renderer.samples({"messages": [turn("user", "z" * 1000), turn("assistant", "billing")]})

    def numbers_kept(budget):
        policy.token_budget, sizes = budget, []
        with torch.autograd.graph.saved_tensors_hooks(lambda kept: sizes.append(kept.numel()), lambda _: None):
            policy.logprobs(samples)
        return sum(sizes)

    assert numbers_kept(100) < numbers_kept(2000) / 5


@pytest.mark.parametrize("model_type", ["llama", "gpt2"])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"kl_estimator": "k1", "advantage_mode": "vanilla"},
        {"kl_reference_policy": {"kind": "none"}},
        {"behavior_policy": "recorded", "clip_eps_high": 0.3},
        {"behavior_policy": "recorded", "is_level": "sequence"},
    ],
    ids=str,
)
def test_grpo(tmp_path, model_type, settings):
    policy, stock, renderer = twins(make_tiny_model(tmp_path, model_type))
    config = GrpoConfig(**settings)
    completions = [{"text": text, "reward": reward} for text, reward in zip(TEXTS, REWARDS, strict=True)]
    group = {"messages": FIRST[:2], "completions": completions}
    gains = torch.tensor(REWARDS) - torch.tensor(REWARDS).mean()
    if config.advantage_mode == "vanilla":
        gains /= gains.std(correction=0)
    losses, turns = [], count()
    for completion, sample, gain in zip(completions, renderer.samples(group), gains, strict=True):
        logprobs = plain_logprobs(stock, sample)
        with torch.no_grad(), stock.disable_adapter():
            reference = plain_logprobs(stock, sample)
        # Ratios that fall above, inside and below the clip range.
        old = logprobs.detach() + torch.tensor([(-0.6, -0.23, 0.1, 0.5, 0.6)[next(turns) % 5] for _ in logprobs])
        completion["provenance"] = {"token_ids": sample.ids[sample.targets[0] :], "logprobs": old.tolist()}
        if config.behavior_policy == "recorded":
            ratio = ((logprobs - old).mean() if config.is_level == "sequence" else logprobs - old).exp()
            loss = -torch.min(ratio * gain, ratio.clip(0.8, 1 + settings.get("clip_eps_high", 0.2)) * gain)
        else:
            loss = -gain * (1 + logprobs - logprobs.detach())
        drift = logprobs - reference
        kl = (-drift).exp() - 1 + drift if config.kl_estimator == "k3" else drift
        losses.append(loss + (0 if "kl_reference_policy" in settings else 0.1) * kl)
    objective = Grpo([group], config, renderer, 1000)
    assert_same(policy, objective.backward(policy, objective.terms(group)), stock, torch.cat(losses).mean())


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=12), min_size=1), st.integers(1, 40))
def test_packs_hold_every_sequence_once_and_each_prefix_once(sequences, budget):
    groups = list(packs(sequences, budget))
    assert sorted(index for group in groups for index in group) == list(range(len(sequences)))
    for group in groups:
        members = [sequences[index] for index in group]
        tree = PrefixTree(members)
        assert [[tree.ids[at] for at in path] for path in tree.paths] == members
        assert all([tree.positions[at] for at in path] == list(range(len(path))) for path in tree.paths)
        assert len(tree.ids) == len({tuple(each[: end + 1]) for each in members for end in range(len(each))})
        assert len(tree.ids) <= 2 * max(budget, *map(len, members))
