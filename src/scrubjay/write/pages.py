"""Surgical edits of a page: each touches only the lines that it is about."""

from typing import Any

import yaml

from scrubjay.domain import limits
from scrubjay.domain.change import Edit
from scrubjay.domain.claim import BULLET, Claim
from scrubjay.domain.errors import Conflict, TooLarge
from scrubjay.domain.view import Labels
from scrubjay.index.frontmatter import PRIVATE_KEY, PROJECT_KEY, SENSITIVITY_KEY
from scrubjay.index.pages import Page, parse_page

_HISTORY_HEADINGS = ("history", "timeline")


def parsed(edit: Edit) -> Page:
    data = edit.after or b""
    if len(data) > limits.PAGE_BYTES:
        raise TooLarge("page_too_large", f"{edit.path} would be over the limit of {limits.PAGE_BYTES >> 20} MiB.")
    return parse_page(edit.path, data)


def frontmatter_lines(values: dict[str, Any], labels: Labels) -> list[str]:
    marks = {PROJECT_KEY: labels.project, PRIVATE_KEY: labels.private_to}
    marks[SENSITIVITY_KEY] = None if labels.sensitivity == "low" else labels.sensitivity
    values = values | {key: value for key, value in marks.items() if value}
    return [
        "---",
        *yaml.dump(values, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=1 << 20).split("\n")[:-1],
        "---",
    ]


class _Dumper(yaml.SafeDumper):
    """Keeps each value on one line, so that no text can pass for a key or for the end of the frontmatter."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=None if text.isprintable() else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def add_claim(edit: Edit, claim: Claim) -> None:
    """Put a claim after the last current one, or else at the end of the page's current text."""
    page = parsed(edit)
    history = next((line for _, text, line in page.body.headings if text.casefold() in _HISTORY_HEADINGS), None)
    end = history - 1 if history else len(edit.lines)
    last = next((passage for passage in reversed(page.claims) if passage.last_line <= end), None)
    # A page may end inside a code block or a comment that was never closed.
    for at in (_end_of_item(edit, last.last_line) if last else _end_of_text(edit, end), page.body.last_block - 1):
        lines, splices = edit.lines.copy(), edit.splices.copy()
        _insert_item(edit, at, claim.line())
        if any(passage.claim and passage.claim.id == claim.id for passage in reversed(parsed(edit).claims)):
            return
        edit.lines, edit.splices = lines, splices
    raise Conflict("page_unparsable", f"{edit.path} has no place for a claim; close its code blocks and comments.")


def _end_of_text(edit: Edit, end: int) -> int:
    while end and (not edit.lines[end - 1].strip() or edit.lines[end - 1].startswith(b"<!-- TIMELINE")):
        end -= 1
    return end


def _end_of_item(edit: Edit, end: int) -> int:
    """What a person has indented under a claim stays with it."""
    while end < len(edit.lines) and edit.lines[end][:1] in b" \t" and edit.lines[end].strip():
        end += 1
    return end


def _insert_item(edit: Edit, at: int, line: str) -> None:
    def needs_gap(place: int) -> bool:
        text = edit.lines[place].decode() if 0 <= place < len(edit.lines) else ""
        return bool(text.strip()) and not BULLET.match(text)

    if needs_gap(at - 1):
        edit.insert(at, [""], scaffold=True)
        at += 1
    if needs_gap(at):
        edit.insert(at, [""], scaffold=True)
    edit.insert(at, [line])
