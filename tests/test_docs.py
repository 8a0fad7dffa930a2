"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[1]
PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]


def python_blocks(page, slow=False):
    """A block marked no-run trains a real model or needs a provider."""
    found = re.findall(r"^```python( no-run)?\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [code for marked, code in found if slow or not marked]


@pytest.mark.parametrize("page", [page for page in PAGES if python_blocks(page, slow=True)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("KILN_WORKBENCH_HOME", raising=False)
    namespace, quick = {"__name__": "__main__"}, python_blocks(page)
    for block in python_blocks(page, slow=True):
        code = compile(block, page.name, "exec")
        if block in quick:
            exec(code, namespace)


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    links = {page: re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()) for page in PAGES}
    assert [(page.name, link) for page in PAGES for link in links[page] if not (page.parent / link).exists()] == []
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in links[PAGES[0]]] == []
