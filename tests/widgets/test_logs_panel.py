import pytest

from kiln_workbench.widgets.context import Context
from kiln_workbench.widgets.logs import LogsPanel
from tests.importers.helpers import jsonl, logged

RECORDS = [
    logged(f"Question {n}", "Answer", timestamp=f"2025-03-{n:02}", feedback=n % 2 == 0, session_id=f"s{n}")
    for n in range(1, 25)
]


@pytest.fixture
def panel(wb, tmp_path):
    (tmp_path / "log.jsonl").write_text(jsonl(*RECORDS) + "not JSON\n")
    made = LogsPanel(wb, context=Context(tab="logs", in_app=True))
    made.importer.path.value = str(tmp_path / "log.jsonl")
    click(made, made.importer.submit)
    assert ([problem.line for problem in made.importer.bad_rows.problems], len(wb.logs)) == ([25], 0)
    click(made, made.importer.bad_rows.skip)
    yield made
    made.close()


def click(panel, button):
    panel.wait_idle()
    button.click()
    panel.wait_idle()


def test_all_that_match_are_saved_with_the_filter_and_a_label(wb, panel):
    panel.filters["feedback"].value, panel.filters["until"].value = "positive", "2025-03-10"
    panel.name.value, panel.label.value = "liked", "evaluation"
    click(panel, panel.save)
    dataset = wb.datasets["liked"]
    assert [item.identity["session_id"] for item in dataset.rows("holdout")] == ["s2", "s4", "s6", "s8", "s10"]
    assert dataset.origin["filter"].keys() == {"feedback", "until"}
    assert (panel.context.tab, panel.context.dataset) == ("datasets", "liked")


@pytest.mark.parametrize(("all_but", "saved"), [(False, [2]), (True, [1, *range(3, 25)])])
def test_ticked_entries_are_saved(wb, panel, all_but, saved):
    if all_but:
        panel.grid.select_all()
    panel.grid.select([panel.grid.rows[1]["id"]], not all_but)
    click(panel, panel.save)
    assert [item.input for item in wb.datasets["from-logs"].rows()] == [f"Question {n}" for n in saved]


def test_nothing_is_saved_under_a_filter_that_cannot_be_read(wb, panel):
    panel.filters["since"].value = "last week"
    click(panel, panel.save)
    assert panel.error.code == "invalid_request" and len(wb.datasets) == 0
    panel.filters["since"].value = "2025-03-20"
    panel.wait_idle()
    assert (panel.error, panel.grid.total) == (None, 5)


def test_an_output_is_corrected(wb, panel):
    panel.grid.choose(panel.grid.rows[0]["id"])
    click(panel, panel.entry.correct)
    assert "same as the original" in panel.entry.error.message
    panel.entry.ideal.value = "Better"
    click(panel, panel.entry.correct)
    assert [(each.user, each.original, each.ideal) for each in wb.corrections] == [("Question 1", "Answer", "Better")]
