import json

import pytest
from playwright.sync_api import expect

from kiln_workbench import Workbench
from tests.importers.helpers import chat, jsonl, logged
from tests.widgets.browser import click, field, visit, voila
from tests.widgets.word_model import word_model

HOSTILE = '<img src=x onerror="window.hit=1"> $x^$ and $y$'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("datasets")


@pytest.fixture(scope="module")
def wb(folder):
    workbench = Workbench(folder / "workspace")
    workbench.base_model = word_model(folder / "model")
    return workbench


@pytest.fixture(scope="module")
def page(browser, folder, wb):
    wb.datasets.create("first", [chat("Hi", "Hello")])
    wb.logs.add([logged(HOSTILE, HOSTILE, model=HOSTILE, feedback=HOSTILE)])
    with voila(folder, "from kiln_workbench import Workbench; Workbench().ui()") as url, visit(browser, url) as opened:
        yield opened


def cell(page, text):
    return page.get_by_role("cell", name=text, exact=True).first


def upload(page, path):
    click(page, "Import data")
    page.locator("input[type=file]").first.set_input_files(path)
    expect(page.get_by_text("Read as")).to_be_visible()


def test_a_50_mb_file_is_imported_edited_pruned_and_restored(page, folder, wb):
    path = folder / "large.jsonl"
    path.write_text(jsonl(*(chat(f"Question {n}", f"{n} " + "filler " * 7500) for n in range(1000))))
    assert path.stat().st_size > 50 * 2**20
    upload(page, path)
    click(page, "Import")
    expect(page.get_by_text("1–12 of 1,000")).to_be_visible()
    cell(page, "Question 0").click()
    dataset = wb.datasets["large"]
    assert (dataset.path / "data.jsonl").read_bytes() == path.read_bytes()

    click(page, "Edit")
    field(page, "Output").fill("Shorter")
    click(page, "Save")
    expect(page.get_by_text("Edited row 1.")).to_be_visible()
    for number in (2, 3):
        page.get_by_label(f"Select {number}", exact=True).click()
    expect(page.get_by_text("2 rows selected")).to_be_visible()
    click(page, "Delete")
    click(page, "Delete 2 rows")
    expect(page.get_by_text("1–12 of 998")).to_be_visible()
    click(page, "Undo")
    expect(page.get_by_text("1–12 of 1,000")).to_be_visible()
    assert [item.output[:7] for item in dataset.items([1, 2])] == ["Shorter", "1 fille"]


def test_hostile_text_stays_text_from_import_to_export(page, folder):
    row = chat(HOSTILE, HOSTILE, group_id=HOSTILE, metadata={"tags": [HOSTILE]})
    (folder / "hostile.jsonl").write_text(jsonl(row, row))
    upload(page, folder / "hostile.jsonl")
    expect(cell(page, HOSTILE)).to_be_visible()
    click(page, "Import")
    expect(page.get_by_text("2 rows in 1 component")).to_be_visible()
    cell(page, HOSTILE).click()
    expect(page.locator(".kw-turn:visible")).to_have_text([HOSTILE, HOSTILE])
    click(page, "Export")
    with page.expect_download() as download:
        click(page, "Download")
    assert list(map(json.loads, download.value.path().read_text().splitlines())) == [row, row]

    click(page, "Logs")
    expect(page.get_by_text("Save all 1 as a dataset")).to_be_visible()
    cell(page, HOSTILE).click()
    expect(field(page, "The right output")).to_have_value(HOSTILE)
    assert page.locator(".kw img[src=x], .kw mjx-container").count() == 0
    assert page.evaluate("window.hit") is None
