import pytest

from kiln_workbench import OverlapError
from kiln_workbench.core.gate import passes_needed
from kiln_workbench.core.training_request import CORRECTIONS
from kiln_workbench.widgets import TrainPanel
from kiln_workbench.widgets.train.evaluation import DIAGNOSTIC, HELD_OUT, NONE
from kiln_workbench.widgets.train.training import PROVIDER
from tests.jobs.provider_stand_in import ProviderStandIn
from tests.widgets.driving import chat, in_view, press, put, settled, words


@pytest.fixture
def support(wb, queued_only):
    return wb.datasets.create_sample("support")


@pytest.fixture
def panel(wb, support):
    panel = settled(TrainPanel(wb))
    yield panel
    panel.close()


def with_suite(panel):
    return press(panel, panel.evaluation.make_suite)


def choose(panel, suite):
    panel.refresh()
    return put(settled(panel), panel.evaluation.suite, suite.name)


def benchmark_of(wb, dataset, count=6):
    rows = [item.row for split in ("train", "holdout") for item in list(dataset.rows(split))[::20][:count]]
    return wb.suites.create("benchmark", rows)


def test_an_empty_workspace_says_what_to_do(wb):
    panel = settled(TrainPanel(wb))
    assert "Nothing to train on yet" in words(panel) and panel.submit not in in_view(panel)


def test_two_clicks_queue_a_gated_job_on_the_train_partition(wb, support, panel):
    assert panel.submit.disabled and panel.evaluation.mode.value == HELD_OUT

    observations = wb.suites[with_suite(panel).evaluation.suite.value].observations
    assert f"{passes_needed(observations, 0.8)} of {observations}" in words(panel) and len(wb.jobs) == 0
    detail = press(panel, panel.submit).job.detail

    assert (detail.training_data.split, detail.training_data.rows) == ("train", support.manifest.split_counts.train)
    assert (detail.suite_name, detail.min_accuracy) == ("support-holdout", 0.8)
    assert detail.replay_request["config"]["epochs"] == 1
    assert panel.request["config"]["output_name"] != detail.adapter_name


def test_a_diagnostic_is_admitted_with_overlap_and_has_no_gate(support, panel):
    choose(panel, support.synthesize("seen", source_split="train"))
    assert isinstance(panel.refused, OverlapError) and panel.submit.disabled

    press(panel, panel.refusal.diagnose)

    assert panel.evaluation.mode.value == DIAGNOSTIC and panel.evaluation.gate.disabled
    assert press(panel, panel.submit).job.detail.min_accuracy is None
    put(panel, panel.evaluation.mode, HELD_OUT)
    assert panel.submit.disabled and panel.request["post_eval"]["min_accuracy"] == 0.8


def test_a_refusal_pages_through_every_pair(wb, support, panel):
    refusal = choose(panel, benchmark_of(wb, support)).refusal
    shown = list(refusal.pages.shown)
    while not refusal.pages.next.disabled:
        shown += press(panel, refusal.pages.next).refusal.pages.shown
    assert shown == list(panel.refused.report.pairs) and len(shown) >= 6


def test_an_imported_suite_is_first_offered_a_copy_of_the_dataset(wb, support, panel):
    refusal, rows = choose(panel, benchmark_of(wb, support)).refusal, len(support)
    assert refusal.ways_out.children[0] is refusal.copy_dataset

    press(panel, refusal.copy_dataset)

    assert (panel.request["dataset"], panel.request["post_eval"]["suite"]) == ("support-clean", "benchmark")
    assert panel.admission and len(support) == rows > len(wb.datasets["support-clean"])
    assert "too small" in words(panel)


def test_a_resplit_since_the_check_is_refused_and_first_offered_a_copy_of_the_suite(wb, support, panel):
    with_suite(panel)
    support.resplit(seed=1)

    refusal = press(panel, panel.submit).refusal
    assert len(wb.jobs) == 0 and refusal.ways_out.children[0] is refusal.copy_suite
    press(panel, refusal.copy_suite)

    assert panel.admission.request.post_eval.suite == "support-holdout-clean"


def test_another_dataset_does_not_inherit_the_suite(wb, panel):
    with_suite(panel)
    wb.datasets.create("sums", [chat(f"What is {n} + 1?", str(n + 1)) for n in range(40)])
    panel.training.picker.value = "sums"
    assert settled(panel).evaluation.lacks_suite and panel.submit.disabled
    assert put(panel, panel.evaluation.suite, "support-holdout").admission.request.dataset == "sums"
    panel.training.picker.value = "support"
    assert settled(panel).admission.request.post_eval.suite == "support-holdout"


def test_rows_that_are_too_long_are_listed_and_can_be_skipped(support, panel):
    rows = support.manifest.split_counts.train
    support.append([chat("word " * 3000, "refund")], label="training")
    put(panel, panel.evaluation.mode, NONE)
    assert [row["line"] for row in panel.unusable.grid.rows] == [len(support)] and panel.submit.disabled

    press(panel, panel.unusable.skip)

    assert (panel.admission.rows, len(panel.admission.skipped)) == (rows, 1)


def test_a_bad_option_is_explained_and_blocks_submit(panel):
    with_suite(panel).advanced.unfolded = True
    put(panel, panel.training.options.controls["lora_rank"], "many")
    assert "lora_rank" in words(panel) and panel.submit.disabled

    put(panel, panel.training.options.controls["lora_rank"], "32")
    put(panel, panel.training.options.controls["seed"], str(2**64 - 1))
    config = panel.admission.request.config
    assert (config.lora_rank, config.seed) == (32, 2**64 - 1)


def test_a_row_shows_loss_on_its_answer_alone(support, panel):
    first, second = list(support.rows("train"))[:2]
    press(panel, panel.row_fold.title)
    assert [part.text for part in panel.row_view.segments if part.supervised] == [f"{first.output}<|end|>"]
    assert second.input in press(panel, panel.row_view.next).row_view.segments[0].text


def test_sampled_groups_train_with_grpo_against_their_sources_suite(panel):
    with_suite(panel).sampling_fold.unfolded = True
    panel.sampling.max_prompts.value, panel.sampling.k.value = "3", 2

    press(panel, panel.sampling.submit)

    assert panel.training.epochs not in in_view(panel)
    detail = press(panel, panel.submit).job.detail
    assert (detail.job_type, detail.training_data.dataset) == ("grpo", "support-groups")
    assert detail.suite_name == "support-holdout"


def test_correcting_a_held_out_example_refuses_that_suite(wb, panel):
    example = wb.suites[with_suite(panel).evaluation.suite.value].examples[0]
    wb.corrections.add(example.messages, example.target)
    panel.refresh()

    put(settled(panel), panel.training.source, CORRECTIONS)
    assert panel.refusal.copy_dataset not in in_view(panel)
    press(panel, panel.refusal.copy_suite)

    assert press(panel, panel.submit).job.status.training_data.source == "corrections"


def test_a_provider_is_used_only_after_saying_where_the_rows_go(wb, panel):
    assert "provider" not in with_suite(panel).request
    panel.advanced.unfolded = True
    with ProviderStandIn() as provider:
        put(panel, panel.training.place, PROVIDER)
        put(panel, panel.training.provider_url, provider.base_url)
        put(panel, panel.training.provider_model, "base")

        press(panel, panel.submit)
        assert f"leave this machine for {provider.base_url}" in panel.confirm.message.value and len(wb.jobs) == 0
        assert press(panel, panel.confirm.yes).job.detail.base_model == "base"
