"""How often the detected scorers are right, and how evenly stratifying shares out labels.

python -m tests.benchmarks.scoring [folder of public data]
"""

import sys
import time
from pathlib import Path

import numpy as np

from kiln_workbench.core.scoring import score
from kiln_workbench.core.scoring.kinds import TokenF1, ToolCall
from tests.core import scoring_cases as cases


def agreement(data):
    def with_scorer(scorer):
        return lambda target, output: score(scorer, cases.example(getattr(target, "text", target)), output)[0] == "pass"

    calls = cases.glaive_calls(data)
    changed = [(cases.calls_target(call), cases.rendered(call), True) for call in calls] + [
        (cases.calls_target((name, arguments)), cases.rendered((name, wrong)), False)
        for name, arguments in calls
        if arguments
        for wrong in cases.corruptions(arguments)
    ]
    solutions = cases.gsm8k_solutions(data)
    print("| Data | Scorer | Right outputs passed | Wrong outputs passed | Agreement |\n|---|---|---|---|---|")
    for name, labelled, scorer, passes in [
        ("GSM8K solutions", solutions, "detected", cases.passes),
        ("GSM8K solutions", solutions, "token F1 at 0.5", with_scorer(TokenF1(min_f1=0.5, require_numbers=False))),
        ("Glaive calls", changed, "detected", cases.passes),
        ("Glaive calls", changed, "tool_call defaults", with_scorer(ToolCall())),
    ]:
        passed, right = np.array([(passes(target, output), label) for target, output, label in labelled]).T
        counts = " | ".join(f"{passed[group].sum():,} of {group.sum():,}" for group in (right, ~right))
        print(f"| {name} | {scorer} | {counts} | {(passed == right).mean():.2%} |")


def stratification(data):
    component, labels = cases.banking77(data)
    rng = np.random.default_rng(0)
    sessions = cases.codes(rng.integers(len(labels) // 3, size=len(labels)))
    print("\n| Banking77, 3 seeds | Splitter | Worst label, points off | Mean | Seconds |\n|---|---|---|---|---|")
    for name, groups in [("duplicates grouped", component), ("random groups of about 3", sessions)]:
        for splitter, split in [
            ("Kiln Workbench", cases.stratified),
            ("StratifiedGroupKFold", cases.scikit_stratified),
        ]:
            split(np.arange(100), np.arange(100) % 2)  # pays for imports
            start = time.perf_counter()
            errors = np.array([cases.share_errors(labels, split(groups, labels, seed=seed)) for seed in range(3)])
            seconds = (time.perf_counter() - start) / 3
            print(f"| {name} | {splitter} | {errors.max():.2f} | {errors.mean():.2f} | {seconds:.3f} |")


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[3] / "shared" / "data"
    agreement(folder)
    stratification(folder)
