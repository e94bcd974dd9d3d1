"""Finds <private> sections, and tells them from text that only speaks of the tag, a component or a type."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_TAG = r"< ?(?P<closes>\\?/ ?)?(?P<name>(?i:private))(?P<attributes>\s(?:[^<>]|(?<==)>){0,500}+)?(?<!/)>"
_ANY_TAG = re.compile(_TAG)
_TAG_OR_CODE = re.compile(rf"`+|\n|{_TAG}")
# What a sentence about the tag has between its two halves.
_NO_CONTENT = re.compile(r"[\s`]*+(?:\.{3}|…|and)[\s`]*+")
_NOUN_AFTER = re.compile(r" (?:tag|block|section|element|marker|component|wrapper|route|guard|type|span)s?\b")
_WORD_BEFORE = re.compile(r"(?i)\b(?:an?|the|in|inside|with|of|use[sd]?|using|called|named|unclosed) \Z")
_WORD_AFTER = re.compile(r"[.,;:)?!](?!\S)| (?:and|or|to|for|is|are|was|so|when|if|around|instead|in|as)\b")
_VERB_AFTER = re.compile(r" (?:[a-z]+s|was|can|must|should)\b")


class _Opening(NamedTuple):
    tag: re.Match[str]
    is_mention: bool


def private_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield each section, nested ones too. One that is never closed runs to the end: the text may have been cut off."""
    if not _ANY_TAG.search(text):
        return
    opened: list[_Opening] = []
    for tag, in_code in _tags(text):
        if not tag["closes"]:
            opened.append(_Opening(tag, _is_mention(tag, in_code)))
            continue
        while len(opened) > 1 and opened[-1].is_mention and opened[-1].tag["name"] != tag["name"]:
            opened.pop()
        if opened and not _NO_CONTENT.fullmatch(text, (first := opened.pop().tag).end(), tag.start()):
            yield first.start(), tag.end()
    yield from ((opening.tag.start(), len(text)) for opening in opened if not opening.is_mention)


def _tags(text: str) -> Iterator[tuple[re.Match[str], bool]]:
    """Yield the tags, and whether each is in inline code. A tag that is all of such code is a quotation."""
    in_code = False
    for found in _TAG_OR_CODE.finditer(text):
        if not found["name"]:
            in_code = found[0] != "\n" and not in_code
        elif not (in_code and text[found.start() - 1] == "`" and text.startswith("`", found.end())):
            yield found, in_code


def _is_mention(tag: re.Match[str], in_code: bool) -> bool:
    """Tell whether an opening tag reads as a word of its sentence. That counts only if nothing closes it."""
    text, (start, end) = tag.string, tag.span()
    before, attributes = text[max(start - 20, 0) : start], (tag["attributes"] or "").strip()
    # `<private key>` stands for a value.
    if (attributes and "=" not in attributes) or _NOUN_AFTER.match(text, end):
        return True
    if tag["name"] == "Private":
        is_mid_line = bool(before.rpartition("\n")[2].strip(" \t-*>"))
        is_set_off = not text[end : end + 1].isalnum()
        if in_code or _VERB_AFTER.match(text, end) or (is_set_off and is_mid_line and not before.endswith(": ")):
            return True
    return bool(_WORD_BEFORE.search(before) and _WORD_AFTER.match(text, end))
