"""The `paraphrase` level: two texts say the same in other words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.overlap.near import Links
from kiln_workbench.core.rows import Level

Embed = Callable[[Sequence[str]], NDArray[np.float32]]
Said = Mapping[int, Sequence[str]]


def checked_embed(level: Level, embed: Embed | None) -> Embed | None:
    """The model if the level uses one, else None."""
    if level == "paraphrase" and embed is None:
        raise WorkbenchError("invalid_request", "The level paraphrase needs an embedding model.", "Pass `embed`.")
    return embed if level == "paraphrase" else None


def paraphrase_links(source: Said, target: Said, embed: Embed) -> Links:
    ours, theirs = (embed(["\n".join(turns).strip() for turns in side.values()]) for side in (source, target))
    keys, others = list(source), list(target)
    return {
        (key, others[at]): float(scores[at])
        for key, scores in ((key, theirs @ vector) for key, vector in zip(keys, ours, strict=True))
        for at in np.flatnonzero(scores >= 0.9)
    }
