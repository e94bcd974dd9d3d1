"""Finds the user's rules about tools of the full set, which do not hold for the compact tools that do the same."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from scrubjay.client.compact_tools import TOOLS
from scrubjay.hosts.configs import ABSENT
from scrubjay.hosts.edits import Draft, Edit

# Where a host keeps such rules, in the files that have our server. They may also be in the server's own entry.
_PLACES: tuple[tuple[str, ...], ...] = (("permissions", "deny"), ("permissions", "ask"), ("permission",), ("tools",))


def counterparts(rules: object, prefix: str) -> Iterator[tuple[str, str]]:
    """Yield each full tool that these rules name, with a compact one for it that they do not. `prefix` is a pattern."""
    named = re.findall(rf'"{prefix}(\w+)"', json.dumps(rules, default=str))
    return ((tool.operation, name) for name, tool in TOOLS.items() if tool.operation in named and name not in named)


def outdated_rules(server_edits: list[Edit], now: Draft) -> Iterator[tuple[Path, str, str]]:
    """Yield the file of each such rule, the tool that it names, and the one that it misses."""
    for edit in server_edits:
        if edit.how == "file":
            continue
        config = now.config(edit.file)
        places = [(place, r"(?:mcp_+)?scrubjay_+") for place in _PLACES]
        if edit.how == "set":
            places.append((edit.at, ""))
        for place, prefix in places:
            if (rules := config.get(*place)) is not ABSENT:
                yield from ((edit.file, old, new) for old, new in counterparts(rules, prefix))
