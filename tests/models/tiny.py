"""A seeded, tiny chat model that is built offline, for quick tests.

Untrained, it answers nonsense. After SFT with `TOY_CONFIG` on `toy_rows(96)`, which takes about a second, it gives
the right one of three labels for over 95% of `toy_rows(300, start=96)`, which it has not seen.
"""

import random
from pathlib import Path

TOY_CONFIG = {"epochs": 6, "learning_rate": 3e-3, "threads": 1}
CONTEXT_LENGTH = 2048
CHAT_TEMPLATE = (
    "{% for message in messages %}<|start|>{{ message.role }}\n{{ message.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)
# Settings of `make_tiny_model` for models that the fast path does not suit.
UNSUITED = {
    "sliding window": {"model_type": "mistral", "sliding_window": 8},
    "gpt2": {"model_type": "gpt2"},
    "capped logits": {"model_type": "gemma2", "final_logit_softcapping": 2.0},
    "alibi": {"model_type": "bloom"},
}
LABELS = {"invoice": "billing", "parcel": "shipping", "password": "account"}
_FILLERS = "please help with my the new old today again now about this that urgent question thanks hello we our why"
_FILLER_WORDS = _FILLERS.split()


def turn(role, content):
    return {"role": role, "content": content}


def toy_rows(count, start=0):
    """Requests whose one keyword decides the label."""
    rows = []
    for number in range(start, start + count):
        draw = random.Random(number)
        keyword, label = list(LABELS.items())[number % len(LABELS)]
        words = draw.sample([*draw.sample(_FILLER_WORDS, 5), keyword], 6)
        rows.append({"messages": [turn("user", " ".join(words)), turn("assistant", label)]})
    return rows


def make_tokenizer(chat_template=CHAT_TEMPLATE):
    """Bytes, plus one token for each word of the toy task. Padding is the stop token, as in many real models."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
    from transformers import PreTrainedTokenizerFast

    tokenizer = Tokenizer(models.BPE())
    tokenizer.decoder = decoders.ByteLevel()
    words = [*_FILLER_WORDS, *LABELS, *LABELS.values(), "system", "user", "assistant"]
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = trainers.BpeTrainer(
        special_tokens=["<|start|>", "<|end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([f"{word} {word}" for word in words], trainer)
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        bos_token="<|start|>",
        eos_token="<|end|>",
        pad_token="<|end|>",
        chat_template=chat_template,
    )


def make_tiny_model(folder, model_type="llama", chat_template=CHAT_TEMPLATE, **settings) -> Path:
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    tokenizer = make_tokenizer(chat_template)
    shape = {
        "vocab_size": len(tokenizer),
        "hidden_size": 64,
        "intermediate_size": 128,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 16,
        "max_position_embeddings": CONTEXT_LENGTH,
        "initializer_range": 0.05,
        "bos_token_id": tokenizer.bos_token_id,
        "eos_token_id": tokenizer.eos_token_id,
        "pad_token_id": None,
    }
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model(model_type, **shape | settings))
    # LoRA leaves the output layer frozen, so it must be large enough already to make a confident choice.
    model.get_output_embeddings().weight.data *= 4
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return Path(folder)
