import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kiln_workbench.core.stratify import NO_LABEL, balance, label_of, stratified_partitions
from tests.core.overlap_cases import chat
from tests.core.scoring_cases import banking77, codes, scikit_stratified, share_errors, stratified

ROWS = np.arange(3000)
percentages = st.sampled_from([(80, 10, 10), (65, 5, 30), (90, 0, 10), (1, 1, 98)])
corpora = st.lists(st.tuples(st.integers(0, 40), st.integers(0, 6)), min_size=1, max_size=120)


def rewarded(*rewards):
    return {"completions": [{"text": f"got {reward}", "reward": reward} for reward in rewards]}


@pytest.mark.parametrize(
    ("row", "by", "label"),
    [
        (chat("?", " refund\n"), "output", "refund"),
        ({"messages": [{"role": "assistant", "tool_calls": [{"name": "f", "arguments": {"x": 1}}]}]}, "output", "f"),
        (rewarded(0, 1), "output", "got 1"),
        (rewarded(0, 0.62), "reward", "0.3"),
        (rewarded(-0.01), "reward", "0"),
        (rewarded(68, 74), "reward", "70"),
        ({"metadata": {"reward": 0.77}}, "reward", "0.8"),
        ({"metadata": {"tags": ["b", "a"]}}, "tag", "a, b"),
        ({"metadata": {"intent": "refund"}}, "intent", "refund"),
        ({"metadata": {"intent": "refund"}}, "metadata.intent", "refund"),
        ({"metadata": {"user": {"paying": False}}}, "user.paying", "false"),
        ({"metadata": {"a.b": 12.0}}, "a.b", "12"),
        ({"metadata": "text"}, "intent", NO_LABEL),
    ],
)
def test_label_of(row, by, label):
    assert label_of(row, by, []) == label


@given(corpora, percentages, st.randoms(use_true_random=False))
def test_numbering_and_row_order_do_not_matter_and_pins_hold(rows, percents, rng):
    component, labels = map(codes, zip(*rows, strict=True))
    count = int(component.max()) + 1
    order = np.array(rng.sample(range(10**9), count), np.uint64)
    pinned = np.array(rng.choices([-1, 0, 1, 2], [12, 1, 1, 1], k=count), np.int8)
    result = stratified_partitions(component, labels, order, percents, pinned)
    assert (result == pinned)[pinned >= 0].all()
    assert all(percents[at] for at in result[pinned < 0]) and (result >= 0).all()

    shuffled, old = rng.sample(range(len(rows)), len(rows)), np.array(rng.sample(range(count), count))
    renumbered = np.argsort(old)[component][shuffled]
    assert (stratified_partitions(renumbered, labels[shuffled], order[old], percents, pinned[old]) == result[old]).all()


@given(corpora, percentages)
def test_no_partition_is_empty_while_there_are_components_to_fill_it(rows, percents):
    component, labels = map(codes, zip(*rows, strict=True))
    wanted = [at for at in (0, 2, 1) if percents[at]]
    assert set(stratified(component, labels, percents)) == set(wanted[: component.max() + 1])


@given(st.lists(st.integers(20, 200), min_size=1, max_size=12), percentages.filter(lambda percents: percents[0] > 1))
def test_with_single_rows_each_label_is_within_one_row_of_its_share(sizes, percents):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    errors = share_errors(labels, stratified(np.arange(len(labels)), labels, percents), percents)
    assert (errors * sizes / 100 < 1).all()


@pytest.mark.parametrize("labels", [ROWS, ROWS // 2, ROWS // 3, ROWS % 1000, ROWS * 0], ids=range(5))
@pytest.mark.parametrize("component", [ROWS, ROWS // 2], ids=["single", "pairs"])
def test_labels_too_small_to_share_out_still_give_the_overall_shares(component, labels):
    assert np.bincount(stratified(component, labels)) / len(ROWS) == pytest.approx([0.8, 0.1, 0.1], abs=0.01)


def test_a_giant_component_goes_to_train_and_distinct_labels_fill_the_rest():
    partition = stratified(np.maximum(ROWS - 1200, 0), ROWS)
    assert partition[0] == 0 and np.bincount(partition).tolist() == [2400, 300, 300]


def test_large_components_are_not_all_sent_to_train():
    component = np.concatenate([ROWS[:1000] // 10, 100 + ROWS[:2000]])
    assert np.bincount(stratified(component, ROWS * 0)[:1000]).tolist() == [800, 100, 100]


def test_a_label_of_three_rows_reaches_every_partition():
    assert sorted(stratified(ROWS, np.minimum(ROWS // 3, 1))[:3]) == [0, 1, 2]


def test_pinned_rows_count_towards_a_share():
    partition = stratified(ROWS[:100], ROWS[:100] * 0, pinned=[2] * 10 + [-1] * 90)
    assert np.bincount(partition).tolist() == [80, 10, 10]


def test_the_seed_changes_the_rows_and_not_the_counts():
    first, second = (stratified(ROWS, ROWS % 3, seed=seed) for seed in (0, 1))
    assert (first != second).any() and (np.bincount(first) == np.bincount(second)).all()


def test_balance_names_what_a_partition_lacks():
    report = balance(np.array([0, 0, 1]), ["a", "b"], np.array([0, 2, 0], np.int8))
    assert report.missing == {"holdout": ["b"]}
    assert report.to_pandas().loc["a"].to_dict() == {"train": 1, "validation": 0, "holdout": 1}
    assert repr(report) == "<Balance of 2 labels: holdout lacks 1 (b)>"


def test_banking77_is_as_even_as_scikit_learn_makes_it(public_data):
    component, labels = banking77(public_data)
    partition = stratified(component, labels)
    assert len(set(zip(labels, partition, strict=True))) == 77 * 3
    assert (share_errors(labels, partition) <= share_errors(labels, scikit_stratified(component, labels)) + 1e-9).all()
