"""The related pairs that a check found, for programs and for people."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

from kiln_workbench.core.overlap.prompts import UNSPACED, fold
from kiln_workbench.core.rows import Level
from kiln_workbench.core.wording import counted

if TYPE_CHECKING:
    import pandas as pd

_PIECE = re.compile(rf"\s*(?:[^\W{UNSPACED}]+(?:['’.,][^\W{UNSPACED}]+)*|\S)|\s+")


class Span(NamedTuple):
    text: str
    differs: bool


class Pair(NamedTuple):
    """`source` names the training data when it is an earlier adapter's."""

    example_index: int
    row_number: int
    kind: str
    score: float
    example_text: str
    row_text: str
    source: str = ""

    def marked(self) -> tuple[list[Span], list[Span]]:
        """Both texts, whole, cut where they start and stop differing."""
        from rapidfuzz.distance import Indel

        example, row = (_PIECE.findall(text) for text in (self.example_text, self.row_text))
        example_words, row_words = (
            {at: word for at, p in enumerate(side) if (word := fold(p))} for side in (example, row)
        )
        example_at, row_at = list(example_words), list(row_words)
        edits = Indel.editops(list(example_words.values()), list(row_words.values()))
        return (
            _spans(example, {example_at[edit.src_pos] for edit in edits if edit.tag == "delete"}),
            _spans(row, {row_at[edit.dest_pos] for edit in edits if edit.tag == "insert"}),
        )


@dataclass(frozen=True, repr=False)
class OverlapReport:
    pairs: Sequence[Pair]
    level: Level
    num_examples: int
    num_rows: int

    def __len__(self) -> int:
        return len(self.pairs)

    def __repr__(self) -> str:
        return f"<OverlapReport: {self.summary}>"

    @property
    def example_indices(self) -> list[int]:
        return sorted({pair.example_index for pair in self.pairs})

    @property
    def row_numbers(self) -> list[int]:
        """Rows of the data that was checked. Those of an earlier adapter's data are in `pairs` alone."""
        return sorted({pair.row_number for pair in self.pairs if not pair.source})

    @property
    def counts(self) -> dict[str, int]:
        """Pairs by kind, the commonest first."""
        return dict(Counter(pair.kind for pair in self.pairs).most_common())

    @property
    def summary(self) -> str:
        examples = counted(self.num_examples, "example")
        if not self.pairs:
            return f"No overlap between {examples} and {counted(self.num_rows, 'row')} at level {self.level}."
        related = len(self.example_indices)
        rows = counted(len({(pair.source, pair.row_number) for pair in self.pairs}), "row")
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in self.counts.items())
        verb = "overlaps" if related == 1 else "overlap"
        return f"{related:,} of {examples} {verb} {rows} at level {self.level} (pairs: {kinds})."

    def to_pandas(self) -> pd.DataFrame:
        import pandas as pd

        frame = pd.DataFrame(list(self.pairs), columns=list(Pair._fields))
        return frame if any(pair.source for pair in self.pairs) else frame.drop(columns="source")

    def to_json(self) -> dict[str, Any]:
        return {
            "level": self.level,
            "num_examples": self.num_examples,
            "num_rows": self.num_rows,
            "summary": self.summary,
            "counts": self.counts,
            "pairs": [pair._asdict() for pair in self.pairs],
        }


def _spans(pieces: list[str], differing: set[int]) -> list[Span]:
    runs = groupby(range(len(pieces)), key=differing.__contains__)
    return [Span("".join(pieces[at] for at in run), differs) for differs, run in runs]
