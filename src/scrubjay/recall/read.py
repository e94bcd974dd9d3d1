"""Reading one page, episode or claim. What a view does not allow looks the same as what does not exist."""

import unicodedata

from scrubjay.domain.claim import is_claim_id
from scrubjay.domain.encoding import decode
from scrubjay.domain.episode import is_episode_path
from scrubjay.domain.errors import Conflict, NotFound
from scrubjay.domain.page import FORGOTTEN, GetRequest, GetResponse, is_page_path, original_of
from scrubjay.domain.redaction import redact, redact_value
from scrubjay.domain.text import content_hash
from scrubjay.domain.view import View
from scrubjay.index.frontmatter import read_frontmatter
from scrubjay.index.masked_pages import GONE_PAGE, masked_page
from scrubjay.index.pages import Page, page_text, parse_page
from scrubjay.index.sources import Source
from scrubjay.index.space import Space
from scrubjay.recall.readiness import await_index


def not_found(path: str) -> NotFound:
    return NotFound(
        "not_found", f"There is no {path[:200]!r} here. Use the path of a search hit, or a block's whole citation."
    )


def clean_path(space: Space, path: str) -> str:
    """Accept a path as people type it: with ./ or without .md, and in either Unicode form."""
    path = path.removeprefix("./")
    if not (is_page_path(path) or is_episode_path(path)):
        path += ".md"
    forms = (path, unicodedata.normalize("NFC", path), unicodedata.normalize("NFD", path))
    return next((form for form in forms if form in space.index.sources.by_path), path)


def visible_source(space: Space, view: View, path: str) -> Source:
    """The indexed source at this path, as its file is now. The caller holds the space's lock."""
    path = clean_path(space, path)
    if not is_episode_path(path) or "\0" in path:
        space.store.check_path(path)
    # Where the file system ignores letter case, another spelling must not become a second page.
    if path not in space.store.ledger.documents and space.store.stamp(path):
        space.store.rescan()
    if path in space.store.ledger.documents:
        space.store.refresh_to_read([path])
        space.catch_up(path=path)
    source = space.index.sources.by_path.get(path)
    if source is None or path in space.index.backlog or not view.allows(source.header.labels):
        raise not_found(path)
    return source


def read_page(space: Space, path: str) -> Page:
    return parse_page(path, masked_page(space.store, path, space.store.read(path) or b""))


def copies_of(space: Space, view: View, claim_id: str) -> list[tuple[Source, int]]:
    """The pages and rows that carry this id: several where a person copied its line."""
    index = space.index
    space.store.refresh_to_read(
        index.sources.by_id[index.rows["source"][row]].path for row in index.catalog.with_claim_id(claim_id)
    )
    await_index(space)
    rows = sorted(index.catalog.with_claim_id(claim_id), key=lambda row: index.rows["order"][row])
    found = [(index.sources.by_id[index.rows["source"][row]], row) for row in rows]
    return [(source, row) for source, row in found if view.allows(source.header.labels)]


def find_claim(space: Space, view: View, claim_id: str, page: str | None = None) -> tuple[Source, int]:
    found = copies_of(space, view, claim_id)
    found = [(source, row) for source, row in found if source.path == page] or found
    found = [(source, row) for source, row in found if original_of(source.path) == source.path] or found
    if not found:
        raise not_found(claim_id)
    if len(paths := sorted({source.path for source, _ in found})) > 1:
        raise Conflict(
            "copied_claim",
            f"{claim_id} is on {', '.join(paths)}. Remove the comment from the copies, or name the page.",
        )
    return found[0]


def _unforgotten(space: Space, view: View, source: Source, data: bytes) -> bytes:
    """Return a file's bytes with a mark for what was forgotten, which keeps the numbers of its lines."""
    if source.episode is not None:
        return b"".join(space.store.episodes.shown_line(source.path, line) for line in data.splitlines(keepends=True))
    if source.header.status == FORGOTTEN and not view.is_owner:
        return GONE_PAGE
    return masked_page(space.store, source.path, data)


def get(space: Space, view: View, request: GetRequest) -> GetResponse:
    path, start, count = request.path, request.from_line, request.lines
    with space.lock:
        if is_claim_id(path):
            source, row = find_claim(space, view, path)
            path, start = source.path, int(space.index.rows["first_line"][row])
            count = int(space.index.rows["last_line"][row]) - start + 1
        source = visible_source(space, view, path)
        path, data = source.path, space.store.read(source.path)
        shown = _unforgotten(space, view, source, data or b"")
    if data is None:
        raise not_found(path)
    frontmatter = None if is_episode_path(path) else read_frontmatter(page_text(path, data))
    # These bytes may be newer than the ones that the index judged.
    if frontmatter and not view.allows(frontmatter.labels):
        raise not_found(path)
    # A secret that a person typed into a page is theirs to read, and no agent's.
    text = decode(path, shown) if frontmatter else shown.decode("utf-8-sig", "replace")
    shown = (text if view.is_owner or not frontmatter else redact(text)).encode()
    lines = shown.splitlines(keepends=True)
    chosen = lines[start - 1 : start - 1 + count if count else None]
    return GetResponse(
        path=path,
        from_line=start,
        content=b"".join(chosen).decode(),
        hash=content_hash(data),
        lines_returned=len(chosen),
        total_lines=len(lines),
        frontmatter=redact_value(frontmatter.values) if frontmatter and request.debug else None,
    )
