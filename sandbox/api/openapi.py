"""The OpenAPI description. Handlers read their own bodies, for speed, and declare them here."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import models_json_schema

from sandbox.api.problems import MEDIA_TYPE, Problem

_REFERENCE = "#/components/schemas/{model}"
_BODIES: set[type[BaseModel]] = set()


def takes(model: type[BaseModel], example: dict[str, Any], **files: str) -> dict[str, Any]:
    """A route's `openapi_extra`. `files` describes the parts of a form that it takes instead."""
    _BODIES.add(model)
    schema = {"$ref": _REFERENCE.format(model=model.__name__)}
    content: dict[str, Any] = {"application/json": {"schema": schema, "example": example}}
    if files:
        parts = {
            n: {"type": "string", "format": "binary", "description": d} for n, d in files.items()
        }
        content["multipart/form-data"] = {"schema": {"type": "object", "properties": parts}}
    return {"requestBody": {"required": True, "content": content}}


def describe_api(app: FastAPI) -> dict[str, Any]:
    if app.openapi_schema:
        return app.openapi_schema
    spec = get_openapi(title=app.title, version=app.version, summary=app.summary, routes=app.routes)
    bodies = sorted(_BODIES, key=lambda model: model.__name__)
    _, found = models_json_schema([(m, "validation") for m in bodies], ref_template=_REFERENCE)
    schemas = spec["components"]["schemas"]
    schemas |= found["$defs"] | {"Problem": TypeAdapter(Problem).json_schema()}
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    problem = {MEDIA_TYPE: {"schema": {"$ref": _REFERENCE.format(model="Problem")}}}
    for operation in (each for path in spec["paths"].values() for each in path.values()):
        operation["responses"].pop("422", None)
        operation["responses"]["4XX"] = {"description": "The request's fault", "content": problem}
        operation["responses"]["503"] = {"description": "Safe to retry", "content": problem}
    spec["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    spec["security"] = [{}, {"key": []}]
    app.openapi_schema = spec
    return spec
