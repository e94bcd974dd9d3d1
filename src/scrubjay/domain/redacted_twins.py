"""Tells whether two values are one original, redacted under different rules."""

from typing import Any

from scrubjay.domain.redaction import REDACTED, redact


def are_twins(stored: Any, sent: Any) -> bool:
    """Compare two JSON values. `sent` was redacted under today's rules, and `stored` under any."""
    if stored == sent or REDACTED in (stored, sent):
        return stored == sent or None not in (stored, sent)
    if isinstance(stored, str) and isinstance(sent, str):
        return _fits(sent, stored) or _fits(stored, sent) or _fits(redact(stored), sent)
    if isinstance(stored, dict) and isinstance(sent, dict):
        if stored.keys() == sent.keys():
            return all(are_twins(stored[key], sent[key]) for key in stored)
        return are_twins(list(stored.items()), list(sent.items()))
    if isinstance(stored, list | tuple) and isinstance(sent, list | tuple):
        return len(stored) == len(sent) and all(map(are_twins, stored, sent))
    return False


def _fits(pattern: str, text: str) -> bool:
    """Tell whether the text is the pattern, with anything in place of what was redacted there."""
    if REDACTED not in pattern:
        return False
    first, *middle, last = pattern.split(REDACTED)
    position = len(first)
    for piece in middle:
        if (position := text.find(piece, position)) < 0:
            return False
        position += len(piece)
    return text.startswith(first) and text.endswith(last, position)
