"""Tells whether a sentence says what a claim says, by its words. Sharing some of them is not enough."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache

from scrubjay.domain.sentences import clauses, sentences
from scrubjay.domain.text import UNSPACED
from scrubjay.index.terms import query_terms

# An identifier or a path is one word, however many parts it has.
_WORD = re.compile(rf"([{UNSPACED}]+)|[^\W{UNSPACED}]+(?:[./:@'’-][^\W{UNSPACED}]+)*")
_PIECE = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\W_{UNSPACED}]+")
_ENDING = re.compile(r"(?<=\w{3})(?:ie[sd]|(?:(?<=(.))\1)?(?:ing|ed)|es|ly|[esy])$")


@lru_cache(maxsize=20_000)
def _terms_of_word(word: str, is_unspaced: bool) -> tuple[int, ...]:
    terms = query_terms(word).content
    return tuple(terms) if is_unspaced or len(terms) < 2 else (hash(frozenset(terms)),)


def _terms(text: str) -> list[int]:
    return [term for word in _WORD.finditer(text) for term in _terms_of_word(word[0], bool(word[1]))]


# What is said around a statement when it is told or repeated, and is no part of it.
_FRAMING = frozenset(
    _terms(
        """user remember noted please got ok okay sure yes thanks understood actually correction sorry now currently
        fyi btw forget forgot forgotten name called mr mrs ms dr"""
    )
)
# Words that may be part of a statement, but do not give a sentence another subject.
_FILLER = frozenset(
    _terms("save store record memory mind keep right correct update make change still instead way said say told know")
)
# Verbs that say little without the rest of their sentence.
_LIGHT = frozenset(_terms("like love prefer use want need live work go get take run set"))
# Separators of thousands, a date that a model has worked out, and framing in Chinese.
_LEFT_OUT = re.compile(r"(?<=\d),(?=\d{3}\b)|\b\d{4}-\d\d-\d\d\b|用户|记住")
_SPELLINGS = re.compile(r"(?i)\b(?:goes|went|(\d+)k)\b")
# A number, or a name that does not begin its sentence.
_VALUE = re.compile(r"(?<!\S)\S*\d\S*|(?<=[\w,:.] )[A-Z]\w{2,}\S*")
_FIRST_NAME = re.compile(r"\b[A-Z][a-z]+(?= [A-Z][a-z])")
_OWNER = re.compile(r"\b(?:(\w+)['’]s|([A-Z][a-z]+)) $")
_NEGATION = r"\b(?:not|never|cannot|no longer|no more|instead of|rather than)\b|n['’]t\b|不是|不再"
# The words that a negation bears on. "Don't forget that…" and "I no longer know…" deny nothing.
_NEGATED = re.compile(
    rf"(?i)(?:{_NEGATION})(?! (?:\w+ )?(?:forg[eo]t|remember|know|recall|mention|tell|keep|store|only|just))"
    r"(?: (?:true|right|correct|the case) that)?(?=((?: ?[^\s,;:—]+(?!\w)){1,3}))"
)
_CALLED_WRONG = re.compile(r"(?i)(?:\bis|\bwas|['’]s)(?: wrong| false| incorrect| outdated|(?: not|n['’]t) true)\b")
# The number that was changed, in "from 30 seconds to 90" and "was 30 seconds, now 90".
_CHANGED = re.compile(r"(?i)\b(?:from|was|used to be) (\S*\d\S*)[^\d]{0,30}? (?:to|now)\b[^\d]{0,12}\d")
# A statement of up to so many terms is said only with all of them, and a longer one with this share.
_SHORT, _SHARE = 4, 0.75
# So many words in the same order are no chance.
_VERBATIM_WORDS = 3


def _plain(text: str) -> str:
    return _SPELLINGS.sub(lambda found: f"{found[1]}000" if found[1] else "go", _LEFT_OUT.sub("", text))


def terms_in(text: str) -> list[int]:
    """Return a text's terms in order, without those that only frame a statement."""
    return [term for term in _terms(_plain(text)) if term not in _FRAMING]


def _values_in(text: str) -> set[int]:
    return set(terms_in(" ".join(_VALUE.findall(_plain(text)))))


def _spelt(text: str) -> str:
    return f" {' '.join(_PIECE.findall(text.lower()))} "


def _stub(word: str) -> str:
    """Return what is left of a word whatever its ending, and of a number however it is written."""
    return (word.removesuffix("000")[-3:] or word) if word.isdigit() else _ENDING.sub("", word)


