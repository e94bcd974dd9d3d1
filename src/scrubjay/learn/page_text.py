"""Recognises the text of pages inside other text, by runs of words, whatever the markup around them."""

import re
from collections.abc import Iterator
from weakref import WeakKeyDictionary

from scrubjay.domain.errors import ScrubjayError
from scrubjay.index.sources import Source
from scrubjay.index.space import Space
from scrubjay.index.terms import text_terms
from scrubjay.recall.read import read_page

Run = tuple[int, ...]
# So many telling words in a row are a copy. A shorter line counts whole, unless it is too short to tell.
_RUN_WORDS, _LEAST_WORDS = 5, 3
# By the page's path and its place in the change sequence.
_known: WeakKeyDictionary[Space, dict[tuple[str, int], frozenset[Run]]] = WeakKeyDictionary()
_ESCAPED_SPACE = re.compile(r"\\[nrt]")


def _runs(terms: list[int], length: int) -> Iterator[Run]:
    return zip(*(terms[start:] for start in range(length)), strict=False)


def _runs_of_page(space: Space, path: str) -> Iterator[Run]:
    try:
        passages = read_page(space, path).body.passages
    except (ScrubjayError, OSError):
        # `lint` names a page that cannot be read.
        return
    for passage in passages:
        # Within lines, as a tool puts numbers and file names between them.
        for line in () if passage.quiet and not passage.claim else passage.text.splitlines():
            if len(terms := text_terms(line).content) >= _LEAST_WORDS:
                yield from _runs(terms, min(len(terms), _RUN_WORDS))


class PageText:
    """The text of some pages. The caller holds the space's lock while it is made."""

    def __init__(self, space: Space, pages: list[Source]) -> None:
        known = _known.get(space, {})
        current = {
            key: known[key] if key in known else frozenset(_runs_of_page(space, key[0]))
            for key in ((page.path, page.sequence) for page in pages)
        }
        _known[space] = current
        self._runs = frozenset[Run]().union(*current.values())

    def is_in(self, text: str) -> bool:
        if not self._runs:
            return False
        terms = text_terms(_ESCAPED_SPACE.sub(" ", text)).content
        return any(not self._runs.isdisjoint(_runs(terms, length)) for length in range(_LEAST_WORDS, _RUN_WORDS + 1))
