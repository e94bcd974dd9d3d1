"""The smallest parts of a question: numbers, ordinals, verbs, and the names of what the log has."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from scrubjay.index.terms import query_terms
from scrubjay.recall.trajectory.grammar import constants, fits, form, terminal
from scrubjay.recall.trajectory.log import Log
from scrubjay.recall.trajectory.reading import Misread, Reading
from scrubjay.recall.trajectory.vocabulary import CARDINALS, ORDINALS, PHRASES, VERBS

# As an ordinal: at any time.
EVER = 0
_MOST_DIGITS = 15


@dataclass(frozen=True)
class Verb:
    sense: str
    # A kind of event, or "did" if the sense is the first word of some of the log's own actions.
    kind: str
    # It is spelled as the action is, so "was the door open" is about a state.
    bare: bool = False


@dataclass(frozen=True)
class Name:
    label: str
    entities: frozenset[str] = frozenset()
    # Neither an entity, nor the beginning of a command or of an action's object.
    unknown: bool = False

    def __str__(self) -> str:
        return (next(iter(self.entities)) if len(self.entities) == 1 else self.label) or "anything"


ANYTHING = Name("", frozenset({""}))


def _value(words: list[str], values: dict[str, int]) -> Iterator[int]:
    if len(words) == 1 and words[0] in values:
        yield values[words[0]]
    elif len(words) == 2 and CARDINALS.get(words[0], 0) >= 20 and 0 < values.get(words[1], 0) < 10:
        yield CARDINALS[words[0]] + values[words[1]]


@terminal("number")
def _number(words: list[str], _: Log) -> Iterator[int]:
    if len(words) == 1 and words[0].isdecimal():
        yield int(words[0][:_MOST_DIGITS])
    yield from _value(words, CARDINALS)


@terminal("ordinal")
def _ordinal(words: list[str], _: Log) -> Iterator[int]:
    if len(words) == 2 and words[0].isdecimal() and words[1] in ("st", "nd", "rd", "th"):
        yield from filter(None, [int(words[0][:_MOST_DIGITS])])
    yield from _value(words, ORDINALS)


@form("nth", "{ordinal}")
@form("adverb", "{ordinal}")
def same(_: Reading, value: object) -> object:
    return value


@form("nth", "{ordinal} [to] last")
def _from_the_end(_: Reading, nth: int) -> int:
    if nth < 2:
        raise Misread
    return -nth


constants("nth", {"most recent": -1, "next to last": -2})
constants("adverb", {"most recently": -1, "ever|at (any|some) (point|time)": EVER})
constants("times", {"once": 1, "twice": 2})
form("times", "{number} times?")(same)


@lru_cache(maxsize=4096)
def _stem(word: str) -> object:
    return tuple(query_terms(word).content) or word


@lru_cache(maxsize=4096)
def _senses(text: str) -> list[Verb]:
    return [Verb(sense, kind) for sense, (kind, wording) in VERBS.items() if fits(wording, text)]


@terminal("verb")
def _verb(words: list[str], log: Log) -> Iterator[Verb]:
    if len(words) > 4:
        return
    senses = [verb for verb in _senses(" ".join(word for word in words if word != "its")) if log.tracks(verb.kind)]
    yield from senses
    # The log's events know whether "take" worked, which its actions alone do not.
    if len(words) == 1 and not any(_overrules(verb, words[0]) for verb in senses):
        yield from (Verb(word, "did", word == words[0]) for word in log.by_verb if _stem(word) == _stem(words[0]))


def _overrules(verb: Verb, word: str) -> bool:
    # A game can open a door and read a file in the same run.
    return verb.kind != "read" or not word.startswith("open")


@terminal("name")
def _name(words: list[str], log: Log) -> Iterator[Name]:
    label = " ".join(words)
    entities = frozenset(log.names.get("".join(words), ()) if not label.isdecimal() else ())
    if not entities and label in log.nouns and _may_be_a_name(label):
        entities = frozenset(log.nouns[label])
    if entities or label in log.beginnings:
        yield Name(label, entities)
    elif re.fullmatch(r"\w+( \d+)?", label) and _may_be_a_name(words[0]):
        yield Name(label, unknown=True)


@terminal("tool")
def _tool(words: list[str], log: Log) -> Iterator[str]:
    if (name := " ".join(words)) in log.tools:
        yield name


@lru_cache(maxsize=4096)
def _may_be_a_name(word: str) -> bool:
    taken = word in CARDINALS or word in ORDINALS or any(fits(wording, word) for wording in PHRASES.values())
    vague = fits("any*|every*|some*|nothing|both|all|again|back|next|once|twice|files?|commands?|time|times", word)
    return word.isalpha() and bool(query_terms(word).content) and not (taken or vague or _senses(word))


@form("subject", "{name}")
@form("object", "{name}")
def _mention(reading: Reading, name: Name) -> Name:
    reading.named.append(name)
    return name


@form("subject", "test suite")
@form("object", "test suite")
def _tests(reading: Reading) -> Name:
    return _mention(reading, Name("tests", frozenset({"tests"})))


@form("object", "it|them")
def pronoun(reading: Reading) -> Name:
    if len(set(reading.named)) != 1:
        raise Misread
    name: Name = reading.named[0]
    return name


constants("subject", {"anything|something": ANYTHING})
constants("object", {"anything|something|[any] ITEM|any ITEMS": ANYTHING})
