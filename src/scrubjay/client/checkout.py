"""What only the client can tell of a working folder: its branch, and which of its files have changed."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from scrubjay.client.project import head_folder
from scrubjay.domain.frame import CLOSING

# A formatter or a commit hook may touch a file just after the conversation's last step.
_SETTLING_SECONDS = 60
_CLOSING = f"\n{CLOSING}"
_HAND_OVER = ("wake", "active_memory")
# The daemon leaves so much of a block's budget for the note.
NOTE_CHARS = 130


def _top(folder: Path) -> Path:
    return next((place for place in (folder, *folder.parents) if (place / ".git").exists()), folder)


def branch_of(folder: str) -> str | None:
    """Return the branch that is checked out, without running git."""
    with suppress(OSError, ValueError, RuntimeError):
        head = (head_folder(_top(Path(folder).expanduser().resolve()) / ".git") / "HEAD").read_text("utf-8").strip()
        branch = head.removeprefix("ref: refs/heads/")
        # A repository that keeps its refs in a reftable has this stand-in.
        return None if branch in (head, ".invalid") else branch[:200]
    return None


def _change(top: Path, cited: Mapping[str, Any]) -> str:
    """Return a note on a file of this checkout that is not as the conversation left it, or ""."""
    with suppress(OSError, ValueError, RuntimeError):
        file = (top / cited["path"]).resolve()
        if not file.is_relative_to(top):
            return ""
        if file.exists():
            return file.name if file.stat().st_mtime > cited["as_of"] + _SETTLING_SECONDS else ""
        # A relative path may have begun at another folder than the top.
        return f"{file.name} (gone)" if Path(cited["path"]).is_absolute() else ""
    return ""


def _with_changes(response: Mapping[str, Any], folder: str) -> str:
    """Return a response's block, with a line on the files that it names and that have changed since."""
    block: str = response["block"]
    if not (response.get("files") and block.endswith(_CLOSING)):
        return block
    top, note = _top(Path(folder).expanduser().resolve()), "\n# Files changed since then\n-"
    # A file's name is stored text, and must not be able to end the block.
    names = [name for cited in response["files"] if (name := _change(top, cited)) and name.isprintable()]
    for name in dict.fromkeys(name for name in names if "<" not in name):
        if len(note) + len(name) + 4 > NOTE_CHARS:
            note += " …"
            break
        note += f" {name},"
    return block if note.endswith("\n-") else f"{block.removesuffix(_CLOSING)}{note.rstrip(',')}{_CLOSING}"


def call_in(folder: str | None, call: Callable[[str, Any], Any], name: str, fields: Mapping[str, Any]) -> Any:
    """Run an operation for a caller in this folder, or in the `cwd` that it gives. A handoff gets what that tells."""
    if name not in _HAND_OVER or not (folder := fields.get("cwd") or folder):
        return call(name, fields)
    response = call(name, {**fields, "branch": fields.get("branch") or branch_of(folder)})
    return response | {"block": _with_changes(response, folder)}
