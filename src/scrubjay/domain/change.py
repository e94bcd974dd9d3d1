"""A Change is the only way in which a page is written."""

import codecs
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import xxhash

from scrubjay.domain.claim import new_id
from scrubjay.domain.encoding import as_utf8, encoded_like
from scrubjay.domain.moments import stored_now
from scrubjay.domain.redaction import redact
from scrubjay.domain.view import Labels


class Splice(NamedTuple):
    """One replacement of lines, with enough about its place to find it again after other edits."""

    line: int
    old: list[str]
    new: list[str]
    # Hashes, so that the journal holds no text of lines that it did not touch.
    above: str
    below: str
    # Frontmatter, headings and blank lines, which later changes may have come to rely on.
    scaffold: bool


def line_hash(line: bytes) -> str:
    return xxhash.xxh3_64_hexdigest(line.rstrip(b"\r\n"))


class Edit:
    """A page as it was, and the splices that turn it into what it will be. All other bytes stay.

    `lines` are in UTF-8, while `before` and `after` are in the page's own encoding.
    """

    def __init__(self, path: str, before: bytes | None, labels: Labels) -> None:
        self.path = path
        self.before = before
        self.labels = labels
        data = as_utf8(before or b"")
        self._bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
        self.lines = data[len(self._bom) :].splitlines(keepends=True)
        first = self.lines[0] if self.lines else b""
        self.newline = first[len(first.rstrip(b"\r\n")) :].decode() or "\n"
        self.splices: list[Splice] = []
        self.deleted = False
        self._joined = before

    @property
    def after(self) -> bytes | None:
        if self._joined is None:
            self._joined = encoded_like(self.before or b"", self._bom + b"".join(self.lines))
        return None if self.deleted else self._joined

    def restore(self, lines: list[bytes], splices: list[Splice]) -> None:
        self.lines, self.splices, self._joined = lines, splices, None

    def splice(self, start: int, stop: int, new: list[str], *, scaffold: bool = False) -> None:
        """Replace lines[start:stop] with lines that bring their own endings."""
        above = line_hash(self.lines[start - 1]) if start else ""
        below = line_hash(self.lines[stop]) if stop < len(self.lines) else ""
        old = [line.decode() for line in self.lines[start:stop]]
        self.splices.append(Splice(start, old, new, above, below, scaffold))
        self.lines[start:stop] = [line.encode() for line in new]
        self._joined = None

    def insert(self, at: int, lines: list[str], *, scaffold: bool = False) -> None:
        """Add lines, ended as the page's own are."""
        if at and not self.lines[at - 1].endswith((b"\n", b"\r")):
            self.splice(at - 1, at, [self.lines[at - 1].decode() + self.newline], scaffold=True)
        self.splice(at, at, [line + self.newline for line in lines], scaffold=scaffold)


def render_diff(path: str, splices: Iterable[Sequence[Any]]) -> str:
    """A change of one page, in the manner of a unified diff with no context."""
    lines = [f"--- {path}", f"+++ {path}"]
    for line, old, new, *_ in sorted(splices, key=lambda splice: splice[0]):
        lines += [f"@@ line {line + 1} @@", *(f"-{text}" for text in old), *(f"+{text}" for text in new)]
    return redact("".join(line.rstrip("\r\n") + "\n" for line in lines))


def target_number(target: str) -> int:
    """A claim's id or a page's path, in a form that fits a column of numbers."""
    return xxhash.xxh3_64_intdigest(target.encode())


class Event(NamedTuple):
    """Something that happened to a claim or a page. Its detail holds no stored text."""

    # A claim's id, or the page's path.
    target: str
    path: str
    event: str
    detail: dict[str, Any]


@dataclass
class Change:
    op: str
    # The token's name, which cannot be forged, and what the caller says of itself.
    actor: str
    provenance: dict[str, str] = field(default_factory=dict)
    edits: list[Edit] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    # Digests of what it forgets, and the episodes whose steps are among that.
    tombstones: list[str] = field(default_factory=list)
    episodes: list[str] = field(default_factory=list)
    undoes: list[str] = field(default_factory=list)
    proposal: str | None = None
    id: str = field(default_factory=lambda: new_id("chg_"))
    at: str = field(default_factory=stored_now)

    @property
    def effects(self) -> dict[str, Any]:
        return {name: value for name in ("undoes", "proposal", "episodes") if (value := getattr(self, name))}
