import json

from hypothesis import given
from hypothesis import strategies as st

from kiln_workbench.api.overlap import ShownReport
from kiln_workbench.core.overlap.report import OverlapReport, Pair


def differing(example, row):
    sides = Pair(0, 1, "near", 0.9, example, row).marked()
    return [[span.text.strip() for span in side if span.differs] for side in sides]


def test_differing_words_are_marked_and_case_and_punctuation_are_not():
    assert differing("She can't pay 1.5 euros, sadly.", "she cant pay 15 euros today sadly") == [
        ["1.5"],
        ["15", "today"],
    ]
    assert differing("小明去学校", "小红去学校") == [["明"], ["红"]]


@given(st.text(), st.text())
def test_marking_keeps_both_texts_whole(example, row):
    sides = Pair(0, 1, "near", 0.9, example, row).marked()
    assert ["".join(span.text for span in side) for side in sides] == [example, row]


def test_a_report_counts_its_pairs():
    found = [
        Pair(0, 7, "prompt", 1, "a", "a"),
        Pair(2, 7, "near", 0.9, "b", "a"),
        Pair(2, 3, "near", 1, "b", "b", "v1"),
    ]
    report = OverlapReport(found, "near", 5, 1000)
    assert (len(report), report.example_indices, report.row_numbers) == (3, [0, 2], [7])
    assert report.summary == "2 of 5 examples overlap 2 rows at level near (pairs: 2 near, 1 prompt)."
    assert report.to_pandas()["source"].tolist() == ["", "", "v1"]
    assert json.loads(json.dumps(report.to_json()))["pairs"][1]["row_number"] == 7


def test_a_clean_report_is_false_and_keeps_its_columns():
    report = OverlapReport([], "near", 1, 1000)
    assert not report
    assert report.summary == "No overlap between 1 example and 1,000 rows at level near."
    assert list(report.to_pandas()) == ["example_index", "row_number", "kind", "score", "example_text", "row_text"]


def test_the_notebook_view_is_escaped_and_short():
    pair = Pair(0, 1, "<i>", 1, "<script>" + " word" * 50, "<img src=x>", "<b>")
    html = ShownReport([pair] * 500, "near", 1, 1)._repr_html_()
    assert not any(tag in html for tag in ("<script", "<img", "<b>", "<i>"))
    assert "490 more" in html
    assert html.count("similarity") == 10
