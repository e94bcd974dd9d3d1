"""Reads a page without what was forgotten or purged, also where a sync tool has brought an older version back."""

from collections.abc import Iterator
from dataclasses import replace

from scrubjay.domain.change import Edit
from scrubjay.domain.claim import MARK, Claim, parse_claim
from scrubjay.domain.encoding import as_utf8, decode
from scrubjay.domain.page import FORGOTTEN, Header, original_of, stem_of
from scrubjay.domain.sentences import GAP
from scrubjay.domain.text import content_hash, lines_of
from scrubjay.domain.view import Labels
from scrubjay.index.pages import Page, parse_page
from scrubjay.index.passages import Passage
from scrubjay.store.standing import Fate
from scrubjay.store.store import Store

GONE_PAGE = f"{GAP}\n".encode()
# How a page's problem begins if part of it is hidden. An undo has such pages read again.
RESTORED = "It has text again that was forgotten or purged"
# A shorter line, such as a heading, is also on a new page of the same name.
_TELLING_CHARS = 16


def telling_lines(data: bytes) -> list[str]:
    """Return the lines of a page's body by which another version of it is known."""
    lines = [MARK.sub("", line).strip() for line in decode("", data, "replace").splitlines()]
    if lines[:1] == ["---"] and "---" in lines[1:]:
        del lines[: lines.index("---", 1)]
    return [line for line in lines if len(line) >= _TELLING_CHARS and not line.startswith("#")]


def _is_restored(store: Store, page: Page, data: bytes) -> bool:
    """Return whether this is a version of a page that is gone, and nobody has written it through us since."""
    standing, path, labels = store.standing, original_of(page.path), page.header.labels
    buried_by = standing.line_buried_by(path, path, labels)
    if page.header.status == FORGOTTEN or not (buried_by or standing.was_purged(path, labels)):
        return False
    if any(change.id != buried_by for change in store.records.changes_of(page.path)[:1]):
        return False
    lines = telling_lines(data)
    known = sum(bool(standing.line_buried_by(path, line, labels)) for line in lines)
    return 2 * known > len(lines) or bool(standing.text_fate(content_hash(data), labels))


def _restored_claims(store: Store, page: Page) -> Iterator[tuple[Passage, Claim, Fate]]:
    for passage in page.claims if store.standing.has_fates else ():
        claim = passage.claim
        fate = claim and store.standing.claim_fate(claim, page.header.labels)
        if claim and fate and (fate == "purged" or claim.status != "retracted"):
            yield passage, claim, fate


def _stand_in(claim: Claim) -> str:
    """A line that has come back keeps only its id."""
    kept = claim if claim.status == "retracted" else Claim(GAP, claim.id, status="retracted")
    return replace(kept, text=GAP, terms=()).line()


def _with_stand_ins(data: bytes, passages: list[Passage]) -> bytes:
    """The other lines keep their numbers."""
    lines = as_utf8(data).splitlines(keepends=True)
    for passage in passages:
        assert passage.claim
        first, last = passage.first_line - 1, passage.last_line
        ending = lines[last - 1][len(lines[last - 1].rstrip(b"\r\n")) :]
        lines[first:last] = [_stand_in(passage.claim).encode() + ending, *[ending] * (last - first - 1)]
    return b"".join(lines)


def masked_page(store: Store, path: str, data: bytes, only_restored: bool = False) -> bytes:
    """Return a page's bytes with a mark in place of each claim that was forgotten or purged."""
    if not (store.standing.has_fates or b"status=retracted" in as_utf8(data)):
        return data
    page = parse_page(path, data)
    if _is_restored(store, page, data):
        return GONE_PAGE
    hidden = [passage for passage, _, _ in _restored_claims(store, page)]
    hidden += [] if only_restored else [passage for passage in page.claims if passage.forgotten]
    return _with_stand_ins(data, hidden) if hidden else data


def page_to_index(store: Store, path: str, data: bytes) -> Page:
    """Return a page without what has come back, and with that as its problem."""
    page, problem = parse_page(path, data), None
    if store.standing.has_fates and _is_restored(store, page, data):
        problem = f"{RESTORED}, so it is hidden. Delete or purge it, or undo the forget."
        header = Header(stem_of(path), page.header.labels, status=FORGOTTEN, problem=problem)
        return replace(page, header=header, passages=[], links=[])
    if restored := list(_restored_claims(store, page)):
        problem = f"{RESTORED}, which is hidden. The next write to it mends that, and so does a purge of the claim."
        page = parse_page(path, _with_stand_ins(data, [passage for passage, _, _ in restored]))
    elif original_of(path) != path:
        problem = f"A sync tool made this copy of {original_of(path)}. Merge the two, and delete it."
    return replace(page, header=replace(page.header, problem=problem)) if problem else page


def mend_restored(store: Store, edit: Edit) -> None:
    """Retract or remove the claims that have come back. No splice records it, as the journal must not hold them."""
    if not store.standing.has_fates:
        return
    lines = edit.lines.copy()
    for passage, claim, _ in reversed(list(_restored_claims(store, parse_page(edit.path, edit.before or b"")))):
        if fate := store.standing.fate_by_id(claim, edit.labels):
            retracted = replace(claim, status="retracted", pinned="").line() + edit.newline
            lines[passage.first_line - 1 : passage.last_line] = [] if fate == "purged" else [retracted.encode()]
    if lines != edit.lines:
        edit.restore(lines, [])


def unmasked(store: Store, content: str, page: Page, edit: Edit) -> str:
    """Return what a writer sends back of a page, with each forgotten claim's own line in place of its mark."""
    if GAP not in content:
        return content
    lines = []
    for line in lines_of(content):
        if not ((claim := parse_claim(line)) and line == _stand_in(claim)):
            lines.append(line)
        elif passage := page.find(claim.id):
            lines += [own.decode().rstrip("\r\n") for own in edit.lines[passage.first_line - 1 : passage.last_line]]
        elif edit.before is None:
            # The page was deleted while it was being edited.
            recorded = (parse_claim(row[2].rstrip()) for row in store.records.recorded_lines() if row[0] == edit.path)
            lines += [own.line() for own in recorded if own and _stand_in(own) == line][:1]
    return "\n".join(lines) + "\n" * content.endswith("\n")


def masked_diff(store: Store, diff: str, labels: Labels) -> str:
    """Return a page's diff with a mark in place of each claim that has been forgotten since."""
    lines = diff.split("\n")
    for place, line in enumerate(lines):
        if (claim := parse_claim(line[1:])) and store.standing.claim_fate(claim, labels):
            lines[place] = line[0] + replace(claim, text=GAP, terms=()).line()
    return "\n".join(lines)
