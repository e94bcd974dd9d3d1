"""Cuts a page into passages along its Markdown structure.

A page is parsed in windows that begin at a block, and windows are cached. So adding to a page of 5,000 claims parses
only its end, and no page needs more memory than its largest block.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyromark

from scrubjay.domain.claim import MARK, Claim, is_claim_id, parse_claim
from scrubjay.domain.page import Link, stem_of
from scrubjay.domain.redaction import redact_inline
from scrubjay.domain.text import estimate_tokens, split
from scrubjay.index.passages import PASSAGE_TOKENS, Passage

_OPTIONS = pyromark.Options.ENABLE_WIKILINKS | pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_FOOTNOTES
_WINDOW_CHARS = 8192
# Every write parses the last window again, so among claims they are small.
_CLAIM_WINDOW_CHARS = 1536
# A single block beyond this is cut, because the parser's events take many times the memory of their text.
_LARGEST_WINDOW = 1 << 20
# Each window is parsed with all of these, so one that is longer than any path is left to its own window.
_LOCAL_DEFINITION = re.compile(r"^ {0,3}\[[^\]^\n]{1,200}\]: {0,20}(?=\S{1,500}+$)[^\s:#]+\.md\S*$", re.MULTILINE)
_MOST_DEFINITIONS = 200
_EXTERNAL = re.compile(r"[a-zA-Z][\w+.-]*:|//")
_TAG = re.compile(r"(?<!\S)#([\w/-]*[^\W\d][\w/-]*)")
_HEADING_CHARS = 200
_OPENS_A_COMMENT = re.compile(r" {0,3}<!--")

Headings = tuple[tuple[int, str], ...]


class Heading(NamedTuple):
    level: int
    text: str
    line: int


@dataclass
class Body:
    """Lines count from 1."""

    passages: list[Passage] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    headings: list[Heading] = field(default_factory=list)
    # The first and last line of each block that is one long HTML comment.
    long_comments: list[tuple[int, int]] = field(default_factory=list)
    last_block: int = 1


@dataclass
class _Outline:
    """What the parser found in a window. Lines count from 0."""

    blocks: list[int] = field(default_factory=list)
    items: list[int] = field(default_factory=list)
    marks: list[int] = field(default_factory=list)
    # The first line of each heading, to its level, its text and the line after it.
    headings: dict[int, tuple[int, str, int]] = field(default_factory=dict)
    links: list[Link] = field(default_factory=list)
    tags: list[tuple[int, str]] = field(default_factory=list)


def parse_body(text: str, first_line: int) -> Body:
    body, start, size = Body(last_block=first_line), 0, 0
    above: Headings = ()
    definitions = ""
    if len(text) > _CLAIM_WINDOW_CHARS and "]:" in text:
        # Links by reference may be defined in another window.
        definitions = "\n".join(_LOCAL_DEFINITION.findall(text)[:_MOST_DEFINITIONS])
    while start < len(text):
        size = size or (
            _CLAIM_WINDOW_CHARS if text.find("<!-- sj ", start, start + _CLAIM_WINDOW_CHARS) >= 0 else _WINDOW_CHARS
        )
        end = text.find("\n", start + size, start + _LARGEST_WINDOW) + 1 or min(len(text), start + _LARGEST_WINDOW)
        whole = end == len(text) or end - start >= _LARGEST_WINDOW
        # Prose is parsed once, and would only push claims out of the cache.
        parse = _parse_window if size <= 4 * _CLAIM_WINDOW_CHARS else _parse_window.__wrapped__
        if (parsed := parse(text[start:end], first_line, above, definitions, whole)) is None:
            size *= 2
            continue
        part, above, characters, lines = parsed
        body.passages += part.passages
        body.links += part.links
        body.tags += part.tags
        body.headings += part.headings
        body.long_comments += part.long_comments
        body.last_block = max(body.last_block, part.last_block)
        start, first_line, size = start + characters, first_line + lines, 0
    return body


@lru_cache(maxsize=2048)
def _parse_window(
    window: str, first_line: int, above: Headings, definitions: str, whole: bool
) -> tuple[Body, Headings, int, int] | None:
    """Parse up to a place where the next window can begin, or return None if there is none."""
    redacted = redact_inline(window)
    lines, outline = redacted.split("\n"), _outline(redacted, definitions)
    stop = len(lines)
    if not whole:
        # The last block may be cut short. A heading is better still: passages then stay put when text above grows.
        stop = max(outline.headings, default=0) or max(outline.blocks, default=0)
        if not stop:
            return None
    body = Body(
        links=[link._replace(line=link.line + first_line) for link in outline.links if link.line < stop],
        tags=[tag for line, tag in outline.tags if line < stop],
        last_block=first_line + max((line for line in outline.blocks if line < stop), default=0),
    )
    packer = _Packer(lines, first_line, body.passages, above)
    for start, end, claim in _units(outline, lines, stop):
        if claim:
            packer.add_claim(start, end, claim)
        elif start in outline.headings:
            level, text, _ = outline.headings[start]
            body.headings.append(Heading(level, text, first_line + start))
            packer.add_heading(start, end, level, text)
        else:
            packer.add_prose(start, end)
            if _is_long_comment(lines[start:end]):
                body.long_comments.append((first_line + start, first_line + end - 1))
    packer.flush()
    body.links = _with_relations(body.links, body.passages)
    if whole:
        return body, packer.above, len(window), len(lines) - 1
    return body, packer.above, sum(map(len, window.split("\n")[:stop])) + stop, stop


def _is_long_comment(lines: list[str]) -> bool:
    if not _OPENS_A_COMMENT.match(lines[0]):
        return False
    comment, _, after = "\n".join(lines).partition("-->")
    return not after.strip() and estimate_tokens(comment) > PASSAGE_TOKENS // 2


def _with_relations(links: list[Link], passages: list[Passage]) -> list[Link]:
    """A current claim's relations are typed links, and a past claim has no links at all."""
    replaced: set[int] = set()
    typed = []
    for passage in passages:
        if claim := passage.claim:
            relations = [
                relation.partition(":") for relation in claim.rel if not is_claim_id(relation.partition(":")[2])
            ]
            if relations or not claim.is_current:
                replaced.update(range(passage.first_line, passage.last_line + 1))
            if claim.is_current:
                typed += [Link(f"/{to}", stem_of(to), passage.first_line, True, name) for name, _, to in relations]
    return [link for link in links if link.line not in replaced] + typed


