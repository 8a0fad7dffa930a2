"""Builders of static HTML. Whatever is not already `Markup` is escaped, so users' text stays text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import orjson
from markupsafe import Markup, escape

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.rows import PARTITIONS, ROLES, Message, content_text
from kiln_workbench.views.theme import STYLESHEET, TONES, Tone

if TYPE_CHECKING:
    from kiln_workbench.core.overlap.report import Pair

# Jupyter typesets $...$ in any HTML, except under these classes (MathJax 3 and later, and MathJax 2).
NO_MATH = "mathjax_ignore tex2jax_ignore"
STYLE = Markup(f"<style>{STYLESHEET}</style>")
MAX_TEXT = 20_000

Segments = Iterable[tuple[str, bool]]


def join(*children: object) -> Markup:
    """Children one after another. Lists and generators are flattened, and None is left out."""
    return Markup("").join(
        join(*child) if isinstance(child, list | tuple | Iterator) else escape(child)
        for child in children
        if child is not None
    )


def el(tag: str, *children: object, cls: str | None = None, **attributes: object) -> Markup:
    """Any element. Only `tag` and the attributes' names are trusted."""
    named = {"class": cls, **{name.replace("_", "-"): value for name, value in attributes.items()}}
    written = "".join(f' {name}="{escape(str(value))}"' for name, value in named.items() if value is not None)
    return Markup(f"<{tag}{written}>{join(*children)}</{tag}>")


def flow(*children: object) -> Markup:
    """Blocks, one under another, evenly spaced."""
    return el("div", children, cls=f"kw-flow {NO_MATH}")


def inline(*children: object) -> Markup:
    """Small things on one line, such as a name and its badges."""
    return el("div", (el("span", child) for child in children if child is not None), cls="kw-inline")


def columns(*children: object) -> Markup:
    return el("div", map(flow, children), cls="kw-columns")


def heading(title: object, *beside: object, subtitle: object = None) -> Markup:
    line = inline(el("span", title, cls="kw-heading", role="heading", aria_level=3), *beside)
    return el("div", line, muted(subtitle) if subtitle else None)


def muted(*children: object) -> Markup:
    return el("div", children, cls="kw-muted")


def text(value: str, limit: int = MAX_TEXT) -> Markup:
    """Users' text with its line breaks. Past `limit`, it says how much is not shown."""
    rest = el("span", f"… {len(value) - limit:,} more characters", cls="kw-muted") if len(value) > limit else None
    return el("span", value[:limit], rest, cls="kw-text")


def code(value: object, block: bool = False) -> Markup:
    """Monospace, for hashes, JSON and commands."""
    return el("div", value, cls="kw-code kw-block") if block else el("span", value, cls="kw-code")


def json_block(value: object) -> Markup:
    return code(orjson.dumps(value, option=orjson.OPT_INDENT_2).decode(), block=True)


def details(summary: object, *children: object) -> Markup:
    return el("details", el("summary", summary), flow(*children))


def facts(items: Mapping[str, object]) -> Markup:
    """Names beside their values. A value of None is left out."""
    shown = ((el("div", name), el("div", _shown(value))) for name, value in items.items() if value is not None)
    return el("div", shown, cls="kw-facts")


def table(headers: Sequence[object], rows: Iterable[Sequence[object]]) -> Markup:
    """Columns of numbers are aligned right. Pass an id as text, since whole numbers get thousands separators."""
    body = list(rows)
    classes = ["kw-number" if any(_is_number(row[at]) for row in body) else None for at in range(len(headers))]

    def line(tag: str, cells: Sequence[object]) -> Markup:
        return el("tr", (el(tag, _shown(cell), cls=cls) for cell, cls in zip(cells, classes, strict=True)))

    parts = el("thead", line("th", headers)), el("tbody", (line("td", row) for row in body))
    return el("div", el("table", parts, cls="kw-table"), cls="kw-scroll")


def badge(word: str, tone: Tone | None = None) -> Markup:
    """A partition, state or outcome finds its own colour; any other word is grey."""
    return el("span", word, cls=f"kw-badge kw-{tone or TONES.get(word, 'info')}")


def counts_bar(train: int, validation: int, holdout: int, legend: bool = True) -> Markup:
    counts = dict(zip(PARTITIONS, (train, validation, holdout), strict=True))
    parts = (el("div", cls=f"kw-{name}", style=f"flex:{count:d}") for name, count in counts.items() if count)
    keys = (el("span", el("b", f"{count:,}"), f" {name}", cls=f"kw-dot kw-{name}") for name, count in counts.items())
    title = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    return el("div", el("div", parts, cls="kw-bar", title=title), el("div", keys, cls="kw-legend") if legend else None)


