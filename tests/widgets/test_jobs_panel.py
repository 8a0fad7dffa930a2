"""The Jobs and Adapters panels, and the app that joins them to the rest."""

import pytest

from kiln_workbench.widgets import AdaptersPanel, JobsPanel
from kiln_workbench.widgets.app import TABS, App
from tests.jobs.helpers import LEARNS, QUICK, ROWS, gate, run_here, run_one_stage, toy_suite, until
from tests.models.tiny import toy_rows, turn
from tests.widgets.driving import in_view, press, put, settled, words


@pytest.fixture
def app(wb, queued_only):
    app = settled(App(wb))
    yield app
    app.close()


@pytest.fixture
def submit(wb, queued_only):
    toy_suite(wb)
    wb.datasets.create("toys", ROWS, label="training").append(toy_rows(3, 200), label="evaluation")

    def submit(name, config=QUICK, **request):
        return wb.train_sft(dataset="toys", config={"output_name": name, **config}, **request)

    return submit


def turn_to(app, tab):
    app.tabs.value = tab
    app.refresh()
    return settled(app).panel(tab)


def test_every_tab_opens_alone_on_an_empty_workspace(app):
    for tab in TABS:
        panel = turn_to(app, tab)
        assert [each for each in TABS if app.panel(each) in in_view(app)] == [tab] and words(panel)


def test_a_reload_returns_to_the_same_tab_dataset_and_job(wb, app, submit):
    older, _ = submit("older"), submit("newer")
    wb.datasets.create_sample()
    app.context.go("jobs", dataset="toys", job=older.id)

    reloaded = settled(App(wb))
    reloaded.page_state._on_show(settled(app).page_state.state)

    assert (settled(reloaded).tabs.value, reloaded.context.dataset) == ("jobs", "toys")
    assert reloaded.panel("jobs").job == older
    reloaded.page_state._on_show({"tab": "<nowhere>", "job": "../gone"})
    assert settled(reloaded).panel("jobs").job.status.adapter_name == "newer"
    reloaded.close()


def test_a_job_is_followed_to_its_verdict_and_an_output_is_corrected(wb, app, submit):
    job = submit("<b>v1", LEARNS, post_eval=gate())
    panel = turn_to(app, "jobs")
    card = panel.cards.items[0][1]
    assert all(part in card for part in ("&lt;b&gt;v1", "queued", "toys", "train", "96 rows"))

    run_one_stage(job)
    until(lambda: "Loss by step" in panel.detail.loss.value)
    assert "running" in panel.detail.heading.value
    run_here(job)
    until(lambda: "Confusion matrix" in panel.detail.pages["Breakdown"].value)

    assert "Promoted: &lt;b&gt;v1 passed" in words(settled(app)) and "first gate" in words(app)
    hashes = [value for name, value in job.status.training_data if name.endswith("sha256")]
    put(app, panel.detail.view, "Provenance")
    assert all(value in words(app) for value in [*hashes, job.result.suite_hash])

    examples = put(app, panel.detail.view, "Examples").panel("jobs").detail.examples
    put(app, examples.filter, "Improved")
    assert examples.grid.total == len(job.examples("improved")) > 0
    examples.grid.choose(index := examples.grid.rows[2]["index"])
    examples.correcting.unfolded = True
    put(app, examples.ideal, "escalate")
    press(app, examples.save)
    assert [(each.user, each.ideal) for each in wb.corrections] == [(job.examples()[index].input, "escalate")]

    press(app, turn_to(app, "adapters").corrections.train)
    assert app.panel("train").request["dataset"] == "corrections:active"


def test_a_job_is_cancelled_and_deleted_only_after_asking(wb, app, submit):
    job = submit("v1")
    detail = turn_to(app, "jobs").detail
    press(app, detail.cancel_job)
    assert not job.status.finished
    assert "cancelled" in words(press(app, detail.confirm.yes)) and job.status.finished

    press(press(app, detail.delete), detail.confirm.yes)
    assert len(wb.jobs) == 0 and "No jobs yet" in words(app)


def test_adapters_are_compared_without_training_and_jobs_with_each_other(wb, app, submit):
    toy_suite(wb, "short", count=25)
    run_here(submit("first", post_eval={"suite": "toy", "data_scope": "train-set-eval"}))
    run_here(submit("second", post_eval=gate("short", min_accuracy=None)))
    wb.suites.create("seen", ROWS[:25])
    suites = turn_to(app, "suites")
    press(app, suites.evaluating.title)
    suites.evaluation.models.select(["second", "first"])

    job = run_here(press(app, suites.evaluation.submit).panel("suites").evaluation.job)

    jobs = turn_to(app, "jobs")
    assert job.status.adapters == [None, "first", "second"] and jobs.job == job
    assert jobs.detail.examples.grid.total == 25
    assert "trained on rows that overlap" in words(app) and "diagnostic" in jobs.cards.items[0][1]
    press(app, jobs.compare.title)
    assert "different suites" in words(app)
    assert [row["outcome"] for row in jobs.comparing.grid.rows] == ["completed", "diagnostic"]
    jobs.comparing.grid.select([wb.adapters["first"].job_id])
    assert "different suites" not in words(settled(app))


def test_an_adapter_is_tried_deactivated_continued_and_deleted(wb, app, submit):
    run_here(submit("v1", LEARNS))
    panel = press(app, turn_to(app, "jobs").detail.try_adapter).panel("adapters")
    question, answer = (message["content"] for message in toy_rows(1)[0]["messages"])
    put(app, panel.prompt, question)
    assert answer in press(app, panel.ask).panel("adapters").answer.value

    press(app, panel.deactivate)
    assert wb.adapters.active is None
    press(app, panel.activate)
    assert wb.adapters.active.name == "v1"

    request = press(app, panel.carry_on).panel("train").request
    assert request["config"]["base_adapter"] == request["post_eval"]["baseline"] == "v1"

    press(app, turn_to(app, "adapters").deactivate)
    press(press(app, panel.delete), panel.confirm.yes)
    assert len(wb.adapters) == 0 and "base_adapter" not in turn_to(app, "train").request["config"]


def test_alone_the_panels_load_themselves_and_lead_nowhere_else(wb, queued_only):
    rows = [{"messages": [turn("system", "Be\nbrief."), *row["messages"]]} for row in ROWS[:4]]
    job = run_here(wb.train_sft(examples=rows, config=QUICK))

    jobs, adapters = settled(JobsPanel(wb)), settled(AdaptersPanel(wb))

    assert jobs.job == job and "Trained, with no evaluation" in words(jobs)
    assert (adapters.adapter, adapters.system.value) == (job.adapter, "Be\nbrief.")
    assert jobs.detail.try_adapter not in in_view(jobs) and adapters.carry_on not in in_view(adapters)
    jobs.close()
