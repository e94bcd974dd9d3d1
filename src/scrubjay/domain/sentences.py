"""Cuts text into the clauses that can be forgotten, and puts a mark in their place.

Tombstones are digests of these clauses, so a change in how text is cut would bring forgotten ones back.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

GAP = "[forgotten]"

_FIELDS = ("text", "action", "observation", "info")
_ABBREVIATIONS = ("[A-Z]", "Mr", "Ms", "Dr", "St", "Mrs", "Prof", "vs", r"e\.g", r"i\.e")
_FULL_STOP = r"(?<=[.!?])" + "".join(rf"(?<!\b{word}\.)" for word in _ABBREVIATIONS)
_SUBJECT = r"(?:I|my|we|our|you|your|the|he|his|she|her|it|its|they|their|that|there) "
_SUBJECT_AND_VERB = r"(?:(?!and )[\w'’-]+ ){1,3}(?:is|are|was|were|has|have|will) "
_JOINT = rf"; |；|, (?:and|but) | and (?={_SUBJECT}|{_SUBJECT_AND_VERB}|{re.escape(GAP)})"
# The mark takes the place of a full stop too.
_AFTER_GAP = rf"(?<={re.escape(GAP)})(?!{_JOINT})[ \t]*"
# Output that is JSON has its line breaks escaped.
_SENTENCE_END = re.compile(rf"([\r\n]\s*|\\n|{_FULL_STOP}[ \t]+|(?<=[.!?][\"')*])[ \t]+|(?<=[。！？])|{_AFTER_GAP})")
_CLAUSE_END = re.compile(f"({_JOINT})")


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text)[::2] if sentence.strip()]


def clauses(sentence: str) -> list[str]:
    return [clause for clause in _CLAUSE_END.split(sentence)[::2] if clause.strip() not in ("", GAP)]


def is_only_gaps(text: str) -> bool:
    return GAP in text and not any(map(clauses, sentences(text)))


def without_clauses(text: str, is_gone: Callable[[str], bool]) -> str:
    """Return the text with a mark for each clause that is gone. What remains is cut as it was before."""
    pieces = _SENTENCE_END.split(text)
    for place in range(0, len(pieces), 2):
        parts = _CLAUSE_END.split(pieces[place])
        parts[::2] = [GAP if clause.strip() and is_gone(clause) else clause for clause in parts[::2]]
        pieces[place] = "".join(parts)
    return "".join(pieces)


def texts_in(step: Mapping[str, Any]) -> Iterator[str]:
    """Yield each string of a step's content, however deep it lies."""
    waiting = [step.get(name) for name in reversed(_FIELDS)]
    while waiting:
        if isinstance(value := waiting.pop(), str):
            yield value
        elif isinstance(value, dict | list | tuple):
            waiting += value.values() if isinstance(value, dict) else value


def with_texts(step: Mapping[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    """Return a step with each string of its content changed."""

    def changed(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: changed(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(changed, value))
        return change(value) if isinstance(value, str) else value

    return {name: changed(value) if name in _FIELDS else value for name, value in step.items()}
