"""A passage is the unit of search: a claim, a few blocks of a page, or a piece of a step."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import xxhash

from scrubjay.domain.claim import Claim, gist
from scrubjay.domain.episode import step_text
from scrubjay.index.rows import Kind

# With its headings, a passage fits the 256 tokens that small embedding models read.
PASSAGE_TOKENS = 200
_LINE_START = 24
_LINK_TARGET = re.compile(r"\]\([^()\s]*\)|https?://\S+|\[\[(?:[^\[\]|]*\|)?|\]\]")


@dataclass(slots=True)
class Passage:
    text: str
    first_line: int
    last_line: int
    # The headings above it, or a step's speaker.
    context: str = ""
    claim: Claim | None = None
    step: int = -1
    role: str | None = None
    at: str | None = None
    # Bare headings, frontmatter and what every step repeats, which only an exact search should find.
    quiet: bool = False
    # Further words that find it, such as its page's aliases.
    keywords: str = ""
    offset: int = 0
    external: bool = False
    forgotten: bool = False
    step_hash: int = 0
    kind: Kind = Kind.NONE
    turn: int = 0
    marks: int = 0
    gist: str = field(init=False)
    # Two passages with one key differ at most in where they stand.
    key: int = field(init=False)

    def __post_init__(self) -> None:
        self.gist = gist(self.text) if self.claim else ""
        identity = f"{self.context}\0{self.text}\0{self.claim}\0{self.quiet}\0{self.keywords}"
        self.key = xxhash.xxh3_64_intdigest(identity.encode())


def without_repeats(step: Mapping[str, Any], earlier: Sequence[Mapping[str, Any]]) -> tuple[str, str]:
    """A step's text, and apart from it the lines that both steps before it observed too, such as a menu of actions."""
    before = [other.get("observation") for other in earlier]
    if len(before) < 2 or not all(isinstance(text, str) for text in (step.get("observation"), *before)):
        return step_text(step), ""
    parts: tuple[list[str], list[str]] = ([], [])
    seen = [{line[:_LINE_START]: line for line in str(text).split("\n")} for text in before]
    for line in step["observation"].split("\n"):
        parts[bool(line.strip()) and all(_is_alike(line, lines.get(line[:_LINE_START])) for lines in seen)].append(line)
    return step_text({**step, "observation": "\n".join(parts[0])}), "\n".join(parts[1])


def _is_alike(line: str, other: str | None) -> bool:
    if other is None or line == other or len(line) < 4 * _LINE_START:
        return line == other
    words, others = set(line.split()), set(other.split())
    return len(words & others) >= 0.6 * len(words)


def text_to_embed(context: str, text: str) -> str:
    """Addresses mean nothing to the model and use up its tokens."""
    return _LINK_TARGET.sub(" ", f"{context}: {text}" if context else text)
