"""Follows an agent's to-do list through its tool calls, and finds the open work in a compaction summary."""

import re
from collections.abc import Mapping
from typing import Any

_ITEM_CHARS, _MOST_ITEMS = 200, 50
_CLOSED = ("completed", "done", "cancelled", "canceled", "deleted")
# The tools that set a whole list: Claude Code's and opencode's, Codex's and OpenClaw's, and Hermes'.
_LISTS = {"todowrite": "todos", "update_plan": "plan", "todo": "todos"}
_CREATED = re.compile(r"Task #(\d{1,9}) created")
_HEADING = re.compile(r"(?:#{1,4} +|\d{1,2}\. +\**|\*\*)([A-Z][A-Za-z /&()-]{2,50})(?:(?::\**|\*\*:?) *(.*)|$)")
_OPEN_WORK = re.compile(r"(?i)\b(?:pending|next steps?|remain(?:s|ing)|in progress|to.?dos?|blocked|open items)\b")
_SUMMARY_ENDS = re.compile(
    r"If you need specific details|(?:Please c|C)ontinue the conversation|<read-files|<modified-files|--- END"
)
BULLET = re.compile(r"(?:[-*•]|\d{1,2}[.)]) +(?:\[[ x]\] )?")
_NOTHING = re.compile(
    r"(?i)\W*(?:none|n/a|nothing|no (?:\w+ ){0,3}(?:tasks?|steps?|work)"
    r"|all (?:\w+ ){0,4}(?:complete|done))"
)


def updated_todos(todos: dict[str, str], tool: str, arguments: Mapping[str, Any], output: str) -> dict[str, str] | None:
    """Return the open items by their ids after a tool call, or None if the call is not about the list."""
    name = tool.lower()
    if isinstance(listed := arguments.get(_LISTS.get(name, "")), list):
        changes = [(str(item.get("id", place)), item) for place, item in enumerate(listed) if isinstance(item, dict)]
        todos = todos if arguments.get("merge") else {}
    elif name == "taskcreate" and (created := _CREATED.match(output)):
        changes = [(created[1], dict(arguments))]
    elif name == "taskupdate":
        changes = [(str(arguments.get("taskId")), dict(arguments))]
    else:
        return None
    todos = dict(todos)
    for key, item in changes:
        words = next((item[field] for field in ("content", "step", "subject") if item.get(field)), todos.get(key))
        if item.get("status") in _CLOSED:
            todos.pop(key, None)
        elif words and (key in todos or len(todos) < _MOST_ITEMS):
            todos[key] = " ".join(str(words).split())[:_ITEM_CHARS]
    return todos


def open_work_in(summary: str) -> str:
    """Return what a compaction summary lists as pending or next, an item to a line."""
    items, is_open = [], False
    for line in _SUMMARY_ENDS.split(summary, 1)[0].splitlines():
        # A numbered item under a Markdown heading is no heading.
        if (heading := _HEADING.match(line)) and (line[0] == "#" or "\n#" not in summary or line[0] == "*"):
            is_open, line = bool(_OPEN_WORK.search(heading[1])), heading[2] or ""
        line = BULLET.sub("", line.strip(), 1) if BULLET.match(line.strip()) else line.strip()
        if is_open and line and not _NOTHING.match(line):
            items.append(line)
    return "\n".join(items[:_MOST_ITEMS])
