"""Sources whose values already have types: Parquet, DataFrames, Hugging Face datasets and iterables of dicts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

from kiln_workbench.importers.json_files import parsed
from kiln_workbench.importers.records import Record, Records, RowError, check_unpacked_size, invalid
from kiln_workbench.importers.values import json_text

_BATCH_ROWS = 128
# Arrow gives every object in a column the keys of all the others, as nulls.
_PADDED_COLUMNS = ("messages", "conversations", "tools", "completions", "metadata")


def read_object(source: Any, label: str) -> Records:
    if hasattr(source, "itertuples"):
        named_levels = [name for name in source.index.names if name is not None and name not in source.columns]
        frame = source.reset_index(named_levels) if named_levels else source
        names = [str(name) for name in frame.columns]
        rows = (dict(zip(names, values, strict=True)) for values in frame.itertuples(index=False, name=None))
        return _table("dataframe", names, rows, len(frame), label)
    if isinstance(source, Mapping):
        raise invalid(
            f"A mapping with the keys {', '.join(map(repr, list(source)[:10]))} is not a list of rows.",
            'Choose one split, as in source["train"], or pass a list of dicts or a DataFrame.',
        )
    if not isinstance(source, Iterable) or isinstance(source, bytes) or hasattr(source, "read"):
        raise invalid(
            f"A {type(source).__name__} cannot be imported.",
            "Pass a file's path, a DataFrame, a Hugging Face dataset or an iterable of dicts.",
        )
    total = len(source) if isinstance(source, Sized) else 0
    if features := getattr(source, "features", None):
        plain: Any = getattr(source, "with_format", lambda _: source)(None)
        return _table("huggingface", list(features), (_from_arrow(row, features) for row in plain), total, label)
    return Records("rows", _numbered(source), "row", share=lambda number: number / total if total else 0.0)


@contextmanager
def open_parquet(path: Path, label: str) -> Iterator[Records]:
    import pyarrow.parquet

    packed = path.stat().st_size

    @contextmanager
    def damage_reported() -> Iterator[None]:
        try:
            yield
        except (pyarrow.ArrowException, OSError, ValueError) as error:
            raise invalid(f"{label} is not a readable Parquet file ({error}).", "Write or copy it again.") from error

    def rows(file: Any) -> Iterator[dict[str, Any]]:
        unpacked = 0
        with damage_reported():
            for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
                # Repeated values are stored once, so the footer alone can understate the size.
                check_unpacked_size(label, unpacked := unpacked + batch.nbytes, packed)
                yield from (_from_arrow(row, {}) for row in batch.to_pylist())

    with damage_reported():
        file = pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False)
    with file:
        footer = file.metadata
        declared = sum(footer.row_group(at).total_byte_size for at in range(footer.num_row_groups))
        check_unpacked_size(label, declared, packed)
        yield _table("parquet", file.schema_arrow.names, rows(file), footer.num_rows, label)


def _table(container: str, names: list[str], rows: Iterable[dict[str, Any]], total: int, label: str) -> Records:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise invalid(f"{label} has more than one column called {repeated[0]!r}.", "Give each column its own name.")
    return Records(container, _numbered(rows), "row", names, share=lambda number: number / total if total else 0.0)


def _numbered(rows: Iterable[Any]) -> Iterator[Record]:
    for number, row in enumerate(rows, 1):
        if type(row) is dict and Decimal in map(type, row.values()):
            row = {name: str(value) if type(value) is Decimal else value for name, value in row.items()}
        try:
            text = json_text(row)
        except RowError as error:
            yield number, error, None
        else:
            yield number, parsed(text), text


def _from_arrow(row: dict[str, Any], features: Mapping[str, Any]) -> dict[str, Any]:
    for name, value in row.items():
        if name in _PADDED_COLUMNS:
            row[name] = _without_nulls(value)
        elif isinstance(value, int) and hasattr(features.get(name), "int2str"):
            row[name] = features[name].int2str(value) if value >= 0 else None
    return row


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value
