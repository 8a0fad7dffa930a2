import random

import pytest

from kiln_workbench.core.evaluation import EvalResult, evaluate
from kiln_workbench.core.generation import Completion
from tests.core.scoring_cases import example, said, suite


def test_accuracy_by_tag_and_cut_offs():
    examples = [example("a", tags=["easy"]), example("b", tags=["easy", "long"], weight=9), example("c"), example()]
    result = evaluate(suite(examples), [*said("a"), [Completion("bb", cut_off=True)], *said("<think>", "d")])
    assert (result.num_pass, result.num_fail, result.num_invalid, result.num_error) == (1, 1, 1, 1)
    assert {tag: each.accuracy for tag, each in result.by_tag.items()} == {"easy": 0.5, "long": 0.0}
    assert repr(result) == (
        "<Accuracy 25.0% on suite: 1 of 4, 95% interval 4.6% to 69.9%; 1 cut off at max_tokens; 1 could not be scored>"
    )
    assert result.to_pandas()["output"].tolist() == ["a", "bb", "<think>", "d"]
    assert EvalResult.model_validate_json(result.model_dump_json()) == result


@pytest.mark.parametrize(
    ("kind", "outputs", "outcome"),
    [
        ("pass_at_k", "nny", "pass"),
        ("pass_at_k", "nnn", "fail"),
        ("majority_at_k", "nyy", "pass"),
        ("majority_at_k", "ynn", "fail"),
        ("mean_at_k", "nyny", "pass"),
        ("mean_at_k", "ynnn", "fail"),
    ],
)
def test_aggregation(kind, outputs, outcome):
    count = len(outputs)
    definition = suite(
        [example("y")], aggregation={"kind": kind, "k": count}, generation={"n": count}, schema_version=2
    )
    (result,) = evaluate(definition, [list(map(Completion, outputs))]).examples
    assert (result.outcome, result.output) == (outcome, "y" if outcome == "pass" else "n")


@pytest.mark.parametrize(
    ("kind", "labels", "form"),
    [
        ("exact_match", "abcd", " {}\n"),
        ("multiple_choice", "ABCD", "Answer: {}"),
        ("numeric_tolerance", "0123", "{}.0"),
    ],
)
def test_macro_f1_and_confusion_are_scikit_learn_s(kind, labels, form):
    from sklearn.metrics import confusion_matrix, f1_score

    rng = random.Random(0)
    truth, guesses = rng.choices(labels, k=80), rng.choices([*labels[1:], "?"], k=80)
    outputs = [guess if guess == "?" else form.format(guess) for guess in guesses]
    result = evaluate(suite(list(map(example, truth)), default_scorer={"kind": kind}), said(*outputs))
    assert result.macro_f1 == pytest.approx(f1_score(truth, guesses, labels=list(labels), average="macro"))
    assert result.confusion.counts == confusion_matrix(truth, guesses, labels=[*labels, "?"])[:-1].tolist()
    assert result.confusion.to_pandas().columns.tolist() == [*labels, "(other)"]


def test_answers_that_seldom_recur_are_not_labels():
    answers = ["1", "1", "2", "2", "3", "4", "5"]
    assert evaluate(suite(list(map(example, answers))), said(*answers)).confusion is None


@pytest.mark.parametrize(
    ("kind", "target", "worded"),
    [
        ("token_f1", "Yes", True),
        ("exact_match", "We open at nine on every weekday.", True),
        ("exact_match", "Yes", False),
    ],
)
def test_a_wording_match_is_called_one(kind, target, worded):
    result = evaluate(suite([example(target)], default_scorer={"kind": kind}), said(target))
    assert result.wording_match == str(result).startswith("Wording match") == worded
