"""The numbers that filtering and ranking need of each passage, as columns in memory. A passage's id is its row."""

from collections.abc import Iterable
from enum import IntEnum
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.intp]
Mask = NDArray[np.bool_]
Scores = NDArray[np.float32]
# Words, the place of the term that each is related to, and how closely.
Related = tuple[NDArray[np.uint32], Ids, Scores]
NO_IDS: Ids = np.zeros(0, np.intp)


class Kind(IntEnum):
    """What part of a turn a passage is."""

    # Not of a coding conversation: a page's, a chat's or a trajectory's.
    NONE = 0
    REQUEST = 1
    REPLY = 2
    PLAN = 3
    # The message of a commit or a pull request.
    COMMIT = 4
    # One that worked.
    COMMAND = 5
    # A long fenced block in a message.
    CODE = 6
    # An error or a log that the user pasted.
    PASTED = 7
    # The path of a file that was changed.
    EDIT = 8
    # The lines of a failed command's output that say why.
    ERROR = 9
    # A subagent's.
    REPORT = 10
    # A tool call as it is stored, with its output.
    OUTPUT = 11


ROW = np.dtype(
    [
        ("id", "<i4"),
        ("source", "<i4"),
        ("order", "<i4"),
        ("first_line", "<i4"),
        ("last_line", "<i4"),
        # -1 on a page.
        ("step", "<i8"),
        # NaN where only the page has a date.
        ("at", "<f8"),
        # When it ceased to hold: infinity while it does, and minus infinity once it is forgotten.
        ("until", "<f8"),
        # Where a step's line begins in its file.
        ("offset", "<i8"),
        # Names a claim's id; 0 for anything else.
        ("claim", "<u8"),
        ("key", "<u8"),
        # Names the text to embed; 0 where there is none.
        ("text_hash", "<u8"),
        ("content_terms", "<i4"),
        ("all_terms", "<i4"),
        ("flags", "<u2"),
        ("speaker", "<u4"),
        # The period that its text speaks of, or NaN.
        ("about_from", "<f4"),
        ("about_to", "<f4"),
        # Names the text of the whole step, which is the same however an episode is cut into passages.
        ("step_hash", "<u4"),
        ("kind", "u1"),
        # In a coding conversation: the order of its turn's first passage, and the bits of `MARKS`.
        ("turn", "<i4"),
        ("marks", "<u4"),
    ]
)
# CONTINUES marks a step's passages after its first, and EXTERNAL what came from a tool or the web.
ALIVE, QUIET, CLAIM, PINNED, CONTESTED, CONTINUES, EXTERNAL = (1 << bit for bit in range(7))
ASKS, ASSISTANT, TIMED, PREFERENCE = (1 << bit for bit in range(7, 11))
# For claims: it says what may be shared; it is about people or private life; it is meant for every project.
BOUNDARY, PERSONAL, EVERYWHERE = (1 << bit for bit in range(13, 16))
_DERIVED = {"previous": "<i4", "next": "<i4", "terms_at": "<i8"}


