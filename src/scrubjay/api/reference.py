"""Renders docs/reference.md from the operations."""

from collections.abc import Iterator
from typing import Any

from scrubjay.api.operations import OPERATIONS

_SHARED = ("space", "project", "cwd", "max_sensitivity", "asked_at", "debug")


def _kind(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    if isinstance(schema.get("items"), dict):
        return f"list of {_kind(schema['items'])}"
    bounds = f" {schema['minimum']}-{schema['maximum']}" if {"minimum", "maximum"} <= schema.keys() else ""
    return f"{schema.get('type', 'any')}{bounds}"


def _rows(schema: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for name, field in schema.get("properties", {}).items():
        default = "required" if name in schema.get("required", ()) else str(field.get("default", "")).lower()
        meaning = field.get("description", "").replace("|", "\\|").replace("\n", " ")
        yield f"| `{prefix}{name}` | {_kind(field)} | {default} | {meaning} |"
        yield from _rows(field.get("items") or field, f"{prefix}{name}.")


def render_reference(catalogue: dict[str, dict[str, Any]]) -> str:
    head = ["| Field | Type | Default | Meaning |", "|---|---|---|---|"]
    shared = list(_rows({"properties": {name: catalogue["get"]["schema"]["properties"][name] for name in _SHARED}}))
    lines = [
        "# Reference",
        "",
        "Generated from the operations. Responses are described at `/openapi.json`, and commands by `--help`.",
        "",
    ]
    lines += ["Every operation takes `space`, and every read takes all of these:", "", *head, *shared]
    for name, entry in catalogue.items():
        declared = OPERATIONS[name]
        facts = [f"`POST {declared.route}`", f"`memory.{declared.handler.__name__}()`"]
        facts += [f"a file is the {declared.file}"] * bool(declared.file)
        facts += [f"`{method} {route}`" for method, route in declared.also]
        facts += ["MCP tool"] * declared.tool + [f"needs `{declared.permission}`"]
        lines += ["", f"## {name}", "", declared.description, "", " · ".join(facts)]
        known = shared if declared.permission == "read" else shared[:1]
        if rows := [row for row in _rows(entry["schema"]) if row not in known]:
            lines += ["", *head, *rows]
        returned = (field.serialization_alias or name for name, field in declared.response.model_fields.items())
        lines += ["", f"Returns {', '.join(f'`{field}`' for field in returned)}."]
    return "\n".join(lines) + "\n"
