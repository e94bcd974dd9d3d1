"""The OpenAPI description of the operations."""

from functools import lru_cache
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import JsonSchemaMode

from scrubjay import __version__
from scrubjay.api.operations import OPERATIONS
from scrubjay.client.catalogue import catalogue
from scrubjay.domain.messages import Response


class ErrorDetail(Response):
    code: str
    message: str
    type: str


class Error(Response):
    detail: ErrorDetail


def _json(description: str, schema: Any) -> dict[str, Any]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


@lru_cache(maxsize=4)
def openapi(names: tuple[str, ...]) -> dict[str, Any]:
    offered = {name: OPERATIONS[name] for name in names}
    inputs: list[tuple[str, JsonSchemaMode, TypeAdapter[Any]]] = [("error", "serialization", TypeAdapter(Error))]
    for name, operation in offered.items():
        inputs += [(name, "validation", operation.adapter), (name, "serialization", TypeAdapter(operation.response))]
    schemas, definitions = TypeAdapter.json_schemas(inputs, ref_template="#/components/schemas/{model}")
    paths: dict[str, Any] = {}
    for name, operation in offered.items():
        responses = {
            "200": _json("The result.", schemas[name, "serialization"]),
            "default": _json("An error.", schemas["error", "serialization"]),
        }
        shared = {"description": operation.description, "responses": responses}
        body = _json("The request.", schemas[name, "validation"]) | {"required": True}
        paths.setdefault(operation.route, {})["post"] = shared | {"operationId": name, "requestBody": body}
        plain = catalogue()[name]["schema"]
        if operation.file:
            file = {"description": "The file.", "content": {"application/octet-stream": {}}}
            fields = [{"name": field, "in": "query", "schema": schema} for field, schema in plain["properties"].items()]
            paths[operation.route]["post"] = shared | {"operationId": name, "parameters": fields}
            paths[operation.route]["post"] |= (
                {"requestBody": file} if operation.file == "body" else {"responses": responses | {"200": file}}
            )
        for number, (method, route) in enumerate(operation.also, 2):
            places = {field: "path" if f"{{{field}}}" in route else "query" for field in plain["properties"]}
            parameters = [
                {"name": field, "in": places[field], "required": field in plain.get("required", ()), "schema": schema}
                for field, schema in plain["properties"].items()
                if method == "GET" or places[field] == "path"
            ]
            described = {"operationId": f"{name}_{number}", "parameters": parameters}
            paths.setdefault(route, {})[method.lower()] = shared | described
    return {
        "openapi": "3.1.0",
        "info": {"title": "scrubjay", "version": __version__},
        "paths": paths,
        "security": [{"bearer": []}],
        "components": {
            "schemas": definitions["$defs"],
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
        },
    }
