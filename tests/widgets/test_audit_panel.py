import pytest

from kiln_workbench.widgets import AuditPanel
from kiln_workbench.widgets.audit.findings import PAGE_SIZE
from tests.widgets.audit_files import write_files


@pytest.fixture
def panel(tmp_path, monkeypatch):
    monkeypatch.setenv("KILN_WORKBENCH_HOME", str(tmp_path / "unwanted"))
    made = AuditPanel(files_only=True)
    made.train.path.value, made.eval.path.value = map(str, write_files(tmp_path))
    made.wait_idle()
    yield made
    made.close()


def look(panel):
    panel.wait_idle()
    panel.start.click()
    panel.wait_idle()
    return panel.audit


def test_two_files_are_mapped_compared_and_paged_with_no_workspace(panel, tmp_path):
    assert panel.start.disabled and "Choose the column" in panel.eval.head.value
    panel.eval.reading.columns["input"].value = "b"
    assert list(look(panel).to_pandas().eval_row_number) == list(range(1, 9))

    pairs = panel.findings.pairs
    assert "<mark>" in pairs.page.value and "&lt;img" in pairs.page.value and "<img" not in pairs.page.value
    assert "80.0%" in panel.findings.summary.value
    pairs.next.click()
    assert pairs.shown == panel.audit.comparisons[0].report.pairs[PAGE_SIZE:]
    assert not (tmp_path / "unwanted").exists()


def test_findings_go_when_the_question_changes(panel):
    panel.eval.reading.columns["input"].value = "b"
    assert look(panel)
    panel.level.value = "prompt"
    assert panel.audit is None
    assert len(look(panel)) == 0 and "No overlap" in panel.findings.summary.value


def test_a_missing_file_is_explained_beside_its_path(panel, tmp_path):
    panel.eval.reading.columns["input"].value = "b"
    panel.train.path.value = str(tmp_path / "absent.jsonl")
    panel.wait_idle()
    assert "absent.jsonl" in panel.train.error.message and panel.start.disabled


def test_bad_rows_stop_it_unless_skipped_and_then_the_audit_says_so(panel):
    panel.eval.reading.columns["input"].value = "b"
    with panel.train.file.open("a") as file:
        file.write("{broken\n")
    assert look(panel) is None and "line 9" in panel.error.message
    panel.skip_bad_rows.value = True
    assert "Not compared: 1 bad row of train.jsonl" in look(panel).view()
    assert "Not compared" in panel.findings.summary.value


def test_a_dataset_is_audited_until_it_changes(wb):
    dataset, panel = wb.datasets.create_sample(), AuditPanel(wb)
    assert look(panel).summary == dataset.audit().summary and panel.findings.pairs.shown
    panel.refresh()
    panel.wait_idle()
    assert panel.audit

    dataset.resplit(link="near")
    panel.refresh()
    panel.wait_idle()
    assert panel.audit is None and len(look(panel)) == 0
    panel.close()
