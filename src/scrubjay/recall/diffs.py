"""Cuts a stored diff down to the lines that a view can still read on their pages.

A line that has left its page carries no labels: it may have stood in a private block, or have been taken out so that
the page could be opened up. So only the owner sees it.
"""

import re
from typing import NamedTuple

from scrubjay.domain.encoding import decode
from scrubjay.domain.redaction import redact
from scrubjay.domain.view import View
from scrubjay.index.masked_pages import masked_page
from scrubjay.index.space import Space

_WITHHELD = "[withheld]"
_PAGE = re.compile(r"^--- (.*)\n\+\+\+ \1\n", re.MULTILINE)
# A claim's comment changes with its state.
_CLAIM_MARK = re.compile(r"<!-- sj [^>]*-->")


class Visible(NamedTuple):
    diff: str
    is_whole: bool


def _words(line: str) -> str:
    return _CLAIM_MARK.sub("", line).strip()


def visible_diff(space: Space, view: View, diff: str, is_applied: bool = True) -> Visible:
    """The added lines of a diff that is not applied yet are its author's own. The caller holds the space's lock."""
    if view.sees_everything:
        return Visible(diff, True)
    _, *parts = _PAGE.split(diff)
    shown: list[str] = []
    for path, body in zip(parts[::2], parts[1::2], strict=True):
        source = space.index.sources.by_path.get(path)
        if source and not view.allows(source.header.labels):
            continue
        text = (
            redact(decode(path, masked_page(space.store, path, space.store.read(path) or b""), "replace"))
            if source
            else ""
        )
        present, lines = {"", *map(_words, re.split(r"[\r\n]", text))}, body.split("\n")[:-1]
        gone = {line for line in lines if not line.startswith("@@") and _words(line[1:]) not in present}
        # Added lines may repeat the ones that they replace.
        if not is_applied and all(line.startswith("+") for line in gone):
            gone = set()
        shown += [f"--- {path}", f"+++ {path}", *(line[0] + _WITHHELD if line in gone else line for line in lines)]
    visible = "".join(f"{line}\n" for line in shown)
    return Visible(visible, visible == diff)
