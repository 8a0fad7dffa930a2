"""One short run of the main job on the default model."""

import json

from kiln_workbench import sample_path


def test_the_real_model_learns_two_intents_and_is_promoted(wb):
    rows = [json.loads(line) for line in sample_path().read_text().splitlines()]
    rows = [row for row in rows if row["metadata"]["intent"] in ("refund", "login")][:150]
    dataset = wb.datasets.create("support", rows, train_percent=70, validation_percent=0)
    dataset.synthesize("holdout")
    config = {"output_name": "support-v1", "epochs": 1, "batch_size": 4}
    job = wb.train_sft(dataset="support", config=config, post_eval={"suite": "holdout", "min_accuracy": 0.7})

    status = job.wait(timeout=420).status
    [evidence] = status.post_eval_gate_evidence
    assert (status.gate_outcome, wb.adapters.active.name) == ("promoted", "support-v1")
    assert evidence.baseline_accuracy < 0.5
    assert status.training_data.rows == dataset.manifest.split_counts.train
    assert json.loads((job.adapter.path / "adapter_config.json").read_text())["peft_type"] == "LORA"
