"""identity.json, split.json and the partition files, byte for byte as Kiln writes them."""

from __future__ import annotations

import mmap
import re
from collections.abc import Iterator
from functools import partial
from hashlib import file_digest, sha256
from itertools import chain, repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson

from kiln_workbench.core.identity import DIGEST_PREFIX
from kiln_workbench.core.manifest import KILN_POLICY, Manifest
from kiln_workbench.core.pins import Partitions
from kiln_workbench.core.row_index import BLOCK_ROWS, RowIndex, digest_texts
from kiln_workbench.core.rows import PARTITIONS, Level
from kiln_workbench.store.corpus import Corpus
from kiln_workbench.store.files import alongside, write_blocks
from kiln_workbench.store.layout import IDENTITY, PARTITION_FILES, SPLIT

# Formatting rows directly is several times faster than building a dict for each.
_ROW = b'\n    {\n      "row_number": %d,\n      "content_sha256": "%s",\n      "normalized_sha256": "%s"'
_SPLITS = np.array([b',\n      "split": "%s"' % partition.encode() for partition in PARTITIONS], object)
_ROW_END, _LAST_ROW_END = b"\n    },", b"\n    }\n  ]\n}"
_ROWS_KEY = b',\n  "rows": ['
_STORED_ROW = re.compile(rb'"content_sha256": "sha256:(\w{16})\w+",\s+"normalized_sha256": "[^"]+",\s+"split": "(\w)')


class StoredSplit(NamedTuple):
    config: dict[str, Any]
    policy: dict[str, Any] | None
    sha256: str
    contents: list[int]  # the first 64 bits of each row's digest
    partitions: Partitions


def write_kiln_files(folder: Path, manifest: Manifest, corpus: Corpus, partitions: Partitions, pinned: bool) -> str:
    """Returns the digest of split.json."""
    shared = {
        "dataset_name": manifest.name,
        "corpus_sha256": manifest.corpus_sha256,
        "normalized_corpus_sha256": manifest.normalized_corpus_sha256,
    }
    settings = {"config": manifest.split_config.model_dump(mode="json")}
    if pinned or manifest.split_policy != KILN_POLICY:
        settings["policy"] = manifest.split_policy.model_dump(mode="json")
    split_head = {"schema": "kiln.dataset-split.v1", **shared, **settings, "counts": dict(manifest.split_counts)}
    heads = _head({"schema": "kiln.dataset-identity.v1", **shared}), _head(split_head)
    split_digest = sha256()
    with (
        alongside(partial(_write_partitions, folder, corpus, partitions)),
        (folder / IDENTITY).open("wb") as identity_file,
        (folder / SPLIT).open("wb") as split_file,
    ):
        for identity, split in chain([heads], _row_blocks(corpus.index, partitions, manifest.split_policy.link)):
            identity_file.write(identity)
            split_file.write(split)
            split_digest.update(split)
    return DIGEST_PREFIX + split_digest.hexdigest()


def read_split(folder: Path) -> StoredSplit | None:
    """What split.json says, if it can be read. It may be too large to parse whole."""
    try:
        with (folder / SPLIT).open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
            head = orjson.loads(text[: text.find(_ROWS_KEY)] + b"}")
            rows = [(int(found[1], 16), b"tvh".index(found[2])) for found in _STORED_ROW.finditer(text)]
            digest = DIGEST_PREFIX + file_digest(file, "sha256").hexdigest()
        partitions = np.array([partition for _, partition in rows], np.int8)
        return StoredSplit(head["config"], head.get("policy"), digest, [content for content, _ in rows], partitions)
    except (FileNotFoundError, ValueError, KeyError):
        return None


def _head(fields: dict[str, Any]) -> bytes:
    return orjson.dumps(fields, option=orjson.OPT_INDENT_2).removesuffix(b"\n}") + _ROWS_KEY


def _row_blocks(index: RowIndex, partitions: Partitions, level: Level) -> Iterator[tuple[bytes, bytes]]:
    id_texts = []
    for field, column in index.ids(level).items():
        texts = [b',\n      "%s": %s' % (field.encode(), orjson.dumps(value)) for value in column.values]
        id_texts.append((np.array([*texts, b""], object), column.codes))
    digests = zip(digest_texts(index.table["content"]), digest_texts(index.table["normalized"]), strict=True)
    for start, (content, normalized) in zip(range(0, len(index), BLOCK_ROWS), digests, strict=True):
        block = slice(start, start + len(content))
        numbers = range(block.start + 1, block.stop + 1)
        pieces = [*repeat(_ROW_END, 5 * len(content))]
        pieces[0::5] = map(_ROW.__mod__, zip(numbers, content.tolist(), normalized.tolist(), strict=True))
        pieces[1::5] = _SPLITS[partitions[block]].tolist()
        pieces[2::5], pieces[3::5] = (texts[codes[block]].tolist() for texts, codes in id_texts)
        if block.stop == len(index):
            pieces[-1] = _LAST_ROW_END
        split = b"".join(pieces)
        del pieces[1::5]
        yield b"".join(pieces), split


def _write_partitions(folder: Path, corpus: Corpus, partitions: Partitions) -> None:
    for partition, name in enumerate(PARTITION_FILES):
        write_blocks(folder / name, corpus.jsonl(np.flatnonzero(partitions == partition)))
