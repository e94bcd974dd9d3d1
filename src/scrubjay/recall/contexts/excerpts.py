"""Chooses sentences from coding conversations within a budget, and joins those of one step into an item."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scrubjay.domain.episode import plain_role
from scrubjay.index.rows import QUIET, Ids, Kind, Mask, Scores
from scrubjay.index.space import Space
from scrubjay.index.steering import STEERING
from scrubjay.recall.contexts.items import items_of
from scrubjay.recall.contexts.pack import Item, Measure
from scrubjay.recall.work.sentences import Sentence, sentences_in

_REQUEST_CHARS, _MOST_FILES, _MOST_COMMANDS = 44, 4, 6
# A turn that begins with "yes, do it" goes on with an earlier request, which is looked for this far back.
_LOOK_BACK = 400
_PLAN_OPENING_TERMS = 4
# A sentence with this share of its terms in one that is already chosen says nothing new.
_REPEATED = 0.9
_LABELS = {Kind.COMMAND: "ran:", Kind.COMMIT: "commit:", Kind.PLAN: "plan:"}


def request_before(space: Space, allowed: Mask, row: int) -> str:
    """Return the opening words of the request that a passage answers, or "" if it is not in view."""
    rows = space.index.rows
    order = int(rows["order"][row])
    earlier = rows.members(int(rows["source"][row]))[max(order - _LOOK_BACK, 0) : order]
    starts = earlier[rows["order"][earlier] == rows["turn"][earlier]]
    forgotten = np.flatnonzero(rows["flags"][starts] & QUIET)
    asks = starts[forgotten.max(initial=-1) + 1 :]
    asks = asks[allowed[asks] & (rows["step"][asks] != rows["step"][row])]
    if not len(asks):
        return ""
    telling = (ask for ask in asks[::-1].tolist() if len(set(rows.content(ask).tolist()) - STEERING) > 1)
    chosen = next(telling, int(asks[-1]))
    # A pasted plan begins with a line that all plans share, and its title comes next.
    if rows["kind"][chosen] == Kind.PLAN and rows["content_terms"][chosen] <= _PLAN_OPENING_TERMS:
        chosen = int(rows["next"][chosen]) if rows["next"][chosen] >= 0 else chosen
    text = " ".join(sentences_in(space.index.catalog.stored([chosen])[0].text[: 4 * _REQUEST_CHARS], Kind.REPLY))
    words = " ".join(text.split()).replace('"', "'")
    return words if len(words) <= _REQUEST_CHARS else f"{words[:_REQUEST_CHARS].rsplit(' ', 1)[0]}…"


def edits_item(space: Space, edits: Ids) -> list[Item]:
    """Return one item that names the files that these passages edited, or none."""
    items = items_of(space, edits)
    names = dict.fromkeys("/".join(re.split(r"[/\\]", item.text)[-3:]) for item in items)
    return [replace(item, label="edited:", text=", ".join(list(names)[:_MOST_FILES])) for item in items[:1]]


class Excerpts:
    """The sentences that are chosen so far. The caller holds the space's lock."""

    def __init__(self, space: Space, allowed: Mask, budget: int, measure: Measure, names_requests: bool = True) -> None:
        self._names_requests = names_requests
        self._space, self._allowed, self._measure, self.room = space, allowed, measure, budget
        self._heads: dict[tuple[int, int], Item] = {}
        self._chosen: defaultdict[tuple[int, int], list[Sentence]] = defaultdict(list)
        # The request that each reply answers, by its item's id.
        self._requests: dict[str, tuple[str, str]] = {}
        self._spent: dict[tuple[int, int], int] = {}

    def add(self, sentence: Sentence) -> bool:
        """Take a sentence if it fits and says something new, and return whether it was taken."""
        rows, row = self._space.index.rows, sentence.row
        if any(_repeats(sentence, other) for others in self._chosen.values() for other in others):
            return False
        step = int(rows["source"][row]), int(rows["step"][row])
        head, request = (self._heads[step], "") if step in self._heads else self._head(row)
        size = self._measure(f"{self._item(head, [*self._chosen.get(step, ()), sentence]).line}\n")
        if (cost := size - self._spent.get(step, 0)) > self.room:
            return False
        self.room, self._spent[step], self._heads[step] = self.room - cost, size, head
        self._chosen[step].append(sentence)
        if request:
            self._requests[head.id] = head.path, request
        return True

    def _head(self, row: int) -> tuple[Item, str]:
        """Return a step's citation and label, and the request that the label names."""
        index = self._space.index
        (item,), kind = items_of(self._space, [row]), Kind(index.rows["kind"][row])
        is_users = plain_role(index.catalog.stored([row])[0].role) == "user"
        if kind in _LABELS or is_users:
            return replace(item, label=_LABELS.get(kind, item.label)), ""
        request = request_before(self._space, self._allowed, row) if self._names_requests else ""
        is_new = request and (item.path, request) not in self._requests.values()
        return replace(item, label=_reply_label(request if is_new else "")), request

    def relabelled(self, items: list[Item]) -> list[Item]:
        """Return items that were put in another order, with each request named at its first reply."""
        named, labelled = set(), []
        for item in items:
            if (request := self._requests.get(item.id)) and item.parts:
                item = replace(item, label=_reply_label("" if request in named else request[1]))
                named.add(request)
            labelled.append(item)
        return labelled

    def _item(self, head: Item, sentences: list[Sentence]) -> Item:
        rows, text = self._space.index.rows, ""
        ordered = sorted(sentences, key=lambda sentence: (rows["order"][sentence.row], sentence.place))
        for before, sentence in zip([None, *ordered], ordered, strict=False):
            if before:
                in_one = before.row == sentence.row and before.place + 1 == sentence.place
                across = before.is_last and not sentence.place and rows["next"][before.row] == sentence.row
                text += " " if in_one or across else " … "
            text += sentence.text
        return replace(head, text=text, parts=tuple(sentence.digest for sentence in sentences))

    def items(self) -> list[Item]:
        """Return an item for each step, in the order in which they were first chosen."""
        return [self._item(head, self._chosen[step]) for step, head in self._heads.items()]


