"""Real servers on loopback, and Chromium to drive them."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_SECONDS = 60
expect.set_options(timeout=30_000)


def write_notebook(path, *cells):
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    path.parent.mkdir(parents=True, exist_ok=True)
    code = [nbformat.v4.new_code_cell(cell) for cell in cells]
    nbformat.write(nbformat.v4.new_notebook(cells=code, metadata={"kernelspec": kernel}), path)
    return path


@contextmanager
def server(call, folder):
    """Runs `launch.<call>` in `folder`, whose `workspace` it uses, and yields the first URL that it prints."""
    log = folder / "server.log"
    env = {
        **os.environ,
        "KILN_WORKBENCH_HOME": str(folder / "workspace"),
        "PYTHONPATH": str(Path(__file__).parents[2]),
        **{name: str(folder / ".jupyter") for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")},
    }
    program = f"from pathlib import Path; from kiln_workbench.widgets import launch; launch.{call}"
    with log.open("w") as output:
        process = subprocess.Popen([sys.executable, "-Pc", program], cwd=folder, env=env, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (found := re.search(r"http://127\.0\.0\.1:\d+/\S+token=\w{48}", log.read_text())):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield found.group()
    finally:
        _stop(process)


def _stop(process):
    started = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
    process.terminate()
    try:
        process.wait(20)
    finally:
        process.kill()
        for child in started:
            if child.is_running():
                child.kill()


def voila(folder, *cells):
    """Serves a notebook of these cells."""
    return voila_notebook(folder, write_notebook(folder / "app.ipynb", *cells))


def voila_notebook(folder, notebook):
    return server(f"serve_notebooks([Path({str(notebook)!r})], 0, False)", folder)


def lab(folder, *cells, dark=False):
    """JupyterLab, open on the workbench notebook, or on these cells in its place. Follow with `run_all`."""
    if cells:
        write_notebook(folder / "workspace/notebooks/workbench.ipynb", *cells)
    settings = folder / ".jupyter/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True, exist_ok=True)
    (settings / "themes.jupyterlab-settings").write_text(f'{{"theme": "JupyterLab {"Dark" if dark else "Light"}"}}')
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false", "checkForUpdates": false}')
    (folder / ".jupyter/jupyter_lab_config.json").write_text('{"LabApp": {"extension_manager": "readonly"}}')
    return server("open_lab(Path('workspace'), 0, False)", folder)


def run_all(page):
    page.get_by_text(re.compile(r"\| Idle")).wait_for()
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.get_by_text("Run All Cells", exact=True).click()


@contextmanager
def chromium():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@contextmanager
def visit(browser, url, width=1100, height=900):
    """A page in a fresh profile."""
    with browser.new_context(viewport={"width": width, "height": height}) as context:
        context.set_default_timeout(PATIENCE_SECONDS * 1000)
        page = context.new_page()
        page.goto(url)
        yield page


def field(page, label):
    """The input under a `kit.field` label."""
    labelled = page.locator(".kw-field:visible").filter(has=page.get_by_text(label, exact=True))
    return labelled.locator("input, select, textarea")


def click(page, text):
    page.get_by_role("button", name=text, exact=True).click()


def screenshot(page, path):
    """The whole of the outermost panel. Jupyter scrolls inside the page, so the window is made tall enough first."""
    panel, size = page.locator(".kw-panel").first, page.viewport_size
    page.set_viewport_size({**size, "height": int(panel.bounding_box()["height"]) + 400})
    page.wait_for_timeout(400)
    panel.screenshot(path=path)
    page.set_viewport_size(size)
