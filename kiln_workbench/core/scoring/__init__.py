"""Scorers: choosing one for a target, applying it to an output, and saying what it does."""

from kiln_workbench.core.scoring.apply import Judge, ScorerFunction, score
from kiln_workbench.core.scoring.describe import describe_scorer, measures_wording
from kiln_workbench.core.scoring.detect import detect_scorer
from kiln_workbench.core.scoring.kinds import Score, Scorer

__all__ = [
    "Judge",
    "Score",
    "Scorer",
    "ScorerFunction",
    "describe_scorer",
    "detect_scorer",
    "measures_wording",
    "score",
]
