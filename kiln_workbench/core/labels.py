"""Suites whose targets are labels: telling them, their confusion matrix and their macro-F1."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from statistics import fmean
from typing import TYPE_CHECKING

from kiln_workbench.core.schema import Model
from kiln_workbench.core.scoring import kinds
from kiln_workbench.core.scoring.answers import PLAIN_NUMBER, bare_choice, choice_in, numbers_in
from kiln_workbench.core.scoring.text import comparable
from kiln_workbench.core.suite import Example, SuiteDefinition
from kiln_workbench.core.targets import without_reasoning

if TYPE_CHECKING:
    import pandas as pd

OTHER = "(other)"
_MAX_LABELS = 1000
_LABEL_SCORERS = (kinds.ExactMatch, kinds.MultipleChoice, kinds.NumericTolerance)


class Confusion(Model):
    """`counts[i][j]` examples had target `labels[i]` and output `labels[j]`. One more column counts other outputs."""

    labels: list[str]
    counts: list[list[int]]

    @property
    def macro_f1(self) -> float:
        predicted = [sum(column) for column in zip(*self.counts, strict=True)]
        return fmean(2 * row[at] / (sum(row) + predicted[at]) for at, row in enumerate(self.counts))

    def to_pandas(self) -> pd.DataFrame:
        import pandas as pd

        frame = pd.DataFrame(self.counts, index=self.labels, columns=[*self.labels, OTHER])
        return frame.rename_axis(index="target", columns="output")


def are_a_closed_set(targets: Sequence[str]) -> bool:
    """Whether few of the distinct targets occur only once."""
    counts = Counter(targets)
    return len(counts) > 1 and 3 * list(counts.values()).count(1) <= len(counts)


def _are_labels(targets: Sequence[str]) -> bool:
    """Names are labels if half of the examples repeat one. Answers to sums do that too, so numbers need more."""
    counts = Counter(targets)
    if all(map(PLAIN_NUMBER.fullmatch, counts)) and not are_a_closed_set(targets):
        return False
    return 1 < len(counts) <= _MAX_LABELS and 2 * list(counts.values()).count(1) <= len(targets)


def confusion_of(definition: SuiteDefinition, outputs: Sequence[tuple[str, bool]]) -> Confusion | None:
    """`outputs` holds each example's output and whether it passed. A pass always lies on the diagonal."""
    examples = definition.examples
    if not all(example.target and isinstance(definition.scorer_for(example), _LABEL_SCORERS) for example in examples):
        return None
    keys = [_label_key(definition, example, example.target or "") for example in examples]
    if not _are_labels(keys):
        return None
    names = {key: _answer(example.target or "").strip() for key, example in zip(keys, examples, strict=True)}
    position = {key: at for at, key in enumerate(sorted(names))}
    other = len(position)
    counts = [[0] * (other + 1) for _ in position]
    for example, key, (output, passed) in zip(examples, keys, outputs, strict=True):
        said = _label_key(definition, example, output)
        counts[position[key]][position[key] if passed else other if said == key else position.get(said, other)] += 1
    return Confusion(labels=[names[key] for key in position], counts=counts)


def _label_key(definition: SuiteDefinition, example: Example, text: str) -> str:
    """The label that a text names, read as the example's scorer reads it."""
    scorer, answer = definition.scorer_for(example), _answer(text)
    if isinstance(scorer, kinds.MultipleChoice):
        choices = {choice.upper() for choice in (*scorer.choices, bare_choice(example.target or ""))}
        return (choice_in(answer, choices) or answer).strip().lower()
    if isinstance(scorer, kinds.NumericTolerance) and (numbers := numbers_in(answer)):
        return f"{Decimal(numbers[-1].numerator) / numbers[-1].denominator:f}"
    return comparable(
        scorer if isinstance(scorer, kinds.ExactMatch) else kinds.ExactMatch(case_sensitive=False), answer
    )


def _answer(text: str) -> str:
    return without_reasoning(text) or text
