"""Shortens long text for a step."""

import re
from itertools import accumulate
from typing import Any

# What an agent read or wrote can be read again where it is. Its two ends say what it was and how it went.
OUTPUT_CHARS, _ARGUMENT_CHARS = 1500, 1000
TEXT_CHARS = 100_000
# For the error lines from between the two ends of a log, and for each of them.
_ERRORS_CHARS, _ERROR_CHARS = 2000, 300
_CUT = "[…]\n"
_MOST_ITEMS, _DEEPEST = 50, 6
# What a secret may be made of.
_TOKEN = "".join(map(chr, range(0x21, 0x7F))).translate(dict.fromkeys(map(ord, "\"',;")))
_NEW_LINE = re.compile(r"\n|\\n")


def clipped(text: str, length: int) -> str:
    """Return the text's two ends. No secret is cut in two, as redaction would know neither half."""
    if len(text) <= length:
        return text
    if len(text := _without_private(text)) <= length:
        return text
    if line := _NEW_LINE.search(text, len(text) - length // 3, len(text) - 2):
        tail = text[line.end() :]
    else:
        from scrubjay.domain.redaction import redact

        tail = redact(text[-length:])[-(length // 3) :].lstrip(_TOKEN)
    return f"{text[: length * 2 // 3].rstrip(_TOKEN)}{_CUT}{tail}"


def with_error_lines(ends: str, text: str) -> str:
    """Return a log's two ends, and between them the first and the last of its other error lines."""
    from scrubjay.domain.logs import error_lines

    lines = [
        line if len(line) <= _ERROR_CHARS else f"{line[:_ERROR_CHARS].rstrip(_TOKEN)}…"
        for line in error_lines(_without_private(text))
        if line not in ends
    ]
    if sum(map(len, lines)) > _ERRORS_CHARS:
        lines = [*_within(lines, _ERRORS_CHARS // 2), *reversed(_within(lines[::-1], _ERRORS_CHARS // 2))]
    return ends.replace(_CUT, _CUT + "\n".join([*lines, _CUT]), 1) if lines else ends


def _within(lines: list[str], length: int) -> list[str]:
    return [line for line, total in zip(lines, accumulate(map(len, lines)), strict=True) if total <= length]


def _without_private(text: str) -> str:
    if "rivate" not in text and "RIVATE" not in text:
        return text
    from scrubjay.domain.redaction import redact_blocks

    return redact_blocks(text)


def trimmed(value: Any, length: int = _ARGUMENT_CHARS, depth: int = 0) -> Any:
    """Return a tool's arguments with each string clipped, and with few items and levels."""
    if depth > _DEEPEST:
        return "[…]"
    if isinstance(value, dict):
        return {key[:200]: trimmed(item, length, depth + 1) for key, item in list(value.items())[:_MOST_ITEMS]}
    if isinstance(value, list):
        return [trimmed(item, length, depth + 1) for item in value[:_MOST_ITEMS]]
    return clipped(value, length) if isinstance(value, str) else value
