"""Finds the lines of a forgotten or purged page in a file that has its path again."""

import re
from collections.abc import Iterator

from scrubjay.domain.change import Edit
from scrubjay.domain.claim import MARK
from scrubjay.domain.page import FORGOTTEN, original_of
from scrubjay.domain.private_tags import private_spans
from scrubjay.domain.sentences import GAP
from scrubjay.domain.text import content_hash
from scrubjay.domain.view import Labels
from scrubjay.index.frontmatter import PRIVATE_KEY, PROJECT_KEY, SENSITIVITY_KEY
from scrubjay.index.pages import Page
from scrubjay.store.standing import Burial, Fate
from scrubjay.store.store import Store

# These say how a page is to be treated.
_KEPT_KEYS = (PROJECT_KEY, PRIVATE_KEY, SENSITIVITY_KEY, "type", "status", "canonical", "generated")
_FENCE = re.compile(r"(```|~~~)\S*")


def text_lines(data: bytes) -> list[str]:
    """Return a page's lines as an edit numbers them, without their endings."""
    return [line.decode(errors="replace").rstrip("\r\n") for line in Edit("", data, Labels()).lines]


def words_of(line: str) -> str:
    """Return what a line is known by, which is nothing if it only gives the page its form."""
    words = MARK.sub("", line).strip()
    return words if any(map(str.isalnum, words)) and words != GAP and not _FENCE.fullmatch(words) else ""


class BuriedLines:
    """The lines that went with the page at one path, and that nobody has written through us since."""

    def __init__(self, store: Store, path: str, labels: Labels) -> None:
        self._store, self._path, self._original, self._labels = store, path, original_of(path), labels
        self._written: dict[Burial, set[str]] = {}

    def __bool__(self) -> bool:
        return bool(self._store.standing.line_burials(self._original, self._original, self._labels))

    def fate(self, line: str) -> Fate | None:
        words = words_of(line)
        burials = self._store.standing.line_burials(self._original, words, self._labels) if words else []
        ops = {burial.op for burial in burials if words not in self._written_since(burial)}
        return "purged" if "purge" in ops else "forgotten" if ops else None

    def _written_since(self, burial: Burial) -> set[str]:
        if burial not in self._written:
            written = self._written[burial] = set()
            for splices in self._store.standing.writes_since(burial, {self._path, self._original}):
                # A line that was only moved, or given an ending, was not written. One put in its own place was.
                old = {words_of(line) for splice in splices if splice.old != splice.new for line in splice.old}
                written |= {words_of(line) for splice in splices for line in splice.new} - old
        return self._written[burial]


def buried_places(store: Store, page: Page, data: bytes, only_purged: bool = False) -> list[int]:
    """Return the places, from 0, of the lines that have come back. A purged claim is known by its id instead."""
    standing, labels = store.standing, page.header.labels
    if not standing.has_fates:
        return []
    buried = BuriedLines(store, page.path, labels)
    if not (buried or standing.was_purged(original_of(page.path), labels)):
        return []
    lines, body = text_lines(data), page.frontmatter.lines
    is_same = standing.text_fate(content_hash(data), labels) and not store.records.changes_of(page.path)
    if buried:
        fates = list(map(buried.fate, lines))
    else:
        # The purges of earlier releases know a page only by its bytes.
        fates = ["purged" if is_same and words_of(line) else None for line in lines]
    claims = {place for passage in page.claims for place in range(passage.first_line - 1, passage.last_line)}
    # A page that is marked as forgotten is hidden as a whole, and its owner may read it.
    hides_forgotten = not only_purged and page.header.status != FORGOTTEN
    found = {place for place, fate in enumerate(fates) if fate == "purged" or (fate and hides_forgotten)}
    # A new page of the same name often has the same title and headings.
    if not (is_same or any(place >= body and not lines[place].startswith("#") for place in found)):
        return []
    in_body = (place for place in found if place >= body and not (place in claims and fates[place] == "purged"))
    return sorted([*_in_frontmatter(lines[:body], found), *in_body])


def _in_frontmatter(lines: list[str], found: set[int]) -> Iterator[int]:
    """A key goes only with all of its value, so that the rest is still YAML."""
    value: list[int] = []
    for place in reversed(range(1, len(lines) - 1)):
        if lines[place][:1] in " \t-#":
            value += [place] * bool(words_of(lines[place]))
            continue
        if lines[place].partition(":")[0].strip("\"' ").lower() not in _KEPT_KEYS:
            yield from found.intersection(value)
            yield from [place] * found.issuperset([place, *value])
        value = []


def marks_for(page: Page, data: bytes, places: list[int]) -> dict[int, str]:
    """Return what is shown in place of these lines. A private section still covers its other lines."""
    marks = {place: "# " * (place < page.frontmatter.lines) + GAP for place in places}
    text = "\n".join(text_lines(data)) + "\n" if places else ""
    for start, end in private_spans(text):
        first, last = text.count("\n", 0, start), text.count("\n", 0, end)
        if first < last and first in marks:
            marks[first] += "<private>"
        if first < last and last in marks:
            marks[last] += "</private>"
    return marks
