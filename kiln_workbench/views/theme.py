"""The stylesheet, and the colours that charts share with it."""

from __future__ import annotations

import re
from importlib.resources import files
from typing import Literal

from kiln_workbench.core.rows import PARTITIONS

Tone = Literal["info", "success", "warning", "error", "active", "train", "validation", "holdout"]

STYLESHEET = " ".join(re.sub(r"(?s)/\*.*?\*/", "", (files(__package__) / "style.css").read_text("utf-8")).split())
COLOURS: dict[str, str] = dict(re.findall(r"--kw-(\w+): (#[0-9a-f]{6});", STYLESHEET))

_WORDS: dict[Tone, tuple[str, ...]] = {
    "success": ("completed", "promoted", "kept", "passed", "pass", "improved", "admitted", "clean"),
    "warning": ("inconclusive", "skipped", "diagnostic"),
    "error": ("failed", "fail", "demoted", "regression", "regressed", "refused", "error"),
    "active": ("running", "training", "evaluation", "active"),
}
# The tone that a badge takes from its own word.
TONES: dict[str, Tone] = {
    **{word: tone for tone, words in _WORDS.items() for word in words},
    **{partition: partition for partition in PARTITIONS},
}
