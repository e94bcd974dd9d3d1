"""The operations as a client knows them. operations.json is generated from their declarations."""

import json
from functools import cache
from pathlib import Path
from typing import Any

CATALOGUE_FILE = Path(__file__).with_name("operations.json")
# Fields for programs. A tool accepts them, but does not spend an agent's context on them.
_NOT_SHOWN_TO_AGENTS = frozenset(
    """space asked_at max_sensitivity highlight rerank wait origin_surface cwd debug min_score soft source agent
    session_id compacted timeout_ms whole_file fallback_project preview cards branch yes""".split()  # noqa: SIM905
)
# Where a tool's default differs from its operation's, because the answer goes into an agent's context.
TOOL_DEFAULTS: dict[str, dict[str, Any]] = {"get": {"max_chars": 20_000}, "episodes": {"limit": 10}}


@cache
def catalogue() -> dict[str, dict[str, Any]]:
    operations: dict[str, dict[str, Any]] = json.loads(CATALOGUE_FILE.read_bytes())
    return operations


def tools() -> list[dict[str, Any]]:
    """The MCP tools, in the protocol's own shape."""
    return [_tool(name, operation) for name, operation in catalogue().items() if operation["tool"]]


def _tool(name: str, operation: dict[str, Any]) -> dict[str, Any]:
    schema = operation["schema"]
    # The timeline filters by these.
    hidden = _NOT_SHOWN_TO_AGENTS - ({"agent", "branch"} if name == "episodes" else set())
    shown = {field: value for field, value in schema["properties"].items() if field not in hidden}
    if name == "memory_propose":
        # memory_write has described the fields that they share.
        described = catalogue()["memory_write"]["schema"]["properties"]
        for field in shown.keys() & described.keys():
            shown[field] = {key: value for key, value in shown[field].items() if key != "description"}
    # The others' refusal of an unknown project names this field.
    if name != "memory_write":
        shown.pop("new_project", None)
    if name == "search":
        # It would add text to the hits. The compact set has the text alone.
        del shown["budget_tokens"]
    # search has spelt these out.
    if name != "search" and "properties" in shown.get("scope", ()):
        shown["scope"] = {"type": "object", "description": "Filters, as for search."}
    shown |= {field: shown[field] | {"default": value} for field, value in TOOL_DEFAULTS.get(name, {}).items()}
    return {
        "name": name,
        "description": operation["description"],
        "inputSchema": schema | {"properties": shown},
        "annotations": hints(name),
    }


def hints(name: str) -> dict[str, bool]:
    """Return the annotations of a tool that runs this operation."""
    reads = catalogue()[name]["permission"] == "read"
    return {"readOnlyHint": reads, "openWorldHint": False, "destructiveHint": name in ("purge", "write")}
