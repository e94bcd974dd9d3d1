"""The edits that wire in a host. Each can be made, checked and taken back."""

import difflib
import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from scrubjay.disk import write_synced
from scrubjay.domain.errors import Invalid
from scrubjay.hosts.configs import ABSENT, Config

Part = Literal["hooks", "mcp", "access", "rules", "skills", "lend", "native"]
_BEGIN, _END = "<!-- scrubjay:begin -->", "<!-- scrubjay:end -->"
_OUR_COMMAND = re.compile(r'-m scrubjay hook |"-m", "scrubjay", "mcp"')
_CACHES = {"__init__.py": "__pycache__", "plugin.json": "types"}
_BLOCK = re.compile(rf"(?s)\n?{_BEGIN}(?:(?!{_BEGIN}).)*?{_END}\n?")


class Edit(NamedTuple):
    part: Part
    file: Path
    # A whole file of ours, a block in a text, a setting, or an item in a list.
    how: Literal["file", "block", "set", "add"]
    value: Any
    at: tuple[str, ...] = ()


def _runs_us(value: Any) -> bool:
    """A hook or a server that an install left, perhaps with another path."""
    return bool(_OUR_COMMAND.search(json.dumps(value, default=str)))


def _hooks_in(group: Any) -> list[Any]:
    return group["hooks"] if isinstance(group, dict) and isinstance(group.get("hooks"), list) else []


def _is_ours(group: Any) -> bool:
    return bool(hooks := _hooks_in(group)) and all(map(_runs_us, hooks))


def _leave_shared_groups(config: Config, at: Sequence[str]) -> None:
    """The user may have put hooks of their own beside ours, and the group is then theirs."""
    for number, group in enumerate(groups if isinstance(groups := config.get(*at), list) else []):
        for place, hook in reversed(list(enumerate([] if _is_ours(group) else _hooks_in(group)))):
            if _runs_us(hook):
                config.put([*at, number, "hooks", place], ABSENT)


def place_in_list(items: Any, value: Any) -> int:
    items = items if isinstance(items, list) else []
    return next(
        (n for n, item in enumerate(items) if item == value or (_is_ours(value) and _is_ours(item))), len(items)
    )


def is_left_by_us(edit: Edit, text: str | None) -> bool:
    """A file of an install whose record is gone, perhaps of another version."""
    return edit.how == "file" and (
        text == edit.value or "scrubjay" in (edit.file.parent.name, edit.file.parents[1].name)
    )


def holds(edit: Edit, text: str | None) -> bool:
    if edit.how in ("file", "block"):
        return text == edit.value if edit.how == "file" else edit.value in (text or "")
    found = Config(edit.file, text or "").get(*edit.at)
    if edit.how == "set":
        return bool(found == _with_their_keys(edit, found))
    items = found if isinstance(found, list) else []
    return edit.value in items or any(hook in _hooks_in(item) for hook in _hooks_in(edit.value) for item in items)


def _with_their_keys(edit: Edit, found: Any) -> Any:
    """What the user has added to our server's entry, such as `env`, stays."""
    return found | edit.value if isinstance(found, dict) and _runs_us(found) and _runs_us(edit.value) else edit.value


def _make(edit: Edit, text: str) -> tuple[str, dict[str, Any] | None]:
    """Returns the new text, and what it takes to go back, if anything was done."""
    done: dict[str, Any] = {"how": edit.how, "at": edit.at}
    if edit.how == "file":
        return edit.value, done | ({"previous": text} if text else {})
    if edit.how == "block":
        block = f"\n{_BEGIN}\n{edit.value}{_END}\n"
        return (_BLOCK.sub(lambda _: block, text) if _BLOCK.search(text) else text + block), done
    config = Config(edit.file, text)
    path: list[str | int] = [*edit.at]
    if edit.how == "add":
        _leave_shared_groups(config, edit.at)
        path.append(place_in_list(config.get(*edit.at), edit.value))
    if config.get(*path) == edit.value and "scrubjay" not in f"{path}{edit.value}":
        return text, None
    depth = next((n for n in range(1, len(path)) if config.get(*path[:n]) in (ABSENT, None)), len(path))
    if not isinstance(config.get(*path[: depth - 1]), list if isinstance(path[depth - 1], int) else dict):
        raise config.refusal(f"has an unexpected kind of value at {'.'.join(map(str, path[: depth - 1]))}")
    value, previous = edit.value, config.get(*path[:depth])
    for key in reversed(path[depth:]):
        value = [value] if isinstance(key, int) else {key: value}
    if previous != value:
        config.put(path[:depth], value)
    was_theirs = previous not in (ABSENT, value) and not isinstance(path[depth - 1], int)
    return config.text, done | {"value": edit.value, "depth": depth} | ({"previous": previous} if was_theirs else {})


