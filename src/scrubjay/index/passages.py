"""A passage is the unit of search: a claim, a few blocks of a page, or a piece of a step."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import xxhash

from scrubjay.domain.claim import Claim, gist
from scrubjay.domain.episode import is_tool_output, step_text
from scrubjay.domain.text import split

# With its headings, a passage fits the 256 tokens that small embedding models read.
PASSAGE_TOKENS = 200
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
    # Bare headings and frontmatter, which only an exact search should find.
    quiet: bool = False
    # Further words that find it, such as its page's aliases.
    keywords: str = ""
    offset: int = 0
    external: bool = False
    forgotten: bool = False
    gist: str = field(init=False)
    # Two passages with one key differ at most in where they stand.
    key: int = field(init=False)

    def __post_init__(self) -> None:
        self.gist = gist(self.text) if self.claim else ""
        identity = f"{self.context}\0{self.text}\0{self.claim}\0{self.quiet}\0{self.keywords}"
        self.key = xxhash.xxh3_64_intdigest(identity.encode())


def step_passages(step: Mapping[str, Any], line: int, offset: int, forgotten: bool) -> Iterator[Passage]:
    """A step with nothing to search still gets a passage, so that it can be counted and cited."""
    text = "" if forgotten else step_text(step).replace("\0", " ")
    for piece in [piece for _, piece in split(text, PASSAGE_TOKENS)] or [""]:
        yield Passage(
            piece,
            line,
            line,
            step.get("speaker") or "",
            step=step["step"],
            role=step.get("role"),
            at=step.get("at") or step.get("recorded"),
            quiet=not piece,
            offset=offset,
            external=is_tool_output(step),
            forgotten=forgotten,
        )


def text_to_embed(context: str, text: str) -> str:
    """Addresses mean nothing to the model and use up its tokens."""
    return _LINK_TARGET.sub(" ", f"{context}: {text}" if context else text)
