"""Cutting down, adding to and redacting what is on its way in or out, with all other bytes kept."""

import codecs
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

from scrubjay.domain.change import Edit
from scrubjay.domain.claim import BULLET, MARK, Claim
from scrubjay.domain.encoding import as_utf8, encoded_like
from scrubjay.domain.errors import Conflict, Invalid
from scrubjay.domain.redaction import REDACTED, redact, redact_blocks, redact_value
from scrubjay.domain.view import Labels
from scrubjay.index.frontmatter import read_frontmatter
from scrubjay.index.pages import page_text, parse_page
from scrubjay.store.episodes import dump, parse_step
from scrubjay.write.draft import Draft, label_keys, parsed, set_frontmatter


def claims_in(path: str, data: bytes) -> list[Claim]:
    """A page that cannot be decoded is carried as it is, and has none."""
    try:
        passages = parse_page(path, data).claims if b"<!--" in as_utf8(data) else []
        return [passage.claim for passage in passages if passage.claim]
    except Invalid:
        return []


def labels_of(path: str, data: bytes) -> Labels:
    try:
        return parse_page(path, data).header.labels
    except Invalid:
        return Labels(sealed=True)


def with_claims(edit: Edit, claims: list[Claim], changed: Iterable[Claim] = ()) -> bytes:
    if claims:
        draft = Draft(edit)
        draft.added = claims
        for claim in changed:
            draft.put(claim)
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


def with_each_claim(path: str, data: bytes, change: Callable[[Claim], Claim]) -> bytes:
    if all(change(claim) == claim for claim in claims_in(path, data)):
        return data
    edit = Edit(path, data, Labels())
    for passage in reversed(parsed(edit).claims):
        if passage.claim and (changed := change(passage.claim)) != passage.claim:
            if (changed.text, changed.terms) == (passage.claim.text, passage.claim.terms):
                # The text was read without its secrets, so it must not be written again.
                line = edit.lines[passage.last_line - 1].decode()
                mark = list(MARK.finditer(line.replace("\xa0", " ")))[-1]
                line = line[: mark.start()] + changed.mark() + line[mark.end() :]
                edit.splice(passage.last_line - 1, passage.last_line, [line])
                continue
            bullet = BULLET.match(edit.lines[passage.first_line - 1].decode())
            line = f"{bullet[0] if bullet else '- '}{changed.line()[2:]}{edit.newline}"
            edit.splice(passage.first_line - 1, passage.last_line, [line])
    return edit.after or b""


def redacted(path: str, data: bytes) -> tuple[bytes, int]:
    """With how many things were removed. A claim's text is escaped on its line, so it is redacted by itself."""
    if (utf8 := as_utf8(data)) != data:
        safe, removed = redacted(path, codecs.BOM_UTF8 + utf8)
        return encoded_like(data, safe.removeprefix(codecs.BOM_UTF8)), removed
    safe = with_each_claim(path, data, lambda c: replace(c, text=redact(c.text), terms=tuple(map(redact, c.terms))))
    safe = redact(safe.decode(errors="surrogateescape")).encode(errors="surrogateescape")
    with suppress(Invalid):
        safe = safe if safe == data else _with_frontmatter_mended(path, data, safe)
    return safe, safe.count(REDACTED.encode()) - data.count(REDACTED.encode())


def _with_frontmatter_mended(path: str, data: bytes, safe: bytes) -> bytes:
    """`key: [REDACTED] and more` is not YAML, and a private span may have had the labels in it."""
    before, after = parse_page(path, data).frontmatter, parse_page(path, safe).frontmatter
    if not before.lines or (after.labels == before.labels and not (after.problem and before.values)):
        return safe
    head = page_text(path, b"".join(data.splitlines(keepends=True)[: before.lines]))
    values = read_frontmatter(redact_blocks(head).replace(REDACTED, "<private></private>") + "\n---\n").values
    labels = replace(before.labels, sensitivity=before.labels.stated_sensitivity)
    body = b"".join(safe.splitlines(keepends=True)[before.lines :])
    return new_page(path, redact_value(values) | label_keys(labels), body.decode())


def redacted_step(line: bytes) -> tuple[bytes, int]:
    if not parse_step(line) or (safe := redact_value(record := json.loads(line))) == record:
        return line, 0
    return (cleaned := dump(safe)) + b"\n", cleaned.count(REDACTED.encode()) - line.count(REDACTED.encode())
