import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from kiln_workbench.core.evaluation import evaluate
from kiln_workbench.core.gate import judge_gate, passes_needed, sign_test, wilson
from tests.core.scoring_cases import example, said, suite


def result(marks, target="y"):
    return evaluate(suite([example(target, str(at)) for at in range(len(marks))]), said(*marks))


def gate(candidate, baseline, components=None, min_accuracy=0.8, auto_load=True):
    arms = [result(arm) if isinstance(arm, str) else arm for arm in (candidate, baseline)]
    names = {"eval_job_id": "job", "effective_generation_hash": "hash", "candidate_adapter": "v2"}
    components = components or range(arms[0].num_examples)
    return judge_gate(*arms, components, min_accuracy=min_accuracy, auto_load=auto_load, **names)


def marks(passes, total):
    return "y" * passes + "n" * (total - passes)


@given(st.integers(0, 3000), st.integers(1, 3000))
def test_the_statistics_are_scipy_s(first, second):
    for count in (first, second):
        test = binomtest(count, first + second)
        assert wilson(count, first + second) == pytest.approx(tuple(test.proportion_ci(method="wilson")), abs=1e-12)
    assert sign_test(first, second) == pytest.approx(test.pvalue, rel=1e-6)


@pytest.mark.parametrize(
    ("candidate", "baseline", "outcome"),
    [
        (marks(19, 19), marks(0, 19), "inconclusive"),
        (marks(0, 19), marks(19, 19), "inconclusive"),
        (marks(20, 20), marks(0, 20), "promoted"),
        (marks(20, 20), marks(20, 20), "promoted"),
        (marks(95, 100), marks(100, 100), "promoted"),
        (marks(94, 100), marks(100, 100), "regression"),
        (marks(10, 100), marks(100, 100), "regression"),
        (marks(72, 100), marks(0, 100), "demoted"),
        (marks(73, 100), marks(0, 100), "inconclusive"),
        (marks(87, 100), marks(0, 100), "inconclusive"),
        (marks(88, 100), marks(0, 100), "promoted"),
    ],
    ids=lambda value: f"{value.count('y')}" if set(value) <= set("yn") else value,
)
def test_outcome(candidate, baseline, outcome):
    evidence = gate(candidate, baseline)
    assert evidence.outcome == outcome and evidence.verdict.startswith(f"{outcome.capitalize()}: v2 passed")


def test_the_evidence_and_its_sentence():
    evidence = gate(marks(95, 100), marks(3, 100)[::-1], auto_load=False)
    assert (evidence.improved, evidence.regressed, evidence.tied) == (95, 3, 2)
    assert evidence.verdict == (
        "Kept: v2 passed 95 of 100 independent examples (95.0%, 95% interval 88.8% to 97.8%), which clears 80%;"
        " the base model passed 3."
    )


def test_a_component_is_one_observation_that_needs_most_of_its_examples():
    assert gate(marks(100, 100), marks(0, 100), [at % 10 for at in range(100)]).outcome == "inconclusive"
    evidence = gate("yynyny", "nnnnnn", [5, 5, 5, 9, 9, 2])
    assert (evidence.scored_examples, evidence.paired_examples, evidence.candidate_accuracy) == (6, 3, 2 / 3)


def test_a_broken_comparison_demotes_nothing():
    assert gate(marks(0, 30), result(marks(0, 30), target="other")).outcome == "error"
    unscorable = result(marks(0, 30), target=None)
    assert gate(unscorable, unscorable).outcome == "error"


@given(st.integers(1, 60), st.sampled_from([0, 0.5, 0.8, 0.9, 1]))
def test_passes_needed_is_exactly_where_the_gate_opens(total, min_accuracy):
    def opens(passes):
        return gate(marks(passes, total), marks(0, total), min_accuracy=min_accuracy).outcome == "promoted"

    needed = passes_needed(total, min_accuracy)
    assert not opens(total) if needed is None else opens(needed) and not (needed and opens(needed - 1))
