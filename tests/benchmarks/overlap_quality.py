"""How well each level finds planted and known overlap in public data. Each case gives (what, level, flagged, of)."""

import csv
import random
import re
from functools import cache
from pathlib import Path

import orjson

from tests.benchmarks.overlap_samples import TRIPLES
from tests.core.overlap_cases import (
    INSTRUCTION,
    chat,
    components,
    flagged,
    sums,
    train_and_holdout,
    with_words_changed,
)

DATA = Path(__file__).parents[3] / "shared" / "data"


@cache
def jsonl(name):
    return [orjson.loads(line) for line in (DATA / name).read_bytes().splitlines()]


def questions(name):
    return [row["question"] for row in jsonl(f"gsm8k/{name}.jsonl")]


def intents(name):
    with (DATA / "banking77" / f"{name}.csv").open(newline="", encoding="utf-8") as file:
        return [chat(row["text"], row["category"]) for row in csv.DictReader(file)]


def asked(row):
    return row["messages"][0]["content"]


def words(row):
    return tuple(re.findall(r"\w+", asked(row).lower()))


def case(what, train, suite, level="near"):
    return what, level, flagged(train, suite, level), range(len(suite))


def banking():
    train, test = intents("train"), intents("test")
    known = set(map(words, train))
    near = flagged(train, test)
    yield case("banking77 train / test", train, test, "declared")
    yield (
        "banking77, equal but for punctuation",
        "near",
        near,
        [at for at, row in enumerate(test) if words(row) in known],
    )
    yield "banking77 train / test", "near", near, range(len(test))


def gsm8k():
    train, test, rng = questions("train"), questions("test"), random.Random(0)
    solved = [f"Q: {row['question']}\nA: {row['answer']}" for row in jsonl("gsm8k/train.jsonl")]
    socratic = [chat(row["question"], row["answer"]) for row in jsonl("gsm8k/test_socratic.jsonl")]
    instructed = [f"{INSTRUCTION}\n\n{question}\n\nThink step by step." for question in test]
    few_shot = ["\n\n".join([*rng.sample(solved, 2), f"Q: {question}\nA:"]) for question in test]
    yield case("gsm8k test_socratic / test", socratic, test, "prompt")
    yield case("gsm8k train / test", train, test)
    yield case("gsm8k test inside an instruction / test", instructed, test)
    yield case("gsm8k test inside a few-shot prompt / test", few_shot, test)
    yield case("gsm8k test with two words changed / test", [with_words_changed(q, 2, rng) for q in test], test)
    yield case("gsm8k test / test inside an instruction", test, instructed)
    yield case(
        "gsm8k train / test, both inside one instruction", [f"{INSTRUCTION} {q}" for q in train[:3000]], instructed
    )


def short_questions():
    test = list(map(asked, intents("test")))
    instructed = [f"{INSTRUCTION}\nTask: {text}" for text in test]
    yield case("banking77 test inside an instruction / test", instructed, test)
    yield case(
        "banking77 test, inside two different wrappers",
        instructed,
        [f'Name the intent of "{t}" in a word.' for t in test],
    )


def templates():
    question = "Does this text mention money? Answer yes or no."
    documents = [chat(question, "yes" if "$" in text else "no", system=text) for text in map(str, _answers())]
    yield case("a document in each system message, one question", *train_and_holdout(documents))
    yield case("drone_training", *train_and_holdout(jsonl("openai-cookbook/drone_training.jsonl")))
    yield case("2,000 sums", *train_and_holdout(sums(2000, 99)))
    yield case("2,000 sums under an instruction", *train_and_holdout([f"{INSTRUCTION} {s}" for s in sums(2000, 99)]))
    under_system = [chat(text, "0", system=INSTRUCTION) for text in sums(2000, 99)]
    yield case("2,000 sums under a system message", *train_and_holdout(under_system))


def _answers():
    return [row["answer"] for row in jsonl("gsm8k/train.jsonl")[:2000]]


def fastchat_components():
    conversations = orjson.loads((DATA / "fastchat" / "dummy_conversation.json").read_bytes())
    rows = [chat(*(turn["value"] for turn in row["conversations"])) for row in conversations]
    return len(set(components(rows, "prompt")))


def rephrased(embed):
    """Train holds the rephrasings of the even test questions; the odd ones are clean."""
    test = questions("test")
    texts = [row["text"] for row in jsonl("llm-decontaminator/rephrase_gsm8k.jsonl")]
    planted = [text.removeprefix("Question:").rsplit("\nAnswer:", 1)[0].strip() for text in texts[::2]]
    found = flagged(questions("train") + planted, test, "paraphrase", embed=embed)
    yield "rephrased gsm8k, the rephrased", "paraphrase", found, range(0, len(test), 2)
    yield "rephrased gsm8k, the clean", "paraphrase", found, range(1, len(test), 2)


def other_subjects(embed):
    originals, rephrasings, neighbours = zip(*TRIPLES, strict=True)
    for what, train in ("rephrased", rephrasings), ("another question on the topic", neighbours):
        found = flagged(train, originals, "paraphrase", embed=embed)
        yield f"other subjects and languages, {what}", "paraphrase", found, range(len(TRIPLES))
