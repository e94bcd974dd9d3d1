"""Writes the generated files: the manual's reference pages, and the operations as plain data.

Clients read that saved copy, so they need no imports and no daemon to know the operations.
"""

import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scripts.reference import render_commands, render_reference
from scrubjay.api.operations import OPERATIONS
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


def generated_files() -> Iterator[tuple[Path, str]]:
    """What each should hold. The commands are read from the first file, so it is written before they are rendered."""
    catalogue = {name: _describe(operation) for name, operation in OPERATIONS.items()}
    docs = Path(__file__).parents[1] / "docs"
    yield CATALOGUE_FILE, json.dumps(catalogue, indent=1) + "\n"
    yield docs / "reference.md", render_reference(catalogue)
    yield docs / "commands.md", render_commands()


if __name__ == "__main__":
    for file, text in generated_files():
        file.write_text(text, encoding="utf-8", newline="\n")