def _outline(window: str, definitions: str) -> _Outline:
    # The parser counts bytes.
    starts = list(accumulate((len(line) + 1 for line in window.encode().split(b"\n")), initial=0))
    outline = _Outline()
    stack: list[str] = []
    # Links and headings that are still collecting their text.
    gathering: list[tuple[Any, list[str]]] = []
    events: Any = pyromark.events_with_range(f"{window}\n\n{definitions}", options=_OPTIONS)
    for event, span in events:
        line = bisect_right(starts, span["start"]) - 1
        kind, value = next(iter(event.items())) if isinstance(event, dict) else (event, "")
        if kind == "Start":
            name, detail = next(iter(value.items())) if isinstance(value, dict) else (value, {})
            if not stack or stack == ["List"]:
                outline.blocks.append(line)
            if name == "Item":
                outline.items.append(line)
            elif name in ("Link", "Image", "Heading"):
                gathering.append((detail, []))
            stack.append(name)
        elif kind == "End":
            if (name := stack.pop()) in ("Link", "Image", "Heading"):
                detail, words = gathering.pop()
                text = "".join(words).strip()[:_HEADING_CHARS]
                if name != "Heading":
                    outline.links.extend(_link(detail, text, line))
                elif not stack:
                    outline.headings[line] = (int(detail["level"][1]), text, bisect_left(starts, span["end"]))
        elif kind in ("Text", "Code"):
            for _, words in gathering:
                words.append(value)
            if kind == "Text" and "#" in value and "CodeBlock" not in stack and "Link" not in stack:
                outline.tags.extend((line, tag) for tag in _TAG.findall(value))
        elif kind in ("InlineHtml", "Html") and "Item" in stack and MARK.search(value):
            outline.marks.append(line)
        elif kind == "SoftBreak" and gathering:
            gathering[-1][1].append(" ")
        elif kind == "Rule" and not stack:
            outline.blocks.append(line)
    return outline


