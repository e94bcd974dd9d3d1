"""The files of another system, and what the importers share in turning them into pages and episodes."""

import calendar
import json
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from scrubjay.client.packing import NAME_ONLY
from scrubjay.domain import limits
from scrubjay.domain.change import Edit
from scrubjay.domain.encoding import as_utf8, decode
from scrubjay.domain.episode import Episode, episode_path
from scrubjay.domain.errors import Invalid, ScrubjayError
from scrubjay.domain.moments import format_moment, parse_moment
from scrubjay.domain.page import is_page_path
from scrubjay.domain.redaction import redact_value
from scrubjay.domain.text import portable_stem
from scrubjay.domain.view import Labels
from scrubjay.index.frontmatter import PROJECT_KEY, read_frontmatter
from scrubjay.store.episodes import dump, header_line
from scrubjay.transfer.incoming import Incoming
from scrubjay.transfer.pages import redacted
from scrubjay.write.draft import set_frontmatter

_FRONTMATTER = re.compile(r"(?s)---[ \t]*\n(.*?)\n---[^\n]*")
_NOT_A_PAGES_NAME = re.compile(r"|\..*|node_modules|.*[\\\x00-\x1f].*", re.DOTALL)


def moment(value: object) -> str:
    with suppress(ValueError):
        return format_moment(parse_moment(value)) if value else ""
    return ""


def loads(data: str | bytes) -> Any:
    """JSON can spell half a character, which no file can hold."""
    return json.loads(json.dumps(json.loads(data), ensure_ascii=False).encode(errors="replace"))


def any_frontmatter(text: str) -> tuple[dict[str, Any], str]:
    """For systems that mean to write YAML. Also returns the body."""
    if (head := read_frontmatter(text)).values:
        return dict(head.values), "".join(text.splitlines(keepends=True)[head.lines :]).lstrip("\n")
    return loose_frontmatter(text)


def loose_frontmatter(text: str) -> tuple[dict[str, Any], str]:
    """Lines of `key: value` that need not be YAML, as a value may have a colon of its own. Also returns the body."""
    if not (found := _FRONTMATTER.match(text)):
        return {}, text
    values: dict[str, Any] = {}
    key = ""
    for line in filter(str.strip, found[1].split("\n")):
        if line.lstrip().startswith("- ") and key:
            values[key] = [*(values[key] if isinstance(values[key], list) else ()), _unquoted(line.strip()[2:])]
        elif ":" in line and not (key and line[0].isspace()):
            key, value = (part.strip() for part in line.split(":", 1))
            key, is_list = key.lower(), re.fullmatch(r"\[[^\[\]]*\]", value)
            values[key] = (
                [_unquoted(item) for item in value[1:-1].split(",") if item.strip()] if is_list else _unquoted(value)
            )
        elif isinstance(values.get(key), str):
            values[key] = f"{values[key]} {line.strip()}".strip()
        else:
            return {}, text
    return values, text[found.end() :].lstrip("\n")


def _unquoted(value: str) -> str:
    value = value.strip()
    return value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'" else value


class Foreign:
    def __init__(self, given: zipfile.ZipFile | Path, source: str, project: str | None, redacting: bool) -> None:
        self._redacting = redacting
        self.given, self.source, self.project, self.incoming = given, source, project, Incoming()
        entries = () if isinstance(given, Path) else given.infolist()
        self._unread = {entry.filename: entry for entry in entries if not entry.is_dir()}
        # Some tools write a date of zeros.
        dated = {name: entry.date_time for name, entry in self._unread.items() if 1 <= entry.date_time[1] <= 12}
        self._modified = {name: calendar.timegm(date) for name, date in dated.items()}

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

    def files(self, names: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """Markdown is redacted here, before a <private> section is split into claims or steps."""
        for name in names:
            if (data := self.take(name)) is None:
                continue
            try:
                decode(name, data)
            except ScrubjayError as error:
                self.leave_out([name], error.message)
                continue
            data = as_utf8(data)
            data, removed = redacted(name, data) if self._redacting and is_page_path(name) else (data, 0)
            self.incoming.redactions += removed
            yield name, data

    def safe(self, name: object) -> str:
        """For a name that is about to change its spelling, after which no secret would be known in it."""
        safe = redact_value(str(name), "id") if self._redacting else str(name)
        self.incoming.redactions += safe != str(name)
        return str(safe)

    def texts(self, names: Iterable[str]) -> Iterator[tuple[str, str]]:
        return ((name, decode(name, data).replace("\r\n", "\n")) for name, data in self.files(names))

    def page(
        self, name: str, path: str, data: bytes, frontmatter: dict[str, Any] | None = None, partial: bool = False
    ) -> None:
        """`name` is the file that it came from."""
        parts = [portable_stem(part) if _NOT_A_PAGES_NAME.fullmatch(part) else part for part in path.split("/")]
        if path != (path := "/".join(parts) + ".md" * (not is_page_path(parts[-1]))):
            self.incoming.remapping.append(f"{name or 'A page'} becomes {path}.")
        edit = Edit(path, data, Labels())
        try:
            set_frontmatter(edit, (frontmatter or {}) | ({PROJECT_KEY: self.project} if self.project else {}))
        except ScrubjayError as error:
            self.leave_out([name], error.message)
            return
        self.incoming.add(path, edit.after or b"", self._modified.get(name), partial)

    def episode(
        self, name: str, episode: str, steps: list[dict[str, Any]], agent: str | None = None, level: Any = "low"
    ) -> None:
        header = header_line(Episode(episode, Labels(self.project, level), agent, self.source))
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
