import gzip
import io
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.rows import MAX_ROW_BYTES
from kiln_workbench.importers import records
from kiln_workbench.importers.options import ImportOptions
from kiln_workbench.importers.reading import preview
from tests.importers.helpers import chat, jsonl


@pytest.mark.parametrize("shape", ['{{"input": "{}", "output": "b"}}\n', '[{{"input": "{}"}}]', "input,output\n{},b\n"])
def test_a_row_past_the_size_limit(load, shape):
    assert "larger than 16 MiB" in load.error(shape.format("a" * (MAX_ROW_BYTES + 2**20))).message


def test_lines_are_still_counted_after_an_oversized_one(load):
    content = jsonl(chat("a", "b"), chat("a" * 2 * MAX_ROW_BYTES, "b"), chat("c", ""))
    assert load.problems(content).keys() == {2, 3}


@pytest.mark.parametrize("depth", [128, 300, 1010, 100_000])
@pytest.mark.parametrize(
    "shape", ['{{"input": "a", "output": 1.5, "x": {}}}', '[{{"input": "a", "output": "b", "x": {}}}]']
)
def test_a_row_past_the_nesting_limit(load, shape, depth):
    assert "nested more than 127" in load.error(shape.format("[" * depth + "]" * depth)).message


def test_a_file_that_unpacks_past_the_limit(load, tmp_path, monkeypatch):
    monkeypatch.setattr(records, "UNPACKED_FLOOR", 2**20)
    blank = b"\n" * 2**22
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings.xml", blank)
    repeated = pa.table({"input": ["a" * 2**14] * 256, "output": ["b"] * 256})
    pq.write_table(repeated, tmp_path / "repeated.parquet")
    for source in (gzip.compress(blank), archive.getvalue(), tmp_path / "repeated.parquet"):
        assert "unpacks to more than" in load.error(source).message
    with pytest.raises(WorkbenchError, match="unpacks to more than"):
        preview(load.file(gzip.compress(blank)), ImportOptions())