def _reply_label(request: str) -> str:
    return f're "{request}":' if request else "agent:"


def _repeats(sentence: Sentence, other: Sentence) -> bool:
    shared = len(sentence.terms & other.terms)
    return sentence.text == other.text or (shared > 3 and shared > _REPEATED * len(sentence.terms))


def choose(
    excerpts: Excerpts, space: Space, sentences: Sequence[Sentence], chances: Scores, least: float, citation: int
) -> None:
    """Take sentences by their chance for each character, until that falls to `least` or nothing more fits.

    `citation` is about how many characters the first sentence of a step brings with it.
    """
    ids, rows = np.array([sentence.row for sentence in sentences]), space.index.rows
    sources, steps, turns = (rows[name][ids] for name in ("source", "step", "turn"))
    lengths, chances = np.array([len(sentence.text) + 1 for sentence in sentences]), chances.copy()
    overheads = np.where(rows["kind"][ids] == Kind.REPLY, citation + _REQUEST_CHARS, citation)
    is_command, commands = rows["kind"][ids] == Kind.COMMAND, 0
    while (worth := chances / (lengths + overheads)).max() > least:
        best = int(worth.argmax())
        chances[best] = 0
        if excerpts.add(sentences[best]):
            commands += bool(is_command[best])
            chances[is_command & (commands >= _MOST_COMMANDS)] = 0
            in_turn = (sources == sources[best]) & (turns == turns[best])
            overheads[in_turn] = np.minimum(overheads[in_turn], citation)
            overheads[in_turn & (steps == steps[best])] = 0
        else:
            # What is longer than one that did not fit is not worth trying.
            chances[lengths > 4 * excerpts.room + 4] = 0
