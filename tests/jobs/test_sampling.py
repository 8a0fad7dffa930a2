import pytest

from kiln_workbench import WorkbenchError
from tests.jobs.helpers import QUICK, ROWS, run_here


@pytest.fixture
def source(wb, train):
    dataset = wb.datasets.create("toy", [{**row, "metadata": {"group_id": f"g{at}"}} for at, row in enumerate(ROWS)])
    run_here(train("half", {**QUICK, "epochs": 3, "learning_rate": 3e-3}, dataset="toy"))
    return {item.row_number: item for item in dataset.rows(split="train")}


def test_groups_come_from_train_prompts_and_can_be_trained_on(wb, source, tiny):
    groups = [item.row for item in wb.sample_groups("toy", "groups", k=4, adapter="half").rows()]
    assert len(groups) == len(source)
    for group in groups:
        item = source[group["provenance"]["kiln_dataset_provenance"]["row"]["row_number"]]
        question, answer = item.row["messages"]
        assert (group["messages"], group["group_id"]) == ([question], item.row["metadata"]["group_id"])
        assert len(group["completions"]) == 4
        assert all(one["reward"] == (one["text"].strip() == answer["content"]) for one in group["completions"])

    config = {"base_model": tiny, "base_adapter": "half", "behavior_policy": "recorded", "threads": 1}
    job = run_here(wb.train_grpo(dataset="groups", config=config))
    assert (job.status.state, job.status.adapter_name) == ("completed", f"grpo-{job.id[:8]}")


def test_a_function_may_give_any_finite_reward(wb, source):
    options = {"adapter": "half", "max_prompts": 3}
    made = wb.sample_groups("toy", "lengths", reward=lambda output, example: -len(output), **options)
    completions = [one for item in made.rows() for one in item.row["completions"]]
    assert len(completions) == 12 and all(one["reward"] == -len(one["text"]) for one in completions)
    for reward in (lambda output, example: float("nan"), lambda output: 1):
        with pytest.raises(WorkbenchError, match="reward"):
            wb.sample_groups("toy", "broken", reward=reward, **options)
    assert "broken" not in wb.datasets
