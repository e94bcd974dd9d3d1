"""Cuts a message of a coding conversation into paragraphs, each small enough to hold one point."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from scrubjay.domain.text import estimate_tokens, split

# Blocks are joined up to this size, and one is cut only if it is over the next.
_JOINED_TOKENS, _LONGEST_TOKENS = 105, 130
# Code is only matched by its words, so it can come in larger pieces.
_CODE_TOKENS = 200
# A fence this short is a command or a value, and part of the sentence before it.
_INLINE_CODE_CHARS = 200
_HEADING_CHARS = 100
_FENCE = re.compile(r"[ \t]{0,12}(?:```|~~~)")
_HEADING = re.compile(r"[ \t]{0,4}(?:#{1,6} +(\S.*)|(?:\d{1,2}\. )?\*\*([^*\n]+)\*\*:?[ \t]*$)")
_RULE = re.compile(r"[-*_=|:─ ]{3,}+$")
_FENCED = re.compile(r"(?s)(?:```|~~~)[\w+-]*\n(.*?)(?:```|~~~|\Z)")
_END = re.compile(r"\n|(?<=[a-z)`*]{2}[.!?])\s+(?=[A-Z`*\"\[])|(?<=[。！？])")
_HASHES = re.compile(r"#{1,6} +")
# Bold type, but not the stars of a glob or a power.
_BOLD = re.compile(r"(?<![\w/*])\*\*(?=[^\s/*,.)])([^*\n]{1,200})(?<![\s/])\*\*")


class Paragraph(NamedTuple):
    text: str
    # The nearest heading above it, which its text may begin with.
    heading: str
    is_code: bool


def _blocks(message: str) -> Iterator[tuple[str, bool]]:
    """Yield each heading, fence and run of lines between blank ones, and whether it is a fence."""
    lines: list[str] = []
    in_fence = False
    for line in message.split("\n"):
        is_fence = bool(_FENCE.match(line)) and line.count("```") < 2
        if in_fence:
            lines.append(line)
            if is_fence:
                yield "\n".join(lines), True
                lines, in_fence = [], False
            continue
        if lines and (is_fence or not line.strip() or _HEADING.match(line)):
            yield "\n".join(lines), False
            lines = []
        if line.strip() and not _RULE.match(line.strip()):
            lines.append(line.rstrip())
        in_fence = is_fence
    if lines:
        yield "\n".join(lines), in_fence


def paragraphs(message: str) -> Iterator[Paragraph]:
    """Yield a message's paragraphs in order. Short blocks are joined, and a heading goes with what follows it."""
    heading = held = ""
    only_headings = False
    for block, is_fence in _blocks(message):
        title = None if is_fence else _HEADING.match(block)
        is_code = is_fence and len(block) > _INLINE_CODE_CHARS
        is_full = estimate_tokens(held) + estimate_tokens(block) > _JOINED_TOKENS
        # A short fence stays with the words that introduce it.
        if held and (
            is_code or len(held) > 4 * _LONGEST_TOKENS or (not only_headings and (title or (is_full and not is_fence)))
        ):
            yield from (Paragraph(piece, heading, False) for _, piece in split(held, _LONGEST_TOKENS))
            held = ""
        if is_code:
            yield from (Paragraph(piece, heading, True) for _, piece in split(block, _CODE_TOKENS))
            continue
        if title:
            heading = (title[1] or title[2]).strip("*: ")[:_HEADING_CHARS]
        only_headings = bool(title) and "\n" not in block and (only_headings or not held)
        held = f"{held}\n{block}" if held else block
    yield from (Paragraph(piece, heading, False) for _, piece in split(held, _LONGEST_TOKENS))


def plain_sentences(text: str) -> Iterator[str]:
    """Yield a paragraph's sentences and lines, without Markdown's decoration. A heading ends with a colon."""
    for place, part in enumerate(_FENCED.split(text)):
        if place % 2:
            yield f"`{part.strip()}`"
            continue
        for piece in filter(None, (" ".join(piece.split()) for piece in _END.split(_BOLD.sub(r"\1", part)))):
            yield f"{piece[heading.end() :].rstrip(':')}:" if (heading := _HASHES.match(piece)) else piece
