import resource

import pytest

from kiln_workbench import WorkbenchError
from tests.jobs.helpers import LEARNS, QUICK, ROWS, gate, run_here, run_one_stage, submit_to, toy_suite
from tests.models.tiny import toy_rows

NO_CHANGE = {**QUICK, "learning_rate": 1e-9}


def test_a_gate_promotes_and_then_demotes_without_harming_the_adapter_in_use(wb, train):
    toy_suite(wb)
    good = run_one_stage(train("v1", LEARNS, gate()))
    assert (good.status.state, good.status.finished) == ("completed", False)
    assert "v1" not in wb.adapters and wb.adapters.active is None

    run_here(good)
    assert (good.status.gate_outcome, good.earlier_gates) == ("promoted", 0)
    assert wb.adapters["v1"] == wb.adapters.active == good.adapter
    assert good.baseline_result.accuracy == 0 and good.result.accuracy > 0.9
    assert len(good.examples("improved")) == good.result.num_pass and not good.examples("regressed")
    assert list(good.to_pandas("regressed")) == list(good.to_pandas())
    first = good.to_pandas("improved").iloc[0]
    assert first.output == first.target != first.baseline_output
    assert wb.adapters.generate(first.input, max_tokens=4) == first.target

    bad = run_here(train("v1", NO_CHANGE, gate()))
    assert (bad.status.state, bad.status.gate_outcome, bad.earlier_gates) == ("completed", "demoted", 1)
    assert "Reusing 30 of 30 outputs" in bad.logs() and "Reusing" not in good.logs()
    assert wb.adapters["v1"] == wb.adapters.active == good.adapter
    assert wb.adapters[bad.id].gate_outcome == "demoted" and not wb.adapters[bad.id].holds_name

    worse = run_here(train("v1", NO_CHANGE, gate(baseline="v1", include_baseline=True)))
    assert worse.status.gate_outcome == "regression"
    assert [run.label for run in worse.runs] == [f"v1 ({good.id[:8]})", "base model", "v1"]
    assert len(worse.examples("regressed")) == good.result.num_pass

    kept = run_here(train("v1", {**NO_CHANGE, "base_adapter": "v1", "auto_load": False}, gate()))
    assert kept.status.gate_outcome == "kept"
    assert (wb.adapters["v1"], wb.adapters.active) == (kept.adapter, good.adapter)

    assert list(wb.jobs.to_pandas().gate_outcome) == ["kept", "regression", "demoted", "promoted"]
    assert wb.jobs.plot().png and wb.jobs.plot_accuracy().png
    bad.delete()
    assert wb.jobs.gates_judged("toy") == 4


def test_a_job_records_its_losses_and_a_receipt(wb, train):
    dataset = wb.datasets.create("toy", ROWS)
    job = run_here(train("<img src=x>", {**QUICK, "seed": 2**64 - 1}, dataset="toy"))
    detail, receipt = job.detail, job.adapter.receipt
    assert [point.step for point in detail.loss_history] == list(range(1, receipt["steps"] + 1))
    assert detail.loss_history[-1].validation_loss == receipt["final_validation_loss"] > 0
    assert receipt["training_data"]["rows"] == dataset.manifest.split_counts.train
    assert receipt["seed"] == detail.model_dump(mode="json")["effective_seed"] == str(2**64 - 1)
    assert receipt["model_revision"] and "torch" in receipt["library_versions"]
    assert (job.adapter.path / "adapter_model.safetensors").is_file()
    assert wb.adapters.trained_on("toy") == [job.adapter] and wb.adapters.trained_on("other") == []
    for shown in (job, wb.jobs, job.adapter, wb.adapters):
        assert "&lt;img src=x&gt;" in shown._repr_html_() and "<img src=x>" not in shown._repr_html_()


def test_a_diagnostic_reports_and_never_gates(wb, train):
    toy_suite(wb)
    job = run_here(train("probe", NO_CHANGE, {"suite": "toy", "data_scope": "train-set-eval"}))
    assert job.status.gate_outcome is None and "diagnostic" in job.status.post_eval_verdict
    assert job.result.accuracy == 0 and job.baseline_result is None
    assert wb.adapters.active == job.adapter and wb.jobs.gates_judged("toy") == 0


