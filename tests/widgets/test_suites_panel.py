import pytest

from kiln_workbench.widgets import SuitesPanel
from kiln_workbench.widgets.suites.panel import FROM_FILE
from tests.jobs.helpers import toy_suite
from tests.widgets.driving import chat, in_view, press, put, settled, words


@pytest.fixture
def panel(wb):
    wb.datasets.create_sample("support")
    panel = settled(SuitesPanel(wb))
    yield panel
    panel.close()


def test_an_empty_workspace_says_what_to_do(wb):
    panel = settled(SuitesPanel(wb))
    assert "No dataset yet" in words(panel) and panel.form.create not in in_view(panel)


def test_the_preview_is_what_gets_made_from_the_holdout(wb, panel):
    preview = panel.form.preview
    assert len(wb.suites) == 0
    assert panel.form.browser.grid.rows[0]["scorer"].startswith("the target's exact text")

    press(panel, panel.form.create)

    assert (panel.suite.name, panel.suite.source_split) == ("support-holdout", "holdout")
    assert (panel.suite.stats, panel.suite.left_out) == (preview.stats, preview.left_out)
    assert panel.browser.grid.total == len(panel.suite)


def test_it_shows_what_is_left_out_and_why(wb, panel):
    asked = "Could you please tell me when my big blue parcel from the north depot is going to arrive"
    support = wb.datasets["support"]
    support.append([chat(f"{asked} here?", "delivery")], label="training")
    support.append([chat(f"{asked} there?", "delivery")], label="evaluation")
    panel.refresh()
    browser = settled(panel).form.browser

    put(panel, browser.view, "left out")

    assert browser.left_out[-1].row_number == len(support)
    assert f"overlaps train row {len(support) - 1}" in browser._cells(browser.left_out[-1])["why"]
    panel.form.options.unfolded = True
    put(panel, panel.form.overlap, "prompt")
    assert len(support) not in [left.row_number for left in browser.left_out]


def test_a_suite_is_replaced_only_after_asking(wb, panel):
    whole = len(press(panel, panel.form.create).suite)
    panel.form.options.unfolded = True
    put(panel, panel.form.max_examples, "30")

    press(panel, panel.form.create)
    assert len(wb.suites["support-holdout"]) == whole
    press(panel, panel.form.confirm.yes)
    assert len(wb.suites["support-holdout"]) == panel.browser.grid.total == 30


def test_a_scorer_that_cannot_be_used_hides_the_preview_until_it_is_mended(panel):
    form = panel.form
    form.scorer.kind.value, form.scorer.argument.value = "Regular expression", "(open"
    panel.wait_idle()
    assert "not a regular expression" in form.error.message and form.browser not in in_view(panel)

    form.scorer.argument.value = "^refund$"
    assert settled(panel).form.browser.grid.rows[0]["scorer"] == "a match for '^refund$'"


def test_tool_strategies_come_first_for_rows_with_tool_calls(wb, panel):
    def calling(number):
        call = {"type": "function", "function": {"name": "find", "arguments": f'{{"order": {number}}}'}}
        row = chat(f"Find order {number}", "")
        row["messages"][1]["tool_calls"] = [call]
        return row

    wb.datasets.create("tools", [calling(number * 37) for number in range(60)])
    panel.form.picker.value = "tools"

    assert settled(panel).form.strategy.value == "tool_call_predict"
    assert "hold tool calls" in words(panel)


def test_a_file_is_imported_with_its_columns_mapped(wb, panel, tmp_path):
    (tmp_path / "exam.csv").write_text("ticket,queue\n<img onerror=x> $x^$,billing\nWhere is it?,shipping\n")
    importer = put(panel, panel.source, FROM_FILE).importer
    importer.sources.kind.value = "Path"
    put(panel, importer.sources.path, str(tmp_path / "exam.csv"))
    importer.reading.columns["input"].value = "ticket"
    put(panel, importer.reading.columns["output"], "queue")

    press(panel, importer.submit)

    assert [example.target for example in wb.suites["exam"].examples] == ["billing", "shipping"]
    panel.browser.grid.choose(0)
    assert "&lt;img onerror=x&gt; $x^$" in panel.browser.opened.value


def test_a_suite_is_deleted_only_after_asking(wb, panel):
    toy_suite(wb)
    panel.refresh()
    press(settled(panel), panel.delete)
    assert "toy" in wb.suites
    assert press(panel, panel.confirm.yes).suite is None and "toy" not in wb.suites
