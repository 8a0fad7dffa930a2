"""A researcher's way through the app, from the sample file to a verdict."""

import csv
import re
from contextlib import contextmanager, suppress
from itertools import islice

import orjson
import psutil
from playwright.sync_api import expect

from kiln_workbench import sample_path
from tests.widgets.browser import click, field

VERDICT = re.compile(r"^(Promoted|Kept|Inconclusive|Regression|Demoted|Error): ")
LEAKED_ROWS = 8


def seen(page, text):
    """Waits for the text in the tab on show; the others stay in the page, hidden."""
    found = page.get_by_text(text).locator("visible=true").first
    found.wait_for()
    return found


def upload(page, path):
    page.locator(".kw-drop:visible").locator("xpath=..").locator("input[type=file]").set_input_files(path)


def write_leaky_benchmark(path):
    """Rows of the sample itself, under column names that have to be mapped."""
    with sample_path().open("rb") as lines, path.open("w", newline="", encoding="utf-8") as file:
        turns = (orjson.loads(line)["messages"] for line in islice(lines, 0, LEAKED_ROWS * 50, 50))
        csv.writer(file).writerows([("ticket", "queue"), *((row[-2]["content"], row[-1]["content"]) for row in turns)])
    return path


@contextmanager
def reloading(page, workspace):
    """A worker outlives the kernel that started it, and so is no longer among the server's descendants to stop."""
    workers = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if process.cmdline()[-2:] == ["kiln_workbench.jobs.worker", str(workspace.resolve())]:
                workers.append(process)
    try:
        page.reload()
        yield
    finally:
        for worker in workers:
            with suppress(psutil.NoSuchProcess):
                worker.kill()


def drive(page, folder, at=lambda step: None, patience_seconds=90):
    """Returns the verdict. The app must be open on the empty `folder/workspace`. `at` is called at each step."""
    upload(page, sample_path())
    seen(page, "Read as")
    click(page, "Import")
    seen(page, "Imported")
    at("datasets")

    page.locator(".kw-steps").get_by_role("button", name="Split").click()
    seen(page, "This is the dataset's split.")
    for handle, key, presses in (("End of train", "PageDown", 1), ("Start of holdout", "ArrowLeft", 15)):
        for _ in range(presses):
            page.get_by_label(handle).press(key)
    seen(page, "25% holdout")
    page.get_by_alt_text(re.compile(r"holdout: \d+ \(157 requested")).wait_for()
    click(page, "Apply")
    click(page, "Apply the split")
    seen(page, "Split applied")
    at("split")

    click(page, "Next: make a suite")
    seen(page, "the target's exact text")
    click(page, "Create suite")
    seen(page, "Made support-holdout")
    seen(page, "Gates judged")
    at("suites")

    click(page, "From a file")
    upload(page, write_leaky_benchmark(folder / "benchmark.csv"))
    seen(page, "Say which column")
    field(page, "Column for input").select_option(label="ticket")
    field(page, "Column for output").select_option(label="queue")
    seen(page, "output from 'queue'")
    at("suites-import")
    click(page, "Import suite")
    expect(page.get_by_role("heading", name="benchmark")).to_be_visible()

    click(page, "Next: train")
    seen(page, "Refused. The suite 'benchmark' is not held out")
    seen(page, "Suite example")
    at("train-refusal")
    page.get_by_role("button", name="Copy the dataset without").click()
    seen(page, "the suite is too small")
    suites = field(page, "Suite")
    suites.select_option(label=suites.locator("option", has_text="support-holdout").inner_text())
    seen(page, "the gate needs")
    at("train")

    click(page, "Submit")
    page.get_by_role("button", name="Cancel job").wait_for()
    page.wait_for_url(re.compile("job="))
    address = page.url
    with reloading(page, folder / "workspace"):
        page.get_by_role("heading", name="support-clean-sft").first.wait_for()
        assert page.url == address
        page.get_by_alt_text("Loss by step").wait_for(timeout=patience_seconds * 1000)
        verdict = page.get_by_text(VERDICT).locator("visible=true")
        well_under_way = page.get_by_text(re.compile(r"^(Training, [5-9]\d%|Evaluating)"))
        well_under_way.or_(verdict).first.wait_for(timeout=patience_seconds * 1000)
        at("jobs-running")
        verdict.wait_for(timeout=patience_seconds * 1000)
    seen(page, "Target")
    at("jobs")
    return verdict.inner_text()
