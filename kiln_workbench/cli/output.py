"""Everything that the command line prints. Users' text goes through `plain`, and is never read as markup."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

from kiln_workbench.core.errors import OverlapError, WorkbenchError

if TYPE_CHECKING:
    from kiln_workbench.core.overlap.report import Pair
    from kiln_workbench.core.rows import Progress

# Control characters, marks that reverse the reading direction, and halves of surrogate pairs.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_CHARACTERS_SHOWN = 200
_PAIRS_IN_AN_ERROR = 10
_PIPE_WIDTH = 1000


def plain(value: object) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(value))


def one_line(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _CHARACTERS_SHOWN else f"{line[: _CHARACTERS_SHOWN // 2]} … {line[-100:]}"


def say(*lines: object, to: TextIO | None = None) -> None:
    for line in filter(None, lines):
        print(plain(line), file=to, flush=True)


def print_json(value: object) -> None:
    from pydantic_core import to_jsonable_python

    print(json.dumps(to_jsonable_python(value), indent=2), flush=True)


def show_facts(facts: Mapping[str, object]) -> None:
    known = {name: value for name, value in facts.items() if value is not None}
    width = max(map(len, known))
    say(*(f"{name:<{width}}  {value}" for name, value in known.items()))


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.box import SIMPLE_HEAD
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(name, overflow="fold") for name in headings), box=SIMPLE_HEAD, show_edge=False, padding=0)
    for row in rows:
        table.add_row(*map(Text, map(_cell, row)))
    Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH).print(table)


def show_pairs(pairs: Sequence[Pair], eval_rows: Sequence[int] | None = None, to: TextIO | None = None) -> None:
    for pair in pairs:
        example = f"eval row {eval_rows[pair.example_index]}" if eval_rows else f"example {pair.example_index}"
        row = f"train row {pair.row_number}" + (f" of {pair.source}" if pair.source else "")
        sides = f"  eval:  {one_line(pair.example_text)}", f"  train: {one_line(pair.row_text)}"
        say(f"{example} and {row}: {pair.kind}, {pair.score:.2f}", *sides, to=to)


def show_error(error: WorkbenchError, *, as_json: bool) -> None:
    if as_json:
        print_json({"error": error.to_json()})
        return
    say(f"Error: {error.message}", to=sys.stderr)
    if isinstance(error, OverlapError):
        show_pairs(error.report.pairs[:_PAIRS_IN_AN_ERROR], to=sys.stderr)
        rest = len(error.report) - _PAIRS_IN_AN_ERROR
        say(rest > 0 and f"And {rest:,} more pairs; --json gives them all.", to=sys.stderr)
    say(f"Hint: {error.hint}", to=sys.stderr)


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """On standard error, and only if that is a terminal."""
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(total=1.0, desc=plain(title), bar_format=layout, leave=False, disable=None) as bar:
        yield lambda share: bar.update(share - bar.n)


def _cell(value: object) -> str:
    return "" if value is None else f"{value:,}" if isinstance(value, int) else plain(value)
