"""The promises of splitting, on corpora full of repeats, groups and sessions."""

import json
import tempfile
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from kiln_workbench import Workbench, WorkbenchError
from kiln_workbench.core.components import lowest_connected
from tests.rows import chat, question, splits

ORDER = ["train", "validation", "holdout"]
SPELLINGS = [str, str.upper, "{}?".format, "{} please".format]
ids = st.none() | st.sampled_from("abcde") | st.integers(0, 2)
rows = st.builds(
    lambda number, spell, answer, system, group, session: chat(
        spell(question(number)), answer, system, group_id=group, metadata={"session_id": session}
    ),
    st.integers(0, 30),
    st.sampled_from(SPELLINGS),
    st.sampled_from(["yes", "no"]),
    st.sampled_from([None, None, "Be brief."]),
    st.none() | st.none() | ids,
    st.none() | st.none() | ids,
)
corpora = st.lists(rows, min_size=1, max_size=30)


@st.composite
def settings(draw, links=("declared", "prompt", "near")):
    train = draw(st.integers(1, 98))
    return {
        "seed": draw(st.integers(0, 2**64 - 1)),
        "train_percent": train,
        "validation_percent": draw(st.integers(0, 99 - train)),
        "link": draw(st.sampled_from(links)),
        "stratify_by": draw(st.sampled_from([None, None, "output"])),
    }


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    return lambda: Workbench(tempfile.mkdtemp(dir=tmp_path_factory.getbasetemp()))


def assert_nothing_crosses(dataset):
    declared, homes = dataset.manifest.split_policy.link == "declared", defaultdict(set)
    for item in dataset.rows():
        keys = [("component", item.component), ("row", json.dumps(item.row).lower())]
        for field, value in (("group", item.row["group_id"]), ("session", item.row["metadata"]["session_id"])):
            if isinstance(value, str) or (value is not None and not declared):
                keys.append((field, value))
        if not declared:
            keys.append(("prompt", item.context, item.input.lower().rstrip("?")))
        for key in keys:
            homes[key].add(item.split)
    assert all(len(partitions) == 1 for partitions in homes.values())


@given(corpora, settings())
def test_no_component_crosses_and_small_corpora_fill_their_partitions(fresh, corpus, chosen):
    dataset = fresh().datasets.create("d", corpus, **chosen)
    assert_nothing_crosses(dataset)
    counts, components = dataset.manifest.split_counts, dataset.manifest.num_components
    assert counts.train > 0
    assert (counts.holdout > 0) == (components >= 2)
    assert (counts.validation > 0) == (components >= 3 and chosen["validation_percent"] > 0)


@given(corpora, settings(), st.data())
def test_row_order_does_not_matter(fresh, corpus, chosen, data):
    wb, order = fresh(), data.draw(st.permutations(range(len(corpus))))
    one = splits(wb.datasets.create("one", corpus, **chosen))
    assert splits(wb.datasets.create("two", [corpus[at] for at in order], **chosen)) == [one[at] for at in order]


@given(corpora, settings())
def test_a_preview_is_what_a_resplit_then_writes(fresh, corpus, chosen):
    dataset = fresh().datasets.create("d", corpus)
    preview = dataset.preview_split(**chosen)
    moved = preview.moved
    assert dataset.resplit(**chosen).moved == moved
    assert dataset.manifest.split_counts == preview.counts


@given(corpora, settings(), st.sampled_from(["final_assistant", "every_assistant_turn"]))
def test_a_holdout_suite_is_admitted(fresh, corpus, chosen, strategy):
    wb = fresh()
    dataset = wb.datasets.create("d", corpus, **chosen)
    try:
        suite = dataset.synthesize("s", strategy=strategy)
    except WorkbenchError as error:
        assert "is empty" in error.message or "for overlap" in error.message
    else:
        assert not dataset.check_overlap(suite)
        assert wb.admit(dataset="d", post_eval={"suite": "s"}).rows == dataset.manifest.split_counts.train


@given(corpora, st.lists(corpora, min_size=1, max_size=2), settings(links=("prompt", "near")))
def test_an_append_moves_rows_only_to_an_earlier_partition_and_says_so(fresh, corpus, additions, chosen):
    dataset = fresh().datasets.create("d", corpus, **chosen)
    for more in additions:
        before, change = splits(dataset), dataset.append(more)
        moved = [
            (at, old, new) for at, (old, new) in enumerate(zip(before, splits(dataset), strict=False), 1) if old != new
        ]
        assert change.moved == moved
        assert all(ORDER.index(new) < ORDER.index(old) for _, old, new in moved)
        assert_nothing_crosses(dataset)


@given(st.lists(rows, min_size=2, max_size=30), settings(links=("prompt",)), st.data())
def test_tagging_and_removing_move_nothing(fresh, corpus, chosen, data):
    dataset = fresh().datasets.create("d", corpus, **chosen)
    before, number = splits(dataset), data.draw(st.integers(1, len(corpus)))
    dataset.tag(number, ["seen"])
    assert splits(dataset) == before
    change = dataset.remove(number)
    del before[number - 1]
    # Without that row a system prompt may count as shared, which ties rows anew.
    assert splits(dataset) == before or all(ORDER.index(new) < ORDER.index(old) for _, old, new in change.moved)
    assert sum(old != new for old, new in zip(before, splits(dataset), strict=True)) == change.num_moved


@given(corpora, corpora, settings(links=("declared",)))
def test_at_declared_an_append_equals_one_import(fresh, corpus, more, chosen):
    appended, whole = (fresh().datasets.create("d", start, **chosen) for start in (corpus, corpus + more))
    appended.append(more)
    for name in ("identity.json", "split.json", "train.jsonl", "validation.jsonl", "holdout.jsonl"):
        assert (appended.path / name).read_bytes() == (whole.path / name).read_bytes()


@given(st.lists(st.tuples(st.integers(0, 39), st.integers(0, 39)), min_size=1, max_size=60))
def test_components_agree_with_scipy(pairs):
    edges = np.array(pairs)
    _, labels = connected_components(coo_array((np.ones(len(edges)), edges.T), shape=(40, 40)), directed=False)
    assert lowest_connected(40, edges).tolist() == [labels.tolist().index(label) for label in labels]
