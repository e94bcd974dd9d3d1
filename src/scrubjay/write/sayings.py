"""Finds the clauses of an episode that say what a claim says."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import filterfalse
from typing import Any

from scrubjay.domain.episode import is_hosts_note, plain_role, step_text
from scrubjay.domain.moments import seconds
from scrubjay.domain.redaction import REDACTED
from scrubjay.domain.sentences import GAP, clauses, sentences, texts_in
from scrubjay.domain.view import Labels
from scrubjay.domain.wrappers import without_wrappers
from scrubjay.recall.statements import Statement, sentences_saying
from scrubjay.store.episodes import parse_step
from scrubjay.store.ledger import ALIASES
from scrubjay.store.store import Store

Step = Mapping[str, Any]
Span = tuple[int, int] | None
Saying = tuple[dict[str, Any], list[str]]
_ASKING_WORDS = ("remember", "keep in mind", "note that", "make a note", "forget", "记住")
_ASKS_TO_REMEMBER = re.compile("|".join(_ASKING_WORDS), re.IGNORECASE)
# A claim that was written so near in time to a turn may have come from it.
_NEAR_SECONDS = 3600


@dataclass(eq=False)
class Sought:
    """A statement, with what is known of where it came from."""

    statement: Statement
    since: str
    # The steps that its claim cites, by their episode's path, each with the place of its quote.
    cited: dict[str, dict[int, Span]] = field(default_factory=dict)
    # The only projects in which these words mean this statement, or None for all.
    projects: frozenset[str | None] | None = None
    # When its claim was written, if the journal knows. `since` may be the time of what it cites.
    written: str = ""

    def reaches(self, labels: Labels) -> bool:
        return self.projects is None or labels.project in self.projects


def reach_of(store: Store, labels: Labels) -> frozenset[str] | None:
    """Return the names of the one project that a project's memory reaches, or None for personal memory."""
    if not labels.project:
        return None
    aliases: dict[str, str] = json.loads(store.ledger.settings.get(ALIASES, "{}"))
    project = aliases.get(labels.project, labels.project)
    return frozenset([project, *(alias for alias, target in aliases.items() if target == project)])


def is_comparable(text: str) -> bool:
    """Two texts that read the same once their secrets are hidden may say different things."""
    return REDACTED not in text


def is_near(step: Step, moment: str) -> bool:
    at = step.get("at") or step.get("recorded")
    return bool(at and moment) and abs(seconds(str(at)) - seconds(moment)) <= _NEAR_SECONDS


def is_request(step: Step) -> bool:
    """Return whether a step begins a turn. A run whose steps have no roles has a turn for each."""
    if step.get("role") is None:
        return bool(step_text(step))
    return plain_role(step["role"]) == "user" and bool(without_wrappers(step.get("text") or "", "user").strip())


def turn_of(steps: Sequence[Step], place: int) -> range:
    """Return the places from the request before this step up to the next request."""
    start = next((at for at in range(place, 0, -1) if is_request(steps[at])), 0)
    return range(start, next((at for at in range(place + 1, len(steps)) if is_request(steps[at])), len(steps)))


