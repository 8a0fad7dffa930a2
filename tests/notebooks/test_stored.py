import nbformat

from kiln_workbench.widgets.launch import shipped_notebooks


def test_the_notebooks_are_valid_and_hold_no_outputs():
    notebooks = {path.stem: nbformat.read(path, 4) for path in shipped_notebooks().glob("*.ipynb")}
    assert set(notebooks) == {"workbench", "leak_audit", "tutorial", "experiment"}
    for notebook in notebooks.values():
        nbformat.validate(notebook)
        assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
