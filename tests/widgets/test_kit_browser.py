import hashlib
import random
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.widgets.browser import click, lab, run_all, visit, voila
from tests.widgets.kit_app import HOSTILE

APP = "from tests.widgets.kit_app import KitApp\nKitApp()"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("app")
    (made / "voila.py").write_text("open('ran', 'w')")
    return made


@pytest.fixture(scope="module")
def url(folder):
    with voila(folder, APP) as served:
        yield served


@pytest.fixture(scope="module")
def page(browser, url):
    with visit(browser, url) as opened:
        opened.locator(".kw-grid tbody tr").first.wait_for()
        yield opened


def shows(page, text):
    expect(page.get_by_text(text, exact=True)).to_be_visible()


def get(url, path, **headers):
    connection = HTTPConnection(urlsplit(url).netloc, timeout=60)
    connection.request("GET", path, headers=headers)
    with connection.getresponse() as response:
        return response.status, response.getheader("Location", "")


def test_only_the_token_on_this_host_gets_in(url):
    _, _, path, query, _ = urlsplit(url)
    status, location = get(url, path)
    assert status == 302 and location.startswith("/login")
    assert get(url, f"{path}?token=wrong")[0] == 302
    assert get(url, f"/voila/api/contents?{query}")[0] == 200
    assert get(url, f"/voila/api/contents?{query}", Host="elsewhere.invalid")[0] == 403
    assert get(url, f"{path}?{query}", Host="elsewhere.invalid")[0] == 403
    assert get(url, f"/voila/files/app.ipynb?{query}")[0] == 403


def test_the_kernel_is_this_python_in_the_folder_of_the_command(page, folder):
    shows(page, f"{sys.prefix} in {folder}")
    assert not (folder / "ran").exists()


def test_50_megabytes_go_up_and_come_down_intact(page, tmp_path):
    data = random.Random(0).randbytes(50 * 2**20 + 1)
    (tmp_path / "big.jsonl").write_bytes(data)
    page.locator("input[type=file]").set_input_files(tmp_path / "big.jsonl")
    shows(page, f"big.jsonl {hashlib.sha256(data).hexdigest()}")
    with page.expect_download() as download:
        click(page, "Save")
    assert download.value.suggested_filename == "big.jsonl"
    assert hashlib.sha256(download.value.path().read_bytes()).digest() == hashlib.sha256(data).digest()


def test_a_cancelled_upload_leaves_no_file(page, folder, tmp_path):
    with (tmp_path / "huge.jsonl").open("wb") as file:
        file.truncate(2**30)
    page.locator("input[type=file]").set_input_files(tmp_path / "huge.jsonl")
    expect(page.get_by_text("of 1024.0 MB")).to_be_visible()
    assert list(folder.rglob("huge.jsonl"))
    click(page, "Cancel")
    shows(page, "Drop a file here")
    assert not list(folder.rglob("huge.jsonl"))


def test_hostile_text_stays_text(page):
    expect(page.get_by_text(HOSTILE, exact=True)).to_have_count(5)
    expect(page.locator(".kw img, mjx-container")).to_have_count(0)


def test_the_grid_selects_across_pages_by_mouse_and_keyboard(page):
    page.get_by_label("Select this page").click()
    page.get_by_label("Next page").click()
    shows(page, "4–6 of 30")
    page.locator(".kw-grid tbody tr").first.press("ArrowDown")
    page.keyboard.press("Space")
    shows(page, "kernel has 4")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    shows(page, f"opened {2**53 + 5}")
    click(page, "Select all 30")
    shows(page, "kernel has 30")


def test_the_slider_stops_short_of_an_invalid_split(page):
    page.get_by_label("End of train").hover()
    page.mouse.down()
    page.mouse.move(0, 0)
    page.mouse.up()
    shows(page, "split (1, 89)")
    page.get_by_label("End of train").press("End")
    shows(page, "split (99, 0)")


def test_a_reload_returns_to_the_same_state_and_ends_the_old_kernel(page, url):
    kernel = page.evaluate("JSON.parse(document.getElementById('jupyter-config-data').textContent).kernelId")
    address = f"/api/kernels/{kernel}?{urlsplit(url).query}"
    assert get(url, address)[0] == 200
    click(page, "First card")
    page.wait_for_url("**#card=a%26b")
    page.reload()
    expect(page.get_by_role("button", name="First card")).to_have_attribute("aria-pressed", "true")
    assert get(url, address)[0] == 404


def test_the_kit_works_in_jupyterlab(browser, tmp_path):
    shown = "from IPython.display import HTML; from tests.widgets.kit_app import *; HTML(html.styled(HOSTILE))"
    with lab(tmp_path, APP, shown, "from IPython.display import HTML; HTML('$a$')") as url, visit(browser, url) as page:
        page.set_viewport_size({"width": 1100, "height": 1600})
        run_all(page)
        page.get_by_label("End of train").press("ArrowLeft")
        shows(page, "split (79, 11)")
        shows(page, f"{sys.prefix} in {tmp_path}")
        expect(page.locator("mjx-container")).to_have_count(1)  # Only the last cell's, which shows that MathJax ran.
        expect(page.get_by_text(HOSTILE, exact=True)).to_have_count(6)
