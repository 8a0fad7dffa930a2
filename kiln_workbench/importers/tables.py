"""Rows of cells, from a CSV file or a sheet, as records under their header."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from kiln_workbench.importers.records import HeaderTest, Record, Records, RowError, invalid

Cells = list[str] | RowError
HEAD_ROWS = 40
_MAX_TITLE_ROWS = 12


def is_filled(cells: Cells) -> bool:
    return isinstance(cells, RowError) or bool("".join(cells).strip())


def known_header(head: list[Cells], is_header: HeaderTest) -> int | None:
    rows = enumerate(head[: _MAX_TITLE_ROWS + 1])
    return next((at for at, cells in rows if isinstance(cells, list) and is_header(_names(cells))), None)


def usual_width(head: list[Cells]) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many rows have it."""
    widths = Counter(_width(cells) for cells in head if isinstance(cells, list))
    return max(widths.items(), key=lambda pair: (pair[1], pair[0]), default=(0, 0))


def read_table(container: str, rows: Iterable[tuple[int, Cells]], label: str, is_header: HeaderTest) -> Records:
    filled = (row for row in rows if is_filled(row[1]))
    head = list(islice(filled, HEAD_ROWS))
    head_cells = [cells for _, cells in head]
    at = known_header(head_cells, is_header)
    if at is None:
        width, _ = usual_width(head_cells)
        at = next((at for at, cells in enumerate(head_cells) if isinstance(cells, list) and _width(cells) >= width), 0)
    if not head or isinstance(header := head_cells[at], RowError):
        return Records(container, ((number, cells, None) for number, cells in head))

    unit = "row" if container == "xlsx" else "line"
    names = _names(header)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise invalid(
            f"{label} has more than one column called {repeated[0]!r} on {unit} {head[at][0]}.",
            "Give each column its own name.",
        )
    notes = [
        f"{unit.title()} {number} is above the header and was not imported: {_shown(cells)}"
        for number, cells in head[:at]
    ]
    # A sheet does not store its empty last cells, but in text a missing or extra cell may have shifted the others.
    expected = None if container == "xlsx" else _expected_length(header, head_cells[at + 1 :])
    items = _records(chain(head[at + 1 :], filled), header, expected, notes)
    return Records(container, items, unit, names, notes)


def _records(
    rows: Iterable[tuple[int, Cells]], header: list[str], expected: int | None, notes: list[str]
) -> Iterator[Record]:
    names, repeats = _names(header), 0
    width = len(names)
    for number, cells in rows:
        if isinstance(cells, RowError):
            yield number, cells, None
        elif cells == header:
            if not repeats:
                notes.append(f"The header is repeated, first at {number}; the repeats were not imported.")
            repeats += 1
        elif len(cells) == expected == width or (expected in (None, len(cells)) and _width(cells) <= width):
            yield number, dict(zip(names, chain(cells, [""] * (width - len(cells))), strict=False)), None
        else:
            count = len(cells) if expected not in (None, len(cells)) else _width(cells)
            cause = f"it has {count} cell{'s' * (count != 1)} where the header has {width}"
            advice = "; put quotes around a cell that holds the separator" if expected and count > width else ""
            yield number, RowError(cause + advice), None


def _expected_length(header: list[str], rows: list[Cells]) -> int:
    """Some programs end each data line with a separator, and not the header."""
    ends = {(len(cells), cells[-1]) for cells in rows if isinstance(cells, list)}
    return len(header) + 1 if ends == {(len(header) + 1, "")} and len(rows) > 1 else len(header)


def _width(cells: list[str]) -> int:
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1].strip()), 0)


def _names(header: list[str]) -> list[str]:
    return [name.strip() or f"column_{at}" for at, name in enumerate(header[: _width(header)], 1)]


def _shown(cells: Cells) -> str:
    return str(cells) if isinstance(cells, RowError) else repr(" ".join(filter(None, cells))[:80])