def grown(array: NDArray[Any], size: int) -> NDArray[Any]:
    if size <= len(array):
        return array
    larger = np.zeros(size + size // 4 + 64, array.dtype)
    larger[: len(array)] = array
    return larger


def ranges(starts: NDArray[Any], lengths: NDArray[Any]) -> Ids:
    """The concatenation of range(start, start + length) for each pair."""
    ends = np.cumsum(lengths)
    places: Ids = np.repeat(starts - ends + lengths, lengths) + np.arange(ends[-1] if len(ends) else 0)
    return places


class Rows:
    """Ids of removed passages are used again, so that rewriting a page does not grow anything."""

    def __init__(self, parts: Iterable[tuple[NDArray[np.void], NDArray[np.uint32]]], rows: int, terms: int) -> None:
        """With room for so many rows and terms. What is never written to takes no memory."""
        kinds = {name: ROW[name] for name in ROW.names or ()} | {name: np.dtype(k) for name, k in _DERIVED.items()}
        self._columns: dict[str, NDArray[Any]] = {name: np.zeros(rows * 5 // 4, kind) for name, kind in kinds.items()}
        self._terms = np.zeros(terms, np.uint32)
        self._terms_used = self._terms_alive = 0
        self.size = self.count = self.content_terms = 0
        # Changes whenever any row does.
        self.version = 0
        self.speakers: set[int] = set()
        for part in parts:
            self.add(*part)
        self._free: list[int] = np.flatnonzero(self["flags"] == 0)[::-1].tolist()
        # What `arrange` does, for all sources at once.
        ids = np.flatnonzero(self["flags"])
        ids = ids[np.argsort(self["source"][ids].astype(np.int64) << 32 | self["order"][ids], kind="stable")]
        starts = np.flatnonzero(np.diff(self["source"][ids], prepend=-1))
        self["previous"][ids], self["next"][ids] = np.roll(ids, 1), np.roll(ids, -1)
        self["previous"][ids[starts]] = self["next"][ids[starts - 1]] = -1
        spans = pairwise([*starts.tolist(), len(ids)])
        self._members = {s: ids[a:b] for s, (a, b) in zip(self["source"][ids[starts]].tolist(), spans, strict=True)}

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self._columns[column][: self.size]

    def members(self, source: int) -> Ids:
        """A page's or an episode's passages, in order."""
        return self._members.get(source, NO_IDS)

    def unused_ids(self, count: int) -> list[int]:
        reused = self._free[: -count - 1 : -1]
        return reused + list(range(self.size, self.size + count - len(reused)))

    def add(self, records: NDArray[np.void], terms: NDArray[np.uint32]) -> None:
        """Add rows whose ids came from `unused_ids`. `terms` has each one's content terms, then its stop words."""
        ids, lengths = records["id"].astype(np.intp), records["all_terms"]
        if reused := np.count_nonzero(ids < self.size):
            del self._free[-reused:]
        self.size = max(self.size, int(ids.max(initial=-1)) + 1)
        if self.size > len(self._columns["id"]):
            self._columns = {name: grown(column, self.size) for name, column in self._columns.items()}
        self.update(records)
        self.speakers.update(np.unique(records["speaker"]).tolist())
        self._terms = grown(self._terms, self._terms_used + len(terms))
        self._terms[self._terms_used : self._terms_used + len(terms)] = terms
        self["terms_at"][ids] = self._terms_used + np.cumsum(lengths) - lengths
        self._terms_used += len(terms)
        self._count(ids, +1)

    def update(self, records: NDArray[np.void]) -> None:
        ids = records["id"].astype(np.intp)
        for name in ROW.names or ():
            self._columns[name][ids] = records[name]
        self.version += 1

    def records(self, ids: Ids) -> NDArray[np.void]:
        records = np.zeros(len(ids), ROW)
        for name in ROW.names or ():
            records[name] = self._columns[name][ids]
        return records

    def remove(self, ids: Ids) -> None:
        self._count(ids, -1)
        for name in ("flags", "text_hash", "content_terms", "all_terms"):
            self[name][ids] = 0
        self._free += ids[::-1].tolist()
        self.version += 1
        if self._terms_used > 2 * self._terms_alive + 10_000:
            lengths = self["all_terms"]
            self._terms = self._terms[ranges(self["terms_at"], lengths)]
            self["terms_at"][:] = np.cumsum(lengths) - lengths
            self._terms_used = len(self._terms)

    def _count(self, ids: NDArray[Any], sign: int) -> None:
        self.count += sign * len(ids)
        self.content_terms += sign * int(self["content_terms"][ids].sum())
        self._terms_alive += sign * int(self["all_terms"][ids].sum())

    def arrange(self, source: int, ids: Ids, unchanged: int = 0) -> None:
        """Say which passages a source has now, of which the first `unchanged` were already in place."""
        if not len(ids):
            self._members.pop(source, None)
            return
        self._members[source] = ids
        linked = ids[max(unchanged - 1, 0) :]
        previous, following = self._columns["previous"], self._columns["next"]
        previous[linked[1:]], following[linked[:-1]] = linked[:-1], linked[1:]
        previous[ids[0]] = following[ids[-1]] = -1

    def terms(self, row: int) -> NDArray[np.uint32]:
        start = self._columns["terms_at"][row]
        return self._terms[start : start + self._columns["all_terms"][row]]

    def content(self, row: int) -> NDArray[np.uint32]:
        """Return a passage's terms without its stop words."""
        return self.terms(row)[: self._columns["content_terms"][row]]

    def _find(self, ids: Ids, wanted: NDArray[np.uint32], stop_words: bool) -> tuple[Ids, Ids]:
        """Each occurrence of one of the sorted terms: its passage's place in `ids`, and its place in `wanted`."""
        lengths = self["all_terms" if stop_words else "content_terms"][ids]
        terms = self._terms.take(ranges(self["terms_at"][ids], lengths))
        # A table on the low bits finds nearly every term at a fraction of a search's cost.
        table = np.zeros(1 << 16, np.uint16)
        table[wanted.astype(np.uint16)] = np.arange(1, len(wanted) + 1)
        guesses = table.take(terms.astype(np.uint16))
        places = np.flatnonzero(guesses)
        columns, terms = guesses[places].astype(np.intp) - 1, terms[places]
        missed = np.flatnonzero(wanted[columns] != terms)
        columns[missed] = np.minimum(np.searchsorted(wanted, terms[missed]), len(wanted) - 1)
        found = wanted[columns] == terms
        return np.searchsorted(np.cumsum(lengths), places[found], side="right"), columns[found]

    def frequencies(self, ids: Ids, wanted: NDArray[np.uint32], stop_words: bool) -> Scores:
        """How often each of the sorted terms in `wanted` is in each of these passages."""
        return _tally(*self._find(ids, wanted, stop_words), len(ids), len(wanted))

    def shared(self, ids: Ids, wanted: NDArray[np.uint32]) -> Ids:
        """How many of each passage's content terms are among the sorted terms in `wanted`."""
        return np.bincount(self._find(ids, wanted, False)[0], minlength=len(ids))

    def compare(
        self, ids: Ids, asked: NDArray[np.uint32], stop_words: bool, related: Related | None
    ) -> tuple[Scores, Scores]:
        """Frequencies, and how near each passage comes to each term: 1 if it has it, less for a related word."""
        if related is None:
            counts = self.frequencies(ids, asked, stop_words)
            return counts, counts.clip(max=1)
        words, columns, nearness = related
        wanted, places = np.unique(np.concatenate([asked, words]), return_inverse=True)
        table = np.zeros((len(wanted), len(asked)), np.float32)
        table[places[len(asked) :], columns] = nearness
        column_of = np.full(len(wanted), -1)
        column_of[places[: len(asked)]] = np.arange(len(asked))
        owners, found = self._find(ids, wanted, stop_words)
        exact = column_of[found] >= 0
        counts = _tally(owners[exact], column_of[found[exact]], len(ids), len(asked))
        closeness = counts.clip(max=1)
        if len(starts := np.flatnonzero(np.diff(owners, prepend=-1))):
            closeness[owners[starts]] = np.maximum(closeness[owners[starts]], np.maximum.reduceat(table[found], starts))
        return counts, closeness


def _tally(rows: Ids, columns: Ids, height: int, width: int) -> Scores:
    return np.bincount(rows * width + columns, minlength=height * width).reshape(height, width).astype(np.float32)
