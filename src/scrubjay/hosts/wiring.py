"""What the hosts' setups are made from."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from scrubjay.hosts.edits import Draft, Edit, Part
from scrubjay.hosts.installed import Installed

_HERE = Path(__file__).parent
POLICY = (_HERE / "plugin" / "policy.md").read_text(encoding="utf-8")
# The events that Claude Code and Codex share, each with its timeout in seconds. Codex allows SessionEnd no more.
_EVENTS = {"SessionStart": 10, "UserPromptSubmit": 10, "Stop": 10, "PreCompact": 10, "SessionEnd": 3}


class Wiring(NamedTuple):
    installed: Installed
    home: Path
    draft: Draft
    # None for a daemon elsewhere.
    pages: Path | None

    @property
    def folder(self) -> Path:
        return Path(self.installed.folder)

    def _command(self, *words: str) -> list[str]:
        # -P keeps the project's folder off the import path.
        return [sys.executable, "-P", "-m", "scrubjay", *words, "--home", str(self.home)]

    @property
    def hook(self) -> list[str]:
        return self._command("hook", self.installed.host)

    @property
    def mcp(self) -> dict[str, str | list[str]]:
        program, *arguments = self._command("mcp", "--compact", "--host", self.installed.host)
        return {"command": program, "args": arguments}

    def command_hook(self, file: Path, event: str, seconds: int, matcher: str | None = None) -> Edit:
        """Have the host run our hook on one event, for the tools that `matcher` names."""
        # An exit code of 2 would block the prompt, and is what a removed package gives.
        line = (subprocess.list2cmdline if os.name == "nt" else shlex.join)(self.hook) + " || exit 0"
        group = {"hooks": [{"type": "command", "command": line, "timeout": seconds}]}
        return Edit("hooks", file, "add", {"matcher": matcher, **group} if matcher else group, ("hooks", event))

    def command_hooks(self, file: Path) -> Iterator[Edit]:
        return (self.command_hook(file, event, seconds) for event, seconds in _EVENTS.items())

    def copies(self, part: Part, folder: Path, files: dict[str, str]) -> Iterator[Edit]:
        """Files of the package, by their new names."""
        for name, original in files.items():
            yield Edit(part, folder / name, "file", (_HERE / original).read_text(encoding="utf-8"))

    def plugin(self, folder: Path) -> Iterator[Edit]:
        """The npm package, told which command to call."""
        names = (file.name for file in sorted((_HERE / "plugin").iterdir()) if file.is_file())
        files = {name: f"plugin/{name}" for name in names if name != "command.js"}
        yield from self.copies("hooks", folder, files)
        yield self.command_module("hooks", folder)

    def command_module(self, part: Part, folder: Path) -> Edit:
        return Edit(part, folder / "command.js", "file", f"export const hook = {json.dumps(self.hook)};\n")

    def skills(self) -> Iterator[Edit]:
        files = {f"scrubjay-{file.stem}/SKILL.md": f"skills/{file.name}" for file in sorted(_HERE.glob("skills/*.md"))}
        return self.copies("skills", self.folder / "skills", files)
