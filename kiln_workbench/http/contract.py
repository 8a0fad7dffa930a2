"""The OpenAPI contract. FastAPI describes the replies; the bodies, which we read ourselves, are added here."""

from __future__ import annotations

from typing import Any

from fastapi import FastAPI
from pydantic.json_schema import models_json_schema

from kiln_workbench.core.schema import Model

# The suffix parts a model as it is sent from the same model as it is returned.
_REFERENCE = "#/components/schemas/{model}Input"
_FILE = {"type": "string", "format": "binary", "contentMediaType": "application/octet-stream"}
_bodies: list[type[Model]] = []


def takes(model: type[Model]) -> dict[str, Any]:
    """A route's `openapi_extra`."""
    _bodies.append(model)
    return _body("application/json", {"$ref": _REFERENCE.format(model=model.__name__)})


def takes_file(form: type[Model]) -> dict[str, Any]:
    schema = form.model_json_schema()
    with_file = schema | {"properties": {"file": _FILE, **schema["properties"]}, "required": ["file"]}
    return _body("multipart/form-data", with_file)


def complete_contract(app: FastAPI, *, needs_token: bool) -> None:
    contract = app.openapi()
    _, schemas = models_json_schema([(model, "validation") for model in _bodies], ref_template=_REFERENCE)
    contract["components"]["schemas"] |= {f"{name}Input": schema for name, schema in schemas["$defs"].items()}
    if needs_token:
        contract["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        contract["security"] = [{"token": []}]


def _body(media_type: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": {media_type: {"schema": schema}}}}
