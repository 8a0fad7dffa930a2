"""SFT, GRPO and evaluation on SmolLM2-135M-Instruct, against TRL and plain transformers.

    python -m tests.benchmarks.training [short] [long] [grpo] [eval] [reward] [sft-rates] [grpo-rates] [reward-long]

With no argument it runs the first five. Each contender has a process of its own and one thread. Its time includes
loading the model and tokenising, but no import. The rows come from Banking77 and GSM8K in ../shared/data.
"""

import contextlib
import csv
import json
import multiprocessing
import os
import random
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean, stdev

os.environ["OMP_NUM_THREADS"] = "1"

import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer, pipeline
from trl import SFTConfig, SFTTrainer

from kiln_workbench.core.generation import Generation, Prompt
from kiln_workbench.core.training_config import DEFAULT_BASE_MODEL as MODEL
from kiln_workbench.core.training_config import GrpoConfig, SftConfig
from kiln_workbench.models.generation import LocalModel
from kiln_workbench.models.limits import resolve_model
from kiln_workbench.models.lora import load_adapter
from kiln_workbench.models.policy import Policy
from kiln_workbench.models.rendering import Renderer
from kiln_workbench.models.runtime import load_model
from kiln_workbench.models.training import train

DATA = Path(__file__).parents[3] / "shared" / "data"
SYSTEM = "You route messages for a bank. Reply with the intent of the customer's message and nothing else."
LORA = {"r": 16, "lora_alpha": 32, "target_modules": "all-linear", "task_type": "CAUSAL_LM"}


def turn(role, content):
    return {"role": role, "content": content}


def read_lines(name):
    return [json.loads(line) for line in (DATA / name).read_text().splitlines()]


def intent_rows(split, count):
    with (DATA / "banking77" / f"{split}.csv").open(newline="") as file:
        records = list(csv.DictReader(file))
    intents = sorted({record["category"] for record in records})[::10]
    chosen = random.Random(0).sample([record for record in records if record["category"] in intents], count)
    return [
        {"messages": [turn("system", SYSTEM), turn("user", record["text"]), turn("assistant", record["category"])]}
        for record in chosen
    ]


def long_rows(count):
    """Two word problems at once. The first is the system message, so that not even that is shared."""
    problems = read_lines("gsm8k/train.jsonl")
    rows = []
    for first, second in (problems[2 * number : 2 * number + 2] for number in range(count)):
        asked = [turn("system", first["question"]), turn("user", second["question"])]
        rows.append({"messages": [*asked, turn("assistant", f"{first['answer']}\n{second['answer']}")]})
    return rows


def solution_groups():
    """Each question with four models' solutions, some right and some wrong, in a fixed random order."""
    groups = []
    for record in read_lines("gsm8k/example_model_solutions.jsonl"):
        tries = [value for value in record.values() if isinstance(value, dict)]
        completions = [{"text": value["solution"], "reward": float(value["is_correct"])} for value in tries]
        if len({completion["reward"] for completion in completions}) > 1:
            groups.append({"messages": [turn("user", record["question"])], "completions": completions})
    random.Random(0).shuffle(groups)
    return groups


def short_solution_groups(share=0.25):
    """The shortest ones, so that a short run sees enough of them."""
    groups = solution_groups()
    longest = sorted(len(str(group)) for group in groups)[int(len(groups) * share)]
    return [group for group in groups if len(str(group)) <= longest]


def intent_groups():
    """Each message with its own intent, which is rewarded, and three others."""
    rows, draw = intent_rows("train", 200), random.Random(0)
    intents = sorted({row["messages"][-1]["content"] for row in rows})
    groups = []
    for *prompt, answer in (row["messages"] for row in rows):
        texts = [answer["content"], *draw.sample([other for other in intents if other != answer["content"]], 3)]
        completions = [{"text": text, "reward": float(text == answer["content"])} for text in texts]
        groups.append({"messages": prompt, "completions": completions})
    return groups


def our_training(rows, config, folder):
    config = config.model_copy(update={"base_model": MODEL, "threads": 1, "device": "cpu"})
    places = {"output": folder / "adapter", "checkpoints": folder / "checkpoints", "base_adapter": None}
    train(rows, [], config, **places, on_step=lambda step: None)
    return folder / "adapter"


def plain_model():
    return AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32), AutoTokenizer.from_pretrained(MODEL)


