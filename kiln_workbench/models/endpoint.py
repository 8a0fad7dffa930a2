"""A model behind an OpenAI-compatible API."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import orjson

from kiln_workbench.core.errors import WorkbenchError, require_extra
from kiln_workbench.core.generation import Completion, Prompt
from kiln_workbench.core.parallel import map_ordered
from kiln_workbench.core.rows import Message, Progress

if TYPE_CHECKING:
    from openai import OpenAI
    from openai.types.chat.chat_completion import Choice

KEY_VARIABLE = "OPENAI_API_KEY"
_OPENAI_URL = "https://api.openai.com/v1"
_REQUESTS_AT_ONCE = 8
_SEED_RANGE = 2**31


def api_key() -> str:
    return os.environ.get(KEY_VARIABLE, "").strip()


def without_key(text: str) -> str:
    return text.replace(api_key(), "[API key]") if api_key() else text


def resolve_base_url(base_url: str | None = None) -> str:
    """The address given, else $OPENAI_BASE_URL, else OpenAI's. It is safe to store and show."""
    address = base_url or os.environ.get("OPENAI_BASE_URL") or _OPENAI_URL
    try:
        parts = urlsplit(address)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        usable = usable and address.isprintable() and "@" not in parts.netloc and not parts.query
    except ValueError:
        usable = False
    if not usable:
        raise WorkbenchError(
            "provider_error",
            "The provider's address must be an http or https URL with no user name, password or query.",
            f"Give one such as {_OPENAI_URL}, and put the key in ${KEY_VARIABLE}.",
        )
    return address.rstrip("/")


def openai_client(base_url: str | None = None) -> OpenAI:
    require_extra("openai")
    from openai import OpenAI

    address = resolve_base_url(base_url)
    if address == _OPENAI_URL and not api_key():
        raise WorkbenchError("provider_error", f"${KEY_VARIABLE} is not set.", "Set it to your API key.")
    # The SDK insists on a key, though a server of one's own seldom wants one.
    return OpenAI(base_url=address, api_key=api_key() or "none")


@contextmanager
def provider_errors() -> Iterator[None]:
    """Reports the SDK's errors as the user's to mend. Their causes are dropped, since a server may quote the key."""
    require_extra("openai")
    import openai

    try:
        yield
    except (openai.AuthenticationError, openai.PermissionDeniedError) as error:
        message = f"The provider refused the API key (status {error.status_code})."
        raise WorkbenchError("provider_error", message, f"Check ${KEY_VARIABLE} and what it may do.") from None
    except (openai.APIConnectionError, openai.InternalServerError, openai.RateLimitError) as error:
        message = without_key(f"The provider is not available: {error}")
        raise WorkbenchError("provider_unavailable", message, "Check its address, or try again later.") from None
    except openai.OpenAIError as error:
        message = without_key(f"The provider refused the request: {error}")
        raise WorkbenchError("provider_error", message, "Check the model or file name, and the address.") from None


def wire_messages(messages: Sequence[Message]) -> list[Message]:
    """Messages as the API wants them: each tool call has an id, a type, and its arguments as text."""
    return [
        {**message, "tool_calls": [_wire_call(call, f"call_{turn}_{at}") for at, call in enumerate(calls)]}
        if (calls := message.get("tool_calls"))
        else message
        for turn, message in enumerate(messages)
    ]


def wire_tools(tools: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    return [tool if "function" in tool else {"type": "function", "function": tool} for tool in tools]


def _wire_call(call: Any, spare_id: str) -> Any:
    function = call.get("function", call) if isinstance(call, dict) else None
    if not isinstance(function, dict):
        return call
    arguments = function.get("arguments", {})
    text = arguments if isinstance(arguments, str) else orjson.dumps(arguments).decode()
    named = {"name": function.get("name"), "arguments": text}
    return {"id": call.get("id") or spare_id, "type": "function", "function": named}


class EndpointModel:
    """A `Generate` that asks a chat completions API, several prompts at a time."""

    def __init__(self, model: str, base_url: str | None = None) -> None:
        self.model, self.base_url = model, resolve_base_url(base_url)

    def __repr__(self) -> str:
        return f"EndpointModel({self.model!r}, base_url={self.base_url!r})"

    def __call__(self, prompts: Sequence[Prompt], progress: Progress | None = None) -> list[list[Completion]]:
        answers = []
        with provider_errors(), openai_client(self.base_url) as client, ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            for completions in map_ordered(lambda prompt: self._complete(client, prompt), prompts, pool):
                answers.append(completions)
                if progress:
                    progress(len(answers) / len(prompts))
        return answers

    def _complete(self, client: OpenAI, prompt: Prompt) -> list[Completion]:
        # One request a completion, because many servers ignore `n`.
        completions = []
        for draw in range(prompt.generation.n):
            response = client.chat.completions.create(model=self.model, **self._options(prompt, draw))
            if not getattr(response, "choices", None):
                message = f"{self.base_url} did not answer with a chat completion."
                raise WorkbenchError("provider_error", message, "Check the address; it usually ends in /v1.")
            choice = response.choices[0]
            completions.append(Completion(_text_of(choice), cut_off=choice.finish_reason == "length"))
        return completions

    def _options(self, prompt: Prompt, draw: int) -> dict[str, Any]:
        generation = prompt.generation
        beyond_openai = {"top_k": generation.top_k, "chat_template_kwargs": generation.chat_template_kwargs}
        # OpenAI's newer models refuse max_tokens, and some other servers ignore its successor.
        length = "max_completion_tokens" if self.base_url == _OPENAI_URL else "max_tokens"
        options = {
            "messages": wire_messages(prompt.messages),
            "tools": wire_tools(prompt.tools or ()) or None,
            "temperature": generation.temperature,
            "top_p": generation.top_p,
            length: generation.max_tokens,
            "stop": generation.stop or None,
            "seed": None if generation.seed is None else (generation.seed + draw) % _SEED_RANGE,
            "extra_body": {name: value for name, value in beyond_openai.items() if value},
        }
        return {name: value for name, value in options.items() if value is not None}


def _text_of(choice: Choice) -> str:
    """The answer as a local model would write it, with tool calls in the form that scorers read."""
    calls = [call.function for call in choice.message.tool_calls or () if call.type == "function"]
    if not calls:
        return choice.message.content or ""
    written = [{"arguments": _parsed(call.arguments), "name": call.name} for call in calls]
    return orjson.dumps({"tool_calls": written}, option=orjson.OPT_SORT_KEYS).decode()


def _parsed(arguments: str) -> Any:
    try:
        return orjson.loads(arguments)
    except orjson.JSONDecodeError:
        return arguments