class Statement:
    """One sentence of a claim. `subject` is the title of its page, which the sentence may leave out."""

    def __init__(self, text: str, subject: str) -> None:
        self._in_order, self._spelt = terms_in(text), _spelt(text)
        self.terms = frozenset(self._in_order)
        self.values = self.terms & _values_in(text)
        # A repeat may give only the last part of a name.
        self._optional = self.values.intersection(terms_in(" ".join(_FIRST_NAME.findall(text))))
        self._is_negative = bool(re.search(_NEGATION, text, re.IGNORECASE))
        self._own_denials = self._denials_in(text)
        self._harmless = _FILLER.union(terms_in(subject))
        # Such as "Uses Redis", which many a sentence about something else also says.
        self.is_thin = len(self.terms - _LIGHT) < 2
        size = len(self.terms)
        self._spare = 0 if size <= _SHORT else size - math.ceil(_SHARE * size)
        words = [word[0] for word in _WORD.finditer(_plain(text))]
        needed = (word for word in words if (self.terms - self._optional).intersection(_terms(word)))
        self._stubs = {_stub(max(_PIECE.findall(word.lower()) or [""], key=len)) for word in needed} - {"go"}
        if re.search(f"[{UNSPACED}]", text):
            # A run of characters is many terms, of which some may be missing.
            self._stubs = {stub for stub in self._stubs if stub.isascii()}
        longest = sorted(filter(str.isascii, self._stubs), key=lambda stub: (-len(stub), stub))[: self._spare + 1]
        # A text that says it has one of these in lower case. Every text has the empty one.
        self.anchors = [stub.encode() for stub in longest] if len(longest) > self._spare else [b""]

    def may_be_in(self, lowered: str) -> bool:
        """A quick test of a long text in lower case, which rules most of them out."""
        missing = 0
        for stub in self._stubs:
            missing += stub not in lowered
            if missing > self._spare:
                return False
        return bool(self.terms)

    def may_give_value(self, lowered: str) -> bool:
        return bool(self.values) and any(stub in lowered for stub in self._stubs)

    def _denials_in(self, text: str) -> set[str]:
        """Return the ways in which a text speaks against the statement's words."""
        text = _plain(text)
        ways = {
            "negated": any(self.terms.intersection(terms_in(words)) for words in _NEGATED.findall(text)),
            "changed": any(self.values.intersection(terms_in(value)) for value in _CHANGED.findall(text)),
            "called wrong": _CALLED_WRONG.search(text),
        }
        return {way for way, is_there in ways.items() if is_there}

    def is_denied_by(self, sentence: str) -> bool:
        """Return whether a sentence that has its words denies or corrects it."""
        if self._is_negative and not self.values and not re.search(rf"(?i){_NEGATION}|\b(?:no|avoid\w*)\b", sentence):
            return True
        return bool(self._denials_in(sentence) - self._own_denials)

    def is_said_by(self, sentence: str, in_order: bool = False) -> bool:
        """Return whether a sentence says it, wherever that stands. With `in_order`, no rewording counts."""
        if not self._has_its_words(sentence, in_order):
            return False
        # A denial in another clause is about something else.
        parts = [clause for clause in clauses(sentence) if self._has_its_words(clause, in_order)] or [sentence]
        return not all(map(self.is_denied_by, parts))

    def _has_its_words(self, sentence: str, in_order: bool) -> bool:
        said = terms_in(sentence)
        missing = self.terms.difference(said)
        if missing & self._optional and _values_in(sentence) <= self.terms:
            missing -= self._optional
        if self.terms.isdisjoint(said) or len(missing) > self._spare or missing & self.values:
            return False
        if self._is_anothers(_plain(sentence)):
            return False
        if self._spelt.count(" ") > _VERBATIM_WORDS and self._spelt in _spelt(sentence):
            return True
        if self.is_thin:
            return self._harmless.union(self.terms).issuperset(said) and not in_order
        size = len(self._in_order)
        if any(said[start : start + size] == self._in_order for start in range(len(said))):
            return True
        return not in_order and self._stands_out_in([term for term in said if term not in self._harmless - self.terms])

    def _stands_out_in(self, said: list[int]) -> bool:
        """Return whether its words stand together. With no name or number, they must be most of the sentence."""
        found = self.terms.intersection(said)
        width = len(self.terms) + len(self.terms) // 2
        together = any(found.issubset(said[start : start + width]) for start in range(len(said)))
        return together and (bool(self.values) or len(found) >= 0.6 * len(said))

    def _is_anothers(self, sentence: str) -> bool:
        """Return whether another's name comes just before its words, as in "Bob's landlord is…"."""
        first = next((word for word in _WORD.finditer(sentence) if self.terms.intersection(_terms(word[0]))), None)
        owner = first and _OWNER.search(sentence[: first.start()][-80:])
        return bool(owner and set(terms_in(owner[1] or owner[2])) - self._harmless - _LIGHT)

    def is_echoed_by(self, sentence: str) -> bool:
        """Return whether a sentence says it in other words, given that it stands next to one that says it."""
        said = set(terms_in(sentence))
        shared = self.terms & said
        # A long sentence is about something else, though it may name the same thing.
        if len(said - self._harmless - shared) > max(4, len(shared)):
            return False
        if not self.values:
            return len(shared) > 0.6 * len(self.terms)
        share = 0.25 if self.values - self._optional <= shared else 0.6
        return bool(shared & self.values) and len(shared) >= share * len(self.terms)

    def is_answered_by(self, sentence: str) -> bool:
        """Return whether a sentence gives its value and has no subject of its own, as in "Make that 45000"."""
        others = set(terms_in(re.sub(r"\b\d+\b", "", _plain(sentence))))
        return bool(self.values) and self.values.issubset(terms_in(sentence)) and others <= self.terms | _FILLER

    def clauses_of(self, sentence: str) -> list[str]:
        """Return the clauses of a sentence that take part in saying it."""
        parts = clauses(sentence)
        alone = [clause for clause in parts if len(parts) > 1 and self.is_said_by(clause)]
        return alone or [clause for clause in parts if self.terms.intersection(terms_in(clause))] or parts

    def best_of(self, candidates: list[str]) -> list[str]:
        """Return those of the clauses that support it best."""
        wanted, chosen = set(self.terms), list[str]()
        while candidates:
            best = max(candidates, key=lambda clause: len(wanted.intersection(terms_in(clause))))
            gained = wanted.intersection(terms_in(best))
            if not gained or (chosen and len(gained) < 2 and not gained & self.values):
                break
            chosen.append(best)
            wanted -= gained
        return chosen


def statements_of(text: str, subject: str) -> list[Statement]:
    return [Statement(sentence, subject) for sentence in sentences(text)]


def sentences_saying(statement: Statement, texts: Iterable[str], in_order: bool = False) -> list[str]:
    likely = (sentence for text in texts if statement.may_be_in(text.lower()) for sentence in sentences(text))
    return [one for one in likely if statement.may_be_in(one.lower()) and statement.is_said_by(one, in_order)]