def test_an_override_changes_only_what_it_names_and_misses_the_cache(wb, train):
    toy_suite(wb)
    run_here(train("v1", NO_CHANGE, gate()))
    job = run_here(train("v2", NO_CHANGE, gate(generation={"top_k": 5})))
    assert "Reusing" not in job.logs()
    assert job.baseline_result.num_cut_off == 30
    assert max(len(example.output.split()) for example in job.baseline_result.examples) <= 4


def test_adapters_compare_on_the_suite_as_it_was_at_submission(wb, train):
    toy_suite(wb)
    run_here(train("v1", LEARNS))
    job = wb.compare("toy", ["", "v1"])
    wb.suites.delete("toy")
    with pytest.raises(WorkbenchError, match="still needs"):
        wb.adapters.delete("v1")
    run_here(job)
    assert [(run.adapter, run.result.accuracy > 0.9) for run in job.detail.runs] == [(None, False), ("v1", True)]
    assert (len(wb.jobs), list(wb.jobs.evals)) == (1, [job])
    assert f"{job.result.accuracy:.1%}" in job._repr_html_()


def test_an_evaluation_says_how_many_examples_were_trained_on(wb, provider):
    texts = ["Where did I leave the spare keys?", "How tall is an adult giraffe?", "Name a river in Peru."]
    seen, other, unseen = ({"input": text, "output": "yes"} for text in texts)
    rows = [item.row for item in wb.datasets.create("source", [seen, other]).rows()]
    run_here(submit_to(wb, provider, rows=[*ROWS[:12], *rows]))
    wb.suites.create("mixed", [seen, unseen])
    job = run_here(wb.compare("mixed", [None, "hosted"]))
    assert [run.seen_examples for run in job.runs] == [None, 1]
    assert "overlap 1 of these" in repr(job) and "overlap 1 of these" in job._repr_html_()
    assert [chat["model"] == "base" for chat in provider.chats] == [True, True, False, False]


def test_a_judge_is_the_adapter_that_held_its_name_at_submission(wb, provider):
    judge = run_here(submit_to(wb, provider, "judge")).adapter
    toy_suite(wb, count=2, default_scorer={"kind": "llm_judge", "judge_adapter": "judge"})
    job = wb.evaluate("toy", "judge")
    run_here(submit_to(wb, provider, "judge"))
    provider.reply = lambda request: "1" if request["model"] == judge.endpoint.model else "0"
    assert run_here(job).result.accuracy == 1


def test_admitted_rows_live_as_long_as_any_descendant(wb, train):
    parent = run_here(train("parent", QUICK, examples=toy_rows(8, 96)))
    child = run_here(train("child", {**QUICK, "base_adapter": "parent"}, examples=ROWS[:8]))
    ancestor = wb.adapters["parent"]
    parent.delete()
    child.delete()
    ancestor.delete()
    assert not ancestor.path.exists() and "parent" not in wb.adapters
    assert [adapter.name for adapter in wb.adapters["child"].lineage] == ["child", "parent"]
    toy_suite(wb)
    with pytest.raises(WorkbenchError, match="parent"):
        train("leaky", {**QUICK, "base_adapter": "child"}, gate(), examples=ROWS[:8])

    wb.adapters.delete("child")
    assert wb.adapters.active is None
    assert not [*wb.root.glob("admitted/*"), *wb.root.glob("adapters/*")]


def test_a_full_disk_fails_the_job_and_leaves_no_half_adapter(wb, train):
    job, limits = train("v1", {**QUICK, "lora_rank": 512}, examples=ROWS[:8]), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        run_here(job)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (job.status.state, job.status.failure_code) == ("failed", "storage_error")
    assert len(wb.adapters) == 0 and not list(wb.root.glob("adapters/*"))


def test_rows_edited_after_admission_are_never_trained_on(wb, train):
    job = train("v1", QUICK)
    rows = wb.root / "admitted" / job.id / "train.jsonl"
    rows.write_bytes(rows.read_bytes().replace(b"billing", b"account"))
    assert "changed since admission" in run_here(job).status.error
    assert len(wb.adapters) == 0
