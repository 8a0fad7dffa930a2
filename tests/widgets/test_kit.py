import threading

import pytest
from ipywidgets import Text
from traitlets import TraitError

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.widgets import kit, launch


@pytest.fixture
def panel():
    made = kit.Panel()
    yield made
    made.close()


def held_run(panel, then, **options):
    """Starts work that reports progress and returns "held", once the returned event is set."""
    began, release = threading.Event(), threading.Event()

    def work(progress):
        began.set()
        release.wait(10)
        progress(0.5)
        return "held"

    panel.run(work, then, **options)
    began.wait(10)
    return release


@pytest.mark.parametrize(
    ("options", "expected"), [({}, ["held", 0, 1, 2]), ({"key": "k"}, [2]), ({"key": "k", "live": True}, ["held", 2])]
)
def test_actions_all_run_and_keyed_work_coalesces(panel, options, expected):
    results = []
    release = held_run(panel, results.append, **options)
    for number in range(3):
        panel.run(lambda _, number=number: number, results.append, **options)
    release.set()
    panel.wait_idle()
    assert results == expected


def test_cancel_stops_work_and_frees_its_button(panel):
    results = []
    go = kit.button("Go", lambda: results.append("clicked"))
    release = held_run(panel, results.append, label="Working", disable=[go])
    go.click()
    panel.cancel()
    release.set()
    panel.wait_idle()
    assert (results, go.disabled) == ([], False)
    assert "Cancelled" in panel.notice.value


def test_an_error_shows_its_hint_until_the_same_work_succeeds(panel):
    def refuse(_):
        raise WorkbenchError("no", "<b>Bad</b> seed.", "Use digits.")

    panel.run(refuse, key="preview")
    panel.wait_idle()
    panel.run(lambda _: None, key="other")
    panel.wait_idle()
    assert "&lt;b&gt;Bad" in panel.notice.value and "Use digits." in panel.notice.value
    panel.run(lambda _: None, key="preview")
    panel.wait_idle()
    assert (panel.error, panel.notice.value) == (None, "")


def test_unexpected_errors_show_in_the_nearest_panel(panel):
    inner, box, go = kit.Panel(), Text(), kit.button("Go", lambda: 1 / 0)
    grid = kit.Grid([], lambda *_: 1 / 0, key="n")
    kit.on_change(box, lambda _: 1 / 0)
    inner.set_body(kit.card(go, box, grid))
    panel.set_body(inner)
    for fail in (go.click, grid.reload, lambda: box.set_trait("value", "x"), lambda: inner.run(str, lambda _: 1 / 0)):
        inner.clear_notice()
        fail()
        panel.wait_idle()
        assert isinstance(inner.error, ZeroDivisionError) and panel.error is None


def test_correcting_an_input_takes_its_error_away(panel):
    box = Text()
    kit.on_change(box, int)
    panel.set_body(box)
    box.value = "seven"
    assert isinstance(panel.error, ValueError)
    box.value = "7"
    assert panel.error is None


def test_polling_ends_with_the_panel(panel):
    ticked, threads = threading.Event(), []
    panel.poll(lambda: (threads.append(threading.current_thread()), ticked.set()), seconds=0.01)
    assert ticked.wait(10)
    panel.close()
    threads[0].join(10)
    assert not threads[0].is_alive()


def test_grid_follows_shrinking_data_and_forgets_a_stale_selection(panel):
    rows = [{"n": n} for n in range(25)]
    grid = kit.Grid([], lambda offset, limit: (rows[offset : offset + limit], len(rows)), key="n", page_size=10)
    grid.go_to(20)
    panel.wait_idle()
    grid.select_all()
    grid.select([3], False)
    assert grid.selected_keys() == [n for n in range(25) if n != 3] and grid.selected_count == 24
    del rows[12:]
    grid.reload(keep_place=True)
    panel.wait_idle()
    assert (grid.offset, grid.rows) == (10, rows[10:])
    grid.reload()
    assert grid.selected_keys() == []


@pytest.mark.parametrize("value", [(0, 10), (90, 10), (50, -1)])
def test_the_slider_refuses_an_invalid_split(value):
    with pytest.raises(TraitError):
        kit.SplitSlider(value=value)


def test_an_upload_with_a_gap_is_refused_and_removed(panel):
    delivered = []
    upload = kit.Upload(delivered.append)
    panel.set_body(upload)
    upload._answer({"id": 1, "action": "begin", "fields": {"name": "../a.csv", "size": 4}}, [])
    partial = upload._arriving
    assert partial.name == "a.csv" and partial.parent.name.startswith("kiln-workbench-")
    upload._answer({"id": 2, "action": "end", "fields": {}}, [])
    assert panel.error.code == "upload_interrupted"
    assert not delivered and not partial.parent.exists()


def test_copying_notebooks_keeps_edits(tmp_path):
    copy = launch.copy_notebooks(tmp_path) / "workbench.ipynb"
    assert "Workbench().ui()" in copy.read_text()
    copy.write_text("edited")
    launch.copy_notebooks(tmp_path)
    assert copy.read_text() == "edited"
