from collections.abc import Iterator
from pathlib import Path

from scrubjay.hosts.edits import Edit
from scrubjay.hosts.hook import SHELL_TOOLS
from scrubjay.hosts.tool_rules import counterparts
from scrubjay.hosts.wiring import POLICY, Wiring

_TOOL_PREFIX = "mcp__scrubjay__"
_MOD = {
    ".claude-plugin/plugin.json": "claude_code/plugin.json",
    "hooks/hooks.json": "claude_code/hooks.json",
    "hooks/claude-code.js": "plugin/claude-code.js",
    "hooks/lend.js": "plugin/lend.js",
}


def edits(wiring: Wiring) -> Iterator[Edit]:
    folder = wiring.folder
    settings = folder / "settings.json"
    state = (folder.parent if folder == Path.home() / ".claude" else folder) / ".claude.json"
    yield from wiring.command_hooks(settings)
    yield wiring.command_hook(settings, "PostToolUseFailure", seconds=10, matcher="|".join(SHELL_TOOLS))
    yield Edit("mcp", state, "set", {"type": "stdio", **wiring.mcp, "alwaysLoad": True}, ("mcpServers", "scrubjay"))
    yield Edit("mcp", settings, "add", "mcp__scrubjay", ("permissions", "allow"))
    # What the user has forbidden, or wants to be asked about, stays so under its other name.
    for rules in (("permissions", "deny"), ("permissions", "ask")):
        for _, name in counterparts(wiring.draft.config(settings).get(*rules), _TOOL_PREFIX):
            yield Edit("mcp", settings, "add", f"{_TOOL_PREFIX}{name}", rules)
    if wiring.pages:
        yield Edit("access", settings, "add", f"Read(/{wiring.pages.as_posix()}/**)", ("permissions", "allow"))
    yield Edit("rules", folder / "CLAUDE.md", "block", POLICY)
    yield from wiring.copies("lend", folder / "skills" / "scrubjay", _MOD)
    yield wiring.command_module("lend", folder / "skills" / "scrubjay" / "hooks")
    yield Edit("native", settings, "set", False, ("autoMemoryEnabled",))
