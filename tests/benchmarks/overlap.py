"""Overlap's accuracy and speed: python -m tests.benchmarks.overlap [scale] [speed] [quality] [paraphrase]

With no argument it runs them all. The last two need ../shared/data, and `paraphrase` keeps its embeddings.
"""

import sys
import tempfile
from itertools import chain
from pathlib import Path

from kiln_workbench.models.embeddings import Embedder
from tests.benchmarks import overlap_quality as cases
from tests.benchmarks.overlap_speed import scale, speed

EMBEDDINGS = Path.home() / ".cache" / "kiln-workbench" / "benchmark-embeddings.sqlite"


def by_half(results):
    yield ["Train / suite", "Level", "Flagged", "First half", "Second half"]
    for what, level, found, among in results:
        parts = among, among[: (len(among) + 1) // 2], among[(len(among) + 1) // 2 :]
        whole, *halves = (len(found.intersection(part)) / len(part) for part in parts)
        flagged = f"{len(found.intersection(among)):,} of {len(among):,} ({whole:.1%})"
        yield [what, level, flagged, *(f"{half:.1%}" for half in halves)]


def quality(_):
    yield from by_half(chain(cases.banking(), cases.gsm8k(), cases.short_questions(), cases.templates()))
    yield ["fastchat, splitting", "prompt", f"{cases.fastchat_components()} components of 500 rows", "", ""]


def paraphrase(_):
    embed = Embedder(EMBEDDINGS)
    return by_half(chain(cases.rephrased(embed), cases.other_subjects(embed)))


def main(names):
    sections = {section.__name__: section for section in (scale, speed, quality, paraphrase)}
    if unknown := set(names) - set(sections):
        sys.exit(f"No section {', '.join(sorted(unknown))}; there are {', '.join(sections)}.")
    for name in names or sections:
        if name in ("quality", "paraphrase") and not cases.DATA.is_dir():
            print(f"Skipped {name}: ../shared/data is absent.\n")
            continue
        with tempfile.TemporaryDirectory() as folder:
            head, *body = sections[name](Path(folder))
        for cells in head, ["---"] * len(head), *body:
            print("|", " | ".join(map(str, cells)), "|")
        print(flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
