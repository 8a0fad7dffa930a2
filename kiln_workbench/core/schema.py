"""The base of every request and manifest, and the field types that they share."""

from __future__ import annotations

import operator
import re
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer, ValidationError, WithJsonSchema

from kiln_workbench.core.errors import WorkbenchError

MAX_SEED = 2**64 - 1
MAX_NAME_BYTES = 200
_UNSAFE_IN_NAME = re.compile(r"[/\\\x00-\x1f\x7f\ud800-\udfff]|\.\.|^\.")


def _read_seed(value: Any) -> int:
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,20}", value.strip()):
        value = int(value)
    if isinstance(value, bool) or not hasattr(value, "__index__") or not 0 <= operator.index(value) <= MAX_SEED:
        raise ValueError(f"must be a whole number from 0 to {MAX_SEED}")
    return operator.index(value)


# Text on the wire, because JavaScript would round a full u64.
Seed = Annotated[
    int,
    BeforeValidator(_read_seed),
    PlainSerializer(str, return_type=str, when_used="json"),
    WithJsonSchema(
        {"anyOf": [{"type": "string", "pattern": "^[0-9]{1,20}$"}, {"type": "integer", "minimum": 0}]},
        mode="validation",
    ),
]


class Model(BaseModel):
    """Refuses unknown fields by name. Build one from users' input with `parse`."""

    model_config = ConfigDict(extra="forbid", defer_build=True, allow_inf_nan=False)
    error_code: ClassVar[str] = "invalid_request"

    @classmethod
    def parse(cls, data: Any) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            hint = f"The fields are: {', '.join(cls.model_fields)}."
            raise WorkbenchError(cls.error_code, describe_invalid(error.errors()), hint) from None


def describe_invalid(errors: Any) -> str:
    """Pydantic's error list as sentences."""
    sentences = []
    for error in errors[:10]:
        place = ".".join(map(str, error["loc"]))
        cause = "not a supported option" if error["type"] == "extra_forbidden" else error["msg"]
        cause = cause.removeprefix("Value error, ").rstrip(".")
        sentences.append(f"{place}: {cause}." if place else f"{cause}.")
    return " ".join(sentences)


def checked_name(name: object, code: str) -> str:
    """A dataset, suite or adapter name, trimmed. It becomes a file name, so it must not be able to leave its folder."""
    trimmed = name.strip() if isinstance(name, str) else ""
    if not trimmed or _UNSAFE_IN_NAME.search(trimmed) or len(trimmed.encode()) > MAX_NAME_BYTES:
        raise WorkbenchError(
            code,
            f"{name!r} cannot be a name.",
            f"Use 1 to {MAX_NAME_BYTES} bytes of text with no leading dot, slash, backslash or '..'.",
        )
    return trimmed
