import threading

import pytest

from kiln_workbench import Workbench
from kiln_workbench.store.corpus import Corpus
from kiln_workbench.widgets import SplitPanel
from kiln_workbench.widgets.context import Context
from kiln_workbench.widgets.split import details
from tests.core.overlap_cases import chat


@pytest.fixture
def opened(wb, monkeypatch):
    monkeypatch.setattr(details, "_REST_SECONDS", 0)
    panels = []

    def open_panel(**keywords):
        panels.append(SplitPanel(wb, **keywords))
        return settled(panels[-1])

    yield open_panel
    for panel in panels:
        panel.close()


@pytest.fixture
def dataset(wb):
    return wb.datasets.create_sample()


def settled(panel):
    panel.wait_idle()
    assert panel.error is None and panel.details.error is None
    return panel


def seen(widget):
    return "kw-unseen" not in widget._dom_classes


def test_the_preview_follows_the_controls_and_only_apply_writes(opened, dataset):
    dataset.synthesize("held")
    panel, before = opened(), dataset.manifest
    assert panel.preview.counts == before.split_counts and not seen(panel.apply) and not seen(panel.onward)

    panel.seed.value, panel.slider.value = str(2**64 - 1), (60, 20)
    expected = dataset.preview_split(seed=2**64 - 1, train_percent=60, validation_percent=20)
    assert settled(panel).preview.counts == expected.counts
    assert f"train: {expected.counts.train} (" in panel.chart.value

    panel.apply.click()
    asked = settled(panel).confirm.message.value
    assert f"{expected.num_moved} rows would move" in asked and "spoils these suites: held" in asked
    assert dataset.manifest == before

    panel.confirm.accept()
    assert not seen(settled(panel).apply) and "Split applied" in panel.notice.value
    assert (dataset.manifest.split_config.seed, dataset.manifest.split_counts) == (2**64 - 1, expected.counts)
    panel.slider.value = (61, 19)
    assert settled(panel).notice.value == ""


def test_a_question_is_withdrawn_by_a_new_setting_and_refused_after_another_change(opened, dataset):
    panel = opened()
    panel.slider.value = (50, 10)
    settled(panel).apply.click()
    assert settled(panel).confirm.asking
    panel.slider.value = (51, 10)
    assert not panel.confirm.asking

    settled(panel).apply.click()
    settled(panel)
    Workbench(panel.wb.root).datasets[dataset.name].remove(1)
    panel.confirm.accept()
    panel.wait_idle()
    assert panel.error.code == "dataset_changed" and dataset.manifest.split_config.train_percent == 70


@pytest.mark.parametrize("seed", ["", "1.5", str(2**64)])
def test_a_bad_seed_is_explained_and_cannot_be_applied(opened, dataset, seed):
    panel = opened()
    panel.seed.value = seed
    panel.wait_idle()
    assert "whole number" in panel.error.message and panel.apply.disabled
    panel.reset.click()
    assert settled(panel).seed.value == "0"


def test_a_slow_level_neither_blocks_the_controls_nor_comes_back(opened, dataset, monkeypatch):
    panel, release, redrawn, similar = opened(), threading.Event(), threading.Event(), Corpus.similar
    monkeypatch.setattr(Corpus, "similar", lambda *call: (call[1] == "near" and release.wait(30), similar(*call))[1])
    panel.chart.observe(lambda _: redrawn.set(), "value")
    panel.link.value = "near"
    panel.slider.value = (40, 30)
    panel.link.value = "declared"
    assert redrawn.wait(10)
    release.set()
    assert (settled(panel).preview.policy.link, panel.preview.config.percents) == ("declared", (40, 30, 30))


def test_missing_labels_are_named_and_one_click_stratifies(opened, wb):
    rows = [chat(f"question {n}", "answer") | {"metadata": {"topic": f"<i>${n % 12}^$"}} for n in range(120)]
    wb.datasets.create("topics", rows)
    panel = opened()
    assert panel.details.label_field.value == "topic" and panel.details.balance.missing
    assert "has no row labelled &lt;i&gt;$" in panel.details.labels.value
    panel.details.mend.click()
    assert settled(panel).settings["stratify_by"] == "topic" and not panel.details.balance.missing


def test_a_giant_component_is_explained(opened, wb):
    wb.datasets.create("giant", [chat(f"question {n}", f"answer {n}") | {"group_id": "<all>"} for n in range(30)])
    shown = opened().details
    assert "One component holds 30" in shown.warning.value and "&lt;all&gt;" in shown.largest.value
    assert shown.balance is None


@pytest.mark.parametrize("row_format", ["raw", "grpo_groups"])
def test_other_formats_open(opened, wb, row_format):
    completions = [[{"text": "a", "reward": n % 2}, {"text": "b", "reward": 0}] for n in range(20)]
    rows = [{"messages": [{"role": "user", "content": f"q{n}"}], "completions": completions[n]} for n in range(20)]
    wb.datasets.create(
        "other", [{"text": f"t{n}"} for n in range(20)] if row_format == "raw" else rows, format=row_format
    )
    assert opened().preview.num_rows == 20


def test_in_the_app_it_follows_the_dataset_keeps_a_trial_and_leads_on(opened, wb):
    context = Context(in_app=True, tab="split")
    panel = opened(context=context)
    assert panel.preview is None

    sample = wb.datasets.create_sample()
    wb.datasets.create("few", [chat(f"question {n}", "answer") for n in range(9)], seed=5)
    context.dataset = "few"
    assert settled(panel).seed.value == "5"
    panel.slider.value = (33, 33)
    panel.refresh()
    assert settled(panel).slider.value == (33, 33) and not seen(panel.onward)

    context.dataset = sample.name
    assert settled(panel).slider.value == (70, 5) and seen(panel.onward)
    panel.onward.click()
    assert context.tab == "suites"
