from kiln_workbench import sample_path
from kiln_workbench.widgets import JobsPanel
from tests.http.server import curl, jsonl, serving, toy_groups
from tests.jobs.helpers import run_here


def test_the_guides_curl_commands_against_the_real_server(wb, tiny, tmp_path):
    wb.base_model = tiny
    (tmp_path / "support-corrections.jsonl").write_text("".join(sample_path().read_text().splitlines(True)[:60]))
    (tmp_path / "support-preferences.jsonl").write_text(jsonl(toy_groups(12)))
    with serving(wb.root) as url:

        def step(name, **variables):
            return curl(name, url, tmp_path, **variables)

        uploaded = step("upload")
        assert (uploaded["num_rows"], uploaded["description"]) == (60, "Reviewed support corrections")
        assert step("list")["datasets"] == [step("manifest")]
        assert step("split")["counts"] == uploaded["split_counts"]

        split, manifest = step("resplit"), step("manifest")
        assert split["config"] == {"seed": "20260713", "train_percent": 70, "validation_percent": 15}
        assert manifest["split_manifest_sha256"] != uploaded["split_manifest_sha256"]

        assert step("sft")["state"] == "queued"
        assert step("upload groups")["format"] == "grpo_groups"
        grpo = step("grpo")["job_id"]

        held_out = {row["row_number"] for row in split["rows"] if row["split"] == "holdout"}
        sources = [each["metadata"]["kiln_dataset_provenance"] for each in step("preview")["examples"]]
        assert sources and {source["row"]["row_number"] for source in sources} <= held_out
        synthesized = step("synthesize")
        assert synthesized["suite"]["num_examples"] + len(synthesized["left_out"]) == len(held_out)

        gated = step("gate")["job_id"]
        for job in reversed(list(wb.jobs)):
            run_here(job)
        status, detail = step("status", JOB=gated), step("detail", JOB=gated)
        assert step("status", JOB=grpo)["state"] == status["state"] == "completed"

    assert status["gate_outcome"] == "inconclusive"  # the suite has fewer than 20 examples
    assert len(status["training_data"].pop("admitted_corpus_sha256")) == 71
    assert status["training_data"] == {
        "source": "named_dataset",
        "dataset": "support-corrections",
        "split": "train",
        "dataset_corpus_sha256": manifest["corpus_sha256"],
        "split_manifest_sha256": manifest["split_manifest_sha256"],
        "rows": split["counts"]["train"],
    }
    assert detail["loss_history"] and detail["linked_eval_job_ids"]
    assert {adapter.name for adapter in wb.adapters if adapter.holds_name} == {"support-v2", "support-reward-v2"}

    panel = JobsPanel(wb)
    panel.wait_idle()
    panel.close()
    assert panel.job.id == gated and "support-corrections" in dict(panel.cards.items)[gated]
