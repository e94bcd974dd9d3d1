"""Recognises the text of pages inside other text, by runs of words, whatever the markup around them."""

import re
from collections.abc import Iterator
from weakref import WeakKeyDictionary

from scrubjay.domain.errors import ScrubjayError
from scrubjay.index.sources import Source
from scrubjay.index.space import Space
from scrubjay.recall.read import read_page

# So many words in a row are a copy. A shorter line counts whole, unless it is short enough to be a coincidence.
_RUN_WORDS, _LEAST_IN_PROSE, _LEAST_IN_A_CLAIM = 8, 6, 3
# A CJK character, or a word. A path or a dotted name is one word, as unrelated texts share many of those.
_WORD = re.compile(r"[\u2e80-\u9fff]|[^\W_\u2e80-\u9fff]+(?:[._/-]+[^\W_\u2e80-\u9fff]+)*")
_ESCAPED_SPACE = re.compile(r"\\[nrt]")
# By the page's path and its place in the change sequence. Only hashes, so that a purge leaves no words here.
_known: WeakKeyDictionary[Space, dict[tuple[str, int], frozenset[int]]] = WeakKeyDictionary()


def _words(text: str) -> list[str]:
    return _WORD.findall(_ESCAPED_SPACE.sub(" ", text).casefold())


def _runs(words: list[str], length: int) -> Iterator[int]:
    return map(hash, zip(*(words[start:] for start in range(length)), strict=False))


def _runs_of_page(space: Space, path: str) -> Iterator[int]:
    try:
        passages = read_page(space, path).body.passages
    except (ScrubjayError, OSError):
        # `lint` names a page that cannot be read.
        return
    for passage in passages:
        # Within lines, as a tool puts numbers and file names between them.
        for words in map(_words, passage.text.splitlines()):
            if len(words) >= (_LEAST_IN_A_CLAIM if passage.claim else _LEAST_IN_PROSE):
                yield from _runs(words, min(len(words), _RUN_WORDS))


class PageText:
    """The text of some pages. The caller holds the space's lock while it is made."""

    def __init__(self, space: Space, pages: list[Source]) -> None:
        known = _known.get(space, {})
        _known[space] = current = {
            key: known[key] if key in known else frozenset(_runs_of_page(space, key[0]))
            for key in ((page.path, page.sequence) for page in pages)
        }
        self._runs = frozenset[int]().union(*current.values())

    def is_in(self, text: str) -> bool:
        if not self._runs:
            return False
        words, lengths = _words(text), range(_LEAST_IN_A_CLAIM, _RUN_WORDS + 1)
        return any(not self._runs.isdisjoint(_runs(words, length)) for length in lengths)
