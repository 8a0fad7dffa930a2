import io
from html.parser import HTMLParser

import matplotlib
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from kiln_workbench.core.overlap.report import Pair
from kiln_workbench.views import charts, html

HOSTILE = '"><img src=x onerror=alert(1)> $x^$'


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.shape, self.text = [], ""
        self.feed(str(page))

    def handle_starttag(self, tag, attributes):
        self.shape.append((tag, [name for name, _ in attributes]))

    def handle_data(self, data):
        self.text += data


def everything(words):
    call = {"function": {"name": words, "arguments": words}}
    return html.document(
        words,
        html.heading(words, html.badge(words), subtitle=words),
        html.facts({words: words}),
        html.table([words], [[words]]),
        html.tiles(html.tile(words, words, words)),
        html.note(words, "error", words),
        html.empty(words, words),
        html.conversation([{"role": words, "content": words, "tool_calls": [call]}]),
        html.loss_mask([(words, True)]),
        html.el("div", title=words),
    )


@given(st.text("<>&\"'/= abi", min_size=1))
@example(HOSTILE)
def test_text_never_changes_the_markup(words):
    assert Parsed(everything(words)).shape == Parsed(everything("plain")).shape


def test_pairs_mark_the_differing_words():
    shown = html.pairs([Pair(0, 7, "near", 0.9, f"a red {HOSTILE}", f"a blue {HOSTILE}")])
    assert Parsed(shown).text.count(HOSTILE) == 2
    assert [tag for tag, _ in Parsed(shown).shape].count("mark") == 2


def test_long_text_says_what_is_not_shown():
    assert Parsed(html.text("x" * 15, limit=10)).text == "xxxxxxxxxx… 5 more characters"


CHARTS = {
    "split": lambda: charts.SplitChart().draw((0, 0, 0), 80, 10),
    "components": lambda: charts.component_sizes({1: 50, 2000: 1}),
    "no components": lambda: charts.component_sizes({}),
    "lengths": lambda: charts.lengths({"train": [5, 5], "validation": [], "holdout": [5]}),
    "labels": lambda: charts.label_balance({f"{HOSTILE}{n}": {"train": n} for n in range(30)}),
    "losses": lambda: charts.loss_curves({"$x^$": [(1, 2.0)], "_b": [(1, 2.0), (2, 1.0)]}, {"_b": [(2, 1.5)]}),
    "no losses": lambda: charts.loss_curves({"a": []}),
    "accuracies": lambda: charts.accuracies([charts.Accuracy("$x^$", 1, 0.9, 1)], 0.8),
    "confusion": lambda: charts.confusion_matrix(["$x^$", "b"], [[3, 1], [0, 0]]),
}


@pytest.mark.parametrize("name", CHARTS)
def test_charts_are_sharp_transparent_and_literal(name):
    with matplotlib.rc_context({"text.parse_math": True, "figure.facecolor": "red"}):
        chart = CHARTS[name]()
    image = Image.open(io.BytesIO(chart.png))
    assert image.width == 2 * chart.width
    assert image.getpixel((0, 0))[3] == 0
    assert image.getbbox()


def test_a_reused_split_chart_keeps_nothing_of_the_last_drawing():
    reused = charts.SplitChart()
    first = reused.draw((90, 5, 5), 90, 5)
    assert reused.draw((1, 2, 3), 20, 30) == charts.SplitChart().draw((1, 2, 3), 20, 30) != first
