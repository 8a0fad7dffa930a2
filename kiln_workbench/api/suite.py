"""An eval suite."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from markupsafe import Markup

from kiln_workbench.api.overlap import find_overlap, free_name
from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.overlap.report import OverlapReport
from kiln_workbench.core.rows import Level, Partition, input_of
from kiln_workbench.core.scoring import Scorer, describe_scorer
from kiln_workbench.core.suite import Example, SuiteSummary
from kiln_workbench.core.synthesis import LeftOut
from kiln_workbench.store.suites import StoredSuite
from kiln_workbench.views import html

if TYPE_CHECKING:
    import pandas as pd

    from kiln_workbench.api.dataset import Dataset
    from kiln_workbench.api.workbench import Workbench

_ROWS_SHOWN = 10
_CHARACTERS_SHOWN = 300


class Suite:
    """`dataset` and `source_split` say where it was synthesized from; an imported suite has neither."""

    def __init__(self, wb: Workbench, stored: StoredSuite) -> None:
        self._wb, self.stored, self.definition = wb, stored, stored.definition
        self.name, self.examples = stored.definition.name, stored.definition.examples
        self.stats, self.left_out = stored.stats, stored.left_out
        self.dataset, self.source_split = stored.dataset, stored.source_split
        self.queued_eval_job_ids: list[str] = []

    def __len__(self) -> int:
        return len(self.examples)

    @property
    def observations(self) -> int:
        """How many independent results the gate can draw from it."""
        return len(set(self.stored.components))

    def summary(self) -> SuiteSummary:
        return self.definition.summary()

    def without_overlap(
        self,
        against: Dataset | str | OverlapReport,
        name: str | None = None,
        *,
        split: Partition = "train",
        level: Level = "near",
    ) -> Suite:
        """A copy without the examples that overlap a dataset's partition, or that a refusal's report names."""
        kept = list(range(len(self)))
        if isinstance(against, OverlapReport):
            if against.num_examples != len(self):
                raise WorkbenchError(
                    "eval_invalid_request", "That report is of another suite.", "Check this one first."
                )
            kept = _without(kept, against)
        else:
            dataset = self._wb.datasets[against] if isinstance(against, str) else against
            with dataset.folder.held() as snapshot:
                corpus, positions = snapshot.state.corpus, snapshot.positions(split)
                # What counts as shared text depends on the examples compared, so look again at those that are left.
                while found := find_overlap(corpus, positions, [self.examples[at] for at in kept], level):
                    kept = _without(kept, found)
        if not kept:
            message = f"Every example of {self.name!r} overlaps, so none would be left."
            raise WorkbenchError("eval_invalid_request", message, "Synthesize a suite from the holdout.")
        changed = {
            "name": name or free_name(f"{self.name}-clean", self._wb.suites),
            "description": f"{self.name} without the {len(self) - len(kept):,} examples that overlap training data.",
            "examples": [self.examples[at] for at in kept],
        }
        copy = StoredSuite.of(
            self.definition.model_copy(update=changed),
            components=[self.stored.components[at] for at in kept],
            dataset=self.dataset,
            source_split=self.source_split,
            pickled_functions=self.stored.pickled_functions,
        )
        self._wb.suites.store.save(copy, force=False)
        return Suite(self._wb, copy)

    def delete(self) -> None:
        self._wb.suites.delete(self.name)

    def to_pandas(self) -> pd.DataFrame:
        import pandas as pd

        rows = [
            (
                example.resolved_id,
                _asked(example),
                example.target,
                self.definition.scorer_for(example).kind,
                example.tags,
            )
            for example in self.examples
        ]
        frame = pd.DataFrame(rows, columns=["id", "input", "target", "scorer", "tags"])
        return frame.assign(component=self.stored.components).rename_axis("example_index")

    def __repr__(self) -> str:
        return f"<Suite {self.name!r}: {len(self):,} examples, {len(self.left_out):,} left out>"

    def _repr_html_(self) -> str:
        counts = {"Examples": len(self), "Independent": self.observations, "Left out": len(self.left_out)}
        return html.styled(
            html.heading(self.name, html.badge(self.source_split or "imported"), subtitle=self.definition.description),
            html.tiles(*(html.tile(name, count) for name, count in counts.items())),
            examples_view(self.examples[:5], self.definition.default_scorer),
            left_out_view(self.left_out),
        )


def examples_view(examples: Sequence[Example], default_scorer: Scorer | None) -> Markup:
    rows = (
        (_short(_asked(example)), _short(example.target or ""), describe_scorer(scorer))
        for example in examples
        if (scorer := example.scorer or default_scorer)
    )
    return html.table(["Prompt", "Target", "Scorer"], rows)


def left_out_view(left_out: Sequence[LeftOut]) -> Markup | None:
    rows = ((str(each.row_number), _short(each.prompt), _short(why_left_out(each))) for each in left_out[:_ROWS_SHOWN])
    return html.details(f"{len(left_out):,} left out", html.table(["Row", "Prompt", "Why"], rows)) if left_out else None


def why_left_out(item: LeftOut) -> str:
    if item.reason == "overlap":
        return f"overlaps train row {item.train_row_number} ({item.kind}): {item.train_text}"
    return {"strategy_match": "no turn suits the strategy"}.get(item.reason, item.reason.replace("_", " "))


def _asked(example: Example) -> str:
    return input_of({"messages": example.messages})


def _short(text: str) -> Markup:
    return html.text(text, _CHARACTERS_SHOWN)


def _without(kept: list[int], report: OverlapReport) -> list[int]:
    overlapping = set(report.example_indices)
    return [index for at, index in enumerate(kept) if at not in overlapping]