def _unmake(file: Path, done: dict[str, Any], text: str) -> str:
    if done["how"] in ("file", "block"):
        return done.get("previous", "") if done["how"] == "file" else _BLOCK.sub("", text)
    config, path = Config(file, text), [*done["at"]]
    if done["how"] == "add":
        _leave_shared_groups(config, path)
        path.append(place_in_list(config.get(*path), done["value"]))
    found = config.get(*path)
    # A setting that the user has changed since is theirs now.
    if found is ABSENT or (found != done["value"] and "scrubjay" not in path and done["how"] == "set"):
        return config.text
    parent = config.get(*path[:-1])
    if file.name == "hooks.json" and done["how"] == "add" and path[-1] < len(parent) - 1:
        # Codex trusts a hook by its place in the list, so those after ours must keep theirs.
        config.put(path, {"hooks": []})
        return config.text
    while len(path) > done["depth"] and len(config.get(*path[:-1])) == 1:
        path.pop()
    config.put(path, done["previous"] if "previous" in done and len(path) == done["depth"] else ABSENT)
    return config.text


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _is_crlf(data: bytes) -> bool:
    return data.count(b"\r\n") == data.count(b"\n") > 0


def _decoded(data: bytes) -> str:
    return (data.replace(b"\r\n", b"\n") if _is_crlf(data) else data).decode("utf-8-sig")


class Draft:
    """Files as they are going to be. Nothing is written until all of it has been worked out."""

    def __init__(self, record: dict[str, Any]) -> None:
        """It begins with the recorded edits taken back."""
        self._before: dict[Path, bytes | None] = {}
        self._texts: dict[Path, str | None] = {}
        self._folders: list[str] = record.get("folders", [])
        self._made: dict[Path, tuple[str | None, list[dict[str, Any]]]] = {}
        for name, entry in record.get("files", {}).items():
            self._take_back(Path(name), entry)

    def text(self, file: Path) -> str | None:
        if file not in self._texts:
            data = self._before[file] = file.read_bytes() if file.exists() else None
            try:
                self._texts[file] = None if data is None else _decoded(data)
            except UnicodeDecodeError:
                raise Invalid("invalid_config", f"{file} is not UTF-8. It was left as it is.") from None
        return self._texts[file]

    def config(self, file: Path) -> Config:
        return Config(file, self.text(file) or "")

    def _take_back(self, file: Path, entry: dict[str, Any]) -> None:
        if (text := self.text(file)) is None:
            return
        if _digest(text) == entry["digest"]:
            lines = text.splitlines(keepends=True)
            for start, end, old in reversed(entry["splices"]):
                lines[start:end] = old
            text = "".join(lines)
        else:
            for done in reversed(entry["edits"]):
                text = _unmake(file, done, text)
        self._texts[file] = None if entry["created"] and text.strip() in ("", "{}") else text

    def make(self, edits: Iterable[Edit]) -> None:
        for edit in edits:
            if is_left_by_us(edit, self.text(edit.file)):
                self._texts[edit.file] = None
            if edit.how == "set" and _runs_us(edit.value):
                saved = Config(edit.file, _decoded(self._before[edit.file] or b""))
                edit = edit._replace(value=_with_their_keys(edit, saved.get(*edit.at)))
            _, made = self._made.setdefault(edit.file, (self.text(edit.file), []))
            self._texts[edit.file], done = _make(edit, self.text(edit.file) or "")
            made += [done] if done else []

    def _bytes(self, file: Path) -> bytes | None:
        before, text = self._before[file] or b"", self._texts[file]
        if text is None:
            return None
        text = text.replace("\n", "\r\n") if _is_crlf(before) else text
        return text.encode("utf-8-sig" if before.startswith(b"\xef\xbb\xbf") else "utf-8")

    def changes(self) -> dict[Path, str]:
        """What would happen to each file that differs."""
        return {
            file: "create" if before is None else "remove" if self._texts[file] is None else "change"
            for file, before in self._before.items()
            if self._bytes(file) != before
        }

    def settings(self, file: Path) -> list[str]:
        """What is put into it, and none of its own lines, which may hold the user's keys."""
        made = self._made[file][1] if file in self._made else []
        return [f"{'.'.join(done['at'])}: {json.dumps(done['value'])}" for done in made if "value" in done]

    def record(self) -> dict[str, Any]:
        files = {}
        for file, (original, made) in self._made.items():
            old, new = (original or "").splitlines(True), (self._texts[file] or "").splitlines(True)
            spans = difflib.SequenceMatcher(None, new, old).get_opcodes()
            splices = [(start, end, old[first:last]) for tag, start, end, first, last in spans if tag != "equal"]
            files[str(file)] = {"created": original is None, "digest": _digest("".join(new))}
            files[str(file)] |= {"splices": splices, "edits": made}
        missing = {str(folder) for file in self._made for folder in file.parents if not folder.exists()}
        return {"files": files, "folders": sorted({*self._folders, *missing})}

    def check_writable(self) -> None:
        for file in self.changes():
            if self._before[file] is not None and not os.access(file, os.W_OK):
                raise Invalid("invalid_config", f"{file} is read-only. It was left as it is.")

    def write(self) -> None:
        for file in self.changes():
            if (data := self._bytes(file)) is None:
                file.unlink()
                continue
            # A link into a repository of dotfiles stays a link.
            target = file.resolve()
            target.parent.mkdir(parents=True, exist_ok=True)
            write_synced(temporary := target.with_name(f".{target.name}.scrubjay"), data, 0o600)
            if target.exists():
                shutil.copymode(target, temporary)
            os.replace(temporary, target)
        for file in self.changes():
            # Hosts leave these beside a plugin.
            if self._texts[file] is None and (cache := _CACHES.get(file.name)):
                shutil.rmtree(file.with_name(cache), ignore_errors=True)
        for folder in map(Path, sorted(self._folders, reverse=True)):
            with suppress(OSError):
                folder.rmdir()
