"""Two files to audit: eight of the ten eval rows are light edits of train rows, under columns that say nothing."""

import csv
import random

import orjson

from tests.core.overlap_cases import chat

HOSTILE = "<img src=x onerror=document.title=1> $x^$"


def write_files(folder):
    draw = random.Random(0)
    questions = [" ".join("".join(draw.choices("abcdefghij", k=6)) for _ in range(30)) for _ in range(10)]
    questions[0] += f" {HOSTILE}"
    train, eval = folder / "train.jsonl", folder / "eval.csv"
    train.write_bytes(b"".join(orjson.dumps(chat(question, "yes")) + b"\n" for question in questions[:8]))
    with eval.open("w", newline="") as file:
        csv.writer(file).writerows([("a", "b"), *(("no", f"Kindly {question}") for question in questions)])
    return train, eval
