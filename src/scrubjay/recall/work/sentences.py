"""Cuts the best passages into sentences, and measures which of those carry the answer."""

import re
from typing import NamedTuple

import numpy as np
import xxhash

from scrubjay.domain.claim import gist
from scrubjay.index.index import Index
from scrubjay.index.keywords import Match
from scrubjay.index.marks import CHECKS_PASS, MARKS, marks_of
from scrubjay.index.paragraphs import plain_sentences
from scrubjay.index.rows import Ids, Kind, Mask, Scores
from scrubjay.index.steering import STEERING
from scrubjay.index.terms import text_terms
from scrubjay.index.turns import PURPOSE
from scrubjay.recall.work.intents import topic_weights
from scrubjay.recall.work.pool import turn_around
from scrubjay.recall.work.signals import Signals

# A heading or a lead-in this short means nothing alone, and stays with what follows it.
_LEAD_IN_CHARS = 50
# The user's sentences lean on each other, so a short message stays whole.
_WHOLE_REQUEST_CHARS = 180
_LOOKING = re.compile(
    r"(?i)(?:now,? |first,? )?(?:let me|i'll) (?:\w+ )?(?:look|check|read|see|start|search"
    r"|find|run|verify|investigate|explore|examine|understand|trace|dig)\b"
)
# A later cause overtakes a guess if it has this share of the guess's chance.
_RIVAL = 0.3
_FORBIDS = MARKS["prescribes"] | MARKS["negates"]
_LEAD_IN_TERMS = 5


class Sentence(NamedTuple):
    row: int
    # Its place in its passage, and whether it is the last there.
    place: int
    is_last: bool
    text: str
    terms: frozenset[int]

    @property
    def digest(self) -> str:
        return xxhash.xxh3_64_hexdigest(gist(self.text).encode())[:12]


def sentences_in(text: str, kind: int) -> list[str]:
    """Return a passage's sentences, lines and short code blocks, without Markdown's decoration."""
    if kind == Kind.COMMAND:
        return [text.partition(PURPOSE)[0]]
    if kind == Kind.CODE:
        return ["\n".join(line for line in text.split("\n") if not line.lstrip().startswith("```"))]
    if kind == Kind.REQUEST and len(text) <= _WHOLE_REQUEST_CHARS:
        return [" ".join(text.split())]
    found: list[str] = []
    for piece in plain_sentences(text):
        if found and found[-1].endswith(":") and (len(found[-1]) <= _LEAD_IN_CHARS or piece.startswith("`")):
            found[-1] += f" {piece}"
        else:
            found.append(piece)
    return found


def sentences_of(index: Index, ids: Ids) -> list[Sentence]:
    """Return the sentences of these passages, in order."""
    sentences = []
    for row, stored in zip(ids.tolist(), index.catalog.stored(ids.tolist()), strict=True):
        texts = sentences_in(stored.text, index.rows["kind"][row])
        for place, text in enumerate(texts):
            sentences.append(Sentence(row, place, place == len(texts) - 1, text, frozenset(text_terms(text).content)))
    return sentences


def _is_idle(sentence: Sentence, marks: int) -> bool:
    """Return whether a sentence only steers or leads in, or only says what the agent is about to look at."""
    is_lead_in = sentence.text.rstrip("\\").endswith(":") and len(sentence.terms) <= _LEAD_IN_TERMS
    return (
        sentence.terms <= STEERING
        or is_lead_in
        or bool(_LOOKING.match(sentence.text) and not marks & MARKS["explains"])
    )


def _overtaken(index: Index, ids: Ids, chances: Scores, owners: list[int], is_guess: Mask) -> Mask:
    """Return which sentences a later cause or a correction overtook. `owners` has each one's place in `ids`."""
    rows = index.rows
    sources, steps, turns, marks, kinds = (rows[name][ids] for name in ("source", "step", "turn", "marks", "kind"))
    following = [turn_around(rows, row, beyond=1)[-1] for row in ids.tolist()]
    next_words = rows["marks"][following] * (rows["turn"][following] > turns)
    is_reply = kinds == Kind.REPLY
    is_cause = is_reply & (marks & MARKS["explains"] > 0) & (marks & MARKS["guesses"] == 0)
    later = is_reply[:, None] & is_cause & (sources[:, None] == sources) & (steps[:, None] < steps)
    # "It still fails" refutes all of a turn, however sure of itself it was.
    refuted = (next_words & MARKS["complains"] > 0) & (later & (turns[:, None] < turns)).any(axis=1)
    forbidden = (kinds == Kind.COMMAND) & (next_words & _FORBIDS == _FORBIDS)
    for place in np.flatnonzero(forbidden).tolist():
        forbidden[place] = np.isin(rows.content(ids[place]), rows.content(following[place])).any()
    rivalled = (later & (chances[:, None] * _RIVAL < chances)).any(axis=1)
    overtaken: Mask = (refuted | forbidden)[owners] | (is_guess & rivalled[owners])
    return overtaken


def measure_sentences(index: Index, ids: Ids, chances: Scores, match: Match) -> tuple[list[Sentence], Signals]:
    """Return the sentences of these passages, and their signals. `chances` are the passages' own."""
    if not (sentences := sentences_of(index, ids)):
        return [], {}
    kinds, place_of = index.rows["kind"][ids], {row: place for place, row in enumerate(ids.tolist())}
    owners = [place_of[sentence.row] for sentence in sentences]
    weights = topic_weights(match)
    shares = dict(zip(match.asked.tolist(), (weights / weights.sum()).tolist(), strict=True))
    covered = np.array([sum(shares[term] for term in sentence.terms & shares.keys()) for sentence in sentences])
    lengths = np.array([len(sentence.text) + 1 for sentence in sentences])
    places, best = np.array([sentence.place for sentence in sentences]), np.zeros(len(ids))
    np.maximum.at(best, owners, covered)
    marks = np.array([marks_of(sentence.text) for sentence in sentences])
    is_users = kinds[owners] == Kind.REQUEST
    signals: Signals = {name: marks & bit > 0 for name, bit in MARKS.items()}
    return sentences, signals | {
        "passage": np.log(chances[owners].clip(1e-9)),
        "share_of_passage": np.log(lengths / np.bincount(owners, lengths)[owners]),
        "siblings": np.log(np.bincount(owners)[owners]),
        "length": np.log(lengths / 80),
        "words": covered,
        "words_behind_best": covered - best[owners],
        "after_words": np.roll(covered, 1) * (places > 0),
        "first": places == 0,
        "last": np.array([sentence.is_last for sentence in sentences]),
        "terse": np.array([len(sentence.terms) < 3 for sentence in sentences]),
        "only_echoes": np.array([len(sentence.terms - shares.keys()) < 2 for sentence in sentences]),
        "checks_pass": np.array([bool(CHECKS_PASS.search(sentence.text)) for sentence in sentences]),
        "idle": np.array([_is_idle(sentence, mark) for sentence, mark in zip(sentences, marks.tolist(), strict=True)]),
        "overtaken": _overtaken(index, ids, chances, owners, signals["guesses"]),
        "request": is_users,
        "request_prescribes": is_users & signals["prescribes"],
        "command": kinds[owners] == Kind.COMMAND,
    }
