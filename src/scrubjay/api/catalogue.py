"""The operations as plain data. Clients read a saved copy, so they need no imports and no daemon to know them.

After changing an operation, run `python -m scrubjay.api.catalogue`.
"""

import dataclasses
import json
from pathlib import Path
from typing import Any

from scrubjay.api.operations import OPERATIONS
from scrubjay.api.reference import render_reference
from scrubjay.api.registry import Operation
from scrubjay.client.catalogue import CATALOGUE_FILE

# Bounds that no honest caller meets would only spend an agent's context.
_NOISE = ("title", "minLength", "maxLength", "maxItems", "$defs")


def _plain(schema: Any, definitions: dict[str, Any]) -> Any:
    """Inline references and drop null branches, which several model providers refuse in a tool's schema."""
    if not isinstance(schema, dict):
        return [_plain(item, definitions) for item in schema] if isinstance(schema, list) else schema
    schema = dict(schema)
    if branches := [branch for branch in schema.pop("anyOf", ()) if branch != {"type": "null"}]:
        schema = (branches[0] if len(branches) == 1 or "enum" in branches[0] else {"anyOf": branches}) | schema
    if reference := schema.pop("$ref", None):
        schema = definitions[reference.rpartition("/")[2]] | schema
    schema.pop("additionalProperties", None)
    if schema.get("default") in (None, False, ""):
        schema.pop("default", None)
    if schema.get("maximum", 0) >= 2**31:
        del schema["maximum"]
    properties = {name: _plain(field, definitions) for name, field in schema.pop("properties", {}).items()}
    plain = {key: _plain(value, definitions) for key, value in schema.items() if key not in _NOISE}
    return plain | ({"properties": properties} if properties else {})


def _describe(operation: Operation) -> dict[str, Any]:
    schema = operation.adapter.json_schema()
    schema.pop("description", None)
    return {
        "description": operation.description,
        "route": operation.route,
        "permission": operation.permission,
        "tool": operation.tool,
        "file": operation.file,
        "positional": [field.name for field in dataclasses.fields(operation.request) if not field.kw_only],
        "schema": _plain(schema, schema.get("$defs", {})),
    }


def generated_files() -> dict[Path, str]:
    """What each generated file of a checkout should hold."""
    catalogue = {name: _describe(operation) for name, operation in OPERATIONS.items()}
    reference = CATALOGUE_FILE.parents[3] / "docs" / "reference.md"
    return {CATALOGUE_FILE: json.dumps(catalogue, indent=1) + "\n", reference: render_reference(catalogue)}


if __name__ == "__main__":
    for file, text in generated_files().items():
        file.write_text(text, encoding="utf-8", newline="\n")
