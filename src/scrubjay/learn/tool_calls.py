"""Reads a tool call for the paths that it names, and for whether it runs scrubjay. Nothing is executed."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scrubjay.domain.coding import command_line, tool_call

# Where a shell line starts another command.
_STAGES = re.compile(r"(?<!\\)[;&|\n()`]|\s-(?:[a-z]*c|exec|Command)\s+(?=['\"a-z./])")
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\\ |[^\s"'<>])+""")
_QUOTED = re.compile(r"""(?<=['"])[^'"\n]+(?=['"])""")
_ASSIGNMENT = re.compile(r"\w+=")
_QUOTED_VALUE = re.compile(r"""=(?:"[^"]*"|'[^']*')""")
_PROGRAM = re.compile(r"(?:.*[/\\])?scrubjay(?:\.exe|@\S+)?")
# Programs and keywords that run what follows them.
_RUNNER = re.compile(
    r"(?:.*[/\\])?(?:env|sudo|time|timeout|nice|nohup|xargs|watch|exec|eval|command|ssh|docker|kubectl|uvx?|pipx|poetry"
    r"|python[\d.]*|py|if|then|elif|else|do|while|until|[!{])"
)
_TAKES_A_PACKAGE = ("install", "uninstall", "add", "remove", "upgrade", "show")
_FOLDER_KEYS = ("workdir", "cwd")
_PATH_KEY = re.compile(r"(?i)paths?$|^(?:files?|filename|dir|directory|folder|uri)$")
_PATCHED = re.compile(r"^\*\*\* \w+ File: (.+)", re.MULTILINE)
_USERS_HOME = re.compile(r"^(?:\$HOME|\$\{HOME\}|%USERPROFILE%)")
_PATH_CHARS = 1024


def _stages(line: str) -> list[str]:
    return _STAGES.split(line.replace("\\\n", " "))


def runs_scrubjay(line: str) -> bool:
    """Return whether any stage of a shell line runs scrubjay, and not merely names it."""
    for stage in _stages(line) if "scrubjay" in line else ():
        spelt = _QUOTED_VALUE.sub("=", stage).split()
        words = [word.strip("'\"") for word in spelt if not _ASSIGNMENT.match(word)]
        # Alone it prints its usage, so the last word does not count.
        place = next((place for place, word in enumerate(words[:-1]) if _PROGRAM.fullmatch(word)), None)
        if place == 0 or (place and _RUNNER.fullmatch(words[0]) and set(words[:place]).isdisjoint(_TAKES_A_PACKAGE)):
            return True
    return False


def located(name: str, folder: Path | None) -> Path | None:
    """Return the path that a word would name. Without a folder, a relative one cannot be told."""
    name = os.path.expanduser(_USERS_HOME.sub("~", name.removeprefix("file://"))) if "\0" not in name else ""
    if not name or len(name) > _PATH_CHARS or not (folder or os.path.isabs(name)):
        return None
    return Path(os.path.normpath(os.path.join(folder or "", name)))


def named_paths(action: Any, folder: Path | None) -> Iterator[Path]:
    """Yield each path that a call may touch, wildcards and all. `folder` is where its conversation took place."""
    _, arguments = tool_call(action)
    for key in _FOLDER_KEYS:
        folder = located(str(arguments.get(key) or ""), folder) or folder
    given = [value for key, value in arguments.items() if _PATH_KEY.search(key)]
    names = [str(name) for value in given for name in (value if isinstance(value, list) else [value])]
    line = command_line(arguments)
    names += _PATCHED.findall(line or str(arguments.get("input", "")))
    if "pattern" in arguments:
        names += [os.path.join(name, str(arguments["pattern"])) for name in names or ["."]]
    # A search or a command with no path works on its folder.
    if line or ("pattern" in arguments and not given):
        names.append(".")
    # A quoted name may hold what would otherwise end a stage, or be part of a script.
    names += _QUOTED.findall(line)
    yield from filter(None, (located(name, folder) for name in names))
    for stage in _stages(line):
        words = [re.sub(r"""["']|\\(?= )|^[\w-]+=""", "", word) for word in _WORD.findall(stage)]
        yield from filter(None, (located(word, folder) for word in words))
        if words[:1] in (["cd"], ["pushd"]):
            folder = located(words[1] if words[1:] else "~", folder)
