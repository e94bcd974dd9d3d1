"""The one rule for what may go into a prompt unasked. It narrows what a view allows, and never widens it.

A project is given its own memory and, of personal memory, only what is meant for it. Search does not come here.
"""

import json
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from scrubjay.client.project import ALL_PROJECTS
from scrubjay.domain import personal_words as words
from scrubjay.domain.profiles import PROFILES, Profile
from scrubjay.domain.text import name_key
from scrubjay.domain.writes import Reach
from scrubjay.index.index import Index
from scrubjay.index.reach import Subject, subject_of
from scrubjay.index.rows import BOUNDARY, CLAIM, EVERYWHERE, EXTERNAL, PERSONAL, PINNED, Mask
from scrubjay.index.sources import Source
from scrubjay.index.space import Space
from scrubjay.store.ledger import INJECTED_FOLDERS, Ledger

ALL_PAGES = "/"
# A claim with one of these goes to every project, whatever page it is on.
_TRAVELS = EVERYWHERE | PINNED


class FolderRule(NamedTuple):
    """The owner's word on a folder or a page: for one project or, with "", for all."""

    folder: str
    project: str
    inject: bool

    @property
    def place(self) -> tuple[str, str]:
        """A space has one rule for each of these."""
        return self.folder.casefold(), self.project

    def covers(self, path: str) -> bool:
        return self.folder == ALL_PAGES or f"{path}/".casefold().startswith(f"{self.folder}/".casefold())


@lru_cache(maxsize=64)
def _parse(stored: str) -> tuple[FolderRule, ...]:
    return tuple(FolderRule(*rule) for rule in json.loads(stored))


def folder_rules(ledger: Ledger) -> tuple[FolderRule, ...]:
    return _parse(ledger.settings.get(INJECTED_FOLDERS, "[]"))


def is_page_of(project: str, source: Source) -> bool:
    """Return whether a page is about this project, though it may have no label that says so."""
    if not (source.header.type == "project" or source.path.startswith("projects/")):
        return False
    return not source.names().isdisjoint((name_key(project), name_key(project.rpartition("/")[2])))


def is_general_skill(source: Source) -> bool:
    header = source.header
    about = f"{header.title.replace('-', ' ')}. {header.description}"
    is_skill = header.type == "skill" and source.path.startswith("skills/")
    return is_skill and not (words.speaks_of_people(about) or words.speaks_of_private_life(about))


class Unasked(NamedTuple):
    """Where a prompt is asked from, and under which profile."""

    # The project under all its names, or none.
    projects: frozenset[str]
    profile: Profile
    # The narrowest first.
    rules: tuple[FolderRule, ...]
    # The episode of the conversation that is asking, if that is a personal one.
    own: str | None = None

    @staticmethod
    def of(names: Iterable[str], profile: Profile, rules: Iterable[FolderRule], own: str | None = None) -> "Unasked":
        projects = frozenset(names)
        here = [rule for rule in rules if not rule.project or rule.project in projects]
        here.sort(key=lambda rule: (-len(rule.folder.strip("/")), not rule.project, rule.inject))
        return Unasked(projects, profile, tuple(here), own)

    def choice(self, source: Source) -> bool | None:
        """Return whether the owner opted a page in or out, if they did either."""
        rules = self.rules if source.episode is None else ()
        return next((rule.inject for rule in rules if rule.covers(source.path)), None)

    def belongs(self, source: Source) -> bool:
        """Return whether all of a page or an episode is meant for this place."""
        if (choice := self.choice(source)) is not None:
            return choice
        if not self.projects or source.header.labels.project is not None:
            return True
        if source.episode is not None:
            return source.episode == self.own
        own_path = source.path.casefold().removesuffix(".md").partition("@")[0]
        return (
            source.header.pinned
            or any(own_path == page.casefold().removesuffix(".md") for page in self.profile.pages)
            # A profile without recall is given only the lines about boundaries from these.
            or (not self.profile.recall and own_path.startswith("core/"))
            or is_general_skill(source)
            or any(is_page_of(project, source) for project in self.projects)
        )

    def comes_here(self, source: Source, flags: int) -> bool:
        """Return whether a passage with these flags is meant for this place, with its source or by itself."""
        return self.belongs(source) or bool(flags & _TRAVELS)

    def gives_prose(self, source: Source) -> bool:
        """Return whether the text that is no claim may be given: a page's prose, or an episode's steps."""
        if not self.belongs(source):
            return False
        return self.profile.people or source.episode is not None or subject_of(source) in (Subject.THING, Subject.NAME)

    def may_give(self, source: Source) -> bool:
        """Return whether a source may give anything. A page that is not meant for here may have claims that are."""
        return self.belongs(source) or (source.episode is None and self.choice(source) is None)

    def passages(self, index: Index) -> Mask:
        """Return which passages of the sources that pass `may_give` may be given."""
        flags, source = index.rows["flags"], index.rows["source"]
        given: Mask = index.sources.select(("prose", self), self.gives_prose).take(source)
        claims = np.flatnonzero(flags & CLAIM)
        travels = flags[claims] & (_TRAVELS if self.profile.recall else _TRAVELS | BOUNDARY) > 0
        given[claims] = index.sources.select(("belongs", self), self.belongs)[source[claims]] | travels
        if not self.profile.people:
            given[claims] &= flags[claims] & PERSONAL == 0
        return given


def any_project(space: Space) -> Unasked:
    """Return the rule for a project that has no memory and no opted-in folders of its own."""
    return Unasked.of([ALL_PROJECTS], PROFILES["default"], folder_rules(space.store.ledger))


def personal_pages_given(space: Space) -> tuple[int, int]:
    """Return how many personal pages every project is given, and how many there are. The caller holds the lock."""
    sources, anywhere = space.index.sources, any_project(space)
    pages = sources.select("personal pages", lambda page: page.episode is None and page.header.labels.project is None)
    given = sources.select(("given", anywhere), lambda page: page.is_injectable and anywhere.gives_prose(page))
    return int((pages & given).sum()), int(pages.sum())


def reach_of(space: Space, source: Source, row: int) -> Reach:
    """Return whose prompts a claim may go into. The caller holds the space's lock."""
    flags, anywhere = space.index.rows["flags"][row], any_project(space)
    if not source.is_injectable or flags & EXTERNAL or anywhere.choice(source) is False:
        return "search"
    if source.header.labels.project:
        return "project"
    return "everywhere" if anywhere.comes_here(source, flags) else "personal"