def trl_sft(rows, tuned, folder):
    model, tokenizer = plain_model()
    settings = {}
    if tuned:
        rows = sorted(rows, key=lambda row: len(tokenizer.apply_chat_template(row["messages"])["input_ids"]))
        settings = {"gradient_checkpointing": False, "train_sampling_strategy": "sequential"}
    data = Dataset.from_list([{"prompt": row["messages"][:-1], "completion": row["messages"][-1:]} for row in rows])
    config = SFTConfig(folder, num_train_epochs=1, use_cpu=True, bf16=False, save_strategy="no", **settings)
    trainer = SFTTrainer(model, config, train_dataset=data, processing_class=tokenizer, peft_config=LoraConfig(**LORA))
    trainer.train()
    trainer.model.save_pretrained(folder)


def padded_grpo(groups, folder):
    model, tokenizer = plain_model()
    model = get_peft_model(model, LoraConfig(**LORA))
    optimizer = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad], lr=1e-5)

    def logprobs(batch):
        logits = model(**batch, use_cache=False).logits[:, :-1]
        return logits.log_softmax(-1).gather(2, batch["input_ids"][:, 1:, None])[..., 0]

    for group in groups:
        prompt = tokenizer.apply_chat_template(group["messages"], add_generation_prompt=True, tokenize=False)
        texts = [prompt + completion["text"] + tokenizer.eos_token for completion in group["completions"]]
        batch = tokenizer(texts, padding=True, padding_side="right", return_tensors="pt")
        mask = batch["attention_mask"][:, 1:].clone()
        mask[:, : len(tokenizer(prompt)["input_ids"]) - 1] = 0
        rewards = torch.tensor([[completion["reward"]] for completion in group["completions"]])
        with torch.no_grad(), model.disable_adapter():
            reference = logprobs(batch)
        current = logprobs(batch)
        losses = -(rewards - rewards.mean()) * torch.exp(current - current.detach()) + 0.1 * (current - reference)
        ((losses * mask).sum() / mask.sum()).backward()
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(folder)


def our_answers(rows, adapter, _folder):
    prompts = [Prompt(row["messages"][:-1], Generation(max_tokens=16)) for row in rows]
    return [completions[0].text for completions in LocalModel(MODEL, adapter, device="cpu", threads=1)(prompts)]


def pipeline_answers(rows, adapter, batch_size, _folder):
    model, tokenizer = plain_model()
    tokenizer.padding_side = "left"
    generate = pipeline("text-generation", load_adapter(model, adapter), tokenizer=tokenizer, device="cpu")
    chats = [row["messages"][:-1] for row in rows]
    outputs = generate(chats, max_new_tokens=16, do_sample=False, batch_size=batch_size)
    return [output[0]["generated_text"][-1]["content"] for output in outputs]


def _measured(task, arguments):
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        start = time.process_time()
        result = task(*arguments, Path(folder))
        seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), result


def race(title, contenders):
    """We are the first contender. Returns what each one returned."""
    print(f"\n### {title}\n\n| | CPU seconds | Times ours | Peak MiB |\n|---|---|---|---|")
    runs = []
    for name, (task, *arguments) in contenders.items():
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
            runs.append(process.submit(_measured, task, arguments).result())
        seconds, peak, _ = runs[-1]
        print(f"| {name} | {seconds:.1f} | {seconds / runs[0][0]:.1f} | {peak:,.0f} |", flush=True)
    return [result for _, _, result in runs]


def sft_race(what, rows, tuned):
    tokens = fmean(len(Renderer.load(MODEL).samples(row)[0].ids) for row in rows)
    contenders = {"Kiln Workbench": (our_training, rows, SftConfig(epochs=1)), "TRL, defaults": (trl_sft, rows, False)}
    if tuned:
        contenders["TRL, no checkpointing, sorted rows"] = (trl_sft, rows, True)
    race(f"SFT on {len(rows)} rows of {tokens:.0f} tokens {what}, batch 8", contenders)


def grpo():
    groups = solution_groups()[:4]
    contenders = {"Kiln Workbench": (our_training, groups, GrpoConfig()), "A padded loop": (padded_grpo, groups)}
    race(f"{len(groups)} GRPO steps of 4 completions, with the KL term", contenders)


