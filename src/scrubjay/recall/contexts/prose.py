"""How a page's passage reads in a block: its content, without frontmatter, HTML comments or empty headings.

All of those stay in the index, where they help to find the page.
"""

import re
import time
from typing import Any, NamedTuple

import numpy as np
import pyromark

from scrubjay.index.catalog import Stored
from scrubjay.index.frontmatter import read_frontmatter
from scrubjay.index.index import Index
from scrubjay.index.pages import FILING_KEYS
from scrubjay.index.rows import CLAIM, EXTERNAL, QUIET
from scrubjay.index.sources import Source

# A page that has no content among so many passages is taken for an empty form.
_MOST_PASSED_OVER = 40
# What we, Dory and editors keep in frontmatter for our own use.
_BOOKKEEPING = {
    "canonical",
    "pinned",
    "learned",
    "name",
    "id",
    "source_kind",
    "confidence",
    "temperature",
    "visibility",
}
_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)
# Stands where a comment was, until the line that held only comments is dropped. Pages are read without NULs.
_GAP = "\0"
_GAP_LINE = re.compile(rf"^[ \t]*{_GAP}[ \t{_GAP}]*(?:\n+|\Z)", re.MULTILINE)
_GAP_IN_LINE = re.compile(rf"[ \t]*{_GAP}")


class Content(NamedTuple):
    """The passage to cite, and the words to show. They are empty if the page has nothing to say."""

    row: int
    stored: Stored


def content_of(index: Index, row: int, stored: Stored) -> Content:
    """Return a page's passage as it should read or, if it has no content, the page's description or first content."""
    source = index.sources.by_id[index.rows["source"][row]]
    if text := _text(index, source, row, stored):
        return Content(row, stored._replace(text=text))
    first, description = _first_content(index, source), source.header.description
    if first is None:
        return Content(row, stored._replace(text=description or _properties(index, source)))
    # A recorded procedure opens with its description, which need not be said twice.
    if _is_frontmatter(index, source, row) and description not in first.stored.text:
        return Content(row, stored._replace(text=description))
    return first


def _is_frontmatter(index: Index, source: Source, row: int) -> bool:
    return bool(index.rows["first_line"][row] <= source.header.frontmatter_lines)


def _text(index: Index, source: Source, row: int, stored: Stored) -> str:
    """Return the passage's own content, which may be nothing."""
    if stored.claim_id:
        return stored.text
    if _is_frontmatter(index, source, row):
        return ""
    lines = enumerate(stored.text.split("\n"), int(index.rows["first_line"][row]))
    comments = source.header.long_comments
    kept = (line for number, line in lines if not any(first <= number <= last for first, last in comments))
    text = _without_comments("\n".join(kept)).strip()
    return "" if _is_only_headings(text) else text


def _without_comments(text: str) -> str:
    """Remove HTML comments. What looks like one in code is content."""
    if "<!--" not in text:
        return text
    # The parser counts bytes.
    data = text.encode()
    events: Any = pyromark.events_with_range(text)
    for event, span in reversed(list(events)):
        if isinstance(event, dict) and (event.get("Start") == "HtmlBlock" or "InlineHtml" in event):
            start, end = span["start"], span["end"]
            data = data[:start] + _COMMENT.sub(_GAP.encode(), data[start:end]) + data[end:]
    return _GAP_IN_LINE.sub("", _GAP_LINE.sub("", data.decode()))


def _is_only_headings(text: str) -> bool:
    """Whether the text has nothing but headings, rules and empty list items."""
    if text[:1].isalnum() and "\n=" not in text and "\n-" not in text:
        # Most passages, which need no parsing.
        return False
    in_heading = False
    events: Any = pyromark.events(text)
    for event in events:
        kind, value = next(iter(event.items())) if isinstance(event, dict) else (event, "")
        if kind in ("Start", "End"):
            if "Heading" in value:
                in_heading = kind == "Start"
        elif kind != "Rule" and not in_heading:
            return False
    return True


def _first_content(index: Index, source: Source) -> Content | None:
    """Return the page's first prose or else its first claim, of those that hold now and may go into a prompt."""
    rows = index.rows
    members = rows.members(source.id)
    holds = (rows["until"][members] > time.time()) & ~(rows["at"][members] > time.time())
    members = members[holds & (rows["flags"][members] & (QUIET | EXTERNAL) == 0)]
    prose_first = np.argsort(rows["flags"][members] & CLAIM, kind="stable")
    for row in members[prose_first][:_MOST_PASSED_OVER].tolist():
        (stored,) = index.catalog.stored([row])
        if text := _text(index, source, row, stored):
            return Content(row, stored._replace(text=text))
    return None


def _properties(index: Index, source: Source) -> str:
    """Put into words what a page says in its frontmatter alone, as a contact card does."""
    members, header = index.rows.members(source.id), source.header
    head = members[index.rows["first_line"][members] <= header.frontmatter_lines].tolist()
    frontmatter = read_frontmatter("".join(f"{piece.text}\n" for piece in index.catalog.stored(head)))
    facts = [f"also called {', '.join(header.aliases)}"] if header.aliases else []
    for key in frontmatter.values:
        if key not in FILING_KEYS and key not in _BOOKKEEPING and (values := frontmatter.texts(key)):
            facts.append(f"{key.replace('_', ' ')} is {frontmatter.text(key) or ', '.join(values)}")
    return f"{header.title}: {'; '.join(facts)}." if facts else ""
