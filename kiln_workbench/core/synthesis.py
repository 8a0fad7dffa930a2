"""Builds a suite from rows, and accounts for every row that it leaves out."""

from __future__ import annotations

import hashlib
import random
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

import orjson

from kiln_workbench.core.candidates import Candidate, candidates_of
from kiln_workbench.core.generation import Generation
from kiln_workbench.core.labels import are_a_closed_set
from kiln_workbench.core.rows import Row, input_of, message_text
from kiln_workbench.core.scoring import kinds
from kiln_workbench.core.strategies import STRATEGIES, Strategy, suggest_strategies
from kiln_workbench.core.suite import Example, SuiteDefinition, overridden, with_unique_ids
from kiln_workbench.core.synthesis_request import (
    Fixed,
    Judged,
    LeftOut,
    Reason,
    Sampling,
    SynthesisRequest,
    SynthesisStats,
)

if TYPE_CHECKING:
    from kiln_workbench.core.overlap.report import Pair

__all__ = [
    "STRATEGIES",
    "LeftOut",
    "Strategy",
    "Synthesis",
    "SynthesisRequest",
    "SynthesisStats",
    "suggest_strategies",
    "synthesize",
]

Related = Callable[[Sequence[Example]], Sequence["Pair"]]
_SPARE_TOKENS = 8
_TOKENS_FOR_WORKING = 256
_SAMPLING_TEMPERATURE = 0.7
_LONGEST_LABEL = 300


class Synthesis(NamedTuple):
    definition: SuiteDefinition | None
    stats: SynthesisStats
    left_out: list[LeftOut]


def synthesize(
    rows: Iterable[tuple[Row, dict[str, Any]]],
    request: SynthesisRequest,
    *,
    dataset: str | None,
    mean_reward: float | None = None,
    related: Related | None = None,
) -> Synthesis:
    """Each row comes with its provenance. `dataset=None` means an imported file, which is kept whole.

    `related` finds the examples that overlap train. Every row given is read: for a preview, pass the first `head_n`.
    """
    candidates: list[Candidate] = []
    left_out: list[LeftOut] = []
    seen: set[bytes] = set()
    rows_seen = 0
    for row, source in rows:
        rows_seen += 1
        found = candidates_of(row, source, request, dataset, mean_reward)
        if isinstance(found, str):
            left_out.append(LeftOut(row_number=source["row_number"], reason=found, prompt=input_of(row), target=None))
            continue
        for candidate in found:
            if dataset is not None and (reason := _reason_to_skip(candidate.example, request.sampling, seen)):
                left_out.append(_left_out(candidate, reason))
            else:
                candidates.append(candidate)

    _match_labels_exactly([candidate.example for candidate in candidates])
    clean, kept = _settle(candidates, request.sampling, related, left_out)
    skipped = Counter(item.reason for item in left_out)
    stats = SynthesisStats(
        trajectories_seen=rows_seen,
        trajectories_used=len({candidate.row_number for candidate in clean}),
        examples_generated=len(clean),
        sample_kept=len(kept),
        effective_seed=request.sampling.seed or 0,
        auto_scorer_histogram=Counter(example.scorer.kind for _, example, _ in clean if example.scorer),
        **{f"skipped_{reason}": skipped[reason] for reason in get_args(Reason)},
    )
    definition = _definition(kept, request, dataset, stats) if kept else None
    return Synthesis(definition, stats, sorted(left_out, key=lambda item: item.row_number))


def _reason_to_skip(example: Example, sampling: Sampling, seen: set[bytes]) -> Reason | None:
    if len(example.target or "") > sampling.max_target_chars:
        return "target_too_long"
    if sum(len(message_text(each)) + len(each["role"]) + 4 for each in example.messages) > sampling.max_prompt_chars:
        return "prompt_too_long"
    content = orjson.dumps([example.messages, example.tools, example.target], option=orjson.OPT_SORT_KEYS)
    key = hashlib.sha256(content).digest()
    if sampling.dedupe and key in seen:
        return "duplicate"
    seen.add(key)
    return None


