"""Finds every way to read a question by the declared forms. A reading accounts for each word, or it is no reading.

A form is written as words. `a|b` is a choice, `(…)` groups, `[…]` may be left out, `a*` is any word that begins so,
`as?` has an optional letter, and a name in capitals is one of `PHRASES`. `{part}` and `{part?}` stand for another
category, and their values are the arguments of the form's function.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import Any, TypeVar

from scrubjay.recall.trajectory.log import Log, words
from scrubjay.recall.trajectory.vocabulary import FILLER, PHRASES

_MOST_WORDS = 200
_MOST_TERMINAL_WORDS = 12
_NOTATION = re.compile(r"(?P<phrase>[A-Z]+)|(?P<word>[a-z](?:[a-z?*]|(?<=\w)\[[a-z]+\])*)|\S")
_BRACKETS = {"(": "(?:", "[": "(?:", "]": ")?"}
# These change the meaning, as in "step -1" or "> 2 times", so they become a word that no form has.
_SIGNS = re.compile(r"(?<![\w-])[-−](?=\d)|[+<>=≠≤≥](?= ?\d)|(?<=\d)[.,](?=\d)")

Function = TypeVar("Function", bound=Callable[..., Any])
# Given some words and the log, what they may be.
Terminal = Callable[[list[str], Log], Iterable[Any]]


@dataclass(frozen=True)
class Node:
    """A phrase that was read. Its parts are nodes, the values of terminals, and None for what was left out."""

    category: str
    meaning: Callable[..., Any]
    parts: tuple[Any, ...]


_FORMS: defaultdict[str, list[tuple[list[str], Callable[..., Any]]]] = defaultdict(list)
_TERMINALS: dict[str, Terminal] = {}


def form(category: str, *wordings: str) -> Callable[[Function], Function]:
    """Declare that a function gives the meaning of these wordings."""

    def declare(meaning: Function) -> Function:
        for wording in wordings:
            _FORMS[category].append(([part.strip() for part in re.split(r"({.*?})", wording) if part.strip()], meaning))
        return meaning

    return declare


def constants(category: str, wordings: dict[str, Any]) -> None:
    """Declare wordings that each stand for one value."""
    for wording, value in wordings.items():
        form(category, wording)(lambda _, value=value: value)


def terminal(category: str) -> Callable[[Terminal], Terminal]:
    """Declare a category whose words no form can list, such as a number or a name from the log."""
    return lambda read: _TERMINALS.setdefault(category, read)


def _regex(wording: str) -> str:
    def translate(token: re.Match[str]) -> str:
        if token["phrase"]:
            return _regex(PHRASES[token[0]])
        return token[0].replace("*", r"\w*") + " " if token["word"] else _BRACKETS.get(token[0], token[0])

    return f"(?:{''.join(map(translate, _NOTATION.finditer(wording)))})"


@cache
def _pattern(wording: str) -> re.Pattern[str]:
    return re.compile(_regex(wording))


def fits(wording: str, text: str) -> bool:
    """Return whether the whole text is this wording."""
    return bool(_pattern(wording).fullmatch(f"{text} "))


def tokens(text: str) -> list[str]:
    return words(_SIGNS.sub(" sign ", text))


class Parser:
    """Positions count the words that are not filler. A terminal may take in the filler around it, as `a.py` must."""

    def __init__(self, all_words: list[str], log: Log) -> None:
        self.words, self._log = all_words[:_MOST_WORDS], log
        self._kept, spaced, at, filler_ends = [], "".join(f"{word} " for word in self.words), 0, 0
        for index, word in enumerate(self.words):
            if at >= filler_ends:
                filler = _pattern(FILLER).match(spaced, at)
                filler_ends = filler.end() if filler else at
            if at >= filler_ends:
                self._kept.append(index)
            at += len(word) + 1
        self.size = len(self._kept)
        self._text = "".join(f"{self.words[index]} " for index in self._kept)
        self._starts = [0, *accumulate(len(self.words[index]) + 1 for index in self._kept)]
        self._found: dict[tuple[str, int], list[tuple[Any, int]]] = {}

    def whole(self, category: str) -> list[Node]:
        return [node for node, end in self.phrases(category, 0) if end == self.size]

    def with_front_last(self, category: str) -> Iterator["Parser"]:
        """Yield the question with a leading phrase of this category moved to its end."""
        for end in sorted({end for _, end in self.phrases(category, 0) if end < self.size}):
            cut = self._kept[end]
            yield Parser(self.words[cut:] + self.words[:cut], self._log)

    def longest(self, category: str) -> Iterator[Any]:
        """Yield the phrases of this category that are anywhere in the text, without those inside another."""
        start = 0
        while start < self.size:
            found = self.phrases(category, start)
            start = max((end for _, end in found), default=start + 1)
            yield from (node for node, end in found if end == start)

    def phrases(self, category: str, start: int) -> list[tuple[Any, int]]:
        """Return each phrase of this category that begins here, with its end."""
        if (category, start) not in self._found:
            found = list(self._terminals(_TERMINALS[category], start)) if category in _TERMINALS else []
            for parts, meaning in _FORMS.get(category, ()):
                found += [(Node(category, meaning, values), end) for values, end in self._follow(parts, start)]
            self._found[category, start] = found
        return self._found[category, start]

    def _follow(self, parts: list[str], start: int) -> list[tuple[tuple[Any, ...], int]]:
        paths: list[tuple[tuple[Any, ...], int]] = [((), start)]
        for part in parts:
            if part[0] != "{":
                paths = [(values, end) for values, at in paths for end in self._ends(_pattern(part), at)]
            else:
                left_out = [((*values, None), at) for values, at in paths] if part[-2] == "?" else []
                category = part.strip("{?}")
                paths = [((*values, new), end) for values, at in paths for new, end in self.phrases(category, at)]
                paths += left_out
            if not paths:
                break
        return paths

    def _ends(self, pattern: re.Pattern[str], start: int) -> list[int]:
        at = self._starts[start]
        if not pattern.match(self._text, at):
            return []
        ends = range(start, min(start + _MOST_TERMINAL_WORDS, self.size) + 1)
        return [end for end in ends if pattern.fullmatch(self._text, at, self._starts[end])]

    def _terminals(self, read: Terminal, start: int) -> Iterator[tuple[Any, int]]:
        edges = [-1, *self._kept, len(self.words)]
        for end in range(start + 1, min(start + _MOST_TERMINAL_WORDS, self.size) + 1):
            # The most words first, so that "room a" is not taken for any room.
            spans = (
                self.words[first:last]
                for last in range(edges[end + 1], edges[end], -1)
                for first in range(edges[start] + 1, edges[start + 1] + 1)
            )
            values = next((found for span in spans if (found := list(read(span, self._log)))), [])
            yield from ((value, end) for value in values)
