"""Turns an episode's steps into passages: a coding conversation's by the parts of its turns, any other's by length."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import xxhash

from scrubjay.domain.episode import is_hosts_note, is_tool_output, plain_role, step_text
from scrubjay.domain.moments import seconds
from scrubjay.domain.sentences import is_only_gaps
from scrubjay.domain.text import split
from scrubjay.domain.wrappers import without_wrappers
from scrubjay.index.card_reader import CardReader
from scrubjay.index.marks import marks_of
from scrubjay.index.passages import PASSAGE_TOKENS, Passage, without_repeats
from scrubjay.index.rows import Kind
from scrubjay.index.sources import Source
from scrubjay.index.turns import PURPOSE, Part, answers_in, parts_of, shows_work
from scrubjay.store.episodes import Line, is_forgotten, is_purged

# A step that is dated so much later than it was stored is misdated.
_CLOCKS_DIFFER_SECONDS = 86_400
_USERS_KINDS = (Kind.REQUEST, Kind.PLAN, Kind.PASTED)


def reconsidered(source: Source, lines: Iterable[Line]) -> Source | None:
    """Return the source anew if these lines change how all its steps read: they show it to be work, or rewind it."""
    revised = source
    for _, end, step in lines:
        if step and not revised.is_work and shows_work(source.header.agent, step, end.line):
            revised = replace(revised, is_work=True)
        abandoned = (step.get("info") or {}).get("abandoned") if step else None
        if isinstance(abandoned, list) and end.line > revised.rewound_at:
            revised = replace(revised, abandoned=frozenset(map(str, abandoned)), rewound_at=end.line)
    return None if revised is source else revised


class StepReader:
    def __init__(
        self,
        source: Source,
        earlier: Sequence[Mapping[str, Any]],
        order: int,
        turn: int,
        cards: CardReader,
        stored_at: float,
    ) -> None:
        """It goes on after the `earlier` steps, at the passage numbered `order`, in the turn that began at `turn`."""
        self._source, self._earlier, self._order, self._turn = source, earlier, order, turn
        self._cards, self._stored_at = cards, stored_at

    def passages(self, step: Mapping[str, Any], line: int, offset: int) -> list[Passage]:
        """Return the next step's passages. One with nothing to search still gets one, so that it can be cited."""
        role, said = plain_role(step.get("role")), step.get("text") or ""
        is_abandoned = step.get("id") in self._source.abandoned
        forgotten, is_gap = is_forgotten(step), is_only_gaps(said) and step_text(step) == said
        if forgotten or is_gap:
            pieces = []
        elif is_abandoned or is_hosts_note(step):
            pieces = _quietly(step_text(step))
        else:
            pieces = [(part, False) for part in parts_of(step)] if self._source.is_work else list(self._by_length(step))
            pieces = [(part, quiet or is_only_gaps(part.text)) for part, quiet in pieces]
            if without_wrappers(said, role) != said:
                # What is stored must be found by an exact search, or a purge would not know of it.
                pieces += _quietly(said)
        is_asked = any(part.kind in _USERS_KINDS and (part.role or role) == "user" for part, _ in pieces)
        # A request that is forgotten or purged still began a turn, whose replies answer no earlier one.
        if is_asked or (role == "user" and (forgotten or not pieces)):
            self._turn = self._order
        step_hash = 0 if forgotten else xxhash.xxh32_intdigest(step_text(step).encode()) or 1
        passages = []
        for part, quiet in pieces or [(Part(Kind.NONE, ""), True)]:
            passage = Passage(
                part.text.replace("\0", " "),
                line,
                line,
                step.get("speaker") or "",
                step=step["step"],
                role=part.role or step.get("role"),
                at=step.get("at") or step.get("recorded"),
                quiet=quiet,
                keywords=part.heading if part.heading not in part.text else "",
                offset=offset,
                external=part.kind >= Kind.EDIT if part.kind else is_tool_output(step) and not part.role,
                forgotten=forgotten,
                step_hash=step_hash,
                kind=part.kind,
                turn=self._turn,
                marks=marks_of(part.text, part.heading) if Kind.NONE < part.kind < Kind.COMMAND else 0,
            )
            if part.kind == Kind.COMMAND:
                # It is the same command, whatever it was said to be for.
                passage.key = xxhash.xxh3_64_intdigest(part.text.partition(PURPOSE)[0].encode())
            passages.append(passage)
        if forgotten or is_gap or is_purged(step):
            self._cards.skip(step)
        elif is_abandoned:
            self._cards.skip_abandoned()
        else:
            at = seconds(passages[0].at) if passages[0].at else 0
            self._cards.take(step, passages, at if at <= self._stored_at + _CLOCKS_DIFFER_SECONDS else 0)
        self._earlier, self._order = [*self._earlier[-1:], step], self._order + len(passages)
        return passages

    def _by_length(self, step: Mapping[str, Any]) -> Iterator[tuple[Part, bool]]:
        if step.get("text"):
            step = {**step, "text": without_wrappers(step["text"], plain_role(step.get("role")))}
        text, repeated = without_repeats(step, self._earlier)
        yield from [(Part(Kind.NONE, piece), False) for _, piece in split(text, PASSAGE_TOKENS)] or _quietly("")
        for answer in answers_in(step) if step.get("action") else ():
            yield from ((Part(Kind.NONE, piece, role="user"), False) for _, piece in split(answer, PASSAGE_TOKENS))
        yield from _quietly(repeated) if repeated else ()


def _quietly(text: str) -> list[tuple[Part, bool]]:
    """Return pieces that only an exact search finds."""
    pieces = [piece for _, piece in split(text, 4 * PASSAGE_TOKENS)] or [""]
    return [(Part(Kind.NONE, piece), True) for piece in pieces]
