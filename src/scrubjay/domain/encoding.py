"""Reads the files that users hand us: UTF-8, or UTF-16 or UTF-32 where a byte order mark says so."""

from contextlib import suppress
from json import detect_encoding

from scrubjay.domain.errors import Invalid

_MARK = "\ufeff"


def decode(name: str, data: bytes, errors: str = "strict") -> str:
    try:
        return data.decode(detect_encoding(data), errors)
    except UnicodeDecodeError as error:
        problem = f"{name} is not {error.encoding.upper()} (at byte {error.start}); save it as UTF-8."
        raise Invalid("not_utf8", problem) from None


def _is_wide(data: bytes) -> bool:
    return not detect_encoding(data).startswith("utf-8")


def as_utf8(data: bytes) -> bytes:
    """Convert UTF-16 and UTF-32, for code that works on bytes. Any other bytes are returned as they are."""
    with suppress(Invalid):
        return decode("", data).encode() if _is_wide(data) else data
    return data


def encoded_like(original: bytes, utf8: bytes) -> bytes:
    """Reverse `as_utf8`: give text the encoding and the byte order that the original has."""
    if not _is_wide(original):
        return utf8
    encoding: str = detect_encoding(original)
    # These two codecs would write this machine's byte order.
    if encoding in ("utf-16", "utf-32"):
        encoding += "-le" if original.startswith(_MARK.encode(f"{encoding}-le")) else "-be"
    return (_MARK + utf8.decode()).encode(encoding)
