"""Tells whether a sentence says what a claim says, by its words. Sharing some of them is not enough."""

import math
import re
from collections.abc import Iterable

from scrubjay.domain.sentences import clauses, sentences
from scrubjay.domain.text import UNSPACED
from scrubjay.index.terms import query_terms


def _terms_of(words: str) -> frozenset[int]:
    return frozenset(query_terms(words).content)


# What is said around a statement when it is told, repeated or corrected.
_FRAMING = _terms_of(
    """user remember remembered note noted save saved store stored record recorded memory mind keep please got ok okay
    sure yes right thanks understood actually correction correct corrected sorry update updated make change changed
    now currently still instead way fyi btw said say says told tell mentioned know forget forgot forgotten
    name named called mr mrs ms dr"""
)
# Verbs that say little without the rest of their sentence.
_LIGHT = _terms_of("like love prefer use want need live work go get take run set")
# Also words of the speaker, which differ from a model's; and a date, which a model works out.
_LEFT_OUT = re.compile(r"(?<=\d),(?=\d{3}\b)|\b\d{4}-\d\d-\d\d\b|用户|记住")
_SPELLINGS = re.compile(r"(?i)\b(?:goes|went|(\d+)k)\b")
_WORD = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\W_{UNSPACED}]+")
# A number, or a name that does not begin its sentence.
_VALUE = re.compile(r"\b\w*\d[\w.]*|(?<=[\w,:] )[A-Z]\w{2,}|(?<=\. )[A-Z]\w{2,}")
_FIRST_NAME = re.compile(r"\b[A-Z][a-z]+(?= [A-Z][a-z])")
_OWNER = re.compile(r"\b(?:(\w+)['’]s|([A-Z][a-z]+)) $")
# A statement of up to so many terms is said only with all of them, and a longer one with this share.
_SHORT, _SHARE = 4, 0.75


def _plain(text: str) -> str:
    return _SPELLINGS.sub(lambda found: f"{found[1]}000" if found[1] else "go", _LEFT_OUT.sub("", text))


def terms_in(text: str) -> list[int]:
    """Return a text's distinct terms in order, without those that only frame a statement."""
    return [term for term in query_terms(_plain(text)).content if term not in _FRAMING]


def _values_in(text: str) -> set[int]:
    return set(terms_in(" ".join(_VALUE.findall(_plain(text)))))


def _stub(word: str) -> str:
    """Return what is left of a word whatever its ending, and of a number however it is written."""
    return (word.removesuffix("000")[-3:] or word) if word.isdigit() else word[: max(len(word) - 3, 3)]


class Statement:
    """One sentence of a claim. `subject` is the title of its page, which the sentence may leave out."""

    def __init__(self, text: str, subject: str) -> None:
        self.terms = frozenset(terms_in(text)) or _terms_of(text)
        self.values = self.terms & _values_in(text)
        # A repeat may give only the last part of a name.
        self._optional = self.values.intersection(terms_in(" ".join(_FIRST_NAME.findall(text))))
        self._subject = frozenset(terms_in(subject))
        # Such as "Uses Redis", which many a sentence about something else also says.
        self.is_thin = len(self.terms - _LIGHT) < 2
        size = len(self.terms)
        self._spare = 0 if size <= _SHORT else size - math.ceil(_SHARE * size)
        words = (
            word.lower() for word in _WORD.findall(_plain(text)) if (self.terms - self._optional) & _terms_of(word)
        )
        self._stubs = set(map(_stub, words)) - {"go"}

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

    def is_said_by(self, sentence: str) -> bool:
        """Return whether a sentence says it, wherever that stands."""
        said = terms_in(sentence) or query_terms(sentence).content
        places = [place for place, term in enumerate(said) if term in self.terms]
        missing = self.terms.difference(said)
        if missing & self._optional and _values_in(sentence) <= self.terms:
            missing -= self._optional
        if not places or len(missing) > self._spare or missing & self.values:
            return False
        if self.is_thin:
            return self.terms.union(self._subject).issuperset(said)
        # The words must stand together, and not be strewn over a long sentence.
        return places[-1] - places[0] < 1.5 * len(self.terms) + 1 and not self._is_anothers(_plain(sentence))

    def _is_anothers(self, sentence: str) -> bool:
        """Return whether another's name comes just before its words, as in "Bob's landlord is…"."""
        first = next((word for word in _WORD.finditer(sentence) if self.terms & _terms_of(word[0])), None)
        owner = first and _OWNER.search(sentence[: first.start()][-80:])
        return bool(owner and set(terms_in(owner[1] or owner[2])) - self._subject - _LIGHT)

    def is_echoed_by(self, sentence: str) -> bool:
        """Return whether a sentence says it in other words, given that it stands next to one that says it."""
        shared = self.terms.intersection(terms_in(sentence))
        if not self.values:
            return len(shared) > 0.6 * len(self.terms)
        return bool(shared & self.values) and len(shared) >= (
            0.25 if self.values - self._optional <= shared else 0.6
        ) * len(self.terms)

    def is_answered_by(self, sentence: str) -> bool:
        """Return whether a sentence gives its value and has no subject of its own, as in "Make that 45000"."""
        others = set(terms_in(" ".join(word for word in _WORD.findall(_plain(sentence)) if not word.isdigit())))
        return bool(self.values) and self.values.issubset(terms_in(sentence)) and others <= self.terms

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


def sentences_saying(statement: Statement, texts: Iterable[str]) -> list[str]:
    likely = (sentence for text in texts if statement.may_be_in(text.lower()) for sentence in sentences(text))
    return [sentence for sentence in likely if statement.may_be_in(sentence.lower()) and statement.is_said_by(sentence)]
