"""The agent hosts. Each has a folder with its `reader` of transcripts and its `setup`."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple


class Host(NamedTuple):
    program: str
    # The variable that moves its folder of settings.
    variable: str
    folder: str


HOSTS = {
    "claude-code": Host("claude", "CLAUDE_CONFIG_DIR", "~/.claude"),
    "codex": Host("codex", "CODEX_HOME", "~/.codex"),
    "opencode": Host("opencode", "OPENCODE_CONFIG_DIR", "~/.config/opencode"),
    "openclaw": Host("openclaw", "OPENCLAW_STATE_DIR", "~/.openclaw"),
    "hermes": Host("hermes", "HERMES_HOME", "~/.hermes"),
    "pi": Host("pi", "PI_CODING_AGENT_DIR", "~/.pi/agent"),
}


def place(variable: str, default: str | Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()


def settings_folder(host: str) -> Path:
    default = place("XDG_CONFIG_HOME", "~/.config") / host if host == "opencode" else HOSTS[host].folder
    return place(HOSTS[host].variable, default)


def part(host: str, name: str) -> Any:
    """Imported when it is needed, because a hook has no time for the others."""
    return import_module(f"scrubjay.hosts.{host.replace('-', '_')}.{name}")
