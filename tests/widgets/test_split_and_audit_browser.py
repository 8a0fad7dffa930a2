from playwright.sync_api import expect

from kiln_workbench import Workbench
from kiln_workbench.widgets.launch import shipped_notebooks
from tests.widgets.audit_files import HOSTILE, write_files
from tests.widgets.browser import click, field, lab, run_all, visit, voila_notebook


def test_the_chart_follows_the_slider_in_jupyterlab(browser, tmp_path):
    dataset = Workbench(tmp_path / "workspace").datasets.create_sample()
    cell = "from kiln_workbench.widgets import SplitPanel\nSplitPanel()"
    with lab(tmp_path, cell) as url, visit(browser, url) as page:
        run_all(page)
        page.get_by_alt_text(f"train: {dataset.manifest.split_counts.train} (").wait_for()
        page.get_by_label("End of train").press("PageDown")
        counts = dataset.preview_split(train_percent=60, validation_percent=15).counts
        page.get_by_alt_text(f"train: {counts.train} ({0.6 * len(dataset):.0f} requested)").wait_for()

        click(page, "Apply")
        click(page, "Apply the split")
        page.get_by_text("Split applied.").wait_for()
    assert dataset.manifest.split_counts == counts


def test_two_files_go_through_the_leak_audit_app(browser, tmp_path):
    train, eval = write_files(tmp_path)
    with voila_notebook(tmp_path, shipped_notebooks() / "leak_audit.ipynb") as url, visit(browser, url) as page:
        page.locator("input[type=file]").nth(0).set_input_files(train)
        page.locator("input[type=file]").nth(1).set_input_files(eval)
        field(page, "Column for input").select_option("b")
        click(page, "Look for leaks")
        expect(page.locator(".kw-pair").first).to_contain_text(HOSTILE)
        expect(page.locator(".kw-pair mark").first).to_have_text("Kindly")
        with page.expect_download() as download:
            click(page, "Download as HTML")
        assert download.value.path().read_text().count('class="kw-pair"') == 8
    assert not (tmp_path / "workspace").exists()
