"""Gathers what a conversation says about its repository, for when its folder is gone."""

import os
import re
from typing import NamedTuple

from scrubjay.client.project import remote_name
from scrubjay.hosts.steps import Record

_MOST = 8
# What `git commit` and `git push` print.
_COMMITTED = re.compile(r"(?m)^\[[^\s\]]{1,200}(?: \(root-commit\))? ([0-9a-f]{7,40})\] ")
_PUSHED = re.compile(r"(?m)^To (\S{1,300})$")
_ELSEWHERE = re.compile(r"\b(?:cd|pushd) |git -C |--git-dir|GIT_DIR")


class Origin(NamedTuple):
    project: str
    folder: str
    # Lists by kind: `origins`, `branches`, `commits` and `pushes`.
    clues: dict[str, list[str]]


def is_gone(project: str) -> bool:
    """Tell whether a project is named for a folder that is not there."""
    return os.path.isabs(project) and not os.path.lexists(project)


def clues_in(steps: list[Record], head: Record) -> dict[str, list[str]]:
    """Only what was done in the conversation's own folder counts."""
    clues: dict[str, list[str | None]] = {"origins": [head.get("origin")], "branches": [], "commits": [], "pushes": []}
    for step in steps:
        if "away" in step:
            continue
        clues["branches"].append(step.get("info", {}).get("branch"))
        arguments = step.get("action", {}).get("input")
        given = arguments if isinstance(arguments, dict) else {}
        command = str(given.get("command") or given.get("cmd"))
        if "git " in command and not _ELSEWHERE.search(command) and given.get("workdir") in (None, head.get("cwd")):
            output = step.get("observation", "")
            clues["commits"] += _COMMITTED.findall(output) if "git commit" in command else []
            clues["pushes"] += map(remote_name, _PUSHED.findall(output) if "git push" in command else [])
    return {kind: list(dict.fromkeys(filter(None, found)))[-_MOST:] for kind, found in clues.items()}