def progress(share: float | None, tone: Tone = "active") -> Markup:
    """`share` runs from 0 to 1; None is work of unknown length."""
    if share is None:
        return el("div", el("div"), cls=f"kw-bar kw-meter kw-unknown kw-{tone}", role="progressbar")
    done = el("div", style=f"width:{share:.1%}")
    return el("div", done, cls=f"kw-bar kw-meter kw-{tone}", role="progressbar", aria_valuenow=f"{share * 100:.0f}")


def tile(label: str, value: object, caption: object = None) -> Markup:
    dot = f" kw-dot kw-{label.lower()}" if label.lower() in PARTITIONS else ""
    parts = el("div", label, cls=f"kw-label{dot}"), el("div", _shown(value), cls="kw-figure")
    return el("div", parts, muted(caption) if caption else None, cls="kw-tile")


def tiles(*each: Markup) -> Markup:
    return el("div", each, cls="kw-tiles")


def note(message: object, tone: Tone = "info", hint: object = None) -> Markup:
    parts = el("div", message, cls="kw-text"), muted(hint) if hint else None
    return el("div", parts, cls=f"kw-note kw-{tone}", role="alert" if tone == "error" else "status")


def error(problem: WorkbenchError) -> Markup:
    return note(problem.message, "error", problem.hint)


def empty(title: object, next_step: object) -> Markup:
    return el("div", el("div", title, cls="kw-heading"), muted(next_step), cls="kw-empty")


def conversation(messages: Iterable[Message]) -> Markup:
    return el("div", map(_turn, messages), cls="kw-turns")


def marked(segments: Segments) -> Markup:
    return el("div", (el("mark", text(part)) if flag else text(part) for part, flag in segments))


def side_by_side(left: tuple[object, object], right: tuple[object, object], *header: object) -> Markup:
    """Two (label, content) halves under an optional header line."""
    halves = (el("div", el("div", label, cls="kw-label"), content) for label, content in (left, right))
    return el("div", inline(*header) if header else None, el("div", halves, cls="kw-sides"), cls="kw-pair")


def pairs(overlaps: Iterable[Pair], example: str = "Suite example", row: str = "Train row") -> Markup:
    """Each overlap, with the words that differ marked. Pass only as many as should be shown."""

    def one(pair: Pair) -> Markup:
        example_words, row_words = map(_tight, pair.marked())
        return side_by_side(
            (f"{example} {pair.example_index}", marked(example_words)),
            (f"{row} {pair.row_number}" + (f" of {pair.source}" if pair.source else ""), marked(row_words)),
            badge(pair.kind, "warning"),
            muted(f"similarity {pair.score:.2f}"),
        )

    return flow(map(one, overlaps))


def loss_mask(segments: Segments) -> Markup:
    """A row as the model reads it, from (text, is it trained on) pieces."""
    key = el("div", el("span", "Loss is computed on the marked text", cls="kw-dot kw-train"), cls="kw-legend")
    return el("div", el("div", marked(segments), cls="kw-code kw-block kw-mask"), key)


def styled(*fragments: object) -> str:
    """What a `_repr_html_` returns."""
    return str(el("div", STYLE, flow(*fragments), cls=f"kw kw-repr {NO_MATH}"))


def document(title: str, *body: object) -> str:
    """A whole page that runs no script and loads nothing."""
    policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
    head = Markup(
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta name="color-scheme" content="light dark"><meta http-equiv="Content-Security-Policy" content="{policy}">'
    )
    page = el("body", flow(el("h1", title, cls="kw-title"), *body), cls="kw kw-page")
    return f"<!doctype html>{el('html', el('head', head, el('title', title), STYLE), page, lang='en')}"


def _tight(segments: Segments) -> Segments:
    """Leaves the space before a marked word unmarked."""
    for part, flag in segments:
        word = part.lstrip() if flag else part
        yield from filter(lambda segment: segment[0], [(part.removesuffix(word), False), (word, flag)])


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _shown(value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) else value


def _turn(message: Message) -> Markup:
    role, said = message["role"], text(content_text(message.get("content")))
    calls = map(_tool_call, message.get("tool_calls") or ())
    return join(
        el("div", role, cls="kw-label"),
        el("div", said, calls, cls=f"kw-turn kw-{role}" if role in ROLES else "kw-turn"),
    )


def _tool_call(call: Any) -> Markup:
    function = call.get("function", call) if isinstance(call, dict) else call
    named = isinstance(function, dict) and "name" in function
    arguments = function.get("arguments", "") if named else function
    written = arguments if isinstance(arguments, str) else orjson.dumps(arguments).decode()
    return el("div", el("b", function["name"]) if named else None, "(", text(written), ")", cls="kw-code")
