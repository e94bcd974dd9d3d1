"""The pages and episodes that the index knows, by id, by path and by name."""

from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scrubjay.domain import zones
from scrubjay.domain.change import target_number
from scrubjay.domain.page import MEMORY_TYPE_OF_PAGE, MEMORY_TYPES, Header, MemoryType, stem_of
from scrubjay.domain.text import name_key
from scrubjay.domain.view import Labels
from scrubjay.index.rows import Ids, Mask, grown
from scrubjay.store.episodes import Cursor

# Each remembered selection is brought up to date on every write.
_SELECTIONS_KEPT = 48
# A page with one of these names is known by its folder's.
_FOLDER_PAGES = ("state", "index", "_index", "readme", "skill")
# The last is Dory's copy of each write, which stays when its claim is replaced.
_SEARCHED_ONLY = ("inbox/", "archive/", "sources/semantic/")


@dataclass(frozen=True, slots=True)
class Source:
    id: int
    path: str
    header: Header
    # Its place in the store's change sequence when it was last read in full.
    sequence: int
    # The header's date or the last step's, or else when the file was last modified.
    date: float
    # A digest of its links, to tell whether they need storing again.
    links: int = 0
    episode: str | None = None
    rewritten: int = 0
    cursor: Cursor = Cursor()  # noqa: RUF009
    # It is a coding conversation, and so is read as turns.
    is_work: bool = False
    # The ids of the steps that a rewind left behind, and the line that said so.
    abandoned: frozenset[str] = frozenset()
    rewound_at: int = 0
    # When its last step took place, or 0 if all its steps are dated later than they were stored.
    ended: float = 0
    # The same, without the goodbyes and side questions that came last.
    worked_until: float = 0
    # Its card shows it to be a piece of work.
    is_substantial: bool = False

    @property
    def slug(self) -> str:
        stem, folders = stem_of(self.path), self.path.split("/")[:-1]
        return folders[-1] if folders and stem.casefold() in _FOLDER_PAGES else stem

    @property
    def day(self) -> str:
        """Its date as the user is shown it."""
        return zones.day(self.date - self.date % zones.DAY if self.header.zoneless else self.date)

    @property
    def memory_type(self) -> MemoryType:
        return "episodic" if self.episode is not None else MEMORY_TYPE_OF_PAGE.get(self.header.type, "semantic")

    @property
    def is_injectable(self) -> bool:
        """Private notes, unreadable labels, tentative material and reports are found by search only."""
        header, set_aside = self.header, self.path.casefold().startswith(_SEARCHED_ONLY)
        return not (header.labels.private_to or header.labels.sealed or header.generated or set_aside)

    def names(self) -> set[str]:
        if self.episode is not None:
            return set()
        return set(map(name_key, (stem_of(self.path), self.slug, self.header.title, *self.header.aliases)))


Predicate = Callable[[Source], bool]
_COLUMNS = np.dtype(
    [("date", "f8"), ("ended", "f8"), ("worked_until", "f8"), ("number", "u8"), ("type", "u1")]
    + [(flag, "?") for flag in ("pinned", "zoneless", "substantial")],
    align=True,
)


def _columns(source: Source) -> tuple[float, float, float, int, int, bool, bool, bool]:
    header, number, kind = source.header, target_number(source.path), MEMORY_TYPES.index(source.memory_type)
    return (
        source.date,
        source.ended,
        source.worked_until,
        number,
        kind,
        header.pinned,
        header.zoneless,
        source.is_substantial,
    )


class Sources:
    def __init__(self, known: Iterable[Source]) -> None:
        self.by_id = {source.id: source for source in known}
        self.by_path = {source.path: source for source in self}
        self.size = max(self.by_id, default=-1) + 1
        self._columns = np.zeros(self.size, _COLUMNS)
        self._columns[list(self.by_id)] = list(map(_columns, self))
        self._selections: OrderedDict[Hashable, tuple[Predicate, Mask]] = OrderedDict()
        self._free = [number for number in range(self.size) if number not in self.by_id]
        # For each project, how many sources have each set of labels.
        self.labels_by_project: dict[str, Counter[Labels]] = {}
        for labels, count in Counter(source.header.labels for source in self).items():
            self._count_labels(labels, count)

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self._columns[column][: self.size]

    @cached_property
    def _by_name(self) -> defaultdict[str, set[int]]:
        """Made when it is first needed, which a search after a restart need not wait for."""
        found: defaultdict[str, set[int]] = defaultdict(set)
        for source in self:
            for name in source.names():
                found[name].add(source.id)
        return found

    def __iter__(self) -> Iterator[Source]:
        return iter(self.by_id.values())

    def newest_first(self, ids: Ids, by: str = "date") -> Ids:
        """Ties are settled by the path, so that the order is the same after the index is rebuilt."""
        return ids[np.lexsort((self["number"][ids], -self[by][ids]))]

    def named(self, name: str) -> list[Source]:
        """The pages with this file name, title or alias, in any letter case."""
        return sorted((self.by_id[number] for number in self._by_name.get(name_key(name), ())), key=lambda s: s.path)

    def is_name(self, key: str) -> bool:
        return key in self._by_name

    def id_for(self, path: str) -> int:
        if path in self.by_path:
            return self.by_path[path].id
        while self._free and self._free[-1] in self.by_id:
            self._free.pop()
        return self._free[-1] if self._free else self.size

    def put(self, source: Source) -> None:
        if old := self.by_id.get(source.id):
            self._unname(old)
        self.by_id[source.id] = self.by_path[source.path] = source
        self.size = max(self.size, source.id + 1)
        self._columns = grown(self._columns, self.size)
        self._columns[source.id] = _columns(source)
        self._count_labels(source.header.labels, 1)
        for name in source.names():
            self._by_name[name].add(source.id)
        for key, (predicate, chosen) in list(self._selections.items()):
            chosen = grown(chosen, self.size)
            chosen[source.id] = predicate(source)
            self._selections[key] = predicate, chosen

    def remove(self, source: Source) -> None:
        self._unname(source)
        del self.by_id[source.id], self.by_path[source.path]
        self._free.append(source.id)
        for _, chosen in self._selections.values():
            chosen[source.id] = False

    def _count_labels(self, labels: Labels, change: int) -> None:
        if labels.project:
            counts = self.labels_by_project.pop(labels.project, Counter()) + Counter({labels: change})
            if counts:
                self.labels_by_project[labels.project] = counts

    def _unname(self, source: Source) -> None:
        self._count_labels(source.header.labels, -1)
        for name in source.names():
            self._by_name[name].discard(source.id)
            if not self._by_name[name]:
                del self._by_name[name]

    def select(self, key: Hashable, predicate: Predicate) -> Mask:
        """Which sources pass. `key` must determine the predicate."""
        if key not in self._selections:
            chosen = np.zeros(self.size, np.bool_)
            chosen[[source.id for source in self if predicate(source)]] = True
            self._selections[key] = predicate, chosen
            if len(self._selections) > _SELECTIONS_KEPT:
                self._selections.popitem(last=False)
        self._selections.move_to_end(key)
        return self._selections[key][1][: self.size].copy()
