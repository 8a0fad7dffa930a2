"""From a file to a verdict on the real model: python -m tests.benchmarks.main_job [readme] [banking77]"""

import csv
import os
import sys
import tempfile
import time

from kiln_workbench import Workbench
from tests.benchmarks.measure import PROJECT, SHARED, print_table
from tests.test_docs import python_blocks


def readme():
    """The README's example, exactly as it is printed."""
    namespace = {}
    exec(python_blocks(PROJECT / "README.md", slow=True)[0], namespace)
    return namespace["job"]


def banking77():
    """The first eight intents of the training file, with no choosing among them."""
    with (SHARED / "data" / "banking77" / "train.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    intents = [*dict.fromkeys(row["category"] for row in rows)][:8]
    wb = Workbench("workspace")
    dataset = wb.datasets.create(
        "banking",
        [row for row in rows if row["category"] in intents],
        columns={"input": "text", "output": "category"},
        system_prompt="Reply with the intent of the customer's message.",
        train_percent=70,
        validation_percent=5,
    )
    dataset.synthesize("banking-holdout")
    gate = {"suite": "banking-holdout", "min_accuracy": 0.8}
    return wb.train_sft(dataset="banking", config={"epochs": 1}, post_eval=gate).wait()


def result(name):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        start, status = time.perf_counter(), {"readme": readme, "banking77": banking77}[name]().status
        took, [gate] = time.perf_counter() - start, status.post_eval_gate_evidence
        os.chdir(PROJECT)
    interval = f"{gate.candidate_accuracy_lower_bound:.1%} to {gate.candidate_accuracy_upper_bound:.1%}"
    scores = [f"{gate.baseline_accuracy:.1%}", f"{gate.candidate_accuracy:.1%} ({interval})"]
    return [name, str(status.training_data.rows), str(gate.paired_examples), *scores, gate.outcome, f"{took:.0f} s"]


if __name__ == "__main__":
    names = sys.argv[1:] or ["readme", *["banking77"] * SHARED.exists()]
    print_table(["Data", "Train rows", "Independent examples", "Before", "After", "Gate", "Time"], map(result, names))
