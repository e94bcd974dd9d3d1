from collections.abc import Iterator

from scrubjay.hosts.edits import Edit
from scrubjay.hosts.wiring import POLICY, Wiring


def edits(wiring: Wiring) -> Iterator[Edit]:
    folder = wiring.folder
    yield from wiring.plugin(folder / "extensions" / "scrubjay")
    yield Edit("mcp", folder / "mcp.json", "set", wiring.mcp | {"exposure": "direct"}, ("mcpServers", "scrubjay"))
    # Pi reads only the first of the two.
    has_only_claude = (folder / "CLAUDE.md").exists() and wiring.draft.text(folder / "AGENTS.md") is None
    yield Edit("rules", folder / ("CLAUDE.md" if has_only_claude else "AGENTS.md"), "block", POLICY)
