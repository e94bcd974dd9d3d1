"""The one tokenizer, for what is stored and for what is asked. A term is the 32-bit hash of a normalised word."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import tantivy
import xxhash

from scrubjay.domain.text import UNSPACED

# Python's \w leaves out combining marks, without which Arabic, Hebrew and Indic words fall apart.
_LETTER = rf"(?:[^\W_{UNSPACED}]|[\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0971-\u0dff])"
_EMOJI = "[\u2600-\u27bf\U0001f300-\U0001faff]"
_TOKEN = re.compile(rf"([{UNSPACED}]+|{_LETTER}+(?:(?:[._'’-]|__|::){_LETTER}+)*(?:\+\+|#)?|{_EMOJI})")
_ASCII_TOKEN = re.compile(r"[A-Za-z0-9]+(?:(?:[._'-]|__|::)[A-Za-z0-9]+)*(?:\+\+|#)?")
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_IS_UNSPACED = re.compile(f"[{UNSPACED}]")
_HAN = re.compile("[\u4e00-\u9fff]")
_JOINT = re.compile(r"[._'+#:-]+")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[a-z]{2})(?=[A-Z])")
_CLITIC = re.compile(r"(?i)'(s|m|re|ve|d|ll)$")
# Longer runs are encoded data. A SHA-512 in hexadecimal still fits.
_LONGEST_WORD = 128

_STOP_WORDS = frozenset(
    """a about above after again all also am an and any are aren't as at be because been before being below between
    both but by can can't could couldn't did didn't do does doesn't doing don't down during each few for from further
    had hadn't has hasn't have haven't having he her here hers herself him himself his how i if in into is isn't it its
    itself just me more most my myself no nor not of off on once only or other our ours ourselves out over own same she
    should shouldn't so some such than that the their theirs them themselves then there these they this those through
    to too under until up very was wasn't we were weren't what when where which while who whom why will with won't
    would wouldn't you your yours yourself yourselves""".split()  # noqa: SIM905
)
_STEMMER = (
    tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.raw())
    .filter(tantivy.Filter.ascii_fold())
    .filter(tantivy.Filter.stemmer("english"))
    .build()
)


class Terms(NamedTuple):
    """Stop words are kept apart: they count only for a query that has nothing else."""

    content: list[int]
    stop: list[int]


def _term(word: str) -> int:
    return xxhash.xxh32_intdigest(word.encode())


def _tokens(text: str) -> list[str]:
    if "\x1b" in text:
        text = _COLOUR_CODE.sub(" ", text)
    if text.isascii():
        return _ASCII_TOKEN.findall(text)
    return _TOKEN.findall(unicodedata.normalize("NFKC", text))


@lru_cache(maxsize=50_000)
def _word(token: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """A compound, such as `my-app.config.ts`, `getUser` or `C++`, is found whole and by its parts."""
    if len(token) > _LONGEST_WORD:
        return (), ()
    token = _CLITIC.sub("", token.replace("’", "'"))
    whole = token.casefold()
    if whole in _STOP_WORDS:
        return (), (_term(f" {whole}"),)
    words = {whole: None}
    for part in filter(None, _JOINT.split(token)):
        words |= dict.fromkeys(piece.casefold() for piece in (part, *_HUMP.split(part)))
    stems = (stem for word in words if word not in _STOP_WORDS for stem in _STEMMER.analyze(word))
    return tuple(map(_term, stems)), ()


def _pairs(run: str) -> list[str]:
    return [run[start : start + 2] for start in range(len(run) - 1)]


def text_terms(text: str) -> Terms:
    if text.isascii():
        words = list(map(_word, _tokens(text)))
        return Terms([term for word in words for term in word[0]], [term for word in words for term in word[1]])
    terms = Terms([], [])
    for token in _tokens(text):
        if not token.isascii() and _IS_UNSPACED.match(token):
            terms.content.extend(map(_term, chain(_pairs(token), token)))
        else:
            content, stop = _word(token)
            terms.content.extend(content)
            terms.stop.extend(stop)
    return terms


def query_terms(query: str) -> Terms:
    """Distinct terms. An unspaced run asks for its pairs of characters, as one character alone says little."""
    terms = Terms([], [])
    for token in _tokens(query):
        content, stop = (map(_term, _pairs(token) or token), ()) if _IS_UNSPACED.match(token) else _word(token)
        terms.content.extend(content)
        terms.stop.extend(stop)
    return Terms(list(dict.fromkeys(terms.content)), list(dict.fromkeys(terms.stop)))


def character_terms(query: str) -> list[int]:
    """The Han characters of a query, each of which is often a word by itself."""
    return [] if query.isascii() else [_term(character) for character in _HAN.findall(query)[:_LONGEST_WORD]]


def phrases(text: str, most_words: int) -> Iterator[str]:
    """Each short run of words, as a name's key. In unspaced scripts, each short run of characters."""
    tokens = _tokens(text)
    words = [_CLITIC.sub("", token.replace("’", "'")).casefold().replace("_", "-") for token in tokens]
    for start, word in enumerate(words):
        if _IS_UNSPACED.match(word):
            yield from (word[at:end] for at in range(len(word)) for end in range(at + 2, min(at + 9, len(word) + 1)))
            continue
        if len(word) > 2 and word not in _STOP_WORDS:
            yield word
        for following in words[start + 1 : start + most_words]:
            yield (word := f"{word}-{following}")


def matches(text: str, wanted: Collection[int]) -> list[tuple[int, int]]:
    """The character ranges of `text` that give one of these terms."""
    spans: list[tuple[int, int]] = []
    for match in _TOKEN.finditer(text):
        places = [match.span()]
        if _IS_UNSPACED.match(match[0]):
            places = [(at, at + size) for at in range(*match.span()) for size in (1, 2) if at + size <= match.end()]
        for start, end in places:
            if any(term in wanted for term in chain(*query_terms(text[start:end]))):
                spans.append((spans.pop()[0] if spans and spans[-1][1] >= start else start, end))
    return spans
