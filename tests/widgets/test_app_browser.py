from kiln_workbench import Workbench
from kiln_workbench.widgets.launch import shipped_notebooks
from tests.widgets.browser import visit, voila_notebook
from tests.widgets.whole_way import drive


def test_from_a_file_to_a_verdict_under_voila(browser, tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    wb = Workbench(tmp_path / "workspace")
    wb.base_model = tiny

    with voila_notebook(tmp_path, shipped_notebooks() / "workbench.ipynb") as url, visit(browser, url) as page:
        verdict = drive(page, tmp_path)

    (job,) = wb.jobs
    cleaned = wb.datasets["support-clean"].manifest
    assert verdict == job.status.post_eval_verdict
    assert cleaned.split_config.percents == (70, 5, 25)
    assert job.status.training_data.rows == cleaned.split_counts.train
    assert not wb.datasets["support-clean"].check_overlap("benchmark", split=None)
    assert (job.detail.suite_name, job.detail.min_accuracy, job.detail.epoch) == ("support-holdout", 0.8, 1)
