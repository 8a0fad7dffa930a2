import json
import subprocess
import sys
from unittest.mock import Mock

import pytest
import torch
from peft import AutoPeftModelForCausalLM
from safetensors.torch import load_file

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.generation import Generation, Prompt
from kiln_workbench.core.training_config import GrpoConfig, SftConfig
from kiln_workbench.models.generation import LocalModel
from kiln_workbench.models.limits import resolve_model
from kiln_workbench.models.lora import load_adapter, trainable_adapter
from kiln_workbench.models.policy import Policy
from kiln_workbench.models.rendering import Renderer
from kiln_workbench.models.runtime import load_model
from kiln_workbench.models.training import train
from tests.models.tiny import CONTEXT_LENGTH, LABELS, TOY_CONFIG, make_tiny_model, toy_rows, turn


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return str(make_tiny_model(tmp_path_factory.mktemp("tiny")))


@pytest.fixture
def run(tiny, tmp_path):
    """Trains into a folder of the given name, and returns the result and the steps."""

    def run(name, rows, validation=(), base_adapter=None, stop_at=None, **settings):
        steps = []

        def on_step(step):
            if step.step == stop_at:
                raise KeyboardInterrupt
            steps.append(step)

        config = (GrpoConfig if "completions" in rows[0] else SftConfig)(
            **{"base_model": tiny, "threads": 1} | settings
        )
        places = {"output": tmp_path / name, "checkpoints": tmp_path / f"{name}-checkpoints"}
        return train(rows, validation, config, **places, base_adapter=base_adapter, on_step=on_step), steps

    return run


def toy_groups(count, start=0):
    def group(question, answer):
        scored = [{"text": label, "reward": int(label == answer["content"])} for label in LABELS.values()]
        return {"messages": [question], "completions": scored}

    return [group(*row["messages"]) for row in toy_rows(count, start)]


def accuracy(base_model, adapter):
    rows = toy_rows(60, start=1000)
    prompts = [Prompt(row["messages"][:1], Generation(max_tokens=4)) for row in rows]
    answers = LocalModel(base_model, adapter, threads=1)(prompts)
    return sum(answer.text == row["messages"][1]["content"] for (answer,), row in zip(answers, rows, strict=True)) / 60


def test_sft_learns_and_saves_an_ordinary_adapter(run, tiny, tmp_path):
    result, steps = run("a", toy_rows(96), toy_rows(30, 500), **TOY_CONFIG)
    assert accuracy(tiny, None) < 0.2 and accuracy(tiny, tmp_path / "a") > 0.9
    assert [(step.step, step.total_steps, step.epoch) for step in steps[11:13]] == [(12, 72, 1), (13, 72, 2)]
    validated = [step.validation_loss for step in steps if step.validation_loss is not None]
    assert 2 <= len(validated) <= 20 and validated[0] > validated[-1] == steps[-1].validation_loss
    assert (result.steps, result.final_loss, result.model_revision) == (
        72,
        steps[-1].loss,
        resolve_model(tiny).revision,
    )
    assert AutoPeftModelForCausalLM.from_pretrained(tmp_path / "a").peft_config["default"].r == 16


def test_a_model_off_the_fast_path_learns_too(run, tmp_path):
    model = str(make_tiny_model(tmp_path / "model", "mistral", sliding_window=12))
    result, _ = run("a", toy_rows(96), base_model=model, **TOY_CONFIG)
    assert not result.fast_path and accuracy(model, tmp_path / "a") > 0.8


def test_grpo_favours_rewarded_completions_on_unseen_prompts(run):
    tied = {"messages": [turn("user", "hello")], "completions": [{"text": text, "reward": 0.1} for text in "abc"]}
    result, steps = run("a", [*toy_groups(60), tied], toy_groups(9, 500), learning_rate=1e-3)
    assert (result.steps, result.skipped_groups) == (60, 1)
    first, last = (step.validation_loss for step in steps if step.validation_loss is not None)
    assert last < first < 0
    assert run("b", [tied], dynamic_sampling=False)[0].steps == 1
    with pytest.raises(WorkbenchError, match="rewards are equal"):
        run("c", [tied])


def test_by_default_a_slightly_better_completion_gains_probability(run, tiny, tmp_path):
    def group(row):
        scored = [{"text": "billing", "reward": 0.1}, {"text": "account", "reward": 0}]
        return {"messages": row["messages"][:1], "completions": scored}

    run("a", [group(row) for row in toy_rows(30)])
    policy = Policy(load_adapter(load_model(resolve_model(tiny), torch.device("cpu")), tmp_path / "a"))
    unseen = Renderer.load(tiny).samples(group(*toy_rows(1, 500)))[:1]
    assert policy.logprobs(unseen)[0].sum() > policy.reference_logprobs(unseen)[0].sum()


def test_sampled_completions_train_as_recorded_with_a_first_ratio_of_one(run, tiny):
    messages = [turn("user", "hello")]
    (samples,) = LocalModel(tiny, threads=1)([Prompt(messages, Generation(temperature=0.7, n=3, max_tokens=6))])
    completions = [{"text": each.text, "reward": at, "provenance": each._asdict()} for at, each in enumerate(samples)]
    result, _ = run("a", [{"messages": messages, "completions": completions}], behavior_policy="recorded")
    lengths = [len(each.token_ids) for each in samples]
    assert result.final_loss == pytest.approx((lengths[0] - lengths[2]) / sum(lengths), abs=1e-5)