def evaluation():
    rows = intent_rows("test", 48)
    with tempfile.TemporaryDirectory() as folder:
        adapter = our_training(intent_rows("train", 32), SftConfig(epochs=1), Path(folder))
        contenders = {"Kiln Workbench": (our_answers, rows, adapter)}
        contenders |= {f"pipeline, batch {size}": (pipeline_answers, rows, adapter, size) for size in (1, 16)}
        ours, *others = race(f"Answering {len(rows)} prompts with an adapter", contenders)
    same = sum(len(set(texts)) == 1 for texts in zip(ours, *others, strict=True))
    print(f"\nAll three wrote the same text for {same} of {len(rows)}.")


def reward(name, groups, configs, trained=48, held_out=48):
    """How the log-probability of a held-out completion moves, by whether it is right."""
    renderer = Renderer.load(MODEL)

    def logprobs(adapter, scorer):
        policy = Policy(load_adapter(load_model(resolve_model(MODEL), torch.device("cpu")), adapter))
        with torch.no_grad():
            scored = (scorer(policy, renderer.samples(group)) for group in groups[-held_out:])
            return [torch.stack([tokens.sum() for tokens in group]) for group in scored]

    print(f"\n### GRPO on {trained} {name} groups: change in log-probability on {held_out} held-out groups\n")
    print("| Config | Right completions | Wrong completions | Gap (standard error) | Groups with a gap above 0 |")
    print("|---|---|---|---|---|")
    rights = [torch.tensor([each["reward"] > 0 for each in group["completions"]]) for group in groups[-held_out:]]
    before = None
    for settings in configs:
        with tempfile.TemporaryDirectory() as folder:
            adapter = our_training(groups[:trained], GrpoConfig(**settings), Path(folder))
            before = before or logprobs(adapter, Policy.reference_logprobs)
            changes = [new - old for new, old in zip(logprobs(adapter, Policy.logprobs), before, strict=True)]
        pairs = [(each[ok].mean().item(), each[~ok].mean().item()) for each, ok in zip(changes, rights, strict=True)]
        right, wrong = map(fmean, zip(*pairs, strict=True))
        gaps = [good - bad for good, bad in pairs]
        spread, wins = stdev(gaps) / held_out**0.5, sum(gap > 0 for gap in gaps)
        cells = f"{right:+.2f} | {wrong:+.2f} | {fmean(gaps):+.2f} ({spread:.2f}) | {wins}"
        print(f"| {settings or 'defaults'} | {cells} |", flush=True)


def rewards():
    reward("Banking77", intent_groups(), [{}])
    reward("GSM8K", short_solution_groups(), [{}])


def grpo_rates():
    configs = [{"kl_estimator": kind, "learning_rate": rate} for rate in (1e-4, 1e-5) for kind in ("k3", "k1")]
    reward("Banking77", intent_groups(), configs)
    reward("GSM8K", short_solution_groups(), configs[:2])


def sft_rates():
    rows, tests = intent_rows("train", 160), intent_rows("test", 120)
    print(f"\n### One epoch on {len(rows)} rows of 8 intents\n\n| Config | Right of {len(tests)} |\n|---|---|")
    configs = [{"learning_rate": rate} for rate in (3e-4, 1e-3, 3e-3)]
    configs += [{"learning_rate": rate, "training_profile": "native_online_lora_v1"} for rate in (1e-4, 3e-4)]
    for settings in configs:
        with tempfile.TemporaryDirectory() as folder:
            answers = our_answers(tests, our_training(rows, SftConfig(epochs=1, **settings), Path(folder)), None)
        right = sum(answer == row["messages"][-1]["content"] for answer, row in zip(answers, tests, strict=True))
        print(f"| {settings} | {right} |", flush=True)


SECTIONS = {
    "short": lambda: sft_race("with a shared system prompt", intent_rows("train", 48), tuned=True),
    "long": lambda: sft_race("that share nothing", long_rows(8), tuned=False),
    "grpo": grpo,
    "eval": evaluation,
    "reward": rewards,
}
SLOW_SECTIONS = {
    "sft-rates": sft_rates,
    "grpo-rates": grpo_rates,
    "reward-long": lambda: reward("GSM8K", short_solution_groups(0.42), [{}], trained=200, held_out=100),
}

if __name__ == "__main__":
    if not DATA.is_dir():
        sys.exit("This benchmark reads Banking77 and GSM8K from ../shared/data, which is absent.")
    for section in sys.argv[1:] or SECTIONS:
        (SECTIONS | SLOW_SECTIONS)[section]()
