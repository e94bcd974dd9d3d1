"""Surgical edits of a page: each touches only the lines that it is about."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import yaml

from scrubjay.domain import limits
from scrubjay.domain.change import Edit
from scrubjay.domain.claim import BULLET, MARK, Claim
from scrubjay.domain.errors import Conflict, Invalid, TooLarge
from scrubjay.domain.redaction import REDACTED
from scrubjay.domain.view import Labels
from scrubjay.index.frontmatter import PRIVATE_KEY, PROJECT_KEY, SENSITIVITY_KEY
from scrubjay.index.pages import Page, parse_page
from scrubjay.index.passages import Passage

_HISTORY_HEADINGS = ("history", "timeline")


def parsed(edit: Edit) -> Page:
    data = edit.after or b""
    if len(data) > limits.PAGE_BYTES:
        raise TooLarge("page_too_large", f"{edit.path} would be over the limit of {limits.PAGE_BYTES >> 20} MiB.")
    return parse_page(edit.path, data)


def label_keys(labels: Labels) -> dict[str, str]:
    keys = {PROJECT_KEY: labels.project, PRIVATE_KEY: labels.private_to}
    keys[SENSITIVITY_KEY] = None if labels.sensitivity == "low" else labels.sensitivity
    return {key: value for key, value in keys.items() if value}


class _Dumper(yaml.SafeDumper):
    """Keeps each value on one line, so that no text can pass for a key or for the end of the frontmatter."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=None if text.isprintable() else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def _yaml_lines(values: dict[str, Any]) -> list[str]:
    try:
        return yaml.dump(values, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=1 << 30).split("\n")[:-1]
    except yaml.YAMLError:
        raise Invalid("invalid_frontmatter", "Frontmatter takes only text, numbers, lists and mappings.") from None


def set_frontmatter(edit: Edit, values: dict[str, Any]) -> None:
    """Set these keys. The lines of all others, and their comments, keep their bytes."""
    if not values:
        return
    frontmatter = parsed(edit).frontmatter
    if frontmatter.problem and not frontmatter.values:
        raise Conflict("invalid_frontmatter", f"Mend {edit.path} first. {frontmatter.problem}")
    if not frontmatter.lines:
        edit.insert(0, ["---", *_yaml_lines(values), "---"], scaffold=edit.before is None)
        return
    closing = frontmatter.lines - 1
    for key, value in values.items():
        begins = re.compile(rb"""["']?%s["']?\s*:""" % re.escape(key.encode()), re.IGNORECASE)
        start = stop = next((line for line in range(closing) if begins.match(edit.lines[line])), closing)
        for line in range(start, closing):
            if line == start or edit.lines[line].startswith((b" ", b"\t", b"- ")):
                stop = line + 1
            elif edit.lines[line].strip() and not edit.lines[line].startswith(b"#"):
                break
        lines = [line + edit.newline for line in _yaml_lines({key: value})]
        old, shown = b"".join(edit.lines[start:stop]).decode(), frontmatter.values.get(key.lower())
        if REDACTED in str(value) and str(shown).count(REDACTED) > old.count(REDACTED):
            if value != shown:
                raise Conflict("hidden_value", f"`{key}` in {edit.path} has a secret. Change it in an editor.")
        elif "".join(lines) != old:
            edit.splice(start, stop, lines)
            closing += len(lines) - (stop - start)
    if not parsed(edit).frontmatter.values:
        raise Conflict("invalid_frontmatter", f"The frontmatter of {edit.path} has a form that cannot be edited.")


def end_of_text(edit: Edit, end: int) -> int:
    while end and (not edit.lines[end - 1].strip() or edit.lines[end - 1].startswith(b"<!-- TIMELINE")):
        end -= 1
    return end


