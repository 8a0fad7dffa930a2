import csv
import io
from datetime import datetime

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kiln_workbench.core.rows import output_of
from tests.importers.helpers import Importer, chat

ROWS = [chat("Hi, you", "Hello"), chat("Bye", "See\nyou")]


@pytest.mark.parametrize(
    "content",
    [
        'input,output\n"Hi, you",Hello\nBye,"See\nyou"',
        '\ufeff Input ,OUTPUT\r\n"Hi, you",Hello\r\n,\r\n\r\nBye,"See\nyou"\r\n',
        'input;output\nHi, you;Hello\nBye;"See\nyou"\n',
        'input\toutput\nHi, you\tHello\nBye\t"See\nyou"\n',
        'input|output\nHi, you|Hello\nBye|"See\nyou"\n',
        'sep=:\ninput:output\nHi, you:Hello\nBye:"See\nyou"\n',
        'Greetings, March\nMade by,Ann\n\ninput,output\n"Hi, you",Hello\nBye,"See\nyou"\n',
        'input, output\n"Hi, you", Hello\nBye, "See\nyou"\n',
        'input,output,,\n"Hi, you",Hello,,\nBye,"See\nyou",,\n',
        'input,output\n"Hi, you",Hello,\nBye,"See\nyou",\n',
        ',input,output\n,"Hi, you",Hello\n,Bye,"See\nyou"\n',
        'input,output\n"Hi, you",Hello\ninput,output\nBye,"See\nyou"\n',
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_rows(load, content):
    assert load(content) == ROWS


def test_outputs_that_look_like_missing_values_or_numbers_stay_as_typed(load):
    outputs = ["NA", "null", "None", "007", "1.10", " padded "]
    assert list(map(output_of, load("input,output\n" + "".join(f"q,{text}\n" for text in outputs)))) == outputs


def test_a_decimal_comma_under_a_title_row(load):
    assert load("Preisliste\nInput;Output\nPreis?;1,5\n") == [chat("Preis?", "1,5")]
    assert "Preisliste" in load.report.notes[0]


def test_long_ids_stay_apart(load):
    rows = load("input,output,Group ID\na,b,9007199254740993\nc,d,9007199254740992\n")
    assert [row["group_id"] for row in rows] == ["9007199254740993", "9007199254740992"]


def test_a_row_with_the_wrong_number_of_cells_is_never_misread(load):
    problems = load.problems('input,output,note\n"two\nlines",b,c\nPreis?,1,5,\nshort,row\nPreis?,1,5,x\n')
    assert {line: cause[:14] for line, cause in problems.items()} == {
        4: "it has 4 cells",
        5: "it has 2 cells",
        6: "it has 4 cells",
    }
    assert load.problems("input,output,\na,b,\nPreis?,1,5\n").keys() == {3}


def test_an_unclosed_quote_does_not_swallow_later_rows(load):
    for rest in ("c,d\n", 'c,d\n"e, f",g\nh,i\n'):
        error = load.error(f'input,output\nx,y\na,"b\n{rest}', invalid_row_policy="skip")
        assert error.problems[0].line == 3
        assert "quote" in error.problems[0].cause


def test_quotes_can_be_plain_text(load):
    content = 'input\toutput\n"Hi" he said\tb\nc\td\n'
    assert "quotes=False" in load.problems(content)[2]
    assert load(content, quotes=False)[0] == chat('"Hi" he said', "b")


def test_two_columns_with_one_name_are_refused(load):
    assert "'note'" in load.error("input,output,note,note\na,b,c,d\n").message


cells = st.text(st.sampled_from('ab ,;"\n\r\t|é\u2028'), min_size=1).filter(str.strip)


@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=6), st.sampled_from(",;\t|"))
def test_whatever_a_csv_writer_writes_is_read_back(tmp_path_factory, pairs, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("input", "output"), *pairs])
    assert Importer(tmp_path_factory.getbasetemp())(text.getvalue()) == [chat(*pair) for pair in pairs]


def workbook(formats=None, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    for cell, number_format in (formats or {}).items():
        sheet[cell].number_format = number_format
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_a_sheets_cells_are_read_as_they_show(load):
    values = ["NA", 7, 1.1, 0.25, 42.0, 0.1 + 0.2, True, datetime(2025, 3, 1), "a_x000D_b"]
    rows = [["Answers"], [], ["Input", "Output", "Note"], *(["q", value] for value in values)]
    content = workbook({"B5": "000", "B6": "0.00", "B7": "0%"}, data=rows)
    shown = ["NA", "007", "1.10", "25%", "42", "0.3", "TRUE", "2025-03-01", "a\rb"]
    assert list(map(output_of, load(content))) == shown


def test_a_cell_error_is_a_bad_row(load):
    assert load.problems(workbook(data=[["input", "output"], ["a", "#DIV/0!"]])) == {
        2: "cell B2 holds the error #DIV/0!"
    }


def test_a_sheet_is_chosen_only_when_there_is_no_doubt(load):
    table = [["input", "output"], ["a", "b"]]
    assert load(workbook(about=[["Read me"]], data=table)) == [chat("a", "b")]
    assert "'about'" in load.report.notes[0]
    two = workbook(train=table, test=[["input", "output"], ["c", "d"]])
    assert load(two, sheet="Test") == [chat("c", "d")]
    assert "'train', 'test'" in load.error(two).message
    assert "'train', 'test'" in load.error(two, sheet="dev").hint
