"""Excel workbooks, with each cell as the text that it stands for."""

from __future__ import annotations

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.importers.records import HeaderTest, Records, RowError, check_unpacked_size, invalid
from kiln_workbench.importers.tables import HEAD_ROWS, Cells, is_filled, known_header, read_table

_DIGITS_FORMAT = re.compile(r"(0+)(?:\.(0+))?(%?)")


@contextmanager
def open_workbook(path: Path, label: str, sheet: str | None, is_header: HeaderTest) -> Iterator[Records]:
    import openpyxl

    with path.open("rb") as file:
        with _damage_reported(label), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which we do not read
            check_unpacked_size(
                label, sum(part.file_size for part in zipfile.ZipFile(file).infolist()), file.seek(0, 2)
            )
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        with closing(book):
            sizes = {each.title: each.max_row or 0 for each in book.worksheets}
            chosen = _named(book, sheet, label) if sheet else _only_table(book, label, is_header)
            records = read_table("xlsx", _rows(chosen, label), label, is_header)
            records.share = lambda number: number / max(sizes[chosen.title], number)
            if len(sizes) > 1:
                records.notes.append(f"Only the sheet {chosen.title!r} was read, of {_titles(book.worksheets)}.")
            yield records


def _named(book: Any, name: str, label: str) -> Any:
    for sheet in book.worksheets:
        if sheet.title.strip().casefold() == name.strip().casefold():
            return sheet
    raise invalid(f"{label} has no sheet called {name!r}.", f"Its sheets are {_titles(book.worksheets)}.")


def _only_table(book: Any, label: str, is_header: HeaderTest) -> Any:
    heads = {
        sheet: list(islice((cells for _, cells in _rows(sheet, label) if is_filled(cells)), HEAD_ROWS))
        for sheet in book.worksheets
    }
    known = [sheet for sheet, head in heads.items() if known_header(head, is_header) is not None]
    sheets = known or [sheet for sheet, head in heads.items() if head] or book.worksheets[:1]
    if len(sheets) != 1:
        raise invalid(f"{label} has data on the sheets {_titles(sheets)}.", 'Choose one with sheet="its name".')
    return sheets[0]


def _titles(sheets: list[Any]) -> str:
    return ", ".join(repr(sheet.title) for sheet in sheets)


def _rows(sheet: Any, label: str) -> Iterator[tuple[int, Cells]]:
    sheet.reset_dimensions()  # some programs record too small a size, which would cut rows off
    with _damage_reported(label):
        for number, cells in enumerate(sheet.iter_rows(), 1):
            if error := next((cell for cell in cells if cell.data_type == "e"), None):
                yield number, RowError(f"cell {error.coordinate} holds the error {error.value}")
            else:
                yield number, [_text(cell) for cell in cells]


def _text(cell: Any) -> str:
    from openpyxl.utils.escape import unescape

    value = cell.value
    if value is None or isinstance(value, str):
        return str(unescape(value or ""))
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ")
    if not isinstance(value, int | float):
        return str(value)
    # A sheet shows 007 and 1.10 by formatting 7 and 1.1.
    if style := _DIGITS_FORMAT.fullmatch(cell.number_format or ""):
        whole, decimals, percent = style.groups("")
        number = round(value * 100, 12) if percent else value
        if isinstance(number, float) and round(number, len(decimals)) != number:
            return f"{number:.15g}{percent}"
        digits, point, fraction = (f"{number:.{len(decimals)}f}" if decimals else str(int(number))).partition(".")
        return f"{digits.zfill(len(whole))}{point}{fraction}{percent}"
    return str(int(value)) if isinstance(value, int) or (value.is_integer() and abs(value) < 1e20) else f"{value:.15g}"


@contextmanager
def _damage_reported(label: str) -> Iterator[None]:
    try:
        yield
    except WorkbenchError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise
        raise invalid(
            f"{label} is damaged, or is a zip archive and not an xlsx workbook ({error}).",
            "Unpack an archive first. Save a workbook again as xlsx or CSV.",
        ) from error
