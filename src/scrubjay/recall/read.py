"""Reading one page, episode or claim. What a view does not allow looks the same as what does not exist."""

import unicodedata

from scrubjay.domain.episode import is_episode_path
from scrubjay.domain.errors import Conflict, NotFound
from scrubjay.domain.page import GetRequest, GetResponse, decode, is_page_path
from scrubjay.domain.text import content_hash
from scrubjay.domain.view import View
from scrubjay.index.frontmatter import read_frontmatter
from scrubjay.index.pages import page_text
from scrubjay.index.sources import Source
from scrubjay.index.space import Space
from scrubjay.recall.readiness import await_index


def not_found(path: str) -> NotFound:
    return NotFound("not_found", f"There is no {path[:200]!r} here. Use the path of a search hit.")


def is_claim_id(name: str) -> bool:
    return name.startswith("clm_") and not is_page_path(name) and "/" not in name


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
    if not is_episode_path(path):
        space.store.pages.locate(path)
    # Where the file system ignores letter case, another spelling must not become a second page.
    if path not in space.store.ledger.documents and space.store.stamp(path):
        space.store.rescan()
    if path in space.store.ledger.documents:
        space.store.refresh([path])
        space.catch_up(path=path)
    source = space.index.sources.by_path.get(path)
    if source is None or path in space.index.backlog or not view.allows(source.header.labels):
        raise not_found(path)
    return source


def find_claims(space: Space, view: View, claim_id: str) -> list[tuple[Source, int]]:
    """The pages and rows that carry this id: more than one where a person copied the line."""
    index = space.index
    rows = sorted(index.catalog.with_claim_id(claim_id), key=lambda row: index.rows["order"][row])
    found = [(index.sources.by_id[index.rows["source"][row]], row) for row in rows]
    return [(source, row) for source, row in found if view.allows(source.header.labels)]


def get(space: Space, view: View, request: GetRequest) -> GetResponse:
    path, start, count = request.path, request.from_line, request.lines
    if is_claim_id(path):
        await_index(space)
    with space.lock:
        if is_claim_id(path):
            path, start, count = _claim_lines(space, view, path)
        path = visible_source(space, view, path).path
        data = space.store.read(path)
    if data is None:
        raise not_found(path)
    frontmatter = None if is_episode_path(path) else read_frontmatter(page_text(path, data))
    # These bytes may be newer than the ones that the index judged.
    if frontmatter and not view.allows(frontmatter.labels):
        raise not_found(path)
    lines = data.splitlines(keepends=True)
    chosen = lines[start - 1 : start - 1 + count if count else None]
    return GetResponse(
        path=path,
        from_line=start,
        content=decode(path, b"".join(chosen)),
        hash=content_hash(data),
        lines_returned=len(chosen),
        total_lines=len(lines),
        frontmatter=frontmatter.values if frontmatter and request.debug else None,
    )


def _claim_lines(space: Space, view: View, claim_id: str) -> tuple[str, int, int]:
    space.store.refresh(source.path for source, _ in find_claims(space, view, claim_id))
    space.catch_up()
    if not (found := find_claims(space, view, claim_id)):
        raise not_found(claim_id)
    if len(paths := sorted({source.path for source, _ in found})) > 1:
        raise Conflict("copied_claim", f"{claim_id} was copied. Name its page: {', '.join(paths)}.")
    source, row = found[0]
    first, last = (int(space.index.rows[name][row]) for name in ("first_line", "last_line"))
    return source.path, first, last - first + 1
