"""Text on a terminal. Stored text never reaches one as a control sequence."""

import os
import re
import sys

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
BOLD, DIM, MATCH, PATH, WARNING = "1", "2", "1;33", "36", "33"
ADDED, REMOVED = "32", "31"
_SNIPPET_CHARS = 320


def plain(text: str) -> str:
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def style(text: str, code: str | None = None) -> str:
    coloured = code and text and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return f"\x1b[{code}m{plain(text)}\x1b[0m" if coloured else plain(text)


def excerpt(text: str, spans: list[list[int]]) -> str:
    """The stretch with the most matches, on one line."""
    start = 0
    if len(text) > _SNIPPET_CHARS:
        starts = [0, *(max(first - 40, 0) for first, _ in spans)]
        start = max(starts, key=lambda at: sum(at <= first and last <= at + _SNIPPET_CHARS for first, last in spans))
        start = min(start, len(text) - _SNIPPET_CHARS)
        start = text.find(" ", start, start + 20) + 1 or start if start else 0
    at, end = start, start + _SNIPPET_CHARS
    end = max(text.rfind(" ", end - 20, end), 0) or end if end < len(text) else end
    pieces = ["…" * (start > 0)]
    for first, last in spans:
        if at <= first and last <= end:
            pieces += [style(text[at:first]), style(text[first:last], MATCH)]
            at = last
    return " ".join("".join([*pieces, style(text[at:end]), "…" * (end < len(text))]).split())