class Episode:
    """An episode's bytes, of which only the lines that may matter are parsed."""

    def __init__(self, path: str, data: bytes) -> None:
        self._path, self._data = path, data
        # Only ASCII is lowered, so that both have the same offsets.
        self._lowered = data.lower()

    @cached_property
    def steps(self) -> list[dict[str, Any]]:
        return list(filter(None, map(parse_step, self._data.split(b"\n")[1:])))

    def _lines_with(self, needles: Iterable[bytes]) -> Iterator[tuple[int, int]]:
        """Yield the start and the end of each line after the header that has one of these."""
        text = self._lowered
        for needle in needles:
            end = text.find(b"\n")
            while 0 <= end < len(text) and (place := text.find(needle, end + 1)) >= 0:
                start, end = text.rfind(b"\n", 0, place) + 1, text.find(b"\n", place)
                yield start, len(text) if end < 0 else end

    @cached_property
    def _asking(self) -> set[tuple[int, int]]:
        return set(self._lines_with(word.encode() for word in _ASKING_WORDS))

    def sayings(self, wanted: list[Sought]) -> Iterator[Saying]:
        """Yield each step that says one of them, with the clauses that do. A cited step with no word of it has none."""
        return (saying for found in self.sayings_of_each(wanted).values() for saying in found)

    def sayings_of_each(self, wanted: list[Sought]) -> dict[Sought, list[Saying]]:
        first = {sought: self._first_sayings(sought) for sought in wanted}
        # Where one value of a claim was said, the next may be given bare.
        if not any(first.values()):
            return {}
        return {sought: list(self._with_repeats(sought.statement, found)) for sought, found in first.items()}

    def is_origin_of(self, sought: Sought) -> bool:
        """Return whether its claim cites this episode, or was written while this was going on."""
        return self._path in sought.cited or any(is_near(step, sought.written or sought.since) for step in self.steps)

    def cited_sayings(self, sought: Sought) -> Iterator[Saying]:
        """Yield only the sayings in the steps that its claim cites."""
        cited = sought.cited.get(self._path, {})
        return (saying for saying in (self.sayings([sought]) if cited else ()) if saying[0]["step"] in cited)

    def says_uncited(self, sought: Sought) -> bool:
        return bool(self._first_sayings(sought).keys() - sought.cited.get(self._path, {}).keys())

    def _with_repeats(self, statement: Statement, found: dict[int, list[str]]) -> Iterator[Saying]:
        spoken = [step for step in self.steps if step.get("text") and not is_hosts_note(step)]
        beside: set[int] = set()
        for place in (place for place, step in enumerate(self.steps) if step["step"] in found and step.get("text")):
            turn = [self.steps[at] for at in turn_of(self.steps, place) if self.steps[at].get("text")]
            # A repeat comes at once, or in the reply that closes the turn.
            later = [step for step in turn if step["step"] > self.steps[place]["step"]]
            beside.update(step["step"] for step in (*turn[:1], *later[:1], *later[-1:]))
        for step in spoken:
            loosely = step["step"] in beside and step["step"] not in found
            says = statement.is_echoed_by if loosely else statement.is_answered_by
            likely = sentences(step["text"]) if loosely or statement.may_give_value(step["text"].lower()) else []
            for sentence in filterfalse(statement.is_denied_by, filter(says, likely)):
                found.setdefault(step["step"], []).extend(statement.clauses_of(sentence))
        yield from ((step, found[step["step"]]) for step in self.steps if step["step"] in found)

    def _first_sayings(self, sought: Sought) -> dict[int, list[str]]:
        """Return the clauses that need no neighbour to be recognised, by the numbers of their steps."""
        statement, found = sought.statement, dict[int, list[str]]()
        asking = self._asking
        for start, end in sorted(asking.union(self._lines_with(statement.anchors))):
            line = self._data[start:end]
            may_ask = (start, end) in asking and b'"role":"user"' in line
            if not (
                (may_ask or statement.may_be_in(line.decode(errors="replace").lower())) and (step := parse_step(line))
            ):
                continue
            said = sentences_saying(statement, [step.get("text") or ""])
            # Commands and files have the same words all the time, so only a name or a number shows a rewording there.
            said += sentences_saying(statement, texts_in(step | {"text": None}), in_order=not statement.values)
            if not said and may_ask and is_near(step, sought.since):
                requests = filter(_ASKS_TO_REMEMBER.search, sentences(step.get("text") or ""))
                said = list(filterfalse(statement.is_denied_by, filter(statement.is_echoed_by, requests)))
            if said:
                found[step["step"]] = [clause for sentence in said for clause in statement.clauses_of(sentence)]
        cited = sought.cited.get(self._path, {})
        for step in self.steps if cited else ():
            if step["step"] in cited and step["step"] not in found:
                found[step["step"]] = _supporting(statement, step, cited[step["step"]])
        return found


def _supporting(statement: Statement, step: Step, span: Span) -> list[str]:
    """Return the clauses of a cited step on which a statement rests."""
    texts, text = texts_in({**step, "info": None}), step_text(step)
    every = [clause for part in texts for sentence in sentences(part) for clause in clauses(sentence)]
    # A gap has moved the words after it.
    if not span or 0 <= text.find(GAP) < span[1]:
        return statement.best_of(every)
    start, end = span
    quoted = [part for part in every if part in text[max(start - len(part) + 1, 0) : end + len(part) - 1]]
    return statement.best_of(quoted or every) or quoted
