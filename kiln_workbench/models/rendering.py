"""Rows and prompts as the tokens that a model sees, with the loss mask. Training and generation share it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from kiln_workbench.core.errors import WorkbenchError, require_extra
from kiln_workbench.core.rows import Message, Row, completions_of, format_of, messages_of
from kiln_workbench.models.limits import (
    ModelInfo,
    model_error,
    provenance_of,
    resolve_model,
    shape_problem,
    taught_turns,
    tools_problem,
)
from kiln_workbench.models.templates import BREAK, ChatTemplate, Tools, UnusableRowError, open_thought

_LEAST_VOCABULARY = 16


class Segment(NamedTuple):
    text: str
    supervised: bool
    tokens: int


class Sample(NamedTuple):
    """One pass of the model. `targets` are the positions in `ids` that carry loss."""

    ids: list[int]
    targets: list[int]


class RenderedPrompt(NamedTuple):
    """`opening` is the start of the answer, where the template has written it for the model."""

    ids: list[int]
    opening: str


class Renderer:
    def __init__(self, tokenizer: Any, stop_ids: Sequence[int] = ()) -> None:
        self._tokenizer = tokenizer
        stops = [tokenizer.eos_token, *tokenizer.convert_ids_to_tokens(list(stop_ids))]
        self._template = ChatTemplate(tokenizer, [token for token in stops if token])
        self.stop_ids: list[int] = tokenizer.convert_tokens_to_ids(self._template.stops)

    @staticmethod
    def load(base_model: str) -> Renderer:
        """Reads the tokenizer, and no weights."""
        require_extra("train")
        return _load(resolve_model(base_model))

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._tokenizer.decode(ids, clean_up_tokenization_spaces=False))

    def answer_text(self, ids: Sequence[int]) -> str:
        """What the model wrote, without its stop token or the space that the template puts before an answer."""
        return self.decode([token for token in ids if token not in self.stop_ids]).removeprefix(self._template.lead)

    def prompt(self, messages: list[Message], tools: Tools, options: dict[str, Any] | None = None) -> RenderedPrompt:
        if cause := tools_problem(messages, tools):
            raise UnusableRowError(cause)
        text = self._template.prompt(messages_of({"messages": messages}), tools, options)
        return RenderedPrompt(self._encode(text), open_thought(text))

    def samples(self, row: Row, limit: int | None = None, *, recorded: bool = False) -> list[Sample]:
        """One for each completion of a group. A conversation is one, unless its template rewrites earlier turns."""
        if cause := shape_problem(row, recorded=recorded):
            raise UnusableRowError(cause)
        samples = []
        for sample in self._turns(row) if format_of(row) == "sft_chat" else self._completions(row, recorded):
            if limit and len(sample.ids) > limit:
                raise UnusableRowError(
                    f"an answer would be cut off: it ends at token {len(sample.ids):,}, and the limit is {limit:,}"
                )
            samples.append(sample)
        return _joined(samples) if format_of(row) == "sft_chat" else samples

    def problem(self, row: Row, limit: int, *, recorded: bool = False) -> str | None:
        try:
            self.samples(row, limit, recorded=recorded)
        except UnusableRowError as error:
            return error.cause
        return None

    def segments(self, row: Row) -> list[Segment]:
        """Each sample in turn. A prompt that is the same as the one before it is shown once."""
        segments: list[Segment] = []
        shown = None
        for ids, targets in self.samples(row):
            taught = set(targets)
            start = targets[0] if ids[: targets[0]] == shown else 0
            shown = ids[: targets[0]]
            for supervised, positions in groupby(range(start, len(ids)), key=taught.__contains__):
                run = [ids[at] for at in positions]
                segments.append(Segment(self.decode(run), supervised, len(run)))
        return segments

    def _turns(self, row: Row) -> Iterator[Sample]:
        messages = messages_of(row)
        for at in taught_turns(row["messages"]):
            prompt = self._template.prompt(messages[:at], row.get("tools"))
            answer = self._template.answer(messages[: at + 1], row.get("tools"), prompt)
            head = self._encode(prompt)
            yield _sample(head, self._encode_after(prompt, head, answer))

    def _completions(self, row: Row, recorded: bool) -> Iterator[Sample]:
        messages = messages_of(row)
        prompt = self._template.prompt(messages, row.get("tools"))
        head = self._encode(prompt)
        for number, completion in enumerate(completions_of(row), 1):
            text, provenance = completion["text"], provenance_of(completion)
            if recorded:
                tail = provenance["token_ids"]
                if max(tail) >= len(self._tokenizer) or text.strip() not in open_thought(prompt) + self.decode(tail):
                    raise UnusableRowError(f"the token_ids of completion {number} do not spell its text in this model")
            else:
                turns = [*messages, {"role": "assistant", "content": text}]
                tail = self._encode_after(prompt, head, self._template.answer(turns, row.get("tools"), prompt))
                if provenance.get("cut_off") and len(tail) > 1:  # the model never chose to stop there
                    tail.pop()
            yield _sample(head, tail)

    def _encode(self, text: str) -> list[int]:
        pieces = self._tokenizer(text.split(BREAK), add_special_tokens=False, verbose=False)["input_ids"]
        return [token for piece in pieces for token in piece]

    def _encode_after(self, prompt: str, head: list[int], answer: str) -> list[int]:
        """The answer's tokens in context, unless one would span the join: a model cannot rewrite its prompt."""
        whole = self._encode(prompt + answer)
        return whole[len(head) :] if whole[: len(head)] == head else self._encode(answer)


def _sample(head: list[int], tail: list[int]) -> Sample:
    return Sample(head + tail, list(range(len(head), len(head) + len(tail))))


def _joined(turns: list[Sample]) -> list[Sample]:
    samples: list[Sample] = []
    for ids, targets in turns:
        continues = samples and ids[: len(samples[-1].ids)] == samples[-1].ids
        samples.append(Sample(ids, samples.pop().targets + targets if continues else targets))
    return samples


def pretrained(loader: Any, model: ModelInfo, whole: Callable[[Any], bool] = lambda _: True, **options: Any) -> Any:
    """`from_pretrained`, asking the hub only if what is here is not `whole`, and running none of a model's own code."""
    options |= {"revision": model.revision, "trust_remote_code": False}
    with suppress(OSError, ValueError):
        if whole(found := loader.from_pretrained(model.name, local_files_only=True, **options)):
            return found
    try:
        return loader.from_pretrained(model.name, **options)
    except (OSError, ValueError) as error:
        raise model_error(model.name, error) from error


def _has_vocabulary(tokenizer: Any) -> bool:
    return len(tokenizer) - len(tokenizer.added_tokens_decoder) > _LEAST_VOCABULARY


@lru_cache(maxsize=4)
def _load(model: ModelInfo) -> Renderer:
    from transformers import AutoTokenizer, GenerationConfig

    stop_ids: int | list[int] = []
    with suppress(WorkbenchError):  # many models have no generation config
        stop_ids = pretrained(GenerationConfig, model).eos_token_id or []
    # Without its files, a tokenizer loads all the same, empty.
    tokenizer = pretrained(AutoTokenizer, model, _has_vocabulary)
    if not _has_vocabulary(tokenizer):
        raise model_error(model.name, ValueError("it has no tokenizer"))
    return Renderer(tokenizer, [stop_ids] if isinstance(stop_ids, int) else stop_ids)
