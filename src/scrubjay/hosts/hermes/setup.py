import json
from collections.abc import Iterator

from scrubjay.client.compact_tools import declared
from scrubjay.hosts.edits import Edit
from scrubjay.hosts.wiring import Wiring

_FILES = {"__init__.py": "hermes/provider.py", "owners.py": "hermes/owners.py", "plugin.yaml": "hermes/plugin.yaml"}


def edits(wiring: Wiring) -> Iterator[Edit]:
    config, plugin = wiring.folder / "config.yaml", wiring.folder / "plugins" / "scrubjay"
    yield from wiring.copies("hooks", plugin, _FILES)
    yield Edit("hooks", plugin / "command.json", "file", f"{json.dumps(wiring.hook)}\n")
    yield Edit("hooks", plugin / "owners.json", "file", f"{json.dumps(wiring.installed.owners)}\n")
    yield from wiring.copies("rules", plugin, {"policy.md": "plugin/policy.md"})
    yield Edit("hooks", config, "set", "scrubjay", ("memory", "provider"))
    yield Edit("mcp", config, "set", wiring.mcp, ("mcp_servers", "scrubjay"))
    yield Edit("mcp", plugin / "tools.json", "file", f"{json.dumps(declared(), indent=1)}\n")
    for name in ("memory_enabled", "user_profile_enabled"):
        yield Edit("native", config, "set", False, ("memory", name))