def _left_out(candidate: Candidate, reason: Reason, **overlap: Any) -> LeftOut:
    number, example, _ = candidate
    prompt = input_of({"messages": example.messages})
    return LeftOut(row_number=number, reason=reason, prompt=prompt, target=example.target, **overlap)


def _match_labels_exactly(examples: list[Example]) -> None:
    """Long labels can differ in one word, which token F1 would forgive."""
    targets = [example.target or "" for example in examples]
    if are_a_closed_set(targets) and max(map(len, targets)) <= _LONGEST_LABEL:
        for example in examples:
            if example.scorer == kinds.TokenF1():
                example.scorer = kinds.ExactMatch(case_sensitive=False)


def _settle(
    candidates: list[Candidate], sampling: Sampling, related: Related | None, left_out: list[LeftOut]
) -> tuple[list[Candidate], list[Candidate]]:
    """The candidates that do not overlap train, and the sample of them that is kept.

    What counts as shared text depends on the examples compared, so the very list that is kept must come back clean.
    """
    draw = list(range(len(candidates)))
    random.Random(sampling.seed or 0).shuffle(draw)
    checking = sorted(draw)
    while True:
        pairs = related([candidates[at].example for at in checking]) if related and checking else ()
        closest = {checking[pair.example_index]: pair for pair in sorted(pairs, key=lambda pair: pair.score)}
        for at, pair in sorted(closest.items()):
            overlap = {"train_row_number": pair.row_number, "train_text": pair.row_text}
            left_out.append(_left_out(candidates[at], "overlap", kind=pair.kind, score=pair.score, **overlap))
        draw = [at for at in draw if at not in closest]
        sample = sorted(draw[: sampling.max_examples])
        if sample == checking:
            return [candidates[at] for at in draw], [candidates[at] for at in sample]
        checking = sample


def _definition(
    kept: list[Candidate], request: SynthesisRequest, dataset: str | None, stats: SynthesisStats
) -> SuiteDefinition:
    examples = with_unique_ids([candidate.example for candidate in kept])
    tools = request.suite_tools
    if tools is None and all(example.tools == examples[0].tools for example in examples):
        tools = examples[0].tools
        examples = [example.model_copy(update={"tools": None}) for example in examples]
    origin = "an imported file" if dataset is None else f"the {request.source_split} partition of {dataset}"
    account = (
        f"Synthesized from {origin} by {request.strategy}: {stats.sample_kept} of {stats.examples_generated} examples"
        f" from {stats.trajectories_seen} rows, seed {stats.effective_seed}."
    )
    return SuiteDefinition.parse(
        {
            "name": request.suite_name,
            "description": "\n".join(filter(None, [request.description, account])),
            "default_scorer": _default_scorer(request),
            "generation": overridden(_fitted_generation(kept, request), request.generation),
            "aggregation": request.aggregation,
            "system_prompt": request.system_prompt,
            "examples": examples,
            "schema_version": 1 if request.aggregation.kind == "single" else 2,
            "tools": tools,
        }
    )


def _default_scorer(request: SynthesisRequest) -> kinds.Scorer:
    if isinstance(request.scorer, Fixed):
        return request.scorer.scorer
    if isinstance(request.scorer, Judged):
        return kinds.LlmJudge(judge_adapter=request.scorer.judge_adapter)
    return kinds.ExactMatch(case_sensitive=False)


def _fitted_generation(kept: list[Candidate], request: SynthesisRequest) -> Generation:
    """No tokenizer spends more than one token on a byte, so this many tokens hold any target."""
    longest = max(
        reply_bytes or len((example.target or "").encode()) + _TOKENS_FOR_WORKING for _, example, reply_bytes in kept
    )
    count = request.aggregation.completions
    # Greedy decoding would give the same completion k times.
    temperature = _SAMPLING_TEMPERATURE if count > 1 else 0.0
    return Generation.parse({"max_tokens": longest + _SPARE_TOKENS, "n": count, "temperature": temperature})
