"""Small rows and files for tests."""

import hashlib
import json


def chat(question, answer="ok", system=None, **more):
    turns = [("system", system)] * bool(system) + [("user", question), ("assistant", answer)]
    return {"messages": [{"role": role, "content": text} for role, text in turns], **more}


def question(number):
    """Eight made-up words that no other number's question shares."""
    letters = hashlib.sha256(str(number).encode()).hexdigest().translate(str.maketrans("0123456789", "ghijklmnop"))
    return " ".join(letters[start : start + 8] for start in range(0, 64, 8))


def chats(count, first=0):
    return [chat(question(number), f"label-{number % 3}") for number in range(first, first + count)]


def group(prompt, **more):
    completions = [{"text": "good", "reward": 1}, {"text": "bad", "reward": 0.0}]
    return {"messages": [{"role": "user", "content": prompt}], "completions": completions, **more}


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def splits(dataset):
    return [item.split for item in dataset.rows()]


def first_in(dataset, split):
    return next(dataset.rows(split))
