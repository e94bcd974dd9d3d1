"""Cutting pages down to some of their claims, and adding claims to a page, with all other bytes kept."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from scrubjay.domain.change import Edit
from scrubjay.domain.claim import Claim
from scrubjay.domain.errors import Conflict, Invalid
from scrubjay.domain.redaction import REDACTED, redact
from scrubjay.domain.view import Labels
from scrubjay.index.pages import parse_page
from scrubjay.write.draft import Draft, parsed, set_frontmatter


def claims_in(path: str, data: bytes) -> list[Claim]:
    """A page that is not UTF-8 is carried as it is, and has none."""
    try:
        return [passage.claim for passage in parse_page(path, data).claims if passage.claim] if b"<!--" in data else []
    except Invalid:
        return []


def labels_of(path: str, data: bytes) -> Labels:
    try:
        return parse_page(path, data).header.labels
    except Invalid:
        return Labels(sealed=True)


def with_claims(edit: Edit, claims: list[Claim]) -> bytes:
    if claims:
        draft = Draft(edit)
        draft.added = claims
        draft.finish()
    return edit.after or b""


def new_page(path: str, frontmatter: dict[str, object], body: str = "", claims: list[Claim] | None = None) -> bytes:
    edit = Edit(path, body.encode(), Labels())
    set_frontmatter(edit, {key: value for key, value in frontmatter.items() if value})
    return with_claims(edit, claims or [])


def only_claims(path: str, data: bytes, keep: Callable[[Claim], bool]) -> bytes | None:
    """Its frontmatter, which has its labels, and these claims. None if there are none."""
    if not (claims := list(filter(keep, claims_in(path, data)))):
        return None
    edit, page = Edit(path, data, Labels()), parse_page(path, data)
    edit.splice(page.frontmatter.lines, len(edit.lines), [])
    if page.header.labels.sealed:
        edit = Edit(path, b"---\nsensitivity: hyper\n---\n", Labels())
    if not page.frontmatter.text("title") or page.header.labels.sealed:
        with suppress(Conflict):
            set_frontmatter(edit, {"title": page.header.title})
    return with_claims(edit, claims)


def without_claims(path: str, data: bytes, drop: Callable[[Claim], bool]) -> bytes:
    if not any(map(drop, claims_in(path, data))):
        return data
    edit = Edit(path, data, Labels())
    for passage in reversed(parsed(edit).claims):
        if passage.claim and drop(passage.claim):
            edit.splice(passage.first_line - 1, passage.last_line, [])
    return edit.after or b""


def citing_renamed(path: str, data: bytes, rename: Callable[[str], str]) -> bytes:
    claims = claims_in(path, data)
    if not (moved := [replace(c, src=src) for c in claims if (src := tuple(map(rename, c.src))) != c.src]):
        return data
    draft = Draft(Edit(path, data, Labels()))
    for claim in moved:
        draft.put(claim)
    draft.finish()
    return draft.edit.after or b""


def redacted(data: bytes) -> tuple[bytes, int]:
    """With how many things were removed."""
    text = data.decode(errors="surrogateescape")
    cleaned = redact(text)
    return cleaned.encode(errors="surrogateescape"), cleaned.count(REDACTED) - text.count(REDACTED)
