from collections.abc import Iterator

from scrubjay.hosts.edits import Edit
from scrubjay.hosts.wiring import POLICY, Wiring


def edits(wiring: Wiring) -> Iterator[Edit]:
    folder, server = wiring.folder, wiring.mcp
    config = folder / ("opencode.jsonc" if (folder / "opencode.jsonc").exists() else "opencode.json")
    yield from wiring.plugin(folder / "scrubjay")
    yield Edit("hooks", folder / "plugins" / "scrubjay.js", "file", 'export * from "../scrubjay/opencode.js";\n')
    yield Edit(
        "mcp", config, "set", {"type": "local", "command": [server["command"], *server["args"]]}, ("mcp", "scrubjay")
    )
    at = ("permission", "external_directory")
    # One word for all folders is the user's own decision.
    if wiring.pages and not any(isinstance(wiring.draft.config(config).get(*at[:n]), str) for n in (1, 2)):
        yield Edit("access", config, "set", "allow", (*at, f"{wiring.pages.as_posix()}/*"))
    # A new AGENTS.md would hide ~/.claude/CLAUDE.md, which opencode reads in its stead.
    if wiring.draft.text(folder / "AGENTS.md") is not None:
        yield Edit("rules", folder / "AGENTS.md", "block", POLICY)
    else:
        yield Edit("rules", folder / "scrubjay.md", "file", POLICY)
        yield Edit("rules", config, "add", str(folder / "scrubjay.md"), ("instructions",))
