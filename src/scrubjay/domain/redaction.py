"""Removes secrets and <private> text. The number of lines never changes, so line numbers stay true."""

import re
from collections.abc import Container, Iterable
from functools import lru_cache
from typing import Any

import xxhash

from scrubjay.domain.private_tags import private_spans
from scrubjay.domain.secret_names import Kind, is_secret, kind_of, named_spans
from scrubjay.domain.secret_shapes import Span, issued_spans, key_spans, placed_spans
from scrubjay.domain.secret_values import REDACTED

__all__ = [
    "NOTICE",
    "REDACTED",
    "block_spans",
    "hidden_spans",
    "notice",
    "redact",
    "redact_blocks",
    "redact_inline",
    "redact_value",
]

NOTICE = f"Secrets and <private> text are not stored, so {REDACTED} takes their place"
_SHORT = 40
_ONE_WORD = re.compile(r"[\w./-]*+", re.ASCII)


def notice(fields: Iterable[str]) -> str:
    """Return what a writer is told when these fields of their request were redacted."""
    return f"{NOTICE} in: {', '.join(fields)}."


def block_spans(text: str) -> list[Span]:
    """Return where the text has what can span lines: <private> sections and private keys."""
    if "<" not in text and "--" not in text:
        return []
    return _merged([*private_spans(text), *key_spans(text)])


def _inline_spans(text: str) -> list[Span]:
    # An id has no room for a name or a command beside a value.
    if _ONE_WORD.fullmatch(text):
        return list(issued_spans(text))
    return _merged([*issued_spans(text), *placed_spans(text), *named_spans(text)])


def hidden_spans(text: str) -> list[Span]:
    """Return where the text has anything that `redact` removes, in order."""
    if not (blocks := block_spans(text)):
        return _inline_spans(text)
    # What is in a block must not decide how the text after it is read.
    pieces, end = [], 0
    for start, stop in blocks:
        pieces += [text[end:start], "*" * (stop - start)]
        end = stop
    return _merged(blocks + _inline_spans("".join(pieces) + text[end:]))


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def _without(text: str, spans: Iterable[Span]) -> str:
    pieces, kept_from = [], 0
    for start, end in spans:
        pieces += [text[kept_from:start], REDACTED, "\n" * text.count("\n", start, end)]
        kept_from = end
    return "".join(pieces) + text[kept_from:]


def redact_blocks(text: str) -> str:
    return _without(text, block_spans(text))


def redact_inline(text: str) -> str:
    return _without(text, _inline_spans(text))


def redact(text: str, keep: Container[str] = ()) -> str:
    """Return the text without its secrets, except those in `keep`."""
    spans = hidden_spans(text)
    return _without(text, ((start, end) for start, end in spans if text[start:end] not in keep)) if spans else text


def redact_value(value: Any, name: object = "") -> Any:
    """Redact every string in a JSON-like value, its keys among them."""
    if isinstance(value, str):
        return _redact_short(value, name) if len(value) < _SHORT else _redact_string(value, name)
    if isinstance(value, dict):
        # In a pair such as {"name": "DB_PASSWORD", "value": …}, one field names the other.
        pair_name = value.get("name") or value.get("key") or "value"
        return {
            redact_value(key, "id"): redact_value(item, str(pair_name) if key == "value" else key)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [redact_value(item, name) for item in value]
    if isinstance(value, tuple):
        return tuple(redact_value(item, name) for item in value)
    return REDACTED if type(value) is int and value > 999 and kind_of(str(name)) is Kind.PASSWORD else value


def _redact_string(value: str, name: object) -> str:
    # A claim's `key` is the name of an attribute.
    if name != "key" and is_secret(str(name), value):
        return REDACTED
    redacted = redact(value)
    # Two names must not become one.
    if name in ("id", "episode") and redacted != value:
        return f"{redacted}{xxhash.xxh32_hexdigest(value.encode())}"
    return redacted


# Keys, roles and times recur in every step.
_redact_short = lru_cache(maxsize=1024)(_redact_string)