def _link(detail: dict[str, Any], anchor: str, line: int) -> Iterator[Link]:
    wiki, target = isinstance(detail["link_type"], dict), detail["dest_url"]
    if "://" in target or detail["link_type"] == "Email" or (not wiki and _EXTERNAL.match(target)):
        return
    # In a table, the bar of a wikilink is written with a backslash.
    target = target.partition("#")[0].rstrip("\\") if wiki else unquote(re.split("[#?]", target)[0])
    if target := target.strip():
        yield Link(unicodedata.normalize("NFC", target), anchor, line, wiki)


def _units(outline: _Outline, lines: list[str], stop: int) -> Iterator[tuple[int, int, Claim | None]]:
    """Runs of lines that are one block, one heading or one claim."""
    claims: dict[int, tuple[int, Claim]] = {}
    for mark in outline.marks:
        start = outline.items[bisect_right(outline.items, mark) - 1]
        if start not in claims and (claim := parse_claim("\n".join(lines[start : mark + 1]))):
            claims[start] = (mark + 1, claim)
    ends = [end for end, _ in claims.values()] + [end for _, _, end in outline.headings.values()]
    cuts = sorted({0, stop} | {line for line in (*outline.blocks, *claims, *ends) if line < stop})
    for start, end in pairwise(cuts):
        if any(map(str.strip, lines[start:end])):
            yield start, end, claims[start][1] if start in claims else None


class _Packer:
    """Joins neighbouring blocks of one section until a passage is full."""

    def __init__(self, lines: list[str], first_line: int, passages: list[Passage], above: Headings) -> None:
        self.above = above
        self._lines, self._first_line, self._passages = lines, first_line, passages
        self._start: int | None = None
        self._end = self._tokens = 0
        self._has_prose = False

    def _context(self) -> str:
        return " > ".join(text for _, text in self.above)

    def add_heading(self, start: int, end: int, level: int, text: str) -> None:
        # A heading stays with what follows it, unless its section is empty.
        if self._has_prose or (self.above and level <= self.above[-1][0]):
            self.flush(empty_section=True)
        self.above = (*(heading for heading in self.above if heading[0] < level), (level, text))
        self._extend(start, end)

    def add_prose(self, start: int, end: int) -> None:
        tokens = estimate_tokens("\n".join(self._lines[start:end]))
        if self._tokens >= PASSAGE_TOKENS // 4 and self._tokens + tokens > PASSAGE_TOKENS and self._has_prose:
            self.flush()
        self._extend(start, end)
        self._tokens += tokens
        self._has_prose = True

    def add_claim(self, start: int, end: int, claim: Claim) -> None:
        self.flush(empty_section=False)
        first, last = self._first_line + start, self._first_line + end - 1
        text = claim.text.replace("\0", " ")
        external, forgotten = claim.by == "external", claim.status == "retracted"
        self._passages.append(
            Passage(
                text,
                first,
                last,
                self._context(),
                claim,
                at=claim.since or None,
                keywords=" ".join((claim.key, *claim.terms)),
                external=external,
                forgotten=forgotten,
            )
        )

    def _extend(self, start: int, end: int) -> None:
        self._start, self._end = start if self._start is None else self._start, end

    def flush(self, empty_section: bool = True) -> None:
        if self._start is not None:
            text, line, counted = "\n".join(self._lines[self._start : self._end]), self._first_line + self._start, 0
            quiet = not self._has_prose and not empty_section
            # The slack lets a heading ride along with a passage that is full without it.
            pieces = split(text, PASSAGE_TOKENS + PASSAGE_TOKENS // 8)
            for offset, piece in pieces:
                line, counted = line + text.count("\n", counted, offset), offset
                self._passages.append(Passage(piece, line, line + piece.count("\n"), self._context(), quiet=quiet))
        self._start, self._tokens, self._has_prose = None, 0, False
