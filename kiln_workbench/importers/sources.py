"""Finds out what kind of thing a source is, and opens it as records."""

from __future__ import annotations

import codecs
import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import BinaryIO

from kiln_workbench.importers.csv_files import read_csv
from kiln_workbench.importers.frames import open_parquet, read_object
from kiln_workbench.importers.json_files import read_json, read_raw
from kiln_workbench.importers.options import ImportOptions, Source
from kiln_workbench.importers.records import UNPACKED_RATIO, HeaderTest, Records, check_unpacked_size, invalid
from kiln_workbench.importers.workbooks import open_workbook

_HEAD_CHARS = 2**17
_GZIP, _ZIP, _PARQUET, _OLD_EXCEL = b"\x1f\x8b", b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{\]])')
_SAVE_AS_UTF8 = 'Save it as UTF-8 (in Excel, "CSV UTF-8"), or as JSONL, xlsx or Parquet.'


def user_path(path: str | os.PathLike[str]) -> Path:
    """Path.expanduser raises for a name that only looks like a home folder, such as Excel's ~$book.xlsx."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def path_of(source: Source) -> Path | None:
    return user_path(source) if isinstance(source, str | os.PathLike) else None


def is_plain_text(magic: bytes) -> bool:
    return not magic.startswith((_GZIP, _ZIP, _PARQUET, _OLD_EXCEL, codecs.BOM_UTF8))


def label_of(source: Source, label: str | None) -> str:
    path = path_of(source)
    return label or (path.name if path else f"the {type(source).__name__}")


@contextmanager
def open_source(
    source: Source, label: str, options: ImportOptions, is_header: HeaderTest, *, whole: bool
) -> Iterator[Records]:
    """`whole` says that all of it will be read, and not only its head."""
    path = path_of(source)
    if path is None:
        yield read_object(source, label)
        return
    with _opened(path, label) as file:
        magic = file.read(4)
        file.seek(0)
        if magic == _PARQUET:
            reader = open_parquet(path, label)
        elif magic == _ZIP:
            reader = open_workbook(path, label, options.sheet, is_header)
        elif magic == _OLD_EXCEL:
            raise invalid(f"{label} is an xls or password-protected workbook.", "Save it as plain xlsx or as CSV.")
        else:
            reader = _open_text(file, magic.startswith(_GZIP), label, options, is_header, whole)
        with reader as records:
            yield records


def _opened(path: Path, label: str) -> BinaryIO:
    try:
        if path.is_file():
            return path.open("rb")
        cause = "it is not a file" if path.exists() else f"there is no file at {path.absolute()}"
    except (OSError, ValueError) as error:
        cause = str(error)
    raise invalid(f"{label} cannot be read: {cause}.", "Give the path of one data file.")


@contextmanager
def _open_text(
    file: BinaryIO, zipped: bool, label: str, options: ImportOptions, is_header: HeaderTest, whole: bool
) -> Iterator[Records]:
    size = os.fstat(file.fileno()).st_size
    try:
        if zipped:
            _check_gzip(file, size, label, whole)
        stream = gzip.GzipFile(fileobj=file) if zipped else file
        with io.TextIOWrapper(stream, encoding="utf-8-sig", newline="") as text:
            head = text.read(_HEAD_CHARS)
            text.seek(0)
            if "\0" in head[:16]:
                raise invalid(f"{label} is not UTF-8 text.", _SAVE_AS_UTF8)
            suffix = PurePath(label.lower().removesuffix(".gz")).suffix
            if options.format == "raw":
                records = read_raw(text)
            elif _JSON_START.match(head) or suffix in (".json", ".jsonl", ".ndjson"):
                records = read_json(text, head, is_header)
            else:
                records = read_csv(text, head, label, options, is_header)
            records.container += ".gz" * zipped
            records.share = lambda _: file.tell() / size
            yield records
    except UnicodeDecodeError as error:
        near = error.object[max(0, error.start - 30) : error.start + 10].decode(errors="replace").replace("\0", "")
        raise invalid(f"{label} is not UTF-8 text, near {near!r}.", _SAVE_AS_UTF8) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise invalid(f"{label} is a damaged gzip file ({error}).", "Copy or compress it again.") from None


def _check_gzip(file: BinaryIO, size: int, label: str, whole: bool) -> None:
    """Unpacking alone is far quicker than parsing, so a file that is past the limit is refused early."""
    with gzip.GzipFile(fileobj=file) as stream:
        while stream.read(2**25):
            check_unpacked_size(label, stream.tell(), size)
            if not whole and stream.tell() < UNPACKED_RATIO * file.tell():
                break
    file.seek(0)
