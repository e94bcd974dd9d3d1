"""Reads a page without what was forgotten or purged, also where a sync tool has brought an older version back."""

from collections.abc import Iterator
from dataclasses import replace
from difflib import SequenceMatcher

from scrubjay.domain.change import Edit
from scrubjay.domain.claim import Claim, parse_claim
from scrubjay.domain.encoding import as_utf8, encoded_like
from scrubjay.domain.page import original_of
from scrubjay.domain.sentences import GAP
from scrubjay.domain.text import lines_of
from scrubjay.domain.view import Labels
from scrubjay.index.buried_lines import BuriedLines, buried_places, marks_for, text_lines, words_of
from scrubjay.index.pages import Page, parse_page
from scrubjay.index.passages import Passage
from scrubjay.store.standing import Fate
from scrubjay.store.store import Store

GONE_PAGE = f"{GAP}\n".encode()
# How a page's problem begins if part of it is hidden. An undo has such pages read again.
RESTORED = "It has text again that was forgotten or purged"


def telling_lines(data: bytes) -> list[str]:
    """Return the lines of a page by which they are known in another version of it."""
    return list(filter(None, map(words_of, text_lines(data))))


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


def _marks(page: Page, data: bytes, places: list[int], claims: list[Passage]) -> dict[int, str]:
    """Return what is shown at each place, for these lines and these claims."""
    marks = marks_for(page, data, places)
    for passage in [*claims, *(passage for passage in page.claims if passage.first_line - 1 in marks)]:
        assert passage.claim
        marks |= dict.fromkeys(range(passage.first_line, passage.last_line), "")
        marks[passage.first_line - 1] = _stand_in(passage.claim)
    return marks


def _with_marks(data: bytes, marks: dict[int, str]) -> bytes:
    """The other lines keep their numbers, and the page its encoding."""
    if not marks:
        return data
    lines = as_utf8(data).splitlines(keepends=True)
    for place, mark in marks.items():
        lines[place] = mark.encode() + lines[place][len(lines[place].rstrip(b"\r\n")) :]
    return encoded_like(data, b"".join(lines))


def _restored_marks(store: Store, page: Page, data: bytes, only_purged: bool = False) -> dict[int, str]:
    claims = [passage for passage, _, fate in _restored_claims(store, page) if fate == "purged" or not only_purged]
    return _marks(page, data, buried_places(store, page, data, only_purged), claims)


def masked_page(store: Store, path: str, data: bytes, only_restored: bool = False, only_purged: bool = False) -> bytes:
    """Return a page's bytes with a mark in place of each claim and line that was forgotten or purged."""
    if not (store.standing.has_fates or b"status=retracted" in as_utf8(data)):
        return data
    page = parse_page(path, data)
    retracted = [] if only_restored or only_purged else [passage for passage in page.claims if passage.forgotten]
    return _with_marks(data, _restored_marks(store, page, data, only_purged) | _marks(page, data, [], retracted))


def page_to_index(store: Store, path: str, data: bytes) -> Page:
    """Return a page without what has come back, and with that as its problem."""
    page, problem = parse_page(path, data), None
    if marks := _restored_marks(store, page, data):
        problem = f"{RESTORED}, which is hidden. Delete those lines in an editor, or undo the forget."
        header, page = page.header, parse_page(path, _with_marks(data, marks))
        page = replace(page, header=replace(page.header, labels=header.labels))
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


def _with_own_lines(store: Store, content: str, page: Page, edit: Edit) -> str:
    """Return the content with each buried line in place of its mark. One that is spelt out is noted as written."""
    buried, data = BuriedLines(store, edit.path, edit.labels), edit.after or b""
    places = buried_places(store, page, data)
    if not (buried or places):
        return content
    own, lines = text_lines(data), lines_of(content)
    typed = set(lines)
    for place, line in enumerate(own):
        if line in typed and buried.fate(line):
            edit.splice(place, place + 1, [edit.lines[place].decode()])
    if not (marks := _marks(page, data, places, [])):
        return content
    shown = [marks.get(place, line) for place, line in enumerate(own)]
    for first, begin, size in SequenceMatcher(None, shown, lines, autojunk=False).get_matching_blocks():
        lines[begin : begin + size] = own[first : first + size]
    return "\n".join(lines) + "\n" * content.endswith("\n")


def unmasked(store: Store, content: str, page: Page, edit: Edit) -> str:
    """Return what a writer sends back of a page, with each hidden claim's or line's own text in place of its mark."""
    content = _with_own_lines(store, content, page, edit)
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
    """Return a page's diff with a mark in place of each claim and line that has been forgotten since."""
    lines = diff.split("\n")
    buried = BuriedLines(store, lines[0].removeprefix("--- "), labels)
    for place, line in enumerate(lines):
        if (claim := parse_claim(line[1:])) and store.standing.claim_fate(claim, labels):
            lines[place] = line[0] + replace(claim, text=GAP, terms=()).line()
        elif buried.fate(line[1:]):
            lines[place] = line[0] + GAP
    return "\n".join(lines)
