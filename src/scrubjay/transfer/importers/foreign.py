"""The files of another system, and what the importers share in turning them into pages and episodes."""

import calendar
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from scrubjay.client.packing import NAME_ONLY
from scrubjay.domain import limits
from scrubjay.domain.change import Edit
from scrubjay.domain.episode import Episode, episode_path
from scrubjay.domain.errors import Invalid, ScrubjayError
from scrubjay.domain.moments import format_moment, parse_moment
from scrubjay.domain.page import decode, is_page_path
from scrubjay.domain.text import is_portable, portable_stem
from scrubjay.domain.view import Labels
from scrubjay.index.frontmatter import PROJECT_KEY
from scrubjay.store.episodes import dump, header_line
from scrubjay.transfer.incoming import Incoming
from scrubjay.write.draft import set_frontmatter


def moment(value: object) -> str:
    with suppress(ValueError):
        return format_moment(parse_moment(value)) if value else ""
    return ""


def loose_frontmatter(text: str) -> tuple[dict[str, Any], str]:
    """Lines of `key: value` that need not be YAML, as a value may have a colon of its own. Also returns the body."""
    head, closed, body = text.removeprefix("---\n").partition("\n---")
    if not (text.startswith("---\n") and closed):
        return {}, text
    values: dict[str, Any] = {}
    key = ""
    for line in filter(str.strip, head.split("\n")):
        if line.lstrip().startswith("- ") and key:
            values[key] = [*(values[key] if isinstance(values[key], list) else ()), _unquoted(line.strip()[2:])]
        elif ":" in line:
            key, value = (part.strip() for part in line.split(":", 1))
            key, is_list = key.lower(), value[:1] + value[-1:] == "[]"
            values[key] = (
                [_unquoted(item) for item in value[1:-1].split(",") if item.strip()] if is_list else _unquoted(value)
            )
        elif isinstance(values.get(key), str):
            values[key] = f"{values[key]} {line.strip()}".strip()
    return values, body.partition("\n")[2].lstrip("\n")


def _unquoted(value: str) -> str:
    value = value.strip()
    return value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'" else value


class Foreign:
    def __init__(self, given: zipfile.ZipFile | Path, source: str, project: str | None) -> None:
        self.given, self.source, self.project, self.incoming = given, source, project, Incoming()
        entries = () if isinstance(given, Path) else given.infolist()
        self._unread = {entry.filename: entry for entry in entries if not entry.is_dir()}
        self._modified = {name: calendar.timegm(entry.date_time) for name, entry in self._unread.items()}

    def names(self, *prefixes: str, suffix: str | tuple[str, ...] = (".md", ".markdown")) -> list[str]:
        """Of the files that have not been taken or left out yet."""
        return sorted(n for n in self._unread if n.startswith(prefixes or "") and n.lower().endswith(suffix))

    def leave_out(self, names: Iterable[str], reason: str) -> None:
        for name in names:
            self._unread.pop(name, None)
            self.incoming.leave_out(name, reason)

    def take(self, name: str) -> bytes | None:
        entry = self._unread[name]
        if entry.comment == NAME_ONLY or (is_page_path(name) and entry.file_size > limits.PAGE_BYTES):
            self.leave_out([name], "It is too large, is a link, or could not be read.")
            return None
        assert isinstance(self.given, zipfile.ZipFile)
        return self.given.read(self._unread.pop(name))

    def texts(self, names: Iterable[str]) -> Iterator[tuple[str, str]]:
        for name in names:
            try:
                if (data := self.take(name)) is not None:
                    yield name, decode(name, data).replace("\r\n", "\n")
            except ScrubjayError as error:
                self.leave_out([name], error.message)

    def page(
        self, name: str, path: str, data: bytes, frontmatter: dict[str, Any] | None = None, partial: bool = False
    ) -> None:
        """`name` is the file that it came from."""
        parts = [
            part if is_portable(part) and part[0] != "." and part != "node_modules" else portable_stem(part)
            for part in path.split("/")
        ]
        path = "/".join(parts) + ".md" * (not is_page_path(parts[-1]))
        edit = Edit(path, data, Labels())
        try:
            set_frontmatter(edit, (frontmatter or {}) | ({PROJECT_KEY: self.project} if self.project else {}))
        except ScrubjayError as error:
            self.leave_out([name], error.message)
            return
        self.incoming.add(path, edit.after or b"", self._modified.get(name), partial)

    def episode(self, name: str, episode: str, steps: list[dict[str, Any]], agent: str | None = None) -> None:
        header = header_line(Episode(episode, Labels(self.project), agent, self.source))
        lines = [dump({"step": n, **{k: v for k, v in step.items() if v}}) + b"\n" for n, step in enumerate(steps)]
        self.incoming.add(episode_path(episode), b"".join([header, *lines]), self._modified.get(name))

    def finish(self) -> Incoming:
        self.leave_out(sorted(self._unread), "It is not memory that can be carried over.")
        if not self.incoming.files:
            raise Invalid("nothing_to_import", f"No memory of {self.source} was found there. Name its --source.")
        paths = Counter(file.path for file in self.incoming.files)
        if twice := [path for path, count in paths.items() if count > 1]:
            raise Invalid("invalid_path", f"Two files would both become {twice[0]}. Rename one.")
        if self.project:
            self.incoming.remapping.append(f"All of it goes into the project {self.project}.")
        return self.incoming