@pytest.mark.parametrize(
    ("rows", "settings"),
    [(toy_rows(20), {"epochs": 3}), (toy_groups(3), {"loss_aggregation": "per_sample"})],
    ids=["sft", "grpo"],
)
def test_a_resumed_run_ends_as_an_unbroken_one(run, tmp_path, rows, settings):
    settings = settings | {"checkpoint_interval": 2, "validation": rows}
    whole, all_steps = run("whole", rows, **settings)
    with pytest.raises(KeyboardInterrupt):
        run("broken", rows, stop_at=6, **settings)
    assert not (tmp_path / "broken").exists()
    resumed, later_steps = run("broken", rows, **settings)
    assert resumed == whole.model_copy(update={"resumed_from_step": 4}) and later_steps == all_steps[4:]
    weights = [load_file(tmp_path / name / "adapter_model.safetensors") for name in ("whole", "broken")]
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    other, _ = run("broken", rows, seed=2**64 - 1, **settings)
    assert other.resumed_from_step is None and other.final_loss != whole.final_loss


def test_training_continues_from_a_base_adapter(run, tmp_path):
    _, first = run("a", toy_rows(48), lora_rank=8, lora_alpha=16, **TOY_CONFIG)
    result, second = run("b", toy_rows(8), base_adapter=tmp_path / "a", epochs=1)
    assert second[0].loss < first[0].loss / 4 and result.lora_rank == 8
    with pytest.raises(WorkbenchError, match="lora_rank 8"):
        run("c", toy_rows(8), base_adapter=tmp_path / "a", lora_rank=64)
    with pytest.raises(WorkbenchError, match="does not fit"):
        LocalModel(str(make_tiny_model(tmp_path / "wider", hidden_size=96)), tmp_path / "a")
    with pytest.raises(WorkbenchError, match="has no adapter_config"):
        run("d", toy_rows(8), base_adapter=tmp_path / "gone")


def test_the_online_profile_is_plain_adam_on_each_row_in_order(run, tiny):
    _, steps = run("a", toy_rows(5), training_profile="native_online_lora_v1", epochs=1, learning_rate=1e-3)
    model = trainable_adapter(load_model(resolve_model(tiny), torch.device("cpu")), SftConfig(), None)
    adam = torch.optim.Adam(model.parameters(), lr=1e-3)
    for row, step in zip(toy_rows(5), steps, strict=True):
        ((ids, targets),) = Renderer.load(tiny).samples(row)
        loss = model(torch.tensor([ids]), labels=torch.tensor([[-100] * targets[0] + ids[targets[0] :]])).loss
        assert step.loss == pytest.approx(loss.item(), abs=1e-3)
        loss.backward()
        adam.step()
        adam.zero_grad()


def test_a_row_that_does_not_fit_is_never_truncated(run):
    rows = [*toy_rows(3), {"messages": [turn("user", "z" * 100), turn("assistant", "billing")]}]
    with pytest.raises(WorkbenchError, match="cut off"):
        run("a", rows, max_seq_length=50)
    assert run("b", rows, rows, max_seq_length=50, invalid_row_policy="skip")[0].skipped_rows == 1


@pytest.mark.parametrize(
    "exhaust",
    [
        lambda *_: torch.empty(2**60, dtype=torch.uint8),
        lambda *_: bytearray(2**60),
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB"),
        RuntimeError("MPS backend out of memory"),
    ],
)
def test_running_out_of_memory_has_a_hint(run, monkeypatch, exhaust):
    monkeypatch.setattr(Policy, "logprobs", Mock(side_effect=exhaust))
    with pytest.raises(WorkbenchError, match="smaller base_model") as caught:
        run("a", toy_rows(1))
    assert caught.value.code == "out_of_memory"


def test_divergence_saves_no_adapter(run, tmp_path):
    with pytest.raises(WorkbenchError, match="Lower learning_rate"):
        run("a", toy_rows(16), learning_rate=1e30)
    assert not (tmp_path / "a").exists()


@pytest.mark.parametrize(
    ("kind", "settings", "named"),
    [
        (SftConfig, {"optimizer": {"kind": "muon"}}, "optimizer.kind"),
        (SftConfig, {"resume_checkpoint": "x"}, "resume_checkpoint"),
        (SftConfig, {"training_profile": "native_online_lora_v1", "batch_size": 4}, "batch_size"),
        (GrpoConfig, {"epochs": 2}, "epochs"),
        (GrpoConfig, {"is_level": "cispo"}, "is_level"),
        (GrpoConfig, {"kl_reference_policy": {"kind": "ema"}}, "kl_reference_policy.kind"),
    ],
)
def test_options_that_we_lack_are_refused_by_name(kind, settings, named):
    with pytest.raises(WorkbenchError) as caught:
        kind.parse(settings)
    assert named in caught.value.message


def test_a_folder_resolves_without_torch_and_its_revision_follows_its_files(tiny, tmp_path, monkeypatch):
    code = f"import sys, kiln_workbench.models.limits as m; m.resolve_model({tiny!r}); print('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
    assert resolve_model(tiny).context_length == CONTEXT_LENGTH
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({"n_positions": 64}))
    before = resolve_model(".")
    (tmp_path / "model.safetensors").write_text("weights")
    assert before[::2] == (str(tmp_path), 64) and resolve_model(".").revision != before.revision
    with pytest.raises(WorkbenchError, match="could not be loaded"):
        resolve_model(str(tmp_path / "absent"))
