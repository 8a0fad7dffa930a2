"""All that splitting needs to know of each row, so that no row is parsed twice."""

from __future__ import annotations

from binascii import hexlify
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kiln_workbench.core.column import Column, Positions
from kiln_workbench.core.identity import DIGEST_PREFIX, counted_id
from kiln_workbench.core.rows import Level
from kiln_workbench.core.scan import Scan

Digests = NDArray[np.uint8]  # one row of 32 bytes for each digest

# The layout of scan.RECORD.
RECORD_TYPE = np.dtype(
    [
        ("start", "<i8"),
        ("length", "<i4"),
        ("content", "u1", 32),
        ("normalized", "u1", 32),
        ("system", "<u8"),
        ("question", "<u8"),
        ("plain", "?"),
    ]
)
BLOCK_ROWS = 8192


@dataclass(frozen=True)
class RowIndex:
    table: NDArray[np.void]
    groups: Column[str | int]
    sessions: Column[str | int]

    @classmethod
    def of_scan(cls, scan: Scan) -> RowIndex:
        table = np.frombuffer(scan.records, RECORD_TYPE)
        return cls(table, Column.sparse(len(table), scan.groups), Column.sparse(len(table), scan.sessions))

    @classmethod
    def joined(cls, parts: Sequence[RowIndex]) -> RowIndex:
        return cls(
            np.concatenate([part.table.view(np.uint8) for part in parts]).view(RECORD_TYPE),
            Column.joined([part.groups for part in parts]),
            Column.joined([part.sessions for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.table)

    def packed(self, positions: Positions) -> RowIndex:
        """The index of a file that holds just these rows, each ended by one line feed."""
        table = self.table.take(positions)
        spans = table["length"].astype(np.int64) + 1
        table["start"] = np.cumsum(spans) - spans
        return RowIndex(table, self.groups.take(positions), self.sessions.take(positions))

    def ids(self, level: Level) -> dict[str, Column[str]]:
        """The group and session ids that count at this level, as text."""
        found: dict[str, Column[Any]] = {"group_id": self.groups, "session_id": self.sessions}
        for field, column in found.items():
            if int in set(map(type, column.values)):
                found[field] = column.mapped(counted_id(value, level) for value in column.values)
        return found

    def identity(self, position: int, level: Level) -> dict[str, Any]:
        """The row as Kiln's identity.json and provenance name it."""
        record = self.table[position]
        found = {
            "row_number": position + 1,
            "content_sha256": DIGEST_PREFIX + record["content"].tobytes().hex(),
            "normalized_sha256": DIGEST_PREFIX + record["normalized"].tobytes().hex(),
        }
        for field, value in (("group_id", self.groups[position]), ("session_id", self.sessions[position])):
            if text := counted_id(value, level):
                found[field] = text
        return found

    def corpus_digests(self) -> dict[str, str]:
        return {
            "corpus_sha256": combined_digest("kiln.dataset-corpus.v1", [self.table["content"]]),
            "normalized_corpus_sha256": combined_digest(
                "kiln.dataset-normalized-corpus.v1", [self.table["normalized"]]
            ),
        }


def short_digests(digests: Digests) -> NDArray[np.uint64]:
    """The first 64 bits, which sort as the digests' text does."""
    return np.ascontiguousarray(digests[:, :8]).view(">u8").ravel().astype(np.uint64)


def digest_texts(digests: Digests, prefix: bytes = b"") -> Iterator[NDArray[np.bytes_]]:
    """Blocks of `prefix` + "sha256:" + hex, one for each digest."""
    head = np.frombuffer(prefix + DIGEST_PREFIX.encode(), np.uint8)
    for start in range(0, len(digests), BLOCK_ROWS):
        block = digests[start : start + BLOCK_ROWS]
        texts = np.empty((len(block), len(head) + 64), np.uint8)
        texts[:, : len(head)] = head
        texts[:, len(head) :] = np.frombuffer(hexlify(block.tobytes()), np.uint8).reshape(-1, 64)
        yield texts.view(f"S{texts.shape[1]}").ravel()


def combined_digest(domain: str, parts: Iterable[Digests]) -> str:
    combined = sha256(domain.encode() + b"\0")
    text_length = (len(DIGEST_PREFIX) + 64).to_bytes(8, "big")
    for digests in parts:
        for block in digest_texts(digests, text_length):
            combined.update(block.tobytes())
    return DIGEST_PREFIX + combined.hexdigest()
