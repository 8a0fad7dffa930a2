"""Builders and measurements that the scoring tests and their benchmark share."""

import csv
import json

import numpy as np
from pydantic import TypeAdapter

from kiln_workbench.core.generation import Completion
from kiln_workbench.core.scoring import Scorer, detect_scorer, score
from kiln_workbench.core.stratify import stratified_partitions
from kiln_workbench.core.suite import Example, SuiteDefinition
from kiln_workbench.core.targets import turn_target

SCORER = TypeAdapter(Scorer)


def example(target=None, question="?", **fields):
    return Example(messages=[{"role": "user", "content": question}], target=target, **fields)


def suite(examples, **fields):
    defaults = {"name": "suite", "default_scorer": {"kind": "exact_match"}}
    return SuiteDefinition.parse(defaults | {"examples": examples} | fields)


def said(*outputs):
    return [[Completion(output)] for output in outputs]


def passes(target, output):
    """Under the target's own detected scorer."""
    text = target if isinstance(target, str) else target.text
    return score(detect_scorer(target), example(text), output).outcome == "pass"


def rendered(*calls):
    return "\n".join(
        f"<tool_call>{json.dumps({'name': name, 'arguments': given})}</tool_call>" for name, given in calls
    )


def calls_target(*calls):
    listed = [{"function": {"name": name, "arguments": json.dumps(given)}} for name, given in calls]
    return turn_target({"role": "assistant", "tool_calls": listed})


def corruptions(value):
    """Every copy of a JSON value that has one leaf slightly changed."""
    if isinstance(value, dict) and value:
        return [value | {key: wrong} for key, item in value.items() for wrong in corruptions(item)]
    if isinstance(value, list) and value:
        return [[*value[:at], wrong, *value[at + 1 :]] for at, item in enumerate(value) for wrong in corruptions(item)]
    if isinstance(value, bool):
        return [not value]
    return [value + "s" if isinstance(value, str) else value + 1 if isinstance(value, int | float) else 0]


def gsm8k_solutions(data):
    """(reference, solution, is_correct)"""
    rows = map(json.loads, (data / "gsm8k/example_model_solutions.jsonl").read_text().splitlines())
    return [
        (row["ground_truth"], attempt["solution"], attempt["is_correct"])
        for row in rows
        for attempt in row.values()
        if isinstance(attempt, dict)
    ]


def glaive_calls(data):
    """(name, arguments)"""
    rows = json.loads((data / "llama-factory/glaive_toolcall_en_demo.json").read_text())
    turns = (turn for row in rows for turn in row["conversations"] if turn["from"] == "function_call")
    return [(call["name"], call["arguments"]) for call in (json.loads(turn["value"]) for turn in turns)]


def banking77(data):
    """Each train row's component (equal texts but for case and spacing) and label."""
    with (data / "banking77/train.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    texts = [" ".join(row["text"].lower().split()) for row in rows]
    return codes(texts), codes([row["category"] for row in rows])


def codes(values):
    return np.unique(values, return_inverse=True)[1]


def stratified(component, labels, percents=(80, 10, 10), seed=0, pinned=None):
    """Each row's partition."""
    component, labels = np.asarray(component), np.asarray(labels)
    count = component.max() + 1
    order = np.random.default_rng(seed).integers(2**64, size=count, dtype=np.uint64)
    pins = np.full(count, -1, np.int8) if pinned is None else np.asarray(pinned, np.int8)
    return stratified_partitions(component, labels, order, percents, pins)[component]


def scikit_stratified(component, labels, seed=0):
    """80/10/10: one of ten folds is validation, and one is holdout."""
    from sklearn.model_selection import StratifiedGroupKFold

    folds = StratifiedGroupKFold(10, shuffle=True, random_state=seed).split(labels, labels, component)
    partition = np.zeros(len(labels), int)
    for at in (1, 2):
        partition[next(folds)[1]] = at
    return partition


def share_errors(labels, partition, percents=(80, 10, 10)):
    """For each label, how far its worst partition is from the requested share, in percentage points."""
    counts = np.bincount(labels * 3 + partition, minlength=3 * (labels.max() + 1)).reshape(-1, 3)
    return np.abs(100 * counts / counts.sum(axis=1, keepdims=True) - percents).max(axis=1)