def insert_block(edit: Edit, at: int, lines: list[str], *, scaffold: bool = False) -> int:
    """Add lines with a blank one on each side, except between list items. Returns the place after them."""

    def needs_gap(place: int, ours: str) -> bool:
        text = edit.lines[place].decode() if 0 <= place < len(edit.lines) else ""
        return bool(text.strip()) and not (BULLET.match(text) and BULLET.match(ours))

    if needs_gap(at - 1, lines[0]):
        edit.insert(at, [""], scaffold=True)
        at += 1
    if needs_gap(at, lines[-1]):
        edit.insert(at, [""], scaffold=True)
    edit.insert(at, lines, scaffold=scaffold)
    return at + len(lines)


class Draft:
    """Collects what is to happen to a page's claims, and then makes it one edit."""

    def __init__(self, edit: Edit) -> None:
        self.edit = edit
        self.page = parsed(edit)
        self.added: list[Claim] = []
        self.changed: dict[int, tuple[Passage, Claim]] = {}

    def put(self, claim: Claim, known: bool = True, at: Passage | None = None) -> None:
        """Add a claim, or give one that is `known` new fields. Its text stays as it was typed."""
        if not known:
            self.added.append(claim)
        elif (passage := at or self.page.find(claim.id)) and passage.claim != claim:
            self.changed[passage.last_line] = (passage, claim)

    def finish(self) -> None:
        edit, wanted = self.edit, {claim.id for claim in self.added} | {claim.id for _, claim in self.changed.values()}
        # A page may end inside a code block or a comment that was never closed.
        for end in (len(edit.lines), self.page.body.last_block - 1):
            lines, splices = edit.lines.copy(), edit.splices.copy()
            self._apply(end)
            if wanted <= {passage.claim.id for passage in parsed(edit).claims if passage.claim}:
                return
            edit.restore(lines, splices)
        raise Conflict("page_unparsable", f"{edit.path} has no place for a claim; close its code blocks and tags.")

    def _apply(self, end: int) -> None:
        edit = self.edit
        current = [claim.line() for claim in self.added if claim.is_current]
        past = [claim.line() for claim in self.added if not claim.is_current]
        current_at, history_at = self.places(end)
        # From the bottom up, so that each leaves the places of the others as they were.
        work: list[tuple[int, Callable[[], object]]] = []
        for passage, claim in self.changed.values():
            at = passage.last_line - 1
            line = edit.lines[at].decode()
            mark = list(MARK.finditer(line.replace("\xa0", " ")))[-1]
            line = line[: mark.start()] + claim.mark() + line[mark.end() :]
            # What a person has nested, wrapped or added to stays where it is.
            alone = passage.first_line == passage.last_line == self._end_of_item(at + 1) and line[0] in "-*+"
            if alone and at < current_at and not claim.is_current:
                past.append(line.rstrip("\r\n"))
                work.append((at, partial(edit.splice, at, at + 1, [])))
            else:
                work.append((at, partial(edit.splice, at, at + 1, [line])))
        if current:
            work.append((current_at, partial(insert_block, edit, current_at, current)))
        if past:
            work.append((history_at or end, partial(self._add_history, history_at, end, past)))
        for _, step in reversed(sorted(work, key=lambda item: item[0])):  # noqa: C413
            step()

    def places(self, end: int) -> tuple[int, int | None]:
        """After the last current claim, or else the current text; and at the end of the history section, if any."""
        headings = [heading for heading in self.page.body.headings if heading.line <= end]
        history = next((h for h in headings if h.level > 1 and h.text.casefold() in _HISTORY_HEADINGS), None)
        history_at = None
        if history:
            later = (h.line - 1 for h in headings if h.line > history.line and h.level <= history.level)
            history_at, end = end_of_text(self.edit, next(later, end)), history.line - 1
        last = next((passage for passage in reversed(self.page.claims) if passage.last_line <= end), None)
        return self._end_of_item(last.last_line) if last else end_of_text(self.edit, end), history_at

    def _end_of_item(self, end: int) -> int:
        lines = self.edit.lines
        while end < len(lines) and lines[end][:1] in b" \t" and lines[end].strip():
            end += 1
        return end

    def _add_history(self, at: int | None, end: int, lines: list[str]) -> None:
        insert_block(self.edit, at or insert_block(self.edit, end, ["## History"], scaffold=True), lines)
