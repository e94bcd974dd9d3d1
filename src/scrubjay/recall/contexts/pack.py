"""The one packer. It never exceeds its budget, cites and dates each item, and lets no stored text out of its block."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import xxhash

from scrubjay.client.checkout import NOTE_CHARS
from scrubjay.domain.claim import gist
from scrubjay.domain.frame import CLOSING, OPENING, UNSEEN, without_tags
from scrubjay.domain.text import estimate_tokens

FRAME = f"{OPENING}\n{CLOSING}"

_BREAK = re.compile(r"\r\n?|[\x0b\x0c\x1c-\x1e\x85\u2028\u2029]")
_OURS_AT_LINE_START = re.compile(rf"\n(?=[\[#<{UNSEEN}]|\w+:)")
# A shorter piece of an item is not worth its citation.
_LEAST_CUT = 60

Measure = Callable[[str], int]


@dataclass(frozen=True)
class Item:
    # A claim's id, a page's path or EPISODE#STEP.
    id: str
    path: str
    cite: str
    date: str
    text: str
    # Who said it, or whatever else goes before the text.
    label: str = ""
    row: int = -1
    # The same words about another subject are no repeat.
    subject: str = ""
    # The digests of its sentences, where those were chosen one by one.
    parts: tuple[str, ...] = ()
    # The files that it names, each with the time up to which it knows them.
    files: tuple[tuple[str, float], ...] = ()

    @cached_property
    def line(self) -> str:
        place = f"{self.cite} {self.date}".strip()
        head = " ".join(f"{f'[{place}]' if place else '-'} {self.label}".split())
        return without_tags(_OURS_AT_LINE_START.sub("\n  ", _BREAK.sub("\n", f"{head} {self.text}")))

    @cached_property
    def digest(self) -> str:
        return xxhash.xxh3_64_hexdigest(f"{self.subject} {self.label} {gist(self.text)}".encode())[:12]

    def shortened(self, length: int) -> "Item":
        return self if len(self.text) <= length else replace(self, text=f"{self.text[:length]}…")


@dataclass(frozen=True)
class Section:
    name: str
    # Best first.
    items: Sequence[Item]
    # Its part of the budget. What it leaves goes to the others, in order.
    share: float = 1
    titled: bool = True


@dataclass
class Packed:
    block: str = ""
    chosen: list[list[Item]] = field(default_factory=list)
    truncated: bool = False

    @property
    def items(self) -> list[Item]:
        return [item for items in self.chosen for item in items]

    @property
    def digests(self) -> list[str]:
        """Return what a conversation that gets this block should not be given again."""
        return [digest for item in self.items for digest in (item.digest, *item.parts)]

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(item.path for item in self.items if item.path))


def pack(
    sections: Sequence[Section], budget: int, measure: Measure = estimate_tokens, known: Sequence[str] = ()
) -> Packed:
    """`known` has the digests of what the reader already has."""
    sections = [replace(s, items=[item for item in s.items if item.text or item.label]) for s in sections]
    room, seen = budget - measure(FRAME), set(known)
    if any(item.files for section in sections for item in section.items):
        # The client adds a line on the files that have changed.
        room -= measure(" " * NOTE_CHARS)
    shares = sum(section.share for section in sections if section.items)
    parts = [room * section.share / shares if section.items else 0 for section in sections]
    chosen: list[dict[int, Item]] = [{} for _ in sections]

    def fill(section: Section, taken: dict[int, Item], allowance: float) -> int:
        spent = 0
        for place, item in enumerate(section.items):
            if place in taken or item.digest in seen:
                continue
            title = 0 if taken or not section.titled else measure(f"# {section.name}\n")
            digest, left = item.digest, int(allowance - spent - title)
            # A section's best item is cut to fit, as leaving it out would give the place to a worse one.
            fitted = item if measure(f"{item.line}\n") <= left else None if taken else _cut(item, left, measure)
            if fitted:
                taken[place] = fitted
                seen.add(digest)
                spent += title + measure(f"{fitted.line}\n")
        return spent

    for section, taken, part in zip(sections, chosen, parts, strict=True):
        # One that cannot have its best item within its part waits for what the others leave.
        if section.items and measure(f"# {section.name}\n{section.items[0].line}\n") <= part:
            room -= fill(section, taken, part)
    waiting = [section for section, taken in zip(sections, chosen, strict=True) if section.items and not taken]
    for section, taken in zip(sections, chosen, strict=True):
        if section in waiting:
            room -= fill(section, taken, room * section.share / sum(other.share for other in waiting))
            waiting.remove(section)
    for section, taken in zip(sections, chosen, strict=True):
        room -= fill(section, taken, room)
    packed, lines = Packed(chosen=[[taken[place] for place in sorted(taken)] for taken in chosen]), []
    for section, items, taken in zip(sections, packed.chosen, chosen, strict=True):
        lines += [f"# {section.name}"] * bool(items and section.titled) + [item.line for item in items]
        was_cut = any(item is not section.items[place] for place, item in taken.items())
        packed.truncated |= was_cut or any(item.digest not in seen for item in section.items)
    packed.block = "\n".join([OPENING, *lines, CLOSING]) if lines else ""
    return packed


def _cut(item: Item, allowance: int, measure: Measure) -> Item | None:
    length = len(item.text)
    while length >= _LEAST_CUT // 3 and allowance > 0:
        shorter = replace(item, text=f"{item.text[:length].rstrip()}…")
        if (size := measure(f"{shorter.line}\n")) <= allowance:
            return shorter if estimate_tokens(shorter.text) * 4 >= _LEAST_CUT else None
        length = min(length - 1, length * allowance // size)
    return None
