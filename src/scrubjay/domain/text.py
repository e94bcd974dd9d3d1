"""Measuring, naming and cutting text."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator

# Scripts that put no spaces between words, or glue particles to them: Thai, Lao, Myanmar, Khmer, kana, Han, Hangul.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff"
    "\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003134f"
)
_WIDE = re.compile(f"[{UNSPACED}\u3000-\u303f\uff00-\uffef\U0001f000-\U0001faff]+")
_SEPARATORS = re.compile(r"[\s_-]+")
_UNPORTABLE = re.compile(r'[<>:"/\\|?*#^\[\]%~@\x00-\x1f\x7f]+')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_STEM_BYTES = 120
_BREAKS = [re.compile(pattern) for pattern in (r"\n\s*\n", r"\n", r"[.!?]\s|[。！？]", r"\s|[，、；]")]


def estimate_tokens(text: str) -> int:
    """One token for each CJK character or emoji, and one for every four other characters."""
    wide = 0 if text.isascii() else sum(map(len, _WIDE.findall(text)))
    return wide + (len(text) - wide + 3) // 4


def name_key(name: str) -> str:
    """What two spellings of one name share: `Alex Chen`, `alex-chen` and `ALEX_CHEN`, but not `C` and `C++`."""
    return _SEPARATORS.sub("-", unicodedata.normalize("NFKC", name).casefold()).strip("-")


def portable_stem(name: str) -> str:
    """A file name that every system accepts. Where that loses something, a hash keeps different names apart."""
    stem = _UNPORTABLE.sub("-", name_key(name)).encode()[:_STEM_BYTES].decode(errors="ignore").strip("-.")
    if stem == name and stem and not _DEVICE.match(stem):
        return stem
    return f"{stem.replace('.', '-')}~{hashlib.sha256(name.encode()).hexdigest()[:10]}"


def is_portable(part: str) -> bool:
    """Whether Windows, macOS and Linux all accept this as one part of a path."""
    unusable = re.search(r'[<>:"\\|?*\x00-\x1f]|[. ]$', part) or _DEVICE.match(part)
    return not unusable and len(part.encode()) <= 255


def lines_of(text: str) -> list[str]:
    """As a file has them. str.splitlines also breaks at form feeds and Unicode's separators."""
    return [line.decode() for line in text.encode().splitlines()]


def content_hash(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def split(text: str, tokens: int) -> Iterator[tuple[int, str]]:
    """Cut text into (offset, piece) of at most `tokens`, at the strongest break that leaves a piece of fair size."""
    start = 0
    while start < len(text):
        piece = text[start : start + tokens * 4]
        while (size := estimate_tokens(piece)) > tokens:
            piece = piece[: len(piece) * tokens // size]
        if start + len(piece) < len(text):
            for pattern in _BREAKS:
                if ends := [match.end() for match in pattern.finditer(piece, len(piece) // 2)]:
                    piece = piece[: ends[-1]]
                    break
        if stripped := piece.strip():
            yield start + len(piece) - len(piece.lstrip()), stripped
        start += len(piece)
