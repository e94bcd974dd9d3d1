"""Everything that a page's bytes say: its header, passages, claims and links."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from scrubjay.domain import limits
from scrubjay.domain.encoding import decode
from scrubjay.domain.moments import day, parse_moment
from scrubjay.domain.page import Header, Link, stem_of
from scrubjay.domain.redaction import block_spans, redact_blocks, redact_inline, redact_value
from scrubjay.domain.text import split
from scrubjay.domain.zones import DAY
from scrubjay.index.frontmatter import LABEL_KEYS, Frontmatter, read_frontmatter
from scrubjay.index.markdown import Body, parse_body
from scrubjay.index.passages import PASSAGE_TOKENS, Passage

_DATE_KEYS = ("updated", "modified", "lastmod", "date", "created")
# Frontmatter with only these keys would make a poor hit. The names among them lead to the body instead.
_NAME_KEYS = ("title", "aliases", "alias", "slug", "tags", "tag")
FILING_KEYS = {*_DATE_KEYS, *LABEL_KEYS, *_NAME_KEYS, "type", "status", "superseded_by"}
_WIKILINK = re.compile(r"\[\[([^\[\]|#]++)[^\[\]]*+\]\]")
_UNCLOSED = "A <private> is never closed, so nothing after it is searched."
_TIMELINE = "<!-- TIMELINE"
_TIMELINE_ENTRY = re.compile(r"^- (\d{4}-\d\d-\d\d):", re.MULTILINE)
_TIMELINE_SLACK = 7 * 86_400


@dataclass
class Page:
    path: str
    frontmatter: Frontmatter
    header: Header
    body: Body
    passages: list[Passage]
    links: list[Link]

    @cached_property
    def claims(self) -> list[Passage]:
        return [passage for passage in self.passages if passage.claim]

    def find(self, claim_id: str) -> Passage | None:
        return next((passage for passage in self.claims if passage.claim and passage.claim.id == claim_id), None)


def page_text(path: str, data: bytes) -> str:
    text = decode(path, data).replace("\0", " ").replace("\xa0", " ")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


# A write parses the page before and after its edit, and the index then asks for the same bytes.
@lru_cache(maxsize=4)
def parse_page(path: str, data: bytes) -> Page:
    text = page_text(path, data)
    text += "" if text.endswith("\n") else "\n"
    frontmatter = read_frontmatter(text)
    spans = block_spans(text)
    unclosed, text = any(end == len(text) for _, end in spans), redact_blocks(text) if spans else text
    # Labels come from the page as it is. All else is read without its secrets.
    body_line = frontmatter.lines + 1
    *head_lines, rest = text.split("\n", frontmatter.lines)
    head = redact_inline("".join(f"{line}\n" for line in head_lines))
    frontmatter = frontmatter._replace(values=redact_value(frontmatter.values))
    body = parse_body(rest, body_line)
    opening = body.headings[0] if body.headings else None
    heading = opening.text if opening and opening.level == 1 and opening.line == body.passages[0].first_line else ""
    date, zoneless = frontmatter.time(*_DATE_KEYS)
    tags = [tag for item in frontmatter.texts("tags", "tag") for tag in re.split(r"(?<!\s)\s++(?=#)", item)]
    header = Header(
        title=(frontmatter.text("title") or heading or stem_of(path))[: limits.NAME_CHARS],
        labels=frontmatter.labels,
        type=frontmatter.text("type").casefold(),
        status=frontmatter.text("status").casefold(),
        aliases=tuple(frontmatter.texts("aliases", "alias", "slug")),
        tags=tuple(dict.fromkeys(tag.lstrip("#").casefold() for tag in (*tags, *body.tags))),
        canonical=frontmatter.flag("canonical") or path.casefold().startswith("core/"),
        pinned=frontmatter.flag("pinned"),
        generated=frontmatter.flag("generated"),
        description=frontmatter.text("description")[: limits.NAME_CHARS],
        date=date,
        zoneless=zoneless,
        stale_warning=_stale_warning(frontmatter, text, date),
        frontmatter_lines=frontmatter.lines,
        long_comments=tuple(body.long_comments),
        problem=frontmatter.problem or (_UNCLOSED if unclosed else None) or _copied_ids(body.passages),
    )
    links = [
        Link(target.strip(), target.strip(), number, wiki=True)
        for number, line in enumerate(head.split("\n"), 1)
        for target in _WIKILINK.findall(line)
    ]
    first = next((place for place, passage in enumerate(body.passages) if not passage.quiet), None)
    if first is not None and (names := " ".join((*header.aliases, *tags))):
        body.passages[first] = replace(body.passages[first], keywords=f"{body.passages[first].keywords} {names}")
    passages = [*_head_passages(head, frontmatter, has_body=first is not None), *body.passages]
    return Page(path, frontmatter, header, body, passages, links + body.links)


def _head_passages(head: str, frontmatter: Frontmatter, has_body: bool) -> Iterator[Passage]:
    if not head and not has_body:
        # An empty note is still found by its name.
        yield Passage("", 1, 1)
    telling = [value for key, value in frontmatter.values.items() if key not in FILING_KEYS and _has_words(value)]
    quiet = has_body and not telling and bool(frontmatter.values or not frontmatter.problem)
    for offset, piece in split(head, PASSAGE_TOKENS):
        line = head.count("\n", 0, offset) + 1
        yield Passage(piece, line, line + piece.count("\n"), quiet=quiet)


def _has_words(value: Any) -> bool:
    return value not in ("true", "false", "null") and any(map(str.isalpha, str(value)))


def _copied_ids(passages: list[Passage]) -> str | None:
    ids = [passage.claim.id for passage in passages if passage.claim]
    if len(set(ids)) == len(ids):
        return None
    return f"The claim id {Counter(ids).most_common(1)[0][0]} is on several lines; remove the comment from the copies."


def _stale_warning(frontmatter: Frontmatter, text: str, date: float | None) -> str | None:
    if successor := frontmatter.text("superseded_by"):
        return f"This page is superseded by {successor[: limits.NAME_CHARS]}."
    if frontmatter.text("status").casefold() == "superseded":
        return "This page is superseded."
    if date is not None and (timeline := text.find(_TIMELINE)) >= 0:
        newest = max(_TIMELINE_ENTRY.findall(text, timeline), default="")
        try:
            if parse_moment(newest).timestamp() > date + _TIMELINE_SLACK:
                # The index is the same in every zone.
                return f"This page is dated {day(date - date % DAY)}, but its timeline goes on to {newest}."
        except ValueError:
            return None
    return None
