"""From a dataset's partition to a suite."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from kiln_workbench.api.overlap import find_overlap
from kiln_workbench.api.suite import Suite, examples_view, left_out_view
from kiln_workbench.core.column import Positions
from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.rows import Row, RowChunk, completions_of, with_tags
from kiln_workbench.core.schema import Model, checked_name
from kiln_workbench.core.scoring import Scorer
from kiln_workbench.core.suite import Aggregation, Example
from kiln_workbench.core.synthesis import LeftOut, Synthesis, SynthesisRequest, SynthesisStats, synthesize
from kiln_workbench.store.corpus import Corpus
from kiln_workbench.store.snapshot import Snapshot
from kiln_workbench.store.state import State
from kiln_workbench.store.suites import StoredSuite, pickled
from kiln_workbench.views import html

if TYPE_CHECKING:
    from kiln_workbench.api.dataset import Dataset
    from kiln_workbench.api.workbench import Workbench

_EXAMPLES_PREVIEWED = 10


class SuitePreview(Model):
    suite_name: str
    examples: list[Example]
    stats: SynthesisStats
    left_out: list[LeftOut]
    default_scorer: Scorer | None
    default_scorer_kind: str | None
    aggregation: Aggregation
    completions_per_example: int

    def _repr_html_(self) -> str:
        return html.styled(examples_view(self.examples, self.default_scorer), left_out_view(self.left_out))


def parse_request(fields: dict[str, Any]) -> tuple[SynthesisRequest, dict[str, str]]:
    """The request, and the scorer function that it names, if any, ready to store."""
    functions = {}
    if callable(scorer := fields.get("scorer")):
        name = getattr(scorer, "__name__", type(scorer).__name__)
        functions, fields = {name: pickled(scorer)}, fields | {"scorer": {"kind": "function", "name": name}}
    name = checked_name(fields.get("suite_name"), SynthesisRequest.error_code)
    return SynthesisRequest.parse(fields | {"suite_name": name}), functions


def preview_suite(dataset: Dataset, fields: dict[str, Any]) -> SuitePreview:
    request, _ = parse_request(fields)
    definition, stats, left_out = _synthesis(dataset.folder.current(), request, request.head_n)
    return SuitePreview(
        suite_name=request.suite_name,
        examples=definition.examples[:_EXAMPLES_PREVIEWED] if definition else [],
        stats=stats,
        left_out=left_out,
        default_scorer=definition.default_scorer if definition else None,
        default_scorer_kind=definition.default_scorer.kind if definition else None,
        aggregation=request.aggregation,
        completions_per_example=request.aggregation.completions,
    )


def synthesize_suite(wb: Workbench, dataset: Dataset, fields: dict[str, Any]) -> Suite:
    request, functions = parse_request(fields)
    if not request.force:
        wb.suites.store.require_free(request.suite_name, request.error_code)
    for adapter in filter(None, request.run_against):
        wb.adapters.arm(adapter)
    with dataset.folder.held() as snapshot:
        definition, stats, left_out = _synthesis(snapshot, request, None)
    if definition is None:
        raise no_examples(f"The {request.source_split} partition of {dataset.name!r}", stats)
    sources = [example.provenance.row.row_number - 1 for example in definition.examples if example.provenance]
    stored = StoredSuite.of(
        definition,
        components=snapshot.state.components.of_row[sources].tolist(),
        dataset=dataset.name,
        source_split=request.source_split,
        stats=stats,
        left_out=left_out,
        pickled_functions=functions,
    )
    wb.suites.store.save(stored, request.force, request.error_code)
    suite = Suite(wb, stored)
    suite.queued_eval_job_ids = [wb.evaluate(suite.name, adapter).id for adapter in request.run_against]
    return suite


def no_examples(source: str, stats: SynthesisStats) -> WorkbenchError:
    skipped = {name.removeprefix("skipped_"): count for name, count in stats if name.startswith("skipped_") and count}
    reasons = ", ".join(f"{count:,} for {name.replace('_', ' ')}" for name, count in skipped.items())
    hint = 'Resplit with link="near", so that similar rows stay together.' if "overlap" in skipped else None
    message = f"{source} gives no example; left out: {reasons}."
    return WorkbenchError("dataset_invalid", message, hint or "Preview the suite to see why, or try another strategy.")


def mean_reward(corpus: Corpus) -> float | None:
    totals = list(corpus.map(_reward_total, corpus.everything)) if corpus.format == "grpo_groups" else []
    count = sum(count for _, count in totals)
    return sum(total for total, _ in totals) / count if count else None


def _reward_total(chunk: RowChunk) -> tuple[float, int]:
    rewards = [completion["reward"] for _, row in chunk() for completion in completions_of(row)]
    return sum(rewards), len(rewards)


def _synthesis(snapshot: Snapshot, request: SynthesisRequest, head: int | None) -> Synthesis:
    state, manifest, train = snapshot.state, snapshot.manifest, snapshot.positions("train")
    if manifest.format == "raw":
        raise WorkbenchError(request.error_code, f"{manifest.name!r} is raw.", "Import it as sft_chat or grpo_groups.")

    def related(examples: Any) -> Any:
        return find_overlap(state.corpus, train, examples, request.overlap).pairs

    return synthesize(
        _with_provenance(state, snapshot.filled(request.source_split)[:head]),
        request,
        dataset=manifest.name,
        mean_reward=mean_reward(state.corpus),
        related=None if request.source_split == "train" else related,
    )


def _with_provenance(state: State, positions: Positions) -> Iterator[tuple[Row, dict[str, Any]]]:
    for position, row in zip(positions.tolist(), state.corpus.rows(positions), strict=True):
        yield with_tags(row, state.annotations.tags[position] or ()), state.corpus.index.identity(position, state.link)
