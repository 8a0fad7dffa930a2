"""What can be known of a model, and of whether rows suit it, without loading torch or a tokenizer."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from kiln_workbench.core.errors import WorkbenchError, require_extra
from kiln_workbench.core.rows import Message, Row, completions_of, content_text, format_of

_CONTEXT_KEYS = ("max_position_embeddings", "n_positions", "max_seq_len", "seq_length")
_UNSTATED_CONTEXT = 2048
# The most tokens that a chat template is taken to add.
_TOKENS_A_ROW = 384
_TOKENS_A_MESSAGE = 24
_TOKENS_FOR_TOOLS = 1024
_JSON_GROWTH = 4


class ModelInfo(NamedTuple):
    name: str
    revision: str
    context_length: int


def resolve_model(base_model: str) -> ModelInfo:
    """Finds a folder, else a model in the local cache, else one on the hub. It downloads no weights."""
    try:
        folder = Path(base_model).expanduser()
        if base_model and folder.is_dir():
            name, revision, config_file = str(folder.resolve()), _fingerprint(folder), folder / "config.json"
        else:
            config_file = hub_file(base_model, "config.json")
            name, revision = base_model, config_file.parent.name
        config = orjson.loads(config_file.read_bytes())
    except (OSError, ValueError, RuntimeError) as error:
        raise model_error(base_model, error) from error
    config = config.get("text_config") or config
    return ModelInfo(name, revision, next((config[key] for key in _CONTEXT_KEYS if config.get(key)), _UNSTATED_CONTEXT))


def model_error(base_model: str, error: Exception) -> WorkbenchError:
    cause = str(error).strip().partition("\n")[0]
    return WorkbenchError(
        "model_not_found",
        f"The model {base_model!r} could not be loaded: {cause}",
        "Give the hub name of a causal language model, such as HuggingFaceTB/SmolLM2-135M-Instruct, or a folder "
        "with its config.json, weights and tokenizer. A gated model needs HF_TOKEN.",
    )


def may_overflow(row: Row, limit: int) -> bool:
    """False only if the row fits in `limit` tokens. It rests on a token holding at least one byte."""
    most = _TOKENS_A_ROW
    for message in row["messages"]:
        most += _TOKENS_A_MESSAGE + len(content_text(message.get("content")).encode())
        if len(message) > 2 or "content" not in message:
            most += _json_tokens({key: value for key, value in message.items() if key != "content"})
    if row.get("tools"):
        most += _TOKENS_FOR_TOOLS + _json_tokens(row["tools"])
    return most + max(map(_completion_tokens, completions_of(row)), default=0) > limit


def longest_safe_line(limit: int) -> int:
    """A plain chat of this many bytes cannot overflow: the JSON around a message outweighs the template's."""
    return limit - _TOKENS_A_ROW


def taught_turns(messages: list[Message]) -> list[int]:
    """Where the assistant answers something. `"weight": 0` keeps a turn as context only."""
    return [
        at
        for at, message in enumerate(messages)
        if at
        and message["role"] == "assistant"
        and message.get("weight") != 0
        and (message.get("tool_calls") or content_text(message.get("content")).strip())
    ]


def shape_problem(row: Row, *, recorded: bool = False) -> str | None:
    """Why no model could be trained on a well-formed row. `recorded` is GRPO's behavior policy of that name."""
    if problem := tools_problem(row["messages"], row.get("tools")):
        return problem
    if format_of(row) == "sft_chat":
        return None if taught_turns(row["messages"]) else "there is no supervised token: no assistant turn answers"
    for number, completion in enumerate(completions_of(row), 1):
        if completion.get("trajectory"):
            return f'completion {number} has a "trajectory", which is not supported'
        if recorded and not _has_recorded_policy(provenance_of(completion)):
            return f'completion {number} needs "token_ids" and as many "logprobs" in its "provenance"'
    return None if completions_of(row) else "there is no supervised token: the group has no completion"


def tools_problem(messages: list[Message], tools: Any) -> str | None:
    if tools and not (isinstance(tools, list) and all(map(_names_a_function, tools))):
        return '"tools" must be a list of objects that each name a function'
    for number, message in enumerate(messages, 1):
        if "tool_calls" in message and not all(map(_names_a_function, message["tool_calls"] or ())):
            return f"message {number} has a tool call that names no function"
    return None


def provenance_of(completion: dict[str, Any]) -> dict[str, Any]:
    provenance = completion.get("provenance")
    return provenance if isinstance(provenance, dict) else {}


def _names_a_function(item: Any) -> bool:
    function = item.get("function", item) if isinstance(item, dict) else None
    return isinstance(function, dict) and isinstance(function.get("name"), str)


def _has_recorded_policy(provenance: dict[str, Any]) -> bool:
    ids, logprobs = provenance.get("token_ids"), provenance.get("logprobs")
    return (
        isinstance(ids, list)
        and isinstance(logprobs, list)
        and 0 < len(ids) == len(logprobs)
        and all(type(token) is int and token >= 0 for token in ids)
        and all(type(logprob) in (int, float) and logprob <= 0 for logprob in logprobs)
    )


def _completion_tokens(completion: dict[str, Any]) -> int:
    ids = provenance_of(completion).get("token_ids")
    return _TOKENS_A_MESSAGE + max(len(completion["text"].encode()), len(ids) if isinstance(ids, list) else 0)


def _json_tokens(value: Any) -> int:
    return _JSON_GROWTH * len(orjson.dumps(value))


def _fingerprint(folder: Path) -> str:
    files = sorted((path.name, path.stat()) for path in folder.iterdir() if path.is_file())
    listing = [(name, stat.st_size, stat.st_mtime_ns) for name, stat in files if not name.startswith(".")]
    return f"local-{hashlib.sha256(ascii(listing).encode()).hexdigest()[:16]}"


def hub_file(name: str, filename: str) -> Path:
    require_extra("train")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(name, filename)
    return Path(cached if isinstance(cached, str) else hf_hub_download(name, filename))
