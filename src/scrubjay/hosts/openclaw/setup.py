from collections.abc import Iterator
from pathlib import Path

from scrubjay.client.project import project_of
from scrubjay.hosts.configs import ABSENT
from scrubjay.hosts.edits import Edit
from scrubjay.hosts.wiring import Wiring


def edits(wiring: Wiring) -> Iterator[Edit]:
    file, plugin = Path(wiring.installed.source), wiring.folder / "scrubjay"
    config, entry = wiring.draft.config(file), ("plugins", "entries", "scrubjay")
    if any(config.get(*at, "$include") is not ABSENT for at in ((), ("plugins",), ("plugins", "entries"))):
        raise config.refusal("may take its plugins from another file, through $include. Move them into it first")
    workspace = config.get("agents", "defaults", "workspace")
    workspace = Path(workspace).expanduser() if isinstance(workspace, str) else wiring.folder / "workspace"
    scope = config.get(*entry, "config", "scope")
    yield from wiring.plugin(plugin)
    yield Edit("hooks", file, "add", str(plugin), ("plugins", "load", "paths"))
    # A list that did not exist would shut out every other plugin.
    if isinstance(allowed := config.get("plugins", "allow"), list) and allowed:
        yield Edit("hooks", file, "add", "scrubjay", ("plugins", "allow"))
    yield Edit("hooks", file, "set", "scrubjay", ("plugins", "slots", "memory"))
    yield Edit("hooks", file, "set", True, (*entry, "enabled"))
    yield Edit("hooks", file, "set", True, (*entry, "hooks", "allowConversationAccess"))
    if not isinstance(scope, str):
        scope = project_of(workspace) or "openclaw"
        yield Edit("hooks", file, "set", scope, (*entry, "config", "scope"))
    server = wiring.mcp
    yield Edit(
        "mcp", file, "set", server | {"args": [*server["args"], "--project", scope]}, ("mcp", "servers", "scrubjay")
    )
