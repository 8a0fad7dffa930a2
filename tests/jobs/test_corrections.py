import pytest

from kiln_workbench import OverlapError, WorkbenchError
from tests.jobs.helpers import QUICK, ROWS, gate, run_here

ACTIVE = {"dataset": "corrections:active"}


def test_corrections_are_marked_only_when_their_job_completes(wb, train):
    first = wb.corrections.add("my parcel", "shipping", original="billing")
    train("cancelled", QUICK, **ACTIVE).cancel()
    job = train("v1", QUICK, **ACTIVE)
    later = wb.corrections.add("my invoice", "billing")
    assert wb.corrections.active() == [first, later]
    run_here(job)
    assert wb.corrections.active() == [later]
    assert wb.corrections[first.id].trained_into == job.id


def test_correcting_a_held_out_example_spends_the_suite(wb, train):
    wb.datasets.create("toy", [{**row, "session_id": f"s{at}"} for at, row in enumerate(ROWS)])
    suite = wb.datasets["toy"].synthesize("toy", overlap="prompt", system_prompt="Be brief.")
    job = run_here(train("v1", {**QUICK, "learning_rate": 1e-9}, gate(), dataset="toy"))
    correction, example = wb.corrections.add_example(job, 0), suite.examples[0]
    assert correction.row == {
        "messages": [
            {"role": "system", "content": "Be brief."},
            *example.messages,
            {"role": "assistant", "content": example.target},
        ],
        "session_id": example.provenance.row.session_id,
    }
    with pytest.raises(OverlapError):
        train("v2", QUICK, gate(), **ACTIVE)
    assert len(wb.jobs) == 1


def test_a_row_keeps_its_context_and_ids_but_teaches_only_the_ideal(wb):
    turns = [("user", "hi"), ("assistant", "go away"), ("user", "add 1"), ("assistant", "no")]
    row = {"messages": [{"role": role, "content": text} for role, text in turns], "metadata": {"group_id": "g"}}
    correction = wb.corrections.add_row(row, '{"tool_calls":[{"arguments":{"a":1},"name":"add"}]}')
    _, earlier, _, taught = correction.row["messages"]
    assert (correction.original, correction.row["group_id"], earlier["weight"]) == ("no", "g", 0)
    assert taught["tool_calls"][0]["function"] == {"name": "add", "arguments": {"a": 1}}


def test_correcting_a_prompt_again_replaces_the_answer(wb):
    wb.corrections.add("<b>hi</b>", "one")
    wb.corrections.add("<b>hi</b>", "two")
    assert list(wb.corrections.to_pandas().ideal) == ["two"]
    assert "&lt;b&gt;hi" in wb.corrections._repr_html_()


@pytest.mark.parametrize(
    ("prompt", "ideal"), [(" ", "a"), (None, "a"), ([{"role": "x"}], "a"), ("q", " "), ("q", "was ")]
)
def test_a_useless_correction_is_refused(wb, prompt, ideal):
    with pytest.raises(WorkbenchError):
        wb.corrections.add(prompt, ideal, original="was")
    assert len(wb.corrections) == 0
